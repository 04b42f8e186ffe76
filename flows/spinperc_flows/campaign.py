"""One pass over a study's work: fans the tasks out, and gathers their results."""

from collections import Counter, deque
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, Self

from spinperc_core.limits import MAX_REWEIGHTED
from spinperc_core.settings import Settings
from spinperc_core.store import Store
from spinperc_core.threads import Progress, no_progress
from spinperc_flows import tasks
from spinperc_flows.calls import REMAKABLE, Caller, Services
from spinperc_flows.engine import Engine, Pending
from spinperc_flows.learning import LEARNERS, publish
from spinperc_flows.ledger import Completed, Ledger
from spinperc_flows.measurements import Curve, Measurements
from spinperc_flows.orders import Order
from spinperc_flows.progress import ANALYSIS, REWEIGHTING, STEERING, Listener, Tracker
from spinperc_flows.snapshots import take_snapshots
from spinperc_flows.steering import Steering
from spinperc_flows.study import Study
from spinperc_flows.waves import offer, waves_of

Futures = dict[int, Pending]  # by size
Jobs = tuple[tasks.Job | None, tasks.Job]  # an order's sampling, if it has any, and its labelling


class Campaign:
    def __init__(
        self,
        study: Study,
        store: Store,
        settings: Settings,
        engine: Engine,
        listener: Listener,
        services: Caller | None = None,
    ) -> None:
        self.study, self.store, self.services = study, store, services or Services(settings)
        self.fan_out, self.engine, self.listener = settings.fan_out, engine, listener
        self.ledger, self.tracker, self.log = Ledger(), Tracker(), engine.log
        # Nothing says that imported lattices follow our Hamiltonian.
        self.reweights = study.system.reweights and not study.imported
        self.models: list[str] = []
        self._learning: dict[str, Futures] = {name: {} for name in LEARNERS}
        self._learning_progress: dict[tuple[str, int], Progress] = {}
        self._open: set[Pending] = set()
        self._finished: set[str] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Tasks end as soon as their calls are cancelled. Prefect would crash those still open."""
        self.services.close()
        for future in self._open:
            self.engine.wait(future)

    def measure(self, orders: list[Order]) -> Measurements:
        jobs = self._plan(orders)
        self._collect(orders, jobs)
        verdict = self._steer() if self.study.target_error else ""
        reweighted = self._reweight() if self.reweights else {}
        learnt = {
            name: [self._result(futures[size]) for size in sorted(futures)]
            for name, futures in self._learning.items()
        }
        self.models = [model for results in learnt.values() for model, _ in results if model]
        if ensembles := [model for model, _ in learnt["dann"] if model]:
            self._result(self._submit(publish, self.job("publish models"), ensembles))
        fits: dict[str, Any] = {name: [fit for _, fit in learnt[name]] for name in learnt}
        return Measurements(
            self.study,
            self.ledger.points(),
            reweighted=reweighted,
            at_roots=self.ledger.at_roots(),
            snapshots=take_snapshots(self.study, self.store, self.ledger),
            steering=verdict,
            **fits,
        )

    def finish(self, stage: str) -> None:
        self.tracker.finish(stage)
        self.listener(self.tracker.status())

    def _plan(self, orders: list[Order]) -> list[Jobs]:
        """Expect every stage from the start, since a new one would set the progress back."""
        study = self.study
        jobs = self._jobs(orders)
        learned = {order.size: study.system.sites(order.size) for order in orders if order.learned}
        for stage in LEARNERS:
            for size in learned if stage in study.learners else ():
                share = learned[size] / sum(learned.values())
                self._learning_progress[stage, size] = self.tracker.expect(stage, share)
        if study.target_error:
            self.tracker.expect(STEERING)
        if self.reweights:
            self.tracker.expect(REWEIGHTING)
        self.tracker.expect(ANALYSIS)
        controls = [order.control for order in orders]
        span = f"{study.system.symbol} from {min(controls):g} to {max(controls):g}"
        self.log.info("Measuring %s, with %s.", _described(orders), span)
        return jobs

    def _steer(self) -> str:
        steering, left = Steering(self.study, self.ledger), 1.0
        for number, orders in enumerate(filter(None, steering.rounds()), 1):
            self.tracker.note = f"Round {number}: {steering.standing()}"
            self.log.info("%s. Adding %s.", self.tracker.note, _described(orders))
            share = left * steering.share_of_rest(orders)
            self._collect(orders, self._jobs(orders, steered=share))
            left -= share
        self.tracker.note = f"Steering has ended: {steering.standing()}"
        self.log.info("%s. %s", self.tracker.note, steering.verdict)
        self.finish(STEERING)
        return steering.verdict

    def _collect(self, orders: list[Order], jobs: list[Jobs]) -> None:
        """Enter the results in order. A size is learned as soon as it is whole."""
        unlearned = Counter(order.size for order in orders if order.learned)
        damage = []
        for outcome in self.outcomes(orders, jobs):
            try:
                completed = outcome()
            except REMAKABLE as error:
                damage.append(error)  # go on, so that the next pass mends all of it at once
                continue
            self.ledger.add(completed)
            order = completed.receipt.order
            unlearned[order.size] -= 1
            if order.learned and not unlearned[order.size]:
                self._learn(order.size)
        if damage:
            raise damage[0]

    def outcomes(self, orders: list[Order], jobs: list[Jobs]) -> Iterator[Callable[[], Completed]]:
        """Sample and label, a few orders at a time. For each, a function that gives its result."""
        flying: deque[Pending] = deque()
        waves = waves_of(self.study, orders)
        for order, (sampling, labelling) in zip(orders, jobs, strict=True):
            if order in waves:
                job = self.job(f"offer L={order.size} to a GPU")
                self._result(self._submit(offer, job, waves[order]))
            if len(flying) >= self.fan_out:
                yield partial(self._result, flying.popleft())
            upstream = [self.engine.submit(tasks.sample, sampling, order)] if sampling else []
            last = tasks.measure if order.summed else tasks.label
            flying.append(self._submit(last, labelling, order, *upstream))
        while flying:
            yield partial(self._result, flying.popleft())

    def _jobs(self, orders: list[Order], steered: float | None = None) -> list[Jobs]:
        """The orders are the whole of sampling and labelling, or else this share of steering."""
        system = self.study.system
        sites = {order: order.count * system.sites(order.size) for order in orders}
        total = sum(sites.values())

        def for_stage(stage: str, order: Order, calls: int = 2) -> tasks.Job:
            share = sites[order] / total
            if steered is None:
                progress = self.tracker.expect(stage, share)
            else:
                progress = self.tracker.expect(STEERING, steered * share / calls)
            name = f"{stage} L={order.size} {system.symbol}={order.control:.10g}"
            return self.job(name, progress)

        def jobs(order: Order) -> Jobs:
            if order.summed:
                return None, for_stage("measure", order, calls=1)
            return None if order.imported else for_stage("sample", order), for_stage("label", order)

        return list(map(jobs, orders))

    def _learn(self, size: int) -> None:
        inputs = {d.order.control: d.learners_input for d in self.ledger.at(size)}
        stages = [stage for stage in LEARNERS if (stage, size) in self._learning_progress]
        self.log.info("L = %d is measured, and goes to the learners: %s.", size, ", ".join(stages))
        for stage in stages:
            job = self.job(f"{stage} L={size}", self._learning_progress[stage, size])
            self._learning[stage][size] = self._submit(LEARNERS[stage], job, size, inputs)

    def _reweight(self) -> dict[int, Curve]:
        futures: Futures = {}
        sizes = sorted({point.size for point in self.ledger.points()})
        for size in sizes:
            censuses = [(d.order.control, d.census) for d in self.ledger.at(size) if d.census]
            if 0 < len(dict(censuses)) <= MAX_REWEIGHTED:  # a denser scan needs no filling in
                progress = self.tracker.expect(REWEIGHTING, 1 / len(sizes))
                job = self.job(f"reweight L={size}", progress)
                futures[size] = self._submit(tasks.reweight, job, censuses)
        curves = {size: self._result(future) for size, future in futures.items()}
        self.finish(REWEIGHTING)
        return curves

    def job(self, name: str, progress: Progress = no_progress) -> tasks.Job:
        return tasks.Job(name, self.study, self.services, progress, self._warn)

    def _warn(self, message: str) -> None:
        self.log.warning(message)
        self.tracker.warnings.append(message)

    def _submit(self, task: Callable[..., Any], job: tasks.Job, *arguments: Any) -> Pending:
        future = self.engine.submit(task, job, *arguments)
        self._open.add(future)
        return future

    def _result(self, future: Pending) -> Any:
        while True:
            done = self.engine.wait(future, 0.25)
            self.tell()
            if self.services.failure:
                raise self.services.failure
            if done:
                self._open.discard(future)
                return future.result()

    def tell(self) -> None:
        """Report the progress. It is called several times a second while results are awaited."""
        status = self.tracker.status()
        self.listener(status)
        for stage, share in status.shares.items():
            if share >= 1 and stage not in self._finished and stage != STEERING:
                self._finished.add(stage)
                self.log.info("The stage “%s” is done.", stage)


def _described(orders: list[Order]) -> str:
    sizes = ", ".join(map(str, sorted({order.size for order in orders})))
    points = len({(order.size, order.control) for order in orders})
    return f"{sum(order.count for order in orders):,} lattices at {points:,} points of L = {sizes}"
