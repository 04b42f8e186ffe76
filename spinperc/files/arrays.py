"""An array in a user's file, read piece by piece so that memory does not grow with the file."""

import math
import tempfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spinperc_core.errors import InputError

PIECE = 1 << 20  # values read at a time
BLOCK = 32 << 20  # bytes transposed at a time

Pieces = Iterator[NDArray[Any]]


@dataclass(frozen=True)
class Array:
    name: str  # its path in the file, or "" if the file holds nothing else
    shape: tuple[int, ...]
    dtype: np.dtype
    pieces: Callable[[], Pieces]  # consecutive flat runs of the values, as the file orders them
    fortran: bool = False
    attributes: Mapping[str, Any] = field(default_factory=dict)  # its own, and its groups'
    place: Callable[[int], str] | None = None  # names the nth value, where an index would not
    runs: frozenset[int] = frozenset()  # in text, the numbers of rows between blanks or comments
    skipped: str = ""  # in text, a remark for refusals of its shape
    stream: bool = False  # its values just follow one another, and may be of several lattices
    shaped: bool = False  # its last axes are those of space, as an image's are
    photographed: bool = False  # it is an image file, whose edges may well be open

    @property
    def leaf(self) -> str:
        return self.name.rpartition("/")[2]

    @property
    def group(self) -> str:
        return self.name.rpartition("/")[0]

    def load(self) -> NDArray[Any]:
        values = np.concatenate(list(self.pieces()))
        return values.reshape(self.shape, order="F" if self.fortran else "C")

    def where(self, position: int) -> str:
        if self.place:
            return self.place(position)
        index = np.unravel_index(position, self.shape, order="F" if self.fortran else "C")
        return f"index {list(map(int, index))}"


def constant(name: str, value: Any) -> Array:
    values = np.asarray(value)
    return Array(name, values.shape, values.dtype, lambda: iter([values.ravel()]))


def in_c_order(array: Array, octets: Pieces) -> Pieces:
    """`octets` has a byte for each of the array's values, in the file's order."""
    return _transposed(octets, array.shape) if array.fortran and array.shape[1:] else octets


def with_last_axis_first(array: Array) -> Array:
    """MATLAB, Julia and Fortran count lattices along the last axis. This reads it all at once."""

    def pieces() -> Pieces:
        yield np.moveaxis(array.load(), -1, 0).ravel()

    shape = (*array.shape[-1:], *array.shape[:-1])
    return replace(array, shape=shape, pieces=pieces, fortran=False, place=None, runs=frozenset())


def packed_bytes(array: Array) -> Pieces:
    start = 0
    for piece in array.pieces():
        with np.errstate(invalid="ignore"):
            narrow = piece.real.astype(np.uint8)
        require(narrow == piece, array, piece, start, "packed bits are bytes from 0 to 255")
        start += len(piece)
        yield narrow.view(np.int8)


def require(good: NDArray, array: Array, piece: NDArray, start: int, rule: str) -> None:
    if not good.all():
        bad = int(good.argmin())
        raise InputError(f"it holds {piece[bad]} at {array.where(start + bad)}; {rule}")


def _transposed(pieces: Pieces, shape: tuple[int, ...]) -> Pieces:
    """In Fortran order each lattice is spread over the whole file, so it goes by way of disk."""
    height, width = math.prod(shape[1:]), shape[0]
    columns, rows = max(1, BLOCK // height), max(1, BLOCK // width)
    with tempfile.TemporaryFile() as spool:
        for piece in pieces:
            spool.write(piece.data)
        spool.flush()
        for left in range(0, width, columns):
            block = np.empty((height, min(columns, width - left)), np.int8)
            for top in range(0, height, rows):
                window = np.memmap(
                    spool, np.int8, "r", top * width, (min(rows, height - top), width)
                )
                block[top : top + rows] = window[:, left : left + columns]
            yield block.reshape(*shape[:0:-1], -1).T.ravel()
