"""Which lattices an array's shape can stand for. Where it can stand for several, the user says."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from spinperc_core.errors import InputError
from spinperc_core.limits import MAX_SAMPLES, MAX_SIZE, check_geometry

# Flat lattices are told from the rows of one image only by proportions that few images have.
SHORTEST_IMAGE_SIDE = 8
LONGEST_IMAGE_RATIO = 8

_NO_RECTANGLES = "a rectangle cannot be read from a file yet"


@dataclass(frozen=True)
class Layout:
    """What else the file shows of an array of rows."""

    runs: frozenset[int]  # as in Array, and so empty unless it is text
    described: bool  # each row has a value of its own, such as T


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
    axes = _axes(shape)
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


def geometry(
    shape: tuple[int, ...], dim: int | None, size: int | None, packed: bool, layout: Layout
) -> Geometry:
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
    other = ""
    if len(axes := _axes(shape)) == 2 and not packed:
        found, other = _of_rows(axes, found, dim, size, layout)
    if not found:
        raise InputError(_misfit(shape, dim, size, packed, other))
    if len(found) > 1 or other:
        dims = [reading.dim for reading in found]
        choices = [_choice(r, bool(other) or dims.count(r.dim) > 1) for r in found]
        either = " or ".join(filter(None, [*choices, other]))
        raise InputError(f"shape {shape} can be {either}; give the option that fits")
    check_geometry([found[0].size] * found[0].dim, found[0].size ** found[0].dim)
    if found[0].count > MAX_SAMPLES:
        raise InputError(f"its {found[0].count:,} lattices are past the limit of {MAX_SAMPLES:,}")
    return found[0]


def _axes(shape: tuple[int, ...]) -> tuple[int, ...]:
    return (*shape[:1], *(length for length in shape[1:] if length != 1))


def _choice(reading: Geometry, with_size: bool) -> str:
    size = f" --size {reading.size}" if with_size else ""
    return f"{reading} (--dim {reading.dim}{size})"


def _of_rows(
    axes: tuple[int, ...], found: list[Geometry], dim: int | None, size: int | None, layout: Layout
) -> tuple[list[Geometry], str]:
    """Rows may be whole lattices, as in `found`, or those of stacked frames, or of an image.

    Returns the readings that are left, and in words what else the rows may be.
    """
    height, width = axes
    parted = layout.runs - {height}
    frames = [r for r in _stacked(height, width, size) if dim in (None, r.dim) and r not in found]
    if parted == {width**2}:
        frames = [reading for reading in frames if reading.dim == 3]
    if size:
        return found + frames, ""
    if frames and parted in ({width}, {width**2}):
        return (found + frames if layout.described else frames), ""
    if found and layout.described:
        return found, ""
    if width in parted and len(parted) > 1:
        return found + frames, f"frames of {width} rows, of which one has {min(parted - {width})}"
    if dim == 3 or not (found or frames):
        return found + frames, ""
    return found + frames, _images(height, width, found, layout)


def _stacked(height: int, width: int, size: int | None) -> Iterator[Geometry]:
    # Unless the size says otherwise, two or three columns are a list of sites and not frames.
    if size == width or (size is None and width > 3):
        for dim, largest in MAX_SIZE.items():
            count, rest = divmod(height, width ** (dim - 1))
            if not rest and width <= largest:
                yield Geometry((count,) if count > 1 else (), width, dim, width)


def _images(height: int, width: int, found: list[Geometry], layout: Layout) -> str:
    """The rectangles that the rows may be, in words."""
    flat = any(reading.size != width for reading in found)
    rows = min(layout.runs) if len(layout.runs) == 1 else height
    if 1 < rows < height and (_like_image(rows, width) or not flat):
        return f"{height // rows} images of {rows}×{width} ({_NO_RECTANGLES})"
    # Only text has no other way than stacking to hold several frames.
    stacked_array = not found and not layout.runs
    if stacked_array or (flat and _like_image(height, width)):
        return f"one {height}×{width} image ({_NO_RECTANGLES})"
    return ""


def _like_image(height: int, width: int) -> bool:
    short, long = sorted((height, width))
    return short >= SHORTEST_IMAGE_SIDE and short < long <= LONGEST_IMAGE_RATIO * short


def _misfit(
    shape: tuple[int, ...], dim: int | None, size: int | None, packed: bool, other: str
) -> str:
    asked = [f"--{name} {value}" for name, value in (("dim", dim), ("size", size)) if value]
    message = f"shape {shape} does not fit " + (" ".join(asked) or "square or cubic lattices")
    if other:
        return f"{message}; it can be {other}"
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
        f"np.packbits rows need --packed and --size, and {_NO_RECTANGLES}"
    )
