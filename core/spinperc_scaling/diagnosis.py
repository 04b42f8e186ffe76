"""The checks of a fitted collapse, and what each does to the estimate."""

import numpy as np
from scipy.special import chdtrc

from spinperc_scaling import corrections
from spinperc_scaling.averaging import Average
from spinperc_scaling.checks import Advice, Check
from spinperc_scaling.curves import Curves
from spinperc_scaling.estimate import Estimate
from spinperc_scaling.form import THRESHOLD, Fit, Form, Unknowns
from spinperc_scaling.frame import Frame
from spinperc_scaling.pilot import INVERSE_NU

QUALITY = "fit quality"
LEAST_P_VALUE = 1e-3
WORST_CHI2_PER_DOF = 25  # errors five times too small
ROUGHEST_NU = 0.25  # relative error; beyond it ν tells no universality class from another
GOOD_NU = 0.1
_HARMLESS_DRIFT = 0.1  # widths of the largest size's transition


def serial_correlation(fit: Fit) -> float:
    """That of neighbouring points of one size, or 0 unless the residuals show it beyond noise.

    A fit takes up much of any smooth noise. The steps between residuals keep their size, whose
    mean square is 2(1 − ρ) errors squared.
    """
    size, residuals = fit.cut.curves.size, fit.residuals * np.sqrt(fit.cut.weight)
    neighbours = size[1:] == size[:-1]
    products = (residuals[1:] * residuals[:-1])[neighbours]
    noise = 2 / np.sqrt(fit.cut.points)
    excess = (products.sum() / max(fit.chi2, 1e-300) - noise) / (1 - noise)
    if excess <= 0:
        return 0.0
    from_steps = 1 - np.mean(np.diff(fit.residuals)[neighbours] ** 2) / 2
    # At worst a whole curve counts as one point.
    each = fit.cut.points / len(fit.cut.curves.sizes)
    return float(min(max(excess, from_steps), (each - 1) / (each + 1)))


def check_quality(chi2: float, dof: float, correlation: float, advice: Advice) -> Check:
    """Excess scatter widens the errors. A misfit that runs from point to point withholds them."""
    ratio = chi2 / dof
    detail = f"χ²/dof is {ratio:.3g}, with {dof:.0f} degrees of freedom"
    if chdtrc(dof, chi2) >= LEAST_P_VALUE:
        return Check(QUALITY, True, ratio, detail)
    if ratio > WORST_CHI2_PER_DOF or (correlation and ratio > 2):
        detail = f"the curves do not collapse: {detail}"
        Check(QUALITY, False, ratio, detail, advice.better_data).required()
    detail = f"{detail}, so the errors are widened by its root"
    return Check(QUALITY, False, ratio, detail, advice.better_data)


def check_bounds(
    curves: Curves, threshold: Estimate, nu: Estimate, unknowns: Unknowns, advice: Advice
) -> Check:
    """The fit must end inside the range of the data, and inside that of believable ν."""
    name, power = "parameters within bounds", 1 / nu.value
    if unknowns.nu and (power < 2 * INVERSE_NU[0] or nu.total > nu.value):
        detail = f"the curves do not steepen with L, as at a transition they would: ν is {nu}"
        return Check(name, False, nu.value, detail, advice.larger_sizes)
    if unknowns.nu and power > INVERSE_NU[1]:
        detail = f"ν is {nu}, below that of any transition"
        return Check(name, False, nu.value, detail, advice.finer_grid)
    ranges = [(curve.x[0], curve.x[-1]) for curve in curves.by_size()]
    margins = sorted(min(threshold.value - low, high - threshold.value) for low, high in ranges)
    margin = margins[-2]  # that of the two sizes which reach furthest
    if margin < 0:
        detail = f"the curves do not cross within the range of {advice.x}"
        return Check(name, False, margin, detail, advice.wider_range)
    detail = f"the threshold lies {margin:.2g} inside the range of {advice.x}"
    return Check(name, True, margin, detail)


def check_drift(
    frame: Frame, unknowns: Unknowns, average: Average, advice: Advice
) -> tuple[Check, float]:
    """How far the crossing still moves as the largest sizes double, and the error that this adds.

    Corrections account for a small drift. Half of any drift beyond that counts as an error, since
    no expansion in corrections can then be relied on.
    """
    cut = average.heaviest.cut
    sizes = cut.curves.sizes
    together = min(
        2 + unknowns.exponent, len(sizes) - 1
    )  # with a y exponent, two curves say little
    last = sizes[-together:]
    earlier = [sizes[start : start + together] for start in range(len(sizes) - together)]
    doublings = [float(np.log2(last / group).mean()) for group in earlier]
    nearest = int(np.abs(np.array(doublings) - 1).argmin())
    before, after = (
        Form(frame, unknowns, cut.of_sizes(group), corrections.NONE).fit()
        for group in (earlier[nearest], last)
    )
    drift = abs(after.values[THRESHOLD] - before.values[THRESHOLD]) / doublings[nearest]
    noise = np.hypot(before.spreads[THRESHOLD], after.spreads[THRESHOLD]) / doublings[nearest]
    allowed = max(3 * noise, _HARMLESS_DRIFT * frame.width)
    added = np.sqrt(max(drift**2 - allowed**2, 0)) / 2
    detail = f"as the largest sizes double, their crossing moves by {drift:.2g} ± {noise:.2g}"
    if added:
        detail += f", which adds {added:.2g} to the error"
    return Check.of("steady crossings", not added, drift, detail, advice.larger_sizes), added


def check_statistics(nu: Estimate, advice: Advice, roughest: float = ROUGHEST_NU) -> Check:
    """Thin data still bounds the threshold, but gives no ν."""
    share = nu.total / nu.value
    passed = share <= roughest
    detail = f"ν is fixed to {share:.0%}" if passed else f"ν is open by {share:.0%}"
    more = advice.more_samples(max(2, (share / GOOD_NU) ** 2))
    return Check.of("enough samples", passed, share, detail, f"{more}, or {advice.larger_sizes}")
