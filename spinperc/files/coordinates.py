"""Text with a row for each site: its coordinates, and its value."""

import math
import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from spinperc_core.errors import InputError

WIDTHS = (3, 4, 5)  # i, j and the value; then perhaps k, and the lattice's number
WIDEST = 8  # with other columns too

_NAMES = re.compile(r"(?i:i?[xyz]|[ijk]|row|col(umn)?)")
_FEWEST_SITES = 9


@dataclass(frozen=True)
class Sites:
    """`rows` has the shape (lattices, *sides), and says which row of the text holds each site."""

    rows: NDArray[np.intp]
    value_column: int
    named: bool  # whether a header says that the coordinates are those of space


def named_coordinates(header: list[str]) -> list[int]:
    """In the order of the axes: x, y, z, or i, j, k, or row, column."""
    named = [index for index, cell in enumerate(header) if _NAMES.fullmatch(cell)]
    named.sort(key=lambda index: header[index].lower().replace("row", ""))
    return named if len(named) in (2, 3) and len(header) <= WIDEST else []


def find_sites(table: NDArray[np.float64], header: list[str]) -> Sites | None:
    """None if the columns are no coordinates. Several lattices may follow one another."""
    width, named = table.shape[1], named_coordinates(header)
    if named and len(named) == width:
        raise InputError("it has coordinates, but no values; list every site, each with its value")
    if named and len(named) != width - 1:
        raise InputError(
            f"beside its coordinates it has {width - len(named)} columns; give --ignore with the "
            "names of those that are not the sites' values"
        )
    axes = named or list(range(width - 1))
    (value_column,) = set(range(width)) - set(axes)
    ticks, indices = zip(*(np.unique(table[:, a], return_inverse=True) for a in axes), strict=True)
    sides = tuple(map(len, ticks))
    sites = math.prod(sides)
    if not named and (max(sides) < 3 or len(table) < _FEWEST_SITES):
        return None
    if len(table) % sites == 0:
        places = np.ravel_multi_index(indices, sides).reshape(-1, sites)
        order = np.argsort(places, axis=1)
        if (np.take_along_axis(places, order, axis=1) == np.arange(sites)).all():
            _check_spacing(ticks)
            rows = order + sites * np.arange(len(order))[:, None]
            return Sites(rows.reshape(-1, *sides), value_column, bool(named))
    if named or min(sides) > max(2, len(np.unique(table[:, value_column]))):
        raise InputError(
            f"its coordinates span {'×'.join(map(str, sides))} sites, but its {len(table)} rows "
            "do not give each of them once for each lattice; list every site, the empty ones too"
        )
    return None


def _check_spacing(ticks: tuple[NDArray[np.float64], ...]) -> None:
    for steps in map(np.diff, ticks):
        if len(steps) and not steps.max() < 1.1 * steps.min():
            raise InputError("its coordinates are not evenly spaced, so a row of sites is missing")
