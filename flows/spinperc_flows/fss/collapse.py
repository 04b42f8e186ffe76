"""Data collapse: the threshold and exponents that put the curves of all sizes on one."""

import math
from dataclasses import asdict, dataclass, field
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from spinperc_core.errors import InputError
from spinperc_flows.fss import pilot
from spinperc_flows.fss.checks import check_crossing, check_quality, check_usable
from spinperc_flows.fss.curves import Curves, Floats
from spinperc_flows.fss.estimate import Estimate, NoEstimateError
from spinperc_flows.fss.selection import OMEGA, Choice, Ladder

REPLICAS = 200


@dataclass(frozen=True)
class Trial:
    """One row of the stability table. `role` is "chosen", "neighbour" or "tried"."""

    role: str
    min_size: float
    window: float
    omega: float | None
    points: int
    chi2_per_dof: float
    threshold: float
    nu: float
    y_exponent: float | None


@dataclass(frozen=True)
class Collapse:
    """With no estimates, `reason` says why. `y_exponent` is a in y ∝ L^a, if it was fitted."""

    threshold: Estimate | None = None
    nu: Estimate | None = None
    y_exponent: Estimate | None = None
    reason: str | None = None
    chi2_per_dof: float | None = None
    dof: int | None = None
    min_size: float | None = None
    window: float | None = None
    corrected: bool = False
    stability: list[Trial] = field(default_factory=list, repr=False)

    def to_dict(self) -> dict[str, Any]:

        return asdict(self)


def collapse(
    size: ArrayLike,
    x: ArrayLike,
    y: ArrayLike,
    error: ArrayLike,
    *,
    scale_y: bool = False,
    correction: bool = False,
    min_size: float | None = None,
    window: float | None = None,
    seed: int = 0,
) -> Collapse:
    """Fit y = f((x − x_c) L^(1/ν)) to four columns. Each size may have its own grid.

    `scale_y` multiplies f by L^a, and `correction` adds a term g(u)/L. Sizes below `min_size` are
    left out. So are points further than `window` from x_c at the largest size, or further than
    window · (L_max/L)^(1/ν) at the others. Both are chosen by goodness of fit unless given.
    """
    for name, value in (("min_size", min_size), ("window", window)):
        if value is not None and not (isinstance(value, Real) and 0 < value < math.inf):
            raise InputError(f"{name} must be one number above 0, not {value}")
    if seed < 0:
        raise InputError(f"seed must be 0 or more, not {seed}")
    curves = Curves.of(size, x, y, error)
    curves = curves[curves.size >= (min_size or 0)]
    return collapse_curves(curves, scale_y, correction, min_size, window, seed, wary=False)


def collapse_curves(
    curves: Curves,
    scale_y: bool = False,
    correction: bool = False,
    min_size: float | None = None,
    window: float | None = None,
    seed: int = 0,
    replicas: Floats | None = None,
    wary: bool = True,
) -> Collapse:
    """`replicas` are resampled y, one set a row. Without them, points are redrawn independently.

    `wary` says that there are corrections to scaling, whether or not the data resolve them.
    """
    omega = OMEGA if correction else None
    try:
        check_usable(curves)
        start = pilot.search(curves, scale_y)
        if not scale_y:
            check_crossing(curves, start)
        ladder = Ladder(curves, start.parameters, scale_y)
        # The first answer centres the windows better than the pilot could.
        first = ladder.fit(ladder.choose(min_size, window, omega))
        ladder = Ladder(curves, first.parameters if first else start.parameters, scale_y)
        choice = ladder.choose(min_size, window, omega)
        fit = ladder.fit(choice)
        assert fit
        check_quality(curves, start, fit)
    except NoEstimateError as reason:
        return Collapse(reason=str(reason))

    used = fit.model.curves
    if replicas is None:
        noise = np.random.default_rng(seed).standard_normal((REPLICAS // 2, len(used)))
        replicas = used.y + np.concatenate([noise, -noise]) * used.error
        widening = fit.excess_scatter * fit.serial_factor
    else:
        replicas, widening = replicas[:, ladder.inside(choice)], fit.excess_scatter
    resampled = fit.refit(replicas)
    resampled[:, 1] **= -1
    errors = resampled.std(axis=0, ddof=1) * widening
    threshold, power, exponent = fit.parameters
    shifts = ladder.systematic(choice, fit, wary)
    return Collapse(
        threshold=Estimate(threshold, errors[0], shifts[0]),
        nu=Estimate(1 / power, errors[1], shifts[1] / power**2),
        y_exponent=Estimate(exponent, errors[2], shifts[2]) if scale_y else None,
        chi2_per_dof=fit.chi2_per_dof,
        dof=fit.model.dof,
        min_size=float(used.size[0]),
        window=float(choice.window),
        corrected=correction,
        stability=_stability(ladder, choice),
    )


def _stability(ladder: Ladder, chosen: Choice) -> list[Trial]:
    roles = {chosen: "chosen"} | dict.fromkeys(ladder.neighbours(chosen), "neighbour")
    return [
        Trial(
            roles.get(choice, "tried"),
            float(choice.min_size),
            float(choice.window),
            choice.omega,
            len(fit.residuals),
            fit.chi2_per_dof,
            float(fit.parameters[0]),
            float(1 / fit.parameters[1]),
            float(fit.parameters[2]) if ladder.scale_y else None,
        )
        for choice in sorted(ladder.fits, key=lambda each: (each.min_size, -each.window))
        if (fit := ladder.fits[choice])
    ]
