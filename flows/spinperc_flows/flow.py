"""The Prefect flow: from a study to its report."""

from contextvars import ContextVar

from prefect import flow, get_run_logger, task
from prefect.cache_policies import NO_CACHE
from prefect.task_runners import ThreadPoolTaskRunner
from prefect.utilities.annotations import quote

from spinperc_core.errors import StoreError
from spinperc_core.settings import load_settings
from spinperc_core.store import open_store
from spinperc_flows import records
from spinperc_flows.analysis import analyse
from spinperc_flows.artifacts import ProgressArtifact, show_results
from spinperc_flows.calls import REMAKABLE, Services
from spinperc_flows.campaign import Campaign
from spinperc_flows.measurements import Measurements
from spinperc_flows.orders import imported_orders, scan_orders
from spinperc_flows.progress import Listener, Stages
from spinperc_flows.report import render
from spinperc_flows.study import Study
from spinperc_flows.study_file import study_toml

# Set by a caller that shows progress itself. A parameter would appear in the UI's form.
progress_listener: ContextVar[Listener] = ContextVar("listener", default=lambda stages: None)


@task(name="finite-size scaling", task_run_name="finite-size scaling", cache_policy=NO_CACHE)
def finite_size_scaling(measurements: Measurements) -> dict[str, bytes]:
    """The estimates, as the files of the report."""
    return render(analyse(measurements)) | {"study.toml": study_toml(measurements.study).encode()}


@flow(
    name="spinperc",
    flow_run_name="{study.name}",
    task_runner=ThreadPoolTaskRunner(max_workers=1024),
    persist_result=False,
)
def study_flow(study: Study) -> str:
    """Sample, label, learn, and find the threshold by finite-size scaling."""
    settings = load_settings()
    store = open_store(settings)
    orders = imported_orders(study, store) if study.imported else scan_orders(study)
    entry = records.begin(store, study, [order.imported for order in orders if order.imported])
    bar = ProgressArtifact()

    def listener(stages: Stages) -> None:
        progress_listener.get()(stages)
        bar(stages)

    mended: list[str] = []
    while True:
        with Services(settings) as services:
            campaign = Campaign(study, store, services, settings.fan_out, listener)
            try:
                measurements = campaign.measure(orders)
                break
            except REMAKABLE as damage:
                # What is whole is not computed again, so another pass costs just the repair.
                if mended.count(str(damage)) >= 2:
                    raise StoreError(f"{damage}, but remaking it did not help") from None
                mended.append(str(damage))
                get_run_logger().warning("Mending: %s", damage)

    analysed = campaign.tracker.expect("analysis", 1)
    listener(campaign.tracker.stages())
    files = finite_size_scaling(quote(measurements))  # type: ignore[call-overload]
    entry = records.finish(store, entry, campaign.ledger.references() + campaign.models, files)
    analysed(1, 1)
    listener(campaign.tracker.stages())
    show_results(entry, files)
    bar.show(100.0, "Finished")
    return entry.key
