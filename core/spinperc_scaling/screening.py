"""The checks of a table that need no fit. Any of them withholds the estimate."""

from itertools import pairwise

import numpy as np
from scipy.special import chdtrc

from spinperc_core.limits import FEWEST_SIZES
from spinperc_scaling.checks import Advice, Check
from spinperc_scaling.crossing import difference, sign_changes
from spinperc_scaling.curves import Curves


def unusable(detail: str, advice: str) -> Check:
    return Check("usable curves", False, None, detail, advice)


def check_usable(curves: Curves, advice: Advice) -> Check:
    count = len(curves.sizes)
    if count < FEWEST_SIZES:
        detail = f"finite-size scaling needs at least {FEWEST_SIZES} sizes, not {count}"
        return unusable(detail, advice.larger_sizes)
    if zeros := np.count_nonzero(curves.error == 0):
        return unusable(
            f"{zeros} of the {len(curves)} points have an error of zero and cannot be weighted",
            "leave them out, or give them errors: about 1/n for a probability from n trials",
        )
    sizes = [curve for curve in curves.by_size() if len(curve) > 1]
    if len(sizes) < 2:
        return unusable(f"the sizes have one value of {advice.x} each", advice.wider_range)
    if not any(a.x[0] < b.x[-1] and b.x[0] < a.x[-1] for a, b in pairwise(sizes)):
        detail = f"the ranges of {advice.x} do not overlap from one size to the next"
        return unusable(detail, advice.wider_range)
    pulls = [(each.y - np.average(each.y, weights=each.error**-2)) / each.error for each in sizes]
    if chdtrc(sum(len(pull) - 1 for pull in pulls), sum(pull @ pull for pull in pulls)) > 1e-4:
        return unusable("the curves are flat within their errors", advice.wider_range)
    return Check("usable curves", True, count, f"{count} sizes and {len(curves)} points")


def check_single_transition(curves: Curves, advice: Advice) -> Check:
    """Curves with no y exponent cross once for each transition."""
    smallest, *others = curves.by_size()
    places = max((sign_changes(*difference(smallest, other)) for other in others), key=len)
    if len(places) < 2:
        detail = "the curves of different sizes cross no more than once"
    else:
        listed = " and ".join(f"{place:.3g}" for place in places)
        detail = f"there is more than one transition: the curves cross near {advice.x} = {listed}"
    return Check.of(
        "single transition", len(places) < 2, len(places), detail, advice.one_transition
    )
