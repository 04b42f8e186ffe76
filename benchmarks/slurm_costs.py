"""What the parts of a run under Slurm cost, in CPU time, for `slurm_scaling`."""

import resource
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from spinperc.api.forecast import order_seconds
from spinperc.slurm.campaign import completed_by, unit_of
from spinperc.slurm.job import run_pack
from spinperc.slurm.units import Mailbox
from spinperc_clusters import service as clusters
from spinperc_core.limits import GROUP
from spinperc_core.rpc.server import Service
from spinperc_core.settings import Settings
from spinperc_core.store import open_store
from spinperc_core.threads import no_progress
from spinperc_flows import tasks
from spinperc_flows.calls import Services
from spinperc_flows.orders import Order
from spinperc_flows.study import Study


@dataclass(frozen=True)
class Costs:
    """In seconds."""

    job_start: float  # Python, submitit, the services and their kernels
    sending: float  # of a unit, by the flow
    receiving: float
    reweighting: float  # of a lattice
    over_forecast: dict[float, float]  # a unit's time over its forecast, by temperature


def cpu_seconds(work: Callable[[], object]) -> float:
    def used() -> float:
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.process_time() + children.ru_utime + children.ru_stime

    before = used()
    work()
    return used() - before


def measure_costs(study: Study, home: Path) -> Costs:
    settings = Settings(home=home, s3_endpoint=None)
    mailbox = Mailbox(open_store(settings), "jobs/costs")

    def send(orders: list[Order]) -> str:
        return mailbox.write_pack([unit_of(study, order) for order in orders])

    small = [Order(8, control, 4 * GROUP) for control in study.controls]
    run_pack(send(small), settings)  # which also loads the kernels
    units, completed = [unit_of(study, order) for order in small], []
    job = tasks.Job("costs", study, None, no_progress)

    def receive() -> None:
        for unit, order in zip(units, small, strict=True):
            completed.append(completed_by(mailbox.find_reply(unit), order, (job, job)))

    def start_job() -> None:
        subprocess.run([sys.executable, "-c", "import submitit"], check=True)
        arguments = home, "1", send([Order(8, 4.3, 32)])
        command = [sys.executable, "-m", "spinperc.slurm.job", *arguments]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)

    def over_forecast(control: float) -> float:
        order = Order(48, control, GROUP)
        return cpu_seconds(lambda: run_pack(send([order]), settings)) / order_seconds(study, order)

    receiving = cpu_seconds(receive) / len(small)
    server = Service(clusters.register, settings)
    with Services(settings.model_copy(update={"clusters_address": server.address})) as services:
        censuses = [(each.receipt.order.control, each.receipt.census) for each in completed]
        job = tasks.Job("costs", study, services, no_progress)
        tasks.reweight(job, censuses[:2])
        reweighting = cpu_seconds(lambda: tasks.reweight(job, censuses))
    server.stop()
    return Costs(
        cpu_seconds(start_job),
        cpu_seconds(lambda: send(small)) / len(small),
        receiving,
        reweighting / sum(order.count for order in small),
        {control: over_forecast(control) for control in study.controls[::4]},
    )
