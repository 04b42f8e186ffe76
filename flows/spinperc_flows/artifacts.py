"""What a flow run shows in the Prefect UI."""

import json
import time

from prefect import artifacts

from spinperc_core.store.catalog import Entry
from spinperc_flows.progress import Stages
from spinperc_flows.report import MAIN_FIGURES
from spinperc_flows.results import data_uri, estimates_table, headline


class ProgressArtifact:
    """A listener that shows the mean of the stages' progress."""

    def __init__(self) -> None:
        self._id = artifacts.create_progress_artifact(0.0, key="progress", description="Starting")
        self._shown = time.monotonic()

    def __call__(self, stages: Stages) -> None:
        if time.monotonic() - self._shown > 3:
            shares = {stage: 100 * done / total for stage, (done, total) in stages.items()}
            text = ", ".join(f"{stage} {share:.0f}%" for stage, share in shares.items())
            self.show(0.95 * sum(shares.values()) / len(shares), text)

    def show(self, percent: float, text: str) -> None:
        artifacts.update_progress_artifact(self._id, percent, text)  # type: ignore[arg-type]
        self._shown = time.monotonic()


def show_results(entry: Entry, files: dict[str, bytes]) -> None:
    results = json.loads(files["results.json"])
    answer = "\n\n".join(headline(results))
    artifacts.create_markdown_artifact(answer, key="answer", description="The answer")
    header, rows = estimates_table(results)
    table = [dict(zip(header, row, strict=True)) for row in rows]
    artifacts.create_table_artifact(table, key="estimates", description="The estimates")
    for path in MAIN_FIGURES:
        if path in files:
            # The store is out of the browser's reach, so the image travels in its own URL.
            url = data_uri(files[path])
            name = path.removeprefix("figures/").removesuffix(".png").replace("_", "-")
            artifacts.create_image_artifact(url, key=name, description=path)
    export = f"spinperc export {entry.id} --what report --out"
    artifacts.create_markdown_artifact(
        "## The full report\n\n"
        f"On the machine of `spinperc up`:\n\n```\n{export} report\n```\n\n"
        "On Kubernetes:\n\n```\n"
        "mkdir report && kubectl -n spinperc exec deploy/flows -- sh -c "
        f"'cd $(mktemp -d) && {export} . >&2 && tar c *' | tar x -C report\n```\n\n"
        "Then open `report/report.html`.",
        key="report",
        description="How to get the report",
    )
