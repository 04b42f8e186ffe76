"""One pass over a study's work: fans the tasks out, and gathers their results."""

from collections import Counter, deque
from typing import Any

from prefect.futures import PrefectFuture, wait

from spinperc_core.limits import MAX_REWEIGHTED
from spinperc_core.store import Store
from spinperc_core.threads import Progress, no_progress
from spinperc_flows import tasks
from spinperc_flows.calls import REMAKABLE, Services
from spinperc_flows.learning import LEARNERS, publish
from spinperc_flows.ledger import Ledger
from spinperc_flows.measurements import Measurements
from spinperc_flows.orders import Order
from spinperc_flows.progress import Listener, Tracker
from spinperc_flows.snapshots import take_snapshots
from spinperc_flows.steering import Steering
from spinperc_flows.study import Study
from spinperc_flows.waves import offer, waves_of


class Campaign:
    def __init__(
        self, study: Study, store: Store, services: Services, fan_out: int, listener: Listener
    ) -> None:
        self.study, self.store, self.services = study, store, services
        self.fan_out, self.listener = fan_out, listener
        self.ledger, self.tracker = Ledger(), Tracker()
        self.models: list[str] = []
        self._learning: dict[str, dict[int, PrefectFuture[Any]]] = {name: {} for name in LEARNERS}
        self._learning_progress: dict[tuple[str, int], Progress] = {}

    def measure(self, orders: list[Order]) -> Measurements:
        study, verdict = self.study, ""
        self._collect(orders)
        if study.target_error:
            steering = Steering(study, self.ledger)
            for more in steering.rounds():
                self._collect(more)
            verdict = steering.verdict
        reweighting = self._reweight()
        learnt = {
            name: [self._result(futures[size]) for size in sorted(futures)]
            for name, futures in self._learning.items()
        }
        self.models = [model for results in learnt.values() for model, _ in results if model]
        if ensembles := [model for model, _ in learnt["dann"] if model]:
            self._result(publish.submit(self._job("publish models"), ensembles))
        fits: dict[str, Any] = {name: [fit for _, fit in learnt[name]] for name in learnt}
        return Measurements(
            study,
            self.ledger.points(),
            reweighted={size: self._result(future) for size, future in reweighting.items()},
            snapshots=take_snapshots(study, self.store, self.ledger),
            steering=verdict,
            **fits,
        )

    def _collect(self, orders: list[Order]) -> None:
        """Sample and label, a few orders at a time. A size is learned as soon as it is whole."""
        jobs = [self._jobs(order) for order in orders]
        unlearned = Counter(order.size for order in orders if order.learned)
        for stage in self._learning:
            for size in unlearned if stage in self.study.learners else ():
                work = self.study.system.sites(size)
                self._learning_progress[stage, size] = self.tracker.expect(stage, work)
        flying: deque[PrefectFuture[Any]] = deque()
        damage = []

        def land() -> None:
            try:
                completed = self._result(flying.popleft())
            except REMAKABLE as error:
                damage.append(error)  # go on, so that the next pass mends all of it at once
                return
            self.ledger.add(completed)
            unlearned[size := completed.order.size] -= 1
            if completed.order.learned and not unlearned[size]:
                self._learn(size)

        waves = waves_of(self.study, orders)
        for order, (sampling, labelling) in zip(orders, jobs, strict=True):
            if order in waves:
                job = self._job(f"offer L={order.size} to a GPU")
                self._result(offer.submit(job, waves[order]))
            if len(flying) >= self.fan_out:
                land()
            sampled: Any = tasks.sample.submit(sampling, order) if sampling else None
            flying.append(tasks.label.submit(labelling, order, sampled))
        while flying:
            land()
        if damage:
            raise damage[0]

    def _jobs(self, order: Order) -> tuple[tasks.Job | None, tasks.Job]:
        def job(stage: str) -> tasks.Job:
            place = f"L={order.size} {self.study.system.symbol}={order.control:.10g}"
            progress = self.tracker.expect(stage, order.count * self.study.system.sites(order.size))
            return self._job(f"{stage} {place}", progress)

        return None if order.imported else job("sample"), job("label")

    def _learn(self, size: int) -> None:
        inputs = {d.order.control: d.learners_input for d in self.ledger.at(size)}
        for stage, submit in LEARNERS.items():
            if progress := self._learning_progress.get((stage, size)):
                job = self._job(f"{stage} L={size}", progress)
                self._learning[stage][size] = submit(job, size, inputs)

    def _reweight(self) -> dict[int, PrefectFuture[Any]]:
        # Nothing says that imported lattices follow our Hamiltonian.
        if self.study.imported or not self.study.system.reweights:
            return {}
        futures = {}
        for size in self.study.sizes:
            censuses = [(d.order.control, d.census) for d in self.ledger.at(size)]
            if 0 < len(dict(censuses)) <= MAX_REWEIGHTED:  # a denser scan needs no filling in
                job = self._job(f"reweight L={size}", self.tracker.expect("reweight", 1000))
                futures[size] = tasks.reweight.submit(job, censuses)
        return futures

    def _job(self, name: str, progress: Progress = no_progress) -> tasks.Job:
        return tasks.Job(name, self.study, self.services, progress)

    def _result(self, future: PrefectFuture[Any]) -> Any:
        while True:
            done = wait([future], timeout=0.25).done
            self.listener(self.tracker.stages())
            if self.services.failure:
                raise self.services.failure
            if done:
                return future.result()
