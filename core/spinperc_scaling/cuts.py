"""Which part of a table is fitted: the sizes from some L up, within a window about the transition.

A point's weight tapers to zero at the window's edge, so that no result jumps as a point crosses it.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from spinperc_core.limits import FEWEST_SIZES
from spinperc_scaling.curves import Curves, Floats
from spinperc_scaling.frame import Frame

FEWEST_POINTS = 9
WINDOWS = 2.4 / 1.4 ** np.arange(12)  # in widths of the transition
_MOST_MIN_SIZES = 6
_LEAST_ERROR = 0.3
_TAPER = 0.25  # the outer share of the window


@dataclass(frozen=True, eq=False)
class Cut:
    """`rows` are the places of its `curves` in the whole table."""

    curves: Curves
    rows: NDArray[np.intp]
    weight: Floats
    window: float

    @classmethod
    def of(cls, table: Curves, frame: Frame, min_size: float, window: float) -> "Cut":
        inside = np.clip((1 - np.abs(frame.u(table)) / window) / _TAPER, 0, 1)
        weight = np.sin(np.pi / 2 * inside) ** 2 * (table.size >= min_size)
        rows = np.flatnonzero(weight > 1e-6)
        return cls(table[rows], rows, weight[rows], window)

    def of_sizes(self, sizes: Floats) -> "Cut":
        kept = np.isin(self.curves.size, sizes)
        return Cut(self.curves[kept], self.rows[kept], self.weight[kept], self.window)

    @property
    def points(self) -> float:
        return float(self.weight.sum())

    @property
    def min_size(self) -> float:
        return float(self.curves.size[0])

    def can_be_fitted(self) -> bool:
        """Enough sizes must have a slope of their own."""
        size = self.curves.size
        resolved = sum(self.weight[size == each].sum() > 1.5 for each in self.curves.sizes)
        return resolved >= FEWEST_SIZES and self.points >= FEWEST_POINTS


def cuts(table: Curves, frame: Frame, window: float | None, every_size: bool) -> list[Cut]:
    """Those that can be fitted. A given `window` is in x, at the largest size."""
    windows = WINDOWS if window is None else [window / frame.width]
    min_sizes = table.sizes[:1] if every_size else table.sizes[: 1 - FEWEST_SIZES]
    if len(min_sizes) > _MOST_MIN_SIZES:
        min_sizes = min_sizes[np.linspace(0, len(min_sizes) - 1, _MOST_MIN_SIZES).astype(int)]
    found = (Cut.of(table, frame, size, each) for size in min_sizes for each in windows)
    return [cut for cut in found if cut.can_be_fitted()]


def with_error_floor(table: Curves, frame: Frame) -> Curves:
    """No point counts as far more precise than the best of its size at the transition.

    Otherwise the nearly constant tails, with their tiny errors, would steer the fit.
    """
    error, distance = table.error.copy(), np.abs(frame.u(table))
    for size in table.sizes:
        rows = np.flatnonzero(table.size == size)
        central = rows[distance[rows] <= max(0.5, distance[rows].min())]
        error[rows] = np.maximum(error[rows], _LEAST_ERROR * error[central].min())
    return replace(table, error=error)
