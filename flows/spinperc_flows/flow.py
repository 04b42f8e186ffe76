"""The Prefect flow: from a study to its report."""

from contextvars import ContextVar

from prefect import flow, get_run_logger, task
from prefect.cache_policies import NO_CACHE
from prefect.task_runners import ThreadPoolTaskRunner
from prefect.utilities.annotations import quote

from spinperc_core.errors import StoreError
from spinperc_core.settings import Settings, load_settings
from spinperc_core.store import Store, open_store
from spinperc_flows import records
from spinperc_flows.artifacts import ProgressArtifact, show_results
from spinperc_flows.calls import REMAKABLE, Services
from spinperc_flows.campaign import Campaign
from spinperc_flows.estimators import Analysis, analyse
from spinperc_flows.imports import as_imported
from spinperc_flows.measurements import Measurements
from spinperc_flows.orders import imported_orders, scan_orders
from spinperc_flows.phase_diagram import follow_line
from spinperc_flows.progress import Listener, Stages
from spinperc_flows.report import render
from spinperc_flows.report.line import render_line
from spinperc_flows.study import Study
from spinperc_flows.study_file import study_toml

# Set by a caller that shows progress itself. A parameter would appear in the UI's form.
progress_listener: ContextVar[Listener] = ContextVar("listener", default=lambda stages: None)


@task(name="finite-size scaling", task_run_name="finite-size scaling", cache_policy=NO_CACHE)
def finite_size_scaling(measurements: Measurements) -> Analysis:
    return analyse(measurements)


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
    study = as_imported(study, store)
    imported = [order.imported for order in imported_orders(study, store) if order.imported]
    entry = records.begin(store, study, imported)
    bar, datasets = ProgressArtifact(), []
    scans = list(study.across.values) if study.across else []

    def listener(stages: Stages) -> None:
        progress_listener.get()(stages)
        bar(stages)

    def analysed(scan: Study) -> Analysis:
        def along_the_line(stages: Stages) -> None:
            assert study.across
            done = scans.index(scan.system.given.get(study.across.parameter, 0))
            listener({"scans": (done, len(scans))} | stages)

        campaign, measurements = _measure(
            scan, store, settings, along_the_line if scans else listener
        )
        datasets.extend(campaign.ledger.references() + campaign.models)
        progress = campaign.tracker.expect("analysis", 1)
        campaign.listener(campaign.tracker.stages())
        analysis = finite_size_scaling(quote(measurements))  # type: ignore[call-overload]
        progress(1, 1)
        campaign.listener(campaign.tracker.stages())
        return analysis

    if study.across:
        files = render_line(study, follow_line(study, analysed))
        listener({"scans": (len(scans), len(scans))})
    else:
        files = render(analysed(study))
    files["study.toml"] = study_toml(study).encode()
    entry = records.finish(store, entry, list(dict.fromkeys(datasets)), files)
    show_results(entry, files)
    bar.show(100.0, "Finished")
    return entry.key


def _measure(
    study: Study, store: Store, settings: Settings, listener: Listener
) -> tuple[Campaign, Measurements]:
    orders = imported_orders(study, store) if study.imported else scan_orders(study)
    mended: list[str] = []
    while True:
        with Services(settings) as services:
            campaign = Campaign(study, store, services, settings.fan_out, listener)
            try:
                return campaign, campaign.measure(orders)
            except REMAKABLE as damage:
                # What is whole is not computed again, so another pass costs just the repair.
                if mended.count(str(damage)) >= 2:
                    raise StoreError(f"{damage}, but remaking it did not help") from None
                mended.append(str(damage))
                get_run_logger().warning("Mending: %s", damage)
