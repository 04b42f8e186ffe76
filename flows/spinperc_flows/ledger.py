"""What the sampler and the clusters service have returned so far."""

import operator
from dataclasses import dataclass
from functools import reduce
from itertools import groupby

from spinperc_core.blocks import Blocks
from spinperc_core.limits import GROUP
from spinperc_flows.measurements import Diagnostics, Point
from spinperc_flows.orders import Order


@dataclass(frozen=True)
class Delivery:
    """The references and the sums that an order gave."""

    order: Order
    lattices: str
    masks: str
    census: str
    observables: Blocks
    size_distribution: Blocks
    diagnostics: Diagnostics | None

    @property
    def learners_input(self) -> str:
        return self.masks or self.lattices


class Ledger:
    def __init__(self) -> None:
        self.deliveries: list[Delivery] = []

    def at(self, size: int) -> list[Delivery]:
        return [delivery for delivery in self._ordered() if delivery.order.size == size]

    def learned(self, size: int) -> list[Delivery]:
        return [delivery for delivery in self.at(size) if delivery.order.learned]

    def next_sample(self, size: int, control: float) -> int:
        """Where new samples at this point start."""
        orders = (each.order for each in self.at(size) if each.order.control == control)
        end = max((order.first + order.count for order in orders), default=0)
        return -(-end // GROUP) * GROUP

    def points(self) -> list[Point]:
        points = []
        for place, group in groupby(self._ordered(), lambda d: (d.order.size, d.order.control)):
            parts = list(group)
            observables = reduce(operator.add, (part.observables for part in parts))
            distribution = reduce(operator.add, (part.size_distribution for part in parts))
            points.append(Point(*place, observables, distribution, parts[0].diagnostics))
        return points

    def references(self) -> list[str]:
        keys = (key for d in self._ordered() for key in (d.lattices, d.masks, d.census))
        return [key for key in keys if key]

    def _ordered(self) -> list[Delivery]:
        # A fixed order, since floating-point sums depend on it.
        return sorted(self.deliveries, key=lambda d: (d.order.size, d.order.control, d.order.first))
