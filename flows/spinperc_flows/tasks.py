"""The tasks that call the services: one call each, with its result converted."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from spinperc_core.diagnostics import Diagnostics
from spinperc_core.rpc.messages import blocks_from_message
from spinperc_core.threads import Progress
from spinperc_core.v1 import clusters_pb2, sampler_pb2
from spinperc_flows import orders
from spinperc_flows.calls import Caller
from spinperc_flows.ledger import Completed, Receipt
from spinperc_flows.measurements import Curve
from spinperc_flows.orders import Order
from spinperc_flows.study import Study
from spinperc_scaling.estimate import NoEstimateError

_MOST_REWEIGHTED = 400  # values for each size


@dataclass(frozen=True)
class Job:
    """What a task is given. `name` names the task run."""

    name: str
    study: Study
    services: Caller
    progress: Progress
    warn: Callable[[str], None] = warnings.warn

    def call(self, service: str, method: str, request: Any, optional: bool = False) -> Any:
        result = self.services.call(service, method, request, self.progress, optional)
        self.progress(1, 1)
        return result


def sample(job: Job, order: Order) -> sampler_pb2.SampleResult:
    return job.call("sampler", "Sample", orders.sample_request(job.study, order))


def label(job: Job, order: Order, *upstream: sampler_pb2.SampleResult) -> Completed:
    """`upstream` is the result of `sample`, or nothing for imported lattices.

    Prefect asks its server about a future that is a parameter by itself, so an outage would halt
    the study. It does not ask about one in a tuple.
    """
    sampled = upstream[0] if upstream else None
    lattices = sampled.dataset if sampled else str(order.imported)
    result = job.call("clusters", "Label", orders.label_request(job.study, order, lattices))
    sums = blocks_from_message(result.observables), blocks_from_message(result.size_distribution)
    diagnostics = _diagnostics(sampled.diagnostics) if sampled else None
    return Completed(Receipt(order, lattices, result.masks, result.census), *sums, diagnostics)


def measure(job: Job, order: Order) -> Completed:
    result = job.call("sampler", "Measure", orders.measure_request(job.study, order))
    sums = blocks_from_message(result.observables), blocks_from_message(result.size_distribution)
    return Completed(Receipt(order, sums=result.dataset), *sums, _diagnostics(result.diagnostics))


def reweight(job: Job, censuses: list[tuple[float, str]]) -> Curve:
    """It only fills in between the sampled points, so a study goes on without it."""
    sampled = sorted({control for control, _ in censuses})
    between = min(4, max(1, _MOST_REWEIGHTED // len(sampled)))
    steps = (np.linspace(*ends, between, endpoint=False) for ends in pairwise(sampled))
    request = clusters_pb2.ReweightRequest(
        subject=job.study.system.subject,
        parameter=job.study.system.parameter,
        temperatures=np.concatenate([*steps, sampled[-1:]]).round(10),
    )
    for control, census in censuses:
        request.censuses.add(dataset=census, control=control)
    try:
        estimates = job.call("clusters", "Reweight", request, optional=True).estimates
    except NoEstimateError as reason:
        job.warn(f"{job.name} is left out, and the sampled points stand alone: {reason}")
        return {}
    return curve_of([e.temperature for e in estimates], [e.observables for e in estimates])


def curve_of(controls: list[float], messages: Any) -> Curve:
    pairs = zip(controls, map(blocks_from_message, messages), strict=True)
    return dict(sorted(pairs, key=lambda pair: pair[0]))


def _diagnostics(message: sampler_pb2.Diagnostics) -> Diagnostics:
    unset: dict[str, Any] = {"tau_energy": None, "tau_magnetization": None, "warmup": 0}
    return Diagnostics(**unset | {field.name: value for field, value in message.ListFields()})
