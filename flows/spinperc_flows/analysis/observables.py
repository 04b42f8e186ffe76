"""Thermal and geometric observables, with errors, from the means that the services return."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from spinperc_flows.analysis.resampling import Series, block_means, resample
from spinperc_flows.measurements import Curve, Point
from spinperc_flows.study import Study
from spinperc_scaling.curves import Floats

Table = dict[str, dict[int, Series]]  # by observable, then by size

_FEWEST_EVENTS = 10  # lattices that wrap, and that do not, for blocks to measure an error


@dataclass(frozen=True)
class Observable:
    """`formula` takes the number of sites, the control values, and the means named in `needs`."""

    needs: tuple[str, ...]
    formula: Callable[..., Floats] = lambda sites, x, mean: mean


def _fluctuation(power: int) -> Callable[..., Floats]:
    """N (⟨a²⟩ − ⟨a⟩²) / T^power."""
    return lambda sites, x, square, mean: sites * (square - mean**2).clip(0) / x**power


def _observables(study: Study) -> dict[str, Observable]:
    thermal = {
        "energy": Observable(("e",)),
        "magnetization": Observable(("m_abs",)),
        "susceptibility": Observable(("m2", "m" if study.field else "m_abs"), _fluctuation(1)),
        "specific_heat": Observable(("e2", "e"), _fluctuation(2)),
        "binder": Observable(("m4", "m2"), lambda sites, x, m4, m2: 1 - m4 / (3 * m2**2)),
        "s_max": Observable(("s_max",), lambda sites, x, size: size / sites),
    }
    geometric = {
        "strength": Observable(("largest",), lambda sites, x, size: size / sites),
        "second_largest": Observable(("second",)),
        "mean_size": Observable(("mean_size",)),
        **{name: Observable((name,)) for name in ("wrap_axis", "wrap_any", "wrap_all")},
    }
    return thermal | geometric if study.model == "ising" else geometric


def tabulate(study: Study, curves: Mapping[int, Curve], reweighted: bool = False) -> Table:
    """Every observable whose means the curves hold."""
    table: Table = {name: {} for name in _observables(study)}
    for size in sorted(size for size in curves if curves[size]):
        means = resample(curves[size], study.seed, size)
        for name, observable in _observables(study).items():
            if not means.keys() >= set(observable.needs):
                continue
            parts = [means[need] for need in observable.needs]
            first = parts[0]
            with np.errstate(divide="ignore", invalid="ignore"):  # m² = 0 has no Binder cumulant
                values = observable.formula(size**study.dim, first.x, *(p.values for p in parts))
            curve = first.replaced(values)
            counted = name.startswith("wrap_") and not reweighted
            table[name][size] = _with_binomial_errors(curve) if counted else curve
    return {name: sizes for name, sizes in table.items() if sizes}


def _with_binomial_errors(curve: Series) -> Series:
    """σ² = g R(1 − R)/n, with one inefficiency g for the size, measured from all its blocks.

    Each point's own blocks give σ to 10–20% only, and such weights would inflate χ². R is taken
    as (k + 1)/(n + 2) here, so that 0 and 1 have an error too.
    """
    chance = (curve.y * curve.counts + 1) / (curve.counts + 2)
    binomial = chance * (1 - chance) / curve.counts
    measured = np.isfinite(curve.error)
    events = np.minimum(curve.y, 1 - curve.y) * curve.counts
    ratios = (curve.error**2 / binomial)[measured & (events >= _FEWEST_EVENTS)]
    inefficiency = ratios.mean() if ratios.any() else 1.0
    return replace(curve, error=np.where(measured, np.sqrt(inefficiency * binomial), np.nan))


def size_distributions(study: Study, points: Iterable[Point]) -> dict[tuple[int, float], Series]:
    """n_s, the clusters of size s for each site, averaged over the bins 2^k ≤ s < 2^(k+1).

    x is the bin's lower end. Empty bins are left out.
    """
    distributions = {}
    for point in points:
        blocks = point.size_distribution
        bins = sorted(int(name[5:]) for name, sums in blocks.sums.items() if sums.any())
        if bins:
            names = [f"size_{k}" for k in bins]
            means = block_means(blocks, names, study.seed, point.size, point.control)
            widths = 2.0 ** np.array(bins)
            density = means / (widths * point.size**study.dim)
            counts = np.full(len(bins), blocks.count)
            distributions[point.size, point.control] = Series.of(widths, density, counts)
    return distributions
