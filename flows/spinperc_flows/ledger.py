"""What the sampler and the clusters service have returned so far."""

import operator
from dataclasses import dataclass
from functools import reduce

from spinperc_core.blocks import Blocks
from spinperc_core.diagnostics import Diagnostics
from spinperc_core.limits import GROUP
from spinperc_flows.measurements import Curve, Point
from spinperc_flows.orders import Order


@dataclass(frozen=True)
class Completed:
    """The references and the sums that an order gave."""

    order: Order
    lattices: str
    masks: str
    census: str
    observables: Blocks
    size_distribution: Blocks
    diagnostics: Diagnostics | None
    sums: str = ""

    @property
    def learners_input(self) -> str:
        return self.masks or self.lattices


class Ledger:
    """Samples at a root measure only wrapping, so they are no part of the points."""

    def __init__(self) -> None:
        self._points: dict[tuple[int, float], list[Completed]] = {}
        self._at_roots: list[Completed] = []

    def add(self, completed: Completed) -> None:
        order = completed.order
        if order.at_root:
            self._at_roots.append(completed)
        else:
            self._points.setdefault((order.size, order.control), []).append(completed)

    def at(self, size: int | None = None) -> list[Completed]:
        """Of one size or of all, by size and control value."""
        return [completed for parts in self._parts(size) for completed in parts]

    def at_roots(self) -> dict[int, Curve]:
        curves: dict[int, Curve] = {}
        for each in self._at_roots:
            curve, control = curves.setdefault(each.order.size, {}), each.order.control
            earlier = curve.get(control)
            curve[control] = earlier + each.observables if earlier else each.observables
        return {size: dict(sorted(curves[size].items())) for size in sorted(curves)}

    def count(self, size: int, control: float) -> int:
        return sum(part.order.count for part in self._points.get((size, control), []))

    def next_sample(self, size: int, control: float) -> int:
        """Where new samples at this point start."""
        parts = self._points.get((size, control), []) + self._at_roots
        orders = (p.order for p in parts if (p.order.size, p.order.control) == (size, control))
        end = max((order.first + order.count for order in orders), default=0)
        return -(-end // GROUP) * GROUP

    def points(self, size: int | None = None) -> list[Point]:
        return [
            Point(
                parts[0].order.size,
                parts[0].order.control,
                reduce(operator.add, (part.observables for part in parts)),
                reduce(operator.add, (part.size_distribution for part in parts)),
                parts[0].diagnostics,
            )
            for parts in self._parts(size)
        ]

    def references(self) -> list[str]:
        done = self.at() + self._at_roots
        return [key for d in done for key in (d.lattices, d.masks, d.census, d.sums) if key]

    def _parts(self, size: int | None) -> list[list[Completed]]:
        return [self._points[place] for place in sorted(self._points) if size in (None, place[0])]
