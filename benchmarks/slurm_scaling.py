"""`python -m benchmarks.slurm_scaling` simulates studies on 1,000 cores.

The orders, the steering, the packing and the dispatcher are the real ones. The clock, the queue and
the store are made up, and the samples come from a scaling function. Costs are measured here, and
what only a cluster could tell is assumed below.
"""

import tempfile
from collections import Counter
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from io import StringIO
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmarks.slurm_costs import Costs, cpu_seconds, measure_costs
from spinperc.api.forecast import order_seconds
from spinperc.slurm import dispatcher
from spinperc.slurm.cluster import Queued
from spinperc.slurm.options import Options
from spinperc.slurm.units import Call, Reply, Unit
from spinperc_flows.ledger import Completed, Ledger, Receipt
from spinperc_flows.orders import Order, scan_orders
from spinperc_flows.steering import Steering
from spinperc_flows.study import Study
from tests.analysis.synthetic import wrapping_point

WORKERS = 1000
QUEUE_SECONDS = 10.0  # from a job's submission to its start, with cores free
FILE_SECONDS = 0.002  # to write or to look for one object
NODE_SPREAD = 0.05  # of the logarithm of a job's speed
START_AND_REPORT_SECONDS = 60.0

SCAN = {"measure_only": True, "scan": {"start": 4.0, "stop": 4.6, "step": 0.025}}
SIZES = [32, 48, 64, 96, 128]
STEERED = {"sizes": SIZES, "target_error": 1e-9, **SCAN}  # so that the budget is spent
STUDIES = {
    "Scan, 10⁵ samples a point": Study(sizes=SIZES, samples=10**5, **SCAN),
    "Scan, 10⁶ samples a point": Study(sizes=SIZES, samples=10**6, **SCAN),
    "Steered, 10¹⁴ sites": Study(budget=10**14, **STEERED),
    "Steered, 10¹⁵ sites": Study(budget=10**15, **STEERED),
}


@dataclass
class World:
    """Stands in for the dispatcher's clock, its `Cluster` and its `Mailbox`."""

    costs: Costs
    options: Options
    now: float = 0.0
    held: float = 0.0  # core seconds, from the start of each job to its end
    work: dict[str, float] = field(default_factory=dict)  # the true seconds, by unit
    replies: dict[str, float] = field(default_factory=dict)  # when each is written
    jobs: dict[str, tuple[float, float]] = field(default_factory=dict)  # start and end
    random: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))

    def monotonic(self) -> float:
        return self.now

    def write_pack(self, units: list[Unit]) -> list[Unit]:
        self.now += 3 * FILE_SECONDS + self.costs.sending * len(units)  # submitit writes two more
        return units

    def submit(self, packs: list[list[Unit]]) -> list[str]:
        for units in packs:
            start, slowness = self.now + QUEUE_SECONDS, self.random.lognormal(0, NODE_SPREAD)
            end = start + self.costs.job_start
            for unit in units:
                self.work[unit.id] *= slowness
                end += self.work[unit.id] + 10 * FILE_SECONDS
                self.replies[unit.id] = end
            self.jobs[str(len(self.jobs))] = start, end
            self.held += end - start
        return list(self.jobs)[-len(packs) :]

    def queued(self) -> dict[str, Queued]:
        present = ((job, start) for job, (start, end) in self.jobs.items() if self.now < end)
        return {job: Queued(self.now < start, "None") for job, start in present}

    def find_reply(self, unit: Unit) -> Reply | None:
        self.now += FILE_SECONDS
        return Reply() if self.replies[unit.id] <= self.now else None

    def write_array(self, packs: dict) -> None:
        self.now += FILE_SECONDS

    def submitted(self) -> dict:
        return {}

    def answered(self) -> set:
        return set()


class Run:
    """`spent` divides the run's seconds by what the flow was waiting for."""

    def __init__(self, study: Study, world: World) -> None:
        self.study, self.world, self.ledger = study, world, Ledger()
        self.dispatcher = dispatcher.Dispatcher(world, world)
        self.spent = Counter({"start and report": START_AND_REPORT_SECONDS})
        self.collect(scan_orders(study))
        if study.target_error:
            rounds = filter(None, Steering(study, self.ledger).rounds())
            while orders := self.decided(rounds):
                self.collect(orders)
        lattices = Counter()
        for each in self.ledger.at():
            lattices[each.order.size] += each.order.count * (not each.order.summed)
        seconds = [world.costs.reweighting * count for count in lattices.values() if count]
        self.spent["reweighting"] = self.wait_for([self.unit(0, each) for each in seconds])

    def decided(self, rounds) -> list[Order]:
        orders = []
        self.spent["steering's fits"] += cpu_seconds(lambda: orders.extend(next(rounds, [])))
        return orders

    def unit(self, forecast: float, seconds: float) -> Unit:
        unit = Unit("", (Call("", "", str(len(self.world.work))),), forecast)
        self.world.work[unit.id] = seconds
        return unit

    def collect(self, orders: list[Order]) -> None:
        ratios, units = self.world.costs.over_forecast, []
        for order in orders:
            forecast = order_seconds(self.study, order)
            ratio = np.interp(order.control, list(ratios), list(ratios.values()))
            units.append(self.unit(forecast, ratio * forecast))
            point = wrapping_point(self.world.random, order.size, order.control, order.count)
            sums = point.observables, point.size_distribution
            self.ledger.add(Completed(Receipt(order), *sums))
        self.dispatcher.add(units)
        idle = self.wait_for(units) - sum(self.world.work[unit.id] for unit in units) / WORKERS
        if len(units) < WORKERS:
            self.spent["rounds of fewer units than cores"] += idle
        else:
            self.spent["starts and uneven ends of jobs"] += idle

    def wait_for(self, units: list[Unit]) -> float:
        start = self.world.now
        for unit in units:
            if not unit.seconds:  # it gets a job of its own, at once
                self.dispatcher.take(unit)
        for unit in units:
            self.dispatcher.step()
            while not self.dispatcher.take(unit):
                self.world.now += 0.25
                self.dispatcher.step()
            self.world.now += self.world.costs.receiving
        return self.world.now - start


def row(name: str, study: Study, costs: Costs) -> str:
    world = World(costs, Options.of({"jobs": WORKERS}))
    with patch.object(dispatcher, "time", world):
        spent = Run(study, world).spent
    work = sum(world.work.values())
    seconds = work / WORKERS + sum(spent.values())
    losses = (f"{cause} {lost / seconds:.0%}" for cause, lost in spent.most_common(3))
    cells = (
        name,
        f"{work / 3600:,.0f}",
        f"{len(world.jobs):,}",
        f"{seconds / 60:.0f} min",
        f"{work / WORKERS / seconds:.0%}",
        f"{work / world.held:.0%}",
        "; ".join(losses),
    )
    return f"| {' | '.join(cells)} |"


def main() -> None:
    with tempfile.TemporaryDirectory() as home, redirect_stdout(StringIO()):
        costs = measure_costs(Study(sizes=SIZES, **SCAN), Path(home))
    print(costs, end="\n\n")
    print("| Study | Core hours | Jobs | Time | Efficiency | Use of held cores | Largest losses |")
    print("| --- " * 7 + "|")
    for name, study in STUDIES.items():
        print(row(name, study, costs), flush=True)


if __name__ == "__main__":
    main()
