"""The table that finite-size scaling works on: y ± error against x, for several sizes."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spinperc_core.errors import InputError

Floats = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Curves:
    """Columns of equal length, sorted by size and then by x."""

    size: Floats
    x: Floats
    y: Floats
    error: Floats

    @classmethod
    def of(
        cls, size: ArrayLike, x: ArrayLike, y: ArrayLike, error: ArrayLike | None = None
    ) -> "Curves":
        """From a user's columns, in any order of rows. Errors that are not given are 0."""
        given = {"size": size, "x": x, "y": y}
        columns = {name: _column(name, values) for name, values in given.items()}
        columns["error"] = 0 * columns["y"] if error is None else _column("error", error)
        if len({len(column) for column in columns.values()}) > 1:
            lengths = ", ".join(f"{name} has {len(column)}" for name, column in columns.items())
            raise InputError(f"the columns must be equally long, but {lengths}")
        _require("size", columns["size"], columns["size"] > 0, "above 0")
        _require("error", columns["error"], columns["error"] >= 0, "0 or more")
        rows = np.unique(np.column_stack(list(columns.values())), axis=0)  # a repeat is no news
        return cls(*rows.T)

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, rows: NDArray) -> "Curves":
        return Curves(self.size[rows], self.x[rows], self.y[rows], self.error[rows])

    @property
    def sizes(self) -> Floats:
        return np.unique(self.size)

    def by_size(self) -> list["Curves"]:
        """One curve for each size, in which points that share an x are averaged."""
        return [self[self.size == size]._merged() for size in self.sizes]

    def binned(self, most: int) -> "Curves":
        """With neighbouring points averaged, in any size that has more than `most`."""
        curves = [
            curve._averaged(np.arange(len(curve)) * min(most, len(curve)) // len(curve))
            for curve in self.by_size()
        ]
        return Curves(*np.concatenate([list(vars(curve).values()) for curve in curves], axis=1))

    def _merged(self) -> "Curves":
        x, group = np.unique(self.x, return_inverse=True)
        return replace(self._averaged(group), x=x)

    def _averaged(self, group: NDArray[np.intp]) -> "Curves":
        weight = np.bincount(group, self.error**-2)
        x, y = (np.bincount(group, each / self.error**2) / weight for each in (self.x, self.y))
        return Curves(self.size[: len(x)], x, y, 1 / np.sqrt(weight))


def _column(name: str, values: ArrayLike) -> Floats:
    try:
        column = np.asarray(values, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be a column of numbers: {error}") from None
    if column.ndim != 1 or not len(column):
        raise InputError(f"{name} must have one number for each point, not shape {column.shape}")
    _require(name, column, np.isfinite(column), "finite")
    return column


def _require(name: str, column: Floats, good: NDArray[np.bool_], rule: str) -> None:
    if not good.all():
        row = int(good.argmin())
        raise InputError(f"{name} must be {rule}, but point {row + 1} has {column[row]:g}")
