"""The average over every cut of the table and every hypothesis on the corrections.

Hypotheses that share a cut count by their Bayesian evidence. Cuts hold different points, so they
count by Akaike's criterion, in which a point that is left out costs as much as one more parameter
(Jay and Neil, arXiv:2008.01069).
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr, softmax

from spinperc_scaling.corrections import Correction
from spinperc_scaling.curves import Floats
from spinperc_scaling.cuts import Cut
from spinperc_scaling.form import Fit, Form, Unknowns
from spinperc_scaling.frame import Frame

_NEGLIGIBLE = 16  # a cut whose criterion is this far above the best one's weighs under 0.04%
_SHARES = {1: 0.6827, 2: 0.9545, 4: 0.9973}  # of the weight that so many errors must hold


@dataclass(frozen=True, eq=False)
class Average:
    fits: list[Fit]
    weights: Floats

    @property
    def heaviest(self) -> Fit:
        return self.fits[int(self.weights.argmax())]

    def mean(self, quantity: Callable[[Fit], float]) -> float:
        return float(self.weights @ [quantity(fit) for fit in self.fits])

    def response(self, points: int) -> Floats:
        """How far each parameter's average moves when a point of the table moves by its error."""
        total = np.zeros((3, points))
        for fit, weight in zip(self.fits, self.weights, strict=True):
            total[:, fit.cut.rows] += weight * fit.response
        return total

    def posterior(self, parameter: int, logarithmic: bool = False) -> tuple[float, float]:
        """The median, and the least error whose multiples hold their shares of the weight.

        So a slow correction that is unlikely but would move the value far still widens the error.
        A `logarithmic` parameter is given as its exponential.
        """
        values = np.array([fit.values[parameter] for fit in self.fits])
        spreads = np.array([fit.spreads[parameter] for fit in self.fits])
        if not spreads.any():
            return float(np.exp(values[0]) if logarithmic else values[0]), 0.0

        def below(value: float) -> float:
            return self.weights @ ndtr((value - values) / spreads)

        scale = float(np.ptp(values) + 5 * spreads.max())
        precision = 1e-6 * spreads.min()
        median = brentq(
            lambda value: below(value) - 0.5, values[0] - scale, values[0] + scale, xtol=precision
        )

        def missing(reach: float, share: float) -> float:
            if logarithmic:  # the reach is relative
                return below(median + np.log1p(reach)) - below(median + _log(1 - reach)) - share
            return below(median + reach) - below(median - reach) - share

        furthest = np.expm1(min(scale, 50)) if logarithmic else scale
        error = max(
            brentq(missing, 0, furthest, args=(share,), xtol=precision) / errors
            for errors, share in _SHARES.items()
        )
        if logarithmic:
            return float(np.exp(median)), float(np.exp(median) * error)
        return median, error


def _log(value: float) -> float:
    return np.log(value) if value > 0 else -np.inf


def criterion(fit: Fit) -> float:
    return fit.chi2 + 2 * fit.parameters - 2 * fit.cut.points


def average(
    frame: Frame, unknowns: Unknowns, trials: list[Fit], corrections: list[Correction]
) -> Average:
    """`trials` has one flexible fit of each cut, which tells those that are worth fitting fully."""
    fits, shares = [], []
    criteria: list[float] = []
    for trial in sorted(trials, key=criterion):
        if criteria and criterion(trial) > min(criteria) + _NEGLIGIBLE:
            break
        group = _fit_each(frame, unknowns, trial.cut, corrections)
        share = softmax([fit.log_evidence + np.log(fit.correction.prior) for fit in group])
        fits += group
        shares.append(share)
        criteria.append(share @ [criterion(fit) for fit in group])
    cut_weights = softmax(-np.array(criteria) / 2)
    return Average(fits, (cut_weights[:, None] * shares).ravel())


def _fit_each(
    frame: Frame, unknowns: Unknowns, cut: Cut, corrections: list[Correction]
) -> list[Fit]:
    fits: list[Fit] = []
    for correction in corrections:
        fits.append(Form(frame, unknowns, cut, correction).fit(fits[-1].z if fits else None))
    return fits
