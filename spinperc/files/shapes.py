"""Which lattices an array's shape can stand for. Where it can stand for several, the user says."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from spinperc_core.errors import InputError
from spinperc_core.limits import MAX_SAMPLES, MAX_SIZE, check_geometry


@dataclass(frozen=True)
class Geometry:
    batch: tuple[int, ...]  # the axes that count lattices
    size: int
    dim: int
    row: int  # the sites along the array's last axis

    @property
    def count(self) -> int:
        return math.prod(self.batch)

    def __str__(self) -> str:
        lattices = "one lattice" if self.count == 1 else f"{self.count} lattices"
        return f"{lattices} of {'×'.join([str(self.size)] * self.dim)}"


def readings(shape: tuple[int, ...], packed_size: int | None = None) -> Iterator[Geometry]:
    """Every way to see the last axes as a lattice, shaped or flat. Channel axes are ignored."""
    axes = (*shape[:1], *(length for length in shape[1:] if length != 1))
    if packed_size and shape[1:] and shape[-1] == 1:  # a row of up to 8 sites is one byte
        axes = (*axes, 1)
    if not axes:
        return
    for dim in MAX_SIZE:
        shaped = packed_size or axes[-1]
        flat = packed_size or round(axes[-1] ** (1 / dim))
        for size, rows, row in ((shaped, (shaped,) * (dim - 1), shaped), (flat, (), flat**dim)):
            tail = (*rows, -(-row // 8) if packed_size else row)
            alike = packed_size == 2 and rows  # two bytes are then two lattices, not two rows
            if size >= 2 and axes[-len(tail) :] == tail and not alike:
                yield Geometry(axes[: -len(tail)], size, dim, row)


def geometry(shape: tuple[int, ...], dim: int | None, size: int | None, packed: bool) -> Geometry:
    if 0 in shape:
        raise InputError(f"its shape is {shape}, so it holds no lattices")
    if packed and size is None:
        raise InputError("packed bits do not show the lattice's size; give --size")
    found = [
        reading
        for reading in readings(shape, size if packed else None)
        if dim in (None, reading.dim) and size in (None, reading.size)
    ]
    # Two axes of samples look like a lattice with unequal sides, so they need the size.
    found = [r for r in found if len(r.batch) <= 1] or [
        r for r in found if len(r.batch) == 2 and size
    ]
    if not found:
        raise InputError(_misfit(shape, dim, size, packed))
    if len(found) > 1:
        dims = [reading.dim for reading in found]
        choices = (
            f"{r} (--dim {r.dim}{f' --size {r.size}' if dims.count(r.dim) > 1 else ''})"
            for r in found
        )
        raise InputError(f"shape {shape} can be {' or '.join(choices)}; give the option that fits")
    check_geometry(found[0].size, found[0].dim)
    if found[0].count > MAX_SAMPLES:
        raise InputError(f"its {found[0].count:,} lattices are past the limit of {MAX_SAMPLES:,}")
    return found[0]


def _misfit(shape: tuple[int, ...], dim: int | None, size: int | None, packed: bool) -> str:
    asked = [f"--{name} {value}" for name, value in (("dim", dim), ("size", size)) if value]
    message = f"shape {shape} does not fit " + (" ".join(asked) or "square or cubic lattices")
    if packed:
        return f"{message} as np.packbits rows"
    if size and any(len(reading.batch) <= 1 for reading in readings(shape, size)):
        return f"{message}; for np.packbits rows add --packed big (NumPy's default) or little"
    if others := [reading for reading in readings(shape) if len(reading.batch) <= 1]:
        return f"{message}; it can be {' or '.join(map(str, others))}"
    if len(shape) == 2 and any(readings((shape[1] - 1,))):
        return f"{message}; if one column of a text is T, name it with --temperature-key (1, -1)"
    return (
        f"{message}, which have L×L, L×L×L, L² or L³ values; two axes of samples need --size, "
        "and np.packbits rows need --packed and --size"
    )
