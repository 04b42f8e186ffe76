"""What an estimator is given, and the one shape of what it returns."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from spinperc_flows.analysis.choices import FREE, Choices
from spinperc_flows.analysis.crossover import collapse_binder
from spinperc_flows.analysis.observables import Table
from spinperc_flows.analysis.order import Order
from spinperc_flows.analysis.resampling import Series
from spinperc_flows.figures.chart import Chart, Rows
from spinperc_flows.measurements import Measurements
from spinperc_flows.study import Study
from spinperc_scaling.checks import Check
from spinperc_scaling.estimate import Estimate
from spinperc_scaling.result import Collapse


@dataclass(frozen=True)
class Evidence:
    """An `objection` says why the samples allow no estimate. Their curves may still be drawn."""

    measurements: Measurements
    observables: Table
    order: Order
    objection: str | None
    choices: Choices = FREE

    @property
    def study(self) -> Study:
        return self.measurements.study

    @property
    def sizes(self) -> list[int]:
        return sorted({point.size for point in self.measurements.points})

    @cached_property
    def binder(self) -> Collapse:
        """The collapse of the Binder cumulant, which two estimators use."""
        return collapse_binder(self.study, self.observables)


@dataclass(frozen=True)
class Finding:
    """`estimates` begin with the threshold, and `reason` says why any of them is None.

    `details` join them in results.json. `result` is the estimator's own, for its part of the page.
    `curves` are those that it worked on, by size.
    """

    estimates: dict[str, Estimate | None]
    reason: str | None = None
    checks: list[Check] = field(default_factory=list)
    details: dict[str, Any] = field(default_factory=dict)
    charts: list[Chart] = field(default_factory=list)
    tables: dict[str, Rows] = field(default_factory=dict)
    result: Any = None
    curves: Mapping[int, Series] = field(default_factory=dict)


@dataclass(frozen=True)
class Estimator:
    """Estimators are listed by their `place`. One that `needs` an observable runs only with it.

    What it `measures` heads its numbers in the report.
    """

    title: str
    place: int
    estimate: Callable[[Evidence], Finding]
    needs: tuple[str, ...] = ()
    measures: str = ""
