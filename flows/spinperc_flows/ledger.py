"""What the sampler and the clusters service have returned so far."""

from dataclasses import dataclass, replace

from spinperc_core.blocks import Blocks
from spinperc_core.diagnostics import Diagnostics
from spinperc_core.limits import GROUP
from spinperc_flows.measurements import Curve, Point
from spinperc_flows.orders import Order

Place = tuple[int, float]  # a size and a control value


@dataclass(frozen=True)
class Receipt:
    """The references that an order gave."""

    order: Order
    lattices: str = ""
    masks: str = ""
    census: str = ""
    sums: str = ""

    @property
    def learners_input(self) -> str:
        return self.masks or self.lattices


@dataclass(frozen=True)
class Completed:
    """An order's references and sums."""

    receipt: Receipt
    observables: Blocks
    size_distribution: Blocks
    diagnostics: Diagnostics | None = None


class Ledger:
    """Sums are added up as they come: a study on a cluster has 100,000 orders, of 30 kB each.

    Samples at a root measure only wrapping, so they are no part of the points.
    """

    def __init__(self) -> None:
        self._receipts: dict[Place, list[Receipt]] = {}
        self._points: dict[Place, Point] = {}
        self._roots: dict[Place, Blocks] = {}

    def add(self, new: Completed) -> None:
        order = new.receipt.order
        place = order.size, order.control
        self._receipts.setdefault(place, []).append(new.receipt)
        if order.at_root:
            earlier = self._roots.get(place)
            self._roots[place] = earlier + new.observables if earlier else new.observables
        elif point := self._points.get(place):
            self._points[place] = replace(
                point,
                observables=point.observables + new.observables,
                size_distribution=point.size_distribution + new.size_distribution,
            )
        else:
            sums = new.observables, new.size_distribution
            self._points[place] = Point(*place, *sums, new.diagnostics)

    def at(self, size: int | None = None) -> list[Receipt]:
        """Of one size or of all, by size and control value."""
        return [
            receipt
            for point in self.points(size)
            for receipt in self._receipts[point.size, point.control]
            if not receipt.order.at_root
        ]

    def points(self, size: int | None = None) -> list[Point]:
        return [self._points[place] for place in sorted(self._points) if size in (None, place[0])]

    def at_roots(self) -> dict[int, Curve]:
        curves: dict[int, Curve] = {}
        for size, control in sorted(self._roots):
            curves.setdefault(size, {})[control] = self._roots[size, control]
        return curves

    def count(self, size: int, control: float) -> int:
        point = self._points.get((size, control))
        return point.observables.count if point else 0

    def next_sample(self, size: int, control: float) -> int:
        """Where new samples at this point start."""
        orders = (receipt.order for receipt in self._receipts.get((size, control), []))
        end = max((order.first + order.count for order in orders), default=0)
        return -(-end // GROUP) * GROUP

    def references(self) -> list[str]:
        receipts = (each for place in sorted(self._receipts) for each in self._receipts[place])
        return [key for r in receipts for key in (r.lattices, r.masks, r.census, r.sums) if key]
