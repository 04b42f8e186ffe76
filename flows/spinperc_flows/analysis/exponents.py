"""Exponents from how observables grow with L at the threshold."""

import math
from dataclasses import dataclass, replace

import numpy as np

from spinperc_flows.analysis.advice import advice_for
from spinperc_flows.analysis.choices import FREE, Choices
from spinperc_flows.analysis.observables import Table
from spinperc_flows.analysis.resampling import Series, for_collapse
from spinperc_flows.study import Study
from spinperc_scaling.checks import Check
from spinperc_scaling.collapse import collapse_curves
from spinperc_scaling.curves import Curves
from spinperc_scaling.estimate import Estimate, NoEstimateError


@dataclass(frozen=True)
class Growth:
    """a in y ∝ L^a with the threshold held fixed, and how a moves with that threshold."""

    exponent: Estimate
    sensitivity: float
    fitted: Curves | None

    @classmethod
    def of(
        cls,
        study: Study,
        curves: dict[int, Series],
        threshold: Estimate,
        nu: Estimate,
        choices: Choices = FREE,
    ) -> "Growth":
        table, replicas = for_collapse(curves, study.system.shares_samples)

        def exponent(place: float) -> tuple[Estimate, Curves | None]:
            options = replace(choices.options(study), scale_y=True, threshold=place, nu=nu.value)
            fit = collapse_curves(table, options, advice_for(study), replicas)
            if fit.y_exponent is None:
                raise NoEstimateError(fit.reason)
            return fit.y_exponent, fit.fitted

        found, fitted = exponent(threshold.value)
        if not threshold.total:
            return cls(found, 0.0, fitted)
        moved, _ = exponent(threshold.value + threshold.total)
        return cls(found, (moved.value - found.value) / threshold.total, fitted)


def combined(threshold: Estimate, constant: float, *terms: tuple[float, Growth]) -> Estimate:
    """constant + Σ factor · a. The threshold's errors are common to the terms."""
    sensitivity = sum(factor * growth.sensitivity for factor, growth in terms)
    parts = [(sensitivity, threshold), *((factor, growth.exponent) for factor, growth in terms)]
    return Estimate(
        constant + sum(factor * growth.exponent.value for factor, growth in terms),
        math.hypot(*(factor * part.error for factor, part in parts)),
        math.hypot(*(factor * part.systematic for factor, part in parts)),
    )


@dataclass(frozen=True)
class ClusterExponents:
    """`largest` is the largest cluster's size at the threshold, against L.

    `fitted` is the same by the scaling form, at each size that was fitted.
    """

    estimates: dict[str, Estimate]
    checks: list[Check]
    largest: Series
    fitted: dict[int, float]


def cluster_exponents(
    study: Study, observables: Table, threshold: Estimate, nu: Estimate, choices: Choices
) -> ClusterExponents:
    """The strength falls as L^(−β/ν) = L^(d_f − dim), and the mean size grows as L^(γ/ν)."""
    strength = Growth.of(study, observables["strength"], threshold, nu, choices)
    dimension = combined(threshold, study.dim, (1, strength))
    found = {"fractal_dimension": dimension, "beta_over_nu": combined(threshold, 0, (-1, strength))}
    largest = _largest(study, observables["strength"], threshold.value)
    fitted = {
        int(form.size[0]): study.system.sites(int(form.size[0]))
        * float(np.interp(threshold.value, form.x, form.y))
        for form in (strength.fitted.by_size() if strength.fitted else [])
        if form.x[0] <= threshold.value <= form.x[-1]
    }
    try:
        mean_size = Growth.of(study, observables["mean_size"], threshold, nu, choices)
    except NoEstimateError:
        return ClusterExponents(found, [], largest, fitted)
    found["gamma_over_nu"] = combined(threshold, 0, (1, mean_size))
    # τ = 3 − γ/(ν d_f), which does not assume hyperscaling; linear about the estimates.
    ratio = mean_size.exponent.value / dimension.value
    slope = ratio / dimension.value
    constant = 3 - slope * strength.exponent.value
    found["tau"] = combined(
        threshold, constant, (-1 / dimension.value, mean_size), (slope, strength)
    )

    total = combined(threshold, 0, (-2, strength), (1, mean_size))
    miss = abs(total.value - study.dim)
    passed = miss <= 3 * total.total
    detail = f"2β/ν + γ/ν is {total}, where the dimension is {study.dim}"
    # The mean size has an analytic background, which biases γ/ν by more than its collapse shows.
    found["gamma_over_nu"] = found["gamma_over_nu"].widened(miss)
    found["tau"] = found["tau"].widened(miss / dimension.value)
    if not passed:
        detail += ", so the miss is added to those exponents' errors"
        for name in ("fractal_dimension", "beta_over_nu"):
            found[name] = found[name].widened(miss / 2)
    check = Check.of("hyperscaling", passed, total.value, detail, advice_for(study).larger_sizes)
    return ClusterExponents(found, [check], largest, fitted)


def _largest(study: Study, strength: dict[int, Series], threshold: float) -> Series:
    largest = {
        size: share * study.system.sites(size)
        for size, curve in strength.items()
        if (share := curve.at(threshold)) is not None
    }
    counts = np.array([strength[size].counts.sum() for size in largest])
    return Series.of(
        np.array(list(largest), float), np.column_stack(list(largest.values())), counts
    )
