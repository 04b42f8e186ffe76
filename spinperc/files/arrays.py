"""An array in a user's file, read piece by piece so that memory does not grow with the file."""

import math
import tempfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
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


def octets(array: Array, packed: bool, masks: bool) -> Pieces:
    """The checked values in C order, a byte each: spins as int8, or packed bits viewed so."""
    pieces = _bytes(array) if packed else _spins(array, masks)
    return _transposed(pieces, array.shape) if array.fortran and array.shape[1:] else pieces


def _bytes(array: Array) -> Pieces:
    start = 0
    for piece in array.pieces():
        with np.errstate(invalid="ignore"):
            narrow = piece.real.astype(np.uint8)
        _require(narrow == piece, array, piece, start, "packed bits are bytes from 0 to 255")
        start += len(piece)
        yield narrow.view(np.int8)


def _spins(array: Array, masks: bool) -> Pieces:
    start = 0
    first: dict[int, int] = {}  # where 0 and -1 were first seen
    for piece in array.pieces():
        up, down, zero = piece == 1, piece == -1, piece == 0
        hint = "; for np.packbits rows give --packed and --size" if piece.dtype == np.uint8 else ""
        _require(up | down | zero, array, piece, start, f"spins are ±1, 0/1 or bool{hint}")
        if masks:  # spins taken for a mask would get a plausible wrong answer
            _require(~down, array, piece, start, "a mask holds 0/1 or bool")
        for value, found in ((0, zero), (-1, down)):
            if value not in first and found.any():
                first[value] = start + int(found.argmax())
        if len(first) == 2:  # such as rows that a simulation never filled
            raise InputError(
                f"it holds 0 at {array.where(first[0])} and -1 at {array.where(first[-1])}; "
                "spins are either ±1 or 0/1"
            )
        start += len(piece)
        yield up.view(np.int8)


def _require(good: NDArray, array: Array, piece: NDArray, start: int, rule: str) -> None:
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
