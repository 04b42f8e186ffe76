"""Thermal and geometric observables, with errors, from the means that the services return."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from spinperc_core.observables import OBSERVABLES, Setting
from spinperc_flows.analysis.resampling import Series, block_means, resample
from spinperc_flows.measurements import Curve, Point
from spinperc_flows.study import Study

Table = dict[str, dict[int, Series]]  # by observable, then by size

_FEWEST_EVENTS = 10  # lattices that wrap, and that do not, for blocks to measure an error


def tabulate(study: Study, curves: Mapping[int, Curve], reweighted: bool = False) -> Table:
    """Every observable that the system has, and whose columns the curves hold."""
    system, periodic = study.system, study.boundary == "periodic"
    observables = [
        each
        for each in OBSERVABLES
        if (system.kind.thermal or not each.thermal) and (periodic or not each.periodic)
    ]
    table: Table = {observable.name: {} for observable in observables}
    for size in sorted(size for size in curves if curves[size]):
        series = resample(curves[size], study.seed, size, system.shares_samples)
        means, any_series = (
            {name: each.values for name, each in series.items()},
            next(iter(series.values())),
        )
        temperature = np.array(
            [system.values_at(x).get("temperature", np.nan) for x in any_series.x]
        )
        setting = Setting(
            system.sites(size), temperature, system.in_field and system.model.is_signed
        )
        for observable in observables:
            formula = observable.formula
            try:
                with np.errstate(
                    divide="ignore", invalid="ignore"
                ):  # m² = 0 has no Binder cumulant
                    values = formula(means, setting) if formula else means[observable.name]
            except KeyError:
                continue
            curve = any_series.replaced(values)
            counted = observable.probability and not reweighted
            table[observable.name][size] = _with_binomial_errors(curve) if counted else curve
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
            density = means / (widths * study.system.sites(point.size))
            counts = np.full(len(bins), blocks.count)
            distributions[point.size, point.control] = Series.of(widths, density, counts)
    return distributions
