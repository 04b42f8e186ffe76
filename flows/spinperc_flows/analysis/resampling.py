"""The bootstrap over blocks.

A resampled quantity is an array whose row 0 is its value and whose other rows are replicas, so
one expression gives both a derived quantity and its error.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from spinperc_core.blocks import Blocks
from spinperc_core.rng import stream
from spinperc_flows.measurements import Curve, Point
from spinperc_scaling.curves import Curves, Floats

REPLICAS = 256


@dataclass(frozen=True, eq=False)
class Series:
    """One size's curve. `values` has a column for each x; `counts` are the samples behind it."""

    x: Floats
    values: Floats
    counts: NDArray[np.int64]
    error: Floats

    @classmethod
    def of(cls, x: Floats, values: Floats, counts: NDArray, least: Floats | float = 0) -> "Series":
        """The error is the replicas' spread, or NaN where all samples share one block."""
        return cls(x, values, counts, np.maximum(values[1:].std(axis=0, ddof=1), least))

    @property
    def y(self) -> Floats:
        return self.values[0]

    def __getitem__(self, points: NDArray) -> "Series":
        return Series(
            self.x[points], self.values[:, points], self.counts[points], self.error[points]
        )

    def at(self, x: float) -> Floats | None:
        """The resampled value at x, on a line between the points. None outside the curve."""
        if not (len(self.x) and self.x[0] <= x <= self.x[-1]):
            return None
        return self.values @ [np.interp(x, self.x, unit) for unit in np.eye(len(self.x))]

    def replaced(self, values: Floats, least: Floats | float = 0) -> "Series":
        return Series.of(self.x, values, self.counts, least)


def weights(count: int, *labels: str | int | float) -> Floats:
    """How often each of `count` independent parts is drawn: once in row 0, then at random.

    The plain bootstrap's variance is too small by (count − 1)/count, so draws are stretched.
    """
    if count == 1:
        return np.vstack([[1.0], np.full((REPLICAS, 1), np.nan)])
    drawn = stream("bootstrap", *labels).integers(count, size=(REPLICAS, count))
    drawn += count * np.arange(REPLICAS)[:, None]
    times = np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape)
    return np.vstack([np.ones(count), 1 + (times - 1) * np.sqrt(count / (count - 1))])


def block_means(blocks: Blocks, names: Iterable[str], *labels: str | int | float) -> Floats:
    """The resampled mean of each named observable, one to a column."""
    filled = blocks.counts > 0
    sums = np.column_stack([blocks.sums[name][filled] for name in names])
    means = sums.sum(axis=0) / blocks.count
    # To first order in the blocks' counts, so that no replica divides by nearly nothing.
    deviations = (sums - np.outer(blocks.counts[filled], means)) / blocks.count
    return means + (weights(len(sums), *labels) - 1) @ deviations


def resample(curve: Curve, seed: int, size: int, shared: bool = False) -> dict[str, Series]:
    """Each observable that every point has. Points with `shared` samples are resampled together."""
    controls = sorted(curve)
    names = sorted(set.intersection(*(set(blocks.sums) for blocks in curve.values())))
    means = np.stack(
        [block_means(curve[x], names, seed, size, 0 if shared else x) for x in controls], axis=-1
    )
    counts = np.array([curve[x].count for x in controls])
    return {
        name: Series.of(np.array(controls), means[:, i], counts) for i, name in enumerate(names)
    }


def curves_of(points: Iterable[Point]) -> dict[int, Curve]:
    curves: dict[int, Curve] = {}
    for point in sorted(points, key=lambda point: (point.size, point.control)):
        curves.setdefault(point.size, {})[point.control] = point.observables
    return curves


def stacked(curves: Mapping[int, Series]) -> tuple[Curves, Floats]:
    """The points of all sizes that have an error as one table, and the replicas of its y."""
    curves = {size: curve[curve.error > 0] for size, curve in curves.items()}
    columns = [
        (np.full(len(each.x), float(size)), each.x, each.y, each.error, each.values[1:])
        for size, each in sorted(curves.items())
    ]
    *table, replicas = (np.concatenate(parts, axis=-1) for parts in zip(*columns, strict=True))
    return Curves(*table), replicas


def for_collapse(curves: Mapping[int, Series], shared: bool) -> tuple[Curves, Floats | None]:
    """The table, and the replicas if its points come from `shared` samples.

    A run of such points says no more than one does. Weighed as independent, its common noise
    would pass for a correction to scaling, so each error grows by the root of the run's length.
    """
    if not shared:
        return stacked(curves)[0], None
    widened = {}
    for size, curve in curves.items():
        noise = curve.values[1:] - curve.values[1:].mean(axis=0)
        spread = np.linalg.norm(noise, axis=0)
        noise /= np.where(spread > 0, spread, 1)
        run = (noise.T @ noise).sum(axis=1).clip(1)
        widened[size] = replace(curve, error=curve.error * np.sqrt(run))
    return stacked(widened)
