"""Which lattices an array's shape can stand for. Where it can stand for several, the user says."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from spinperc_core.errors import InputError
from spinperc_core.limits import MAX_SAMPLES, MAX_SIZE, check_geometry

# Flat lattices are told from the rows of one image only by proportions that few images have.
SHORTEST_IMAGE_SIDE = 8
LONGEST_IMAGE_RATIO = 8
# Values in one column may be several lattices, but hardly smaller ones than this.
SHORTEST_STREAMED_SIDE = 4


@dataclass(frozen=True)
class Layout:
    """What else the file shows of an array. The first four are as in Array."""

    runs: frozenset[int]  # empty unless it is text
    stream: bool
    shaped: bool
    skipped: str
    described: bool  # each row has a value of its own, such as T


@dataclass(frozen=True)
class Arrangement:
    batch: tuple[int, ...]  # the axes that count lattices
    shape: tuple[int, ...]  # of one lattice
    row: int  # the sites along the array's last axis

    @property
    def count(self) -> int:
        return math.prod(self.batch)

    @property
    def dim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int | None:
        """The side of a square or cube."""
        return self.shape[0] if len(set(self.shape)) == 1 else None

    def __str__(self) -> str:
        lattices = "one lattice" if self.count == 1 else f"{self.count} lattices"
        return f"{lattices} of {'×'.join(map(str, self.shape))}"


def readings(shape: tuple[int, ...], packed_size: int | None = None) -> Iterator[Arrangement]:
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
                yield Arrangement(axes[: -len(tail)], (size,) * dim, row)


def arrangement(
    shape: tuple[int, ...],
    dim: int | None,
    size: int | None,
    box: tuple[int, ...] | None,
    packed: bool,
    layout: Layout,
) -> Arrangement:
    """The one that fits the array's shape, and all that the user or the file has said."""
    if 0 in shape:
        raise InputError(f"its shape is {shape}, so it holds no lattices")
    if packed and not (size or box):
        raise InputError("packed bits do not show the lattice's size; give --size")
    axes, other = _axes(shape), ""
    dims = [each for each in MAX_SIZE if dim in (None, each)]
    if box:
        if packed and shape[1:] and shape[-1] == 1:  # a row of up to 8 sites is one byte
            axes = (*axes, 1)
        found = list(_cut_into(box, axes, packed))
        if not found or len(box) not in dims or size not in (None, min(box)):
            asked = " ".join([_shape_option(box), *_options(dim, size)])
            raise InputError(f"shape {shape} does not fit {asked}")
    elif layout.shaped and not size:
        found = _boxes(shape, dims)
    elif layout.stream:
        found, other = _of_stream(axes[0], dims, size, packed, layout.runs)
    else:
        found, other = _squares_and_cubes(shape, dim, size, packed, layout)
        if size and not found and len(axes) in (1, 3):  # one long row, or the planes of cubes
            found = [each for d in dims for each in _cut_into((size,) * d, axes, packed)]
        if dim and not (found or size) and _can_only_be_boxes(axes, dim):
            found = _boxes(axes, dims)
    if not found:
        raise InputError(_misfit(shape, dim, size, packed, other) + layout.skipped)
    if len(found) > 1 or other:
        dims = [reading.dim for reading in found]
        choices = [_choice(r, bool(other) or dims.count(r.dim) > 1) for r in found]
        either = " or ".join(filter(None, [*choices, other]))
        raise InputError(f"shape {shape} can be {either}; give the option that fits")
    check_geometry(found[0].shape, math.prod(found[0].shape))
    if found[0].count > MAX_SAMPLES:
        raise InputError(f"its {found[0].count:,} lattices are past the limit of {MAX_SAMPLES:,}")
    return found[0]


def _squares_and_cubes(
    shape: tuple[int, ...], dim: int | None, size: int | None, packed: bool, layout: Layout
) -> tuple[list[Arrangement], str]:
    found = [
        reading
        for reading in readings(shape, size if packed else None)
        if dim in (None, reading.dim) and size in (None, reading.size)
    ]
    # Two axes of samples look like a lattice with unequal sides, so they need the size.
    found = [r for r in found if len(r.batch) <= 1] or [
        r for r in found if len(r.batch) == 2 and size
    ]
    if len(axes := _axes(shape)) == 2 and not packed:
        return _of_rows(axes, found, dim, size, layout)
    return found, ""


def _cut_into(box: tuple[int, ...], axes: tuple[int, ...], packed: bool) -> Iterator[Arrangement]:
    """The array as such boxes, flat or shaped, or with one's slices following another's."""
    for rows, row in (((), math.prod(box)), (box[:-1], box[-1])):
        tail = (*rows, -(-row // 8) if packed else row)
        count, rest = divmod(math.prod(axes), math.prod(tail))
        if axes[-len(tail) :] == tail:
            yield Arrangement(axes[: -len(tail)], box, row)
            return
        if axes and not rest and axes[1:] == tail[1:][max(0, len(tail) - len(axes)) :]:
            yield Arrangement((count,), box, row)
            return


def _boxes(axes: tuple[int, ...], dims: list[int]) -> list[Arrangement]:
    """The last axes as they are, after at most one that counts."""
    return [Arrangement(axes[:-d], axes[-d:], axes[-1]) for d in dims if len(axes) - d in (0, 1)]


def _can_only_be_boxes(axes: tuple[int, ...], dim: int) -> bool:
    flat = any(r.dim == dim and r.row != r.size for r in readings(axes))
    return len(axes) > 2 and not flat and _counted_last(axes) != dim


def _counted_last(axes: tuple[int, ...]) -> int | None:
    """The dimension of the squares or cubes that the last axis may count."""
    return len(axes) - 1 if len(axes) in (3, 4) and len(set(axes[:-1])) == 1 else None


def _of_stream(
    length: int, dims: list[int], size: int | None, packed: bool, runs: frozenset[int]
) -> tuple[list[Arrangement], str]:
    """Blank lines may part its lattices, or their rows."""
    longest = math.isqrt(length)
    sides = [size] if size else range(longest, min(longest, SHORTEST_STREAMED_SIDE) - 1, -1)
    found = [
        each
        for side in sides
        for dim in dims
        for each in _cut_into((side,) * dim, (length,), packed)
        if side > 1
    ]
    parted = runs - {length}
    if marked := [each for each in found if parted == {math.prod(each.shape)}]:
        return marked, ""
    several = not size and any(each.count > 1 for each in found)
    return found[:8], "boxes (--shape)" if several else ""


def _axes(shape: tuple[int, ...]) -> tuple[int, ...]:
    return (*shape[:1], *(length for length in shape[1:] if length != 1))


def _choice(reading: Arrangement, with_size: bool) -> str:
    size = f" --size {reading.size}" if with_size else ""
    return f"{reading} (--dim {reading.dim}{size})"


def _options(dim: int | None, size: int | None) -> list[str]:
    return [f"--{name} {value}" for name, value in (("dim", dim), ("size", size)) if value]


def _shape_option(box: tuple[int, ...]) -> str:
    return f"--shape {'x'.join(map(str, box))}"


def _of_rows(
    axes: tuple[int, ...],
    found: list[Arrangement],
    dim: int | None,
    size: int | None,
    layout: Layout,
) -> tuple[list[Arrangement], str]:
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


def _stacked(height: int, width: int, size: int | None) -> Iterator[Arrangement]:
    # Unless the size says otherwise, two or three columns are a list of sites and not frames.
    if size == width or (size is None and width > 3):
        for dim, largest in MAX_SIZE.items():
            count, rest = divmod(height, width ** (dim - 1))
            if not rest and width <= largest:
                yield Arrangement((count,) if count > 1 else (), (width,) * dim, width)


def _images(height: int, width: int, found: list[Arrangement], layout: Layout) -> str:
    """The rectangles that the rows may be, in words."""
    flat = any(reading.size != width for reading in found)
    rows = min(layout.runs) if len(layout.runs) == 1 else height
    if 1 < rows < height and (_like_image(rows, width) or not flat):
        return f"{height // rows} images of {rows}×{width} ({_shape_option((rows, width))})"
    # Only text has no other way than stacking to hold several frames.
    stacked_array = not found and not layout.runs
    if stacked_array or (flat and _like_image(height, width)):
        return f"one {height}×{width} image ({_shape_option((height, width))})"
    return ""


def _like_image(height: int, width: int) -> bool:
    short, long = sorted((height, width))
    return short >= SHORTEST_IMAGE_SIDE and short < long <= LONGEST_IMAGE_RATIO * short


def _misfit(
    shape: tuple[int, ...], dim: int | None, size: int | None, packed: bool, other: str
) -> str:
    asked = " ".join(_options(dim, size))
    message = f"shape {shape} does not fit {asked or 'square or cubic lattices'}"
    if other:
        return f"{message}; it can be {other}"
    if packed:
        return f"{message} as np.packbits rows"
    if size and any(len(reading.batch) <= 1 for reading in readings(shape, size)):
        return f"{message}; for np.packbits rows add --packed big (NumPy's default) or little"
    if others := [reading for reading in readings(shape) if len(reading.batch) <= 1]:
        return f"{message}; it can be {' or '.join(map(str, others))}"
    axes = _axes(shape)
    cures = [f"for {box} give {_shape_option(box.shape)}" for box in _boxes(axes, list(MAX_SIZE))]
    if len(axes) == 2 and any(
        any(readings((axes[1] - extra,))) for extra in range(1, min(4, axes[1]))
    ):
        cures.append(
            "if a column of a text is T, name it with --temperature-key (1 is the first, -1 the "
            "last), and any others that hold no spins with --ignore"
        )
    if _counted_last(axes) or (len(axes) == 2 and any(readings(axes[:1]))):
        cures.append("if the last axis counts the lattices, give --samples-last")
    if len(axes) > 2:
        cures.append("boxes of several sizes take --aspect")
        cures.append("two axes of samples need --size")
    if not size and axes[1:]:
        cures.append("np.packbits rows need --packed and --size")
    return "; ".join([message, *cures])
