"""What an estimator is given, and the one shape of what it returns."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from spinperc_flows.analysis.observables import Table
from spinperc_flows.analysis.order import Order
from spinperc_flows.figures.chart import Chart, Rows
from spinperc_flows.measurements import Measurements
from spinperc_flows.study import Study
from spinperc_scaling.checks import Check
from spinperc_scaling.estimate import Estimate


@dataclass(frozen=True)
class Evidence:
    """An `objection` says why the samples allow no estimate. Their curves may still be drawn."""

    measurements: Measurements
    observables: Table
    order: Order
    objection: str | None

    @property
    def study(self) -> Study:
        return self.measurements.study

    @property
    def sizes(self) -> list[int]:
        return sorted({point.size for point in self.measurements.points})


@dataclass(frozen=True)
class Finding:
    """`estimates` begin with the threshold, and `reason` says why any of them is None.

    `details` join them in results.json. `result` is the estimator's own, for its part of the page.
    """

    estimates: dict[str, Estimate | None]
    reason: str | None = None
    checks: list[Check] = field(default_factory=list)
    details: dict[str, Any] = field(default_factory=dict)
    charts: list[Chart] = field(default_factory=list)
    tables: dict[str, Rows] = field(default_factory=dict)
    result: Any = None


@dataclass(frozen=True)
class Estimator:
    """Estimators are listed by their `place`. One that `needs` an observable runs only with it."""

    title: str
    place: int
    estimate: Callable[[Evidence], Finding]
    needs: tuple[str, ...] = ()
