"""Data collapse: the threshold and exponents that put the curves of all sizes on one."""

import math
from dataclasses import dataclass, replace
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from spinperc_core.errors import InputError
from spinperc_scaling import corrections, diagnosis, pilot
from spinperc_scaling.averaging import Average, average, criterion
from spinperc_scaling.blas import one_blas_thread
from spinperc_scaling.checks import Advice, Check, WithheldError
from spinperc_scaling.crossing import last_crossing, size_crossings
from spinperc_scaling.curves import Curves, Floats
from spinperc_scaling.cuts import WINDOWS, cuts, with_error_floor
from spinperc_scaling.estimate import Estimate
from spinperc_scaling.form import EXPONENT, LOG_NU, THRESHOLD, Fit, Form, Unknowns
from spinperc_scaling.frame import Frame
from spinperc_scaling.missing_errors import roughness, with_zeros_filled
from spinperc_scaling.result import Collapse, stability
from spinperc_scaling.screening import check_single_transition, check_usable, unusable

_MOST_POINTS = 300  # of one size within the window; more are binned
_UNPINNED = 1.3  # such fits are far from linear, and on known systems scatter this much more
_FEWEST_DOF = 8  # for χ²/dof to measure the scatter


@dataclass(frozen=True)
class Options:
    """The keywords of `collapse`."""

    scale_y: bool = False
    correction: bool = True
    min_size: float | None = None
    window: float | None = None
    threshold: float | None = None
    nu: float | None = None
    omega: float | None = None

    def __post_init__(self) -> None:
        for name in ("min_size", "window", "nu", "omega"):
            value = getattr(self, name)
            if value is not None and not (isinstance(value, Real) and 0 < float(value) < math.inf):
                raise InputError(f"{name} must be one number above 0, not {value}")
        place = self.threshold
        if place is not None and not (isinstance(place, Real) and math.isfinite(place)):
            raise InputError(f"threshold must be one finite number, not {place}")
        if self.omega and not self.correction:
            raise InputError("omega is the exponent of the correction, which is switched off")

    @property
    def unpinned(self) -> bool:
        """With a y exponent no crossing marks the threshold, so it is as open as ν is."""
        return self.scale_y and self.threshold is None

    @property
    def unknowns(self) -> Unknowns:
        return Unknowns(self.threshold is None, self.nu is None, self.scale_y)

    @property
    def hypotheses(self) -> list[corrections.Correction]:
        return corrections.hypotheses(self.omega) if self.correction else [corrections.NONE]

    @property
    def typical(self) -> corrections.Correction:
        """The one hypothesis under which the cuts are first compared."""
        return corrections.typical(self.omega) if self.correction else corrections.NONE


def collapse(
    size: ArrayLike,
    x: ArrayLike,
    y: ArrayLike,
    error: ArrayLike | None = None,
    *,
    scale_y: bool = False,
    correction: bool = True,
    min_size: float | None = None,
    window: float | None = None,
    threshold: float | None = None,
    nu: float | None = None,
    omega: float | None = None,
) -> Collapse:
    """Fit y = f((x − x_c) L^(1/ν)) to four columns. Each size may have its own grid.

    `scale_y` multiplies f by L^a. The result is averaged over corrections to scaling L^(−ω), over
    the smallest size and over the window, so its errors hold the uncertainty of all three. Any of
    `threshold`, `nu`, `omega`, `min_size` and `window` that is given is held fixed. `window` is the
    largest |x − x_c| at the largest size. `correction=False` asserts that there is no correction.

    With no `error`, all points get the same one, from their scatter about the fit.
    """
    options = Options(scale_y, correction, min_size, window, threshold, nu, omega)
    return collapse_table(Curves.of(size, x, y, error), options, Advice())


def collapse_table(curves: Curves, options: Options, advice: Advice) -> Collapse:
    """As `collapse_curves`, for a user's table, in which some errors or all may be 0."""
    if curves.error.any():
        curves, notes = with_zeros_filled(curves)
        fit = collapse_curves(curves, options, advice)
        return replace(fit, checks=notes + fit.checks)

    def with_error(error: float) -> Collapse:
        return collapse_curves(replace(curves, error=np.full(len(curves), error)), options, advice)

    noise = roughness(curves)
    fit = with_error(noise)
    for _ in range(2):
        if fit.chi2_per_dof is None or abs(fit.chi2_per_dof - 1) < 0.1:
            break
        noise *= math.sqrt(max(fit.chi2_per_dof, 1e-4))
        fit = with_error(noise)
    detail = (
        f"the table has none, so they are from the scatter of its points, ±{noise:.2g} in y; "
        "that assumes independent points with equal errors, and χ² cannot test the fit"
    )
    checks = [check for check in fit.checks if check.name != diagnosis.QUALITY or not check.passed]
    return replace(fit, checks=[Check("errors", True, noise, detail), *checks])


@one_blas_thread()
def collapse_curves(
    curves: Curves, options: Options, advice: Advice, replicas: Floats | None = None
) -> Collapse:
    """`replicas` are resampled y, one set a row, for points whose errors are correlated."""
    kept = curves.size >= (options.min_size or 0)
    checks: list[Check] = []
    try:
        fit = _collapse(
            curves[kept], options, advice, None if replicas is None else replicas[:, kept], checks
        )
    except WithheldError as withheld:
        return Collapse(reason=str(withheld), checks=[*checks, withheld.check])
    return replace(fit, checks=checks)


def _collapse(
    curves: Curves, options: Options, advice: Advice, replicas: Floats | None, checks: list[Check]
) -> Collapse:
    """Appends to `checks` as it goes, so that they outlast a failure."""
    check_usable(curves, advice).required()
    if not options.scale_y:
        checks.append(check_single_transition(curves, advice).required())
        if len(size_crossings(curves)) < 2:
            _require_no_y_exponent(curves, options, advice)
    frame = _locate(curves, options)
    table = with_error_floor(curves, frame)
    if replicas is None and max(map(len, table.by_size())) > _MOST_POINTS:
        reach = options.window / frame.width if options.window else WINDOWS[0]
        table = table[np.abs(frame.u(table)) < reach].binned(_MOST_POINTS)
    trials = _trials(table, frame, options)
    if not trials:
        return _from_crossings(curves, options, advice, checks)

    # Errors that are too small, or correlated, would otherwise pass for corrections to scaling.
    correlation = diagnosis.serial_correlation(min(trials, key=criterion))
    inflation = _excess_scatter(trials)
    runs = (1 + correlation) / (1 - correlation) if replicas is None else 1
    inflation *= math.sqrt(runs)
    if inflation > 1:
        table = replace(table, error=table.error * inflation)
        trials = _trials(table, frame, options)
    if runs > 1:  # correlation leaves each point's own error, so it must not excuse a misfit
        trials = [fit for fit in trials if fit.chi2 * runs <= 1.5 * fit.dof] or trials
    found = average(frame, options.unknowns, trials, options.hypotheses)

    chi2, dof = found.mean(lambda fit: fit.chi2), max(found.mean(lambda fit: fit.dof), 1)
    widening = max(1, chi2 / dof) ** 0.5 * (_UNPINNED if options.unpinned else 1)
    threshold, nu, exponent = _estimates(found, table, replicas, widening)
    chi2 *= inflation**2
    bounds = diagnosis.check_bounds(curves, threshold, nu, options.unknowns, advice)
    if not bounds.passed:
        _require_no_y_exponent(curves, options, advice)
    checks.append(bounds.required())
    checks.append(diagnosis.check_quality(chi2, dof, correlation, advice))
    if options.threshold is None:
        drift, added = diagnosis.check_drift(frame, options.unknowns, found, advice)
        checks.append(drift)
        threshold = threshold.widened(added)
    if options.unpinned:
        statistics = diagnosis.check_statistics(nu, advice, diagnosis.GOOD_NU).required()
    else:
        statistics = diagnosis.check_statistics(nu, advice)
    checks.append(statistics)
    return Collapse(
        threshold=threshold,
        nu=nu if statistics.passed else None,
        y_exponent=exponent if options.scale_y else None,
        reason=None if statistics.passed else str(statistics),
        chi2_per_dof=chi2 / dof,
        dof=round(dof),
        min_size=found.heaviest.cut.min_size,
        window=options.window or float(found.heaviest.cut.window * frame.width),
        corrected=options.correction,
        stability=stability(found, frame.width, inflation, options.scale_y),
        fitted=Form.curves(frame, options.unknowns, found.heaviest),
    )


def _locate(curves: Curves, options: Options) -> Frame:
    """The pilot's frame, moved to where a fit with no corrections has the curves collapse."""
    centre, power, exponent = pilot.search(curves, options.scale_y, options.threshold, options.nu)
    frame = Frame.of(curves, centre, power, exponent)
    for _ in range(2):
        fit = _rough_fit(curves, frame, options.unknowns)
        if fit is None:
            break
        centre, log_nu, exponent = fit.values
        power = float(np.clip(np.exp(-log_nu), *pilot.INVERSE_NU)) if options.nu is None else power
        if abs(centre - frame.centre) > frame.width:  # too far to be a refinement
            break
        frame = Frame.of(curves, centre, power, exponent)
    return frame


def _rough_fit(curves: Curves, frame: Frame, unknowns: Unknowns) -> Fit | None:
    table = with_error_floor(curves, frame)
    for window in WINDOWS[2::-1]:
        for cut in cuts(table, frame, window * frame.width, every_size=True):
            return Form(frame, unknowns, cut, corrections.NONE).fit()
    return None


def _trials(table: Curves, frame: Frame, options: Options) -> list[Fit]:
    return [
        Form(frame, options.unknowns, cut, options.typical).fit()
        for cut in cuts(table, frame, options.window, every_size=options.min_size is not None)
    ]


def _excess_scatter(trials: list[Fit]) -> float:
    """√(χ²/dof) of the cut that fits best: scatter that no choice of sizes or window removes."""
    enough = min(_FEWEST_DOF, max(fit.dof for fit in trials))
    least = min(fit.chi2 / max(fit.dof, 1) for fit in trials if fit.dof >= enough)
    return math.sqrt(max(1, least))


def _estimates(
    found: Average, table: Curves, replicas: Floats | None, widening: float
) -> list[Estimate]:
    """The threshold, ν and a. What the noise of the points does not explain is systematic."""
    response = found.response(len(table))
    independent = np.linalg.norm(response, axis=1)
    statistical = independent
    if replicas is not None:
        statistical = ((replicas - table.y) / table.error @ response.T).std(axis=0, ddof=1)
    estimates = []
    for parameter in (THRESHOLD, LOG_NU, EXPONENT):
        value, total = found.posterior(parameter, logarithmic=parameter == LOG_NU)
        unit = value if parameter == LOG_NU else 1
        systematic = math.sqrt(max(total**2 - (unit * independent[parameter]) ** 2, 0))
        error = unit * statistical[parameter]
        estimates.append(Estimate(value, widening * error, widening * systematic))
    return estimates


def _require_no_y_exponent(curves: Curves, options: Options, advice: Advice) -> None:
    """Curves that do not cross may merge in a tail, which must not pass for a threshold."""
    if advice.scale_y is None or options.scale_y:
        return
    scaled = Options(scale_y=True)
    fit = _rough_fit(curves, _locate(curves, scaled), scaled.unknowns)
    if fit and abs(fit.values[EXPONENT]) > 0.03 + 4 * fit.spreads[EXPONENT]:
        detail = "the curves collapse only if y is also scaled by a power of L"
        unusable(detail, advice.scale_y).required()


def _from_crossings(
    curves: Curves, options: Options, advice: Advice, checks: list[Check]
) -> Collapse:
    """On a grid too coarse for a collapse, the crossings still bound the threshold."""
    coarse = unusable("too few points lie near the transition for a collapse", advice.finer_grid)
    chosen = options.scale_y or options.window or options.threshold is not None
    if chosen:
        raise WithheldError(coarse)
    crossings = size_crossings(curves)
    if len(crossings) < 2:
        detail = "the curves do not cross by more than their errors"
        raise WithheldError(unusable(detail, f"{advice.wider_range}, or {advice.finer_grid}"))
    checks.append(coarse)
    return Collapse(last_crossing(crossings), reason=f"it is from crossings alone, as {coarse}")
