"""What a collapse returns."""

from dataclasses import asdict, dataclass, field
from itertools import groupby
from typing import Any

import numpy as np

from spinperc_scaling.averaging import Average
from spinperc_scaling.checks import Check
from spinperc_scaling.curves import Curves
from spinperc_scaling.estimate import Estimate

_NEIGHBOUR = 0.01  # the least weight of a row that is called one


@dataclass(frozen=True)
class Trial:
    """One row of the stability table: one cut and one ω, and its weight in the average.

    `role` is "chosen" for the heaviest row, "neighbour" for others above 1%, and else "tried".
    """

    role: str
    weight: float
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
    """`reason` says why an estimate is None. `y_exponent` is a in y ∝ L^a, if it was fitted.

    `min_size` and `window` are those of the cut that weighs most, and `fitted` is its function.
    """

    threshold: Estimate | None = None
    nu: Estimate | None = None
    y_exponent: Estimate | None = None
    reason: str | None = None
    checks: list[Check] = field(default_factory=list, repr=False)
    chi2_per_dof: float | None = None
    dof: int | None = None
    min_size: float | None = None
    window: float | None = None
    corrected: bool = False
    stability: list[Trial] = field(default_factory=list, repr=False)
    fitted: Curves | None = field(default=None, repr=False, compare=False)

    def to_dict(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if name != "fitted"}


def stability(average: Average, width: float, inflation: float, scale_y: bool) -> list[Trial]:
    """The average's fits, with those that differ only in the correction's amplitude as one row."""
    pairs = zip(average.fits, average.weights + 1e-300, strict=True)
    groups = [
        list(group) for _, group in groupby(pairs, lambda p: (p[0].cut, p[0].correction.omega))
    ]
    totals = [float(sum(weight for _, weight in group)) for group in groups]
    rows = []
    for group, total in zip(groups, totals, strict=True):
        fit = group[0][0]
        numbers = [[*each.values, each.chi2 / each.dof] for each, _ in group]
        means = np.average(numbers, axis=0, weights=[weight for _, weight in group])
        threshold, log_nu, exponent, chi2_per_dof = means.tolist()
        role = "neighbour" if total >= _NEIGHBOUR else "tried"
        rows.append(
            Trial(
                "chosen" if total == max(totals) else role,
                total,
                fit.cut.min_size,
                float(fit.cut.window * width),
                fit.correction.omega,
                len(fit.cut.rows),
                chi2_per_dof * inflation**2,
                threshold,
                float(np.exp(log_nu)),
                exponent if scale_y else None,
            )
        )
    return sorted(rows, key=lambda row: (row.min_size, -row.window))
