"""A study's measurements and learners, through the real services but without Prefect."""

import tempfile
from contextlib import ExitStack
from importlib import import_module
from itertools import product
from pathlib import Path
from typing import Any

from spinperc_core.rpc.server import Service
from spinperc_core.settings import Settings
from spinperc_core.threads import no_progress
from spinperc_flows import tasks
from spinperc_flows.calls import Services
from spinperc_flows.learning import LEARNERS
from spinperc_flows.ledger import Ledger
from spinperc_flows.measurements import Measurements
from spinperc_flows.orders import Order, scan_orders
from spinperc_flows.steering import Steering
from spinperc_flows.study import Study


def measure(study: Study, reweight: bool = False) -> Measurements:
    """Only the search for a first-order transition uses reweighted curves, so they are optional."""
    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="spinperc-")))
        settings = Settings(home=home, s3_endpoint=None, tls_certificate=None, tls_ca=None)
        addresses = {}
        learners = study.learners if study.learned_sizes else []
        # Imported only if needed, as the last takes TensorFlow.
        for name in ("sampler", "clusters", *(("pca", "dann") if learners else ())):
            service = Service(import_module(f"spinperc_{name}.service").register, settings)
            stack.callback(service.stop)
            addresses[f"{name}_address"] = service.address
        services = stack.enter_context(Services(settings.model_copy(update=addresses)))
        job, ledger = tasks.Job(study.name, study, services, no_progress), Ledger()

        def collect(orders: list[Order]) -> None:
            for order in orders:
                if order.summed:
                    ledger.add(tasks.measure.fn(job, order))
                else:
                    ledger.add(tasks.label.fn(job, order, tasks.sample.fn(job, order)))

        collect(scan_orders(study))
        if study.target_error:
            for orders in Steering(study, ledger).rounds():
                collect(orders)
        reweighted = {}
        if (reweight or study.system.kind.may_be_first_order) and study.system.reweights:
            for size in study.sizes:
                if censuses := [(d.order.control, d.census) for d in ledger.at(size) if d.census]:
                    reweighted[size] = tasks.reweight.fn(job, censuses)
        fits: dict[str, Any] = {name: [] for name in learners}
        for name, size in product(learners, study.learned_sizes):
            inputs = {each.order.control: each.learners_input for each in ledger.at(size)}
            fits[name].append(LEARNERS[name].fn(job, size, inputs)[1])
        return Measurements(
            study, ledger.points(), reweighted=reweighted, at_roots=ledger.at_roots(), **fits
        )
