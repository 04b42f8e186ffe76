"""What the values in files stand for: two states, several labels, or shades of grey.

One file need not show every state, so all the files are surveyed before any lattice is made.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spinperc.files.arrays import Array, Pieces, require
from spinperc_core.errors import InputError
from spinperc_core.lattice import SPINS
from spinperc_core.limits import MAX_STATES

_SIGNED = (-1, 0, 1)


@dataclass(frozen=True)
class States:
    """`values` are those in the files, in the order of the states' numbers: down, then up."""

    values: tuple[float, ...]

    @property
    def stored(self) -> tuple[int, ...]:
        """What the lattices call them."""
        if len(self.values) == 2:
            return SPINS
        return _SIGNED if self.values == _SIGNED else tuple(range(len(self.values)))

    def numbers(self, array: Array) -> Pieces:
        for piece in array.pieces():
            numbers = (piece == self.values[1]).view(np.int8)
            for number, value in enumerate(self.values[2:], 2):
                numbers += (piece == value) * np.int8(number)
            yield numbers


def levels_below(array: Array, levels: list[float]) -> Pieces:
    """For each pixel, how many of the levels are less than its value."""
    start = 0
    for piece in array.pieces():
        _require_real(array, piece, start)
        start += len(piece)
        # In the pixels' own precision, a float32 0.3 is not above the level 0.3.
        marks = np.array(levels, piece.dtype if piece.dtype.kind == "f" else float)
        yield np.searchsorted(marks, piece.real).astype(np.uint8).view(np.int8)


class Survey:
    """The distinct values of arrays, each with the place where it first stands."""

    def __init__(self) -> None:
        self.places: dict[float, str] = {}
        self.zero_and_minus = ""  # where one array holds both 0 and −1
        self.hint = ""

    def add(self, array: Array, source: str) -> None:
        own = _first_places(array)
        for value, place in own.items():
            self.places.setdefault(value, f"{source}: it holds {value:g} at {place}")
        if own.keys() >= {0, -1} and not self.zero_and_minus:
            self.zero_and_minus = f"{source}: it holds 0 at {own[0]} and -1 at {own[-1]}"
        self.hint = _hint(array)

    def states(self, count: int | None, occupied: float | None, masks: bool) -> States:
        """`count` is the number of states, and `occupied` the one value that is not empty."""
        seen = sorted(self.places)
        if occupied is not None:
            if occupied not in seen:
                raise InputError(f"--occupied is {occupied:g}, but the values are {_listed(seen)}")
            return States((np.nan, occupied))
        if masks and -1 in seen:  # spins taken for a mask would get a plausible wrong answer
            raise InputError(f"{self.places[-1]}; a mask holds 0/1 or bool")
        if set(seen) <= set(_SIGNED) and not count:
            if self.zero_and_minus:  # such as rows that a simulation never filled
                raise InputError(
                    f"{self.zero_and_minus}; spins are either ±1 or 0/1. If these are states, "
                    "give --states, or --occupied with the value that counts"
                )
            return States(SPINS)
        if len(seen) <= 2 and count in (None, 2):
            return States(_down_and_up(seen))
        for lowest in (0, 1):
            labels = tuple(range(lowest, lowest + (count or len(seen))))
            if set(seen) <= set(labels) and len(labels) <= MAX_STATES:
                return States(labels)
        if count == 3 and set(seen) <= set(_SIGNED):
            return States(_SIGNED)
        if count == len(seen):
            return States(tuple(seen))
        if count:
            raise InputError(f"there are {count} states, but the values are {_listed(seen)}")
        usual = _SIGNED if -1 in seen else range(len(seen))
        strange = next(value for value in self.places if value not in usual)
        raise InputError(
            f"{self.places[strange]}; the values, {_listed(seen):.200}, are neither two nor the "
            f"labels 0, 1, 2, …; if they are states give --states, or else {self.hint}"
        )


def _first_places(array: Array) -> dict[float, str]:
    if array.dtype == np.bool_:  # there is no need to look
        return {0: "False", 1: "True"}
    places: dict[float, str] = {}
    start = 0
    for piece in array.pieces():
        unseen = np.ones(len(piece), np.bool_)
        for value in places:
            unseen &= piece != value
        while unseen.any():
            _require_real(array, piece, start)
            at = int(unseen.argmax())
            value = piece[at].real.item()
            places[int(value) if value == int(value) else value] = array.where(start + at)
            if len(places) > MAX_STATES:
                raise InputError(
                    f"it has over {MAX_STATES} different values, such as {value:g} at "
                    f"{places[value]}; give {_hint(array)}"
                )
            unseen &= piece != value
        start += len(piece)
    return places


def _hint(array: Array) -> str:
    cures = ["--above or --below for grey images"]
    if array.place and array.stream:
        cures.append("--temperature-file for a file of temperatures")
    elif array.place:
        cures.append("--temperature-key or --ignore for a column that holds no spins")
    elif array.stream:
        cures.append("--dtype for raw values that are not bytes")
    if array.dtype == np.uint8:
        cures.append("--packed and --size for np.packbits rows")
    return ", or ".join(cures)


def _down_and_up(seen: list[float]) -> tuple[float, ...]:
    if seen == [1, 255]:  # 255 is −1 in a byte with no sign
        return (255, 1)
    if len(seen) == 2:
        return tuple(seen)
    return (0, seen[0]) if seen[0] > 0 else (seen[0], 1)


def _require_real(array: Array, piece: NDArray[Any], start: int) -> None:
    require(np.isfinite(piece) & np.isreal(piece), array, piece, start, "sites hold real numbers")


def _listed(values: list[float]) -> str:
    return ", ".join(f"{value:g}" for value in values)
