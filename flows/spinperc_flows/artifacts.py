"""What a flow run shows in the Prefect UI."""

import json
import re
import textwrap
import threading
from contextvars import copy_context
from pathlib import PurePosixPath
from string import punctuation
from typing import Any, Self

import httpx
from prefect import artifacts
from prefect.exceptions import PrefectException

from spinperc_core.store.catalog import Entry
from spinperc_flows.links import ARCHIVE, link_to
from spinperc_flows.progress import Status
from spinperc_flows.results import MAIN_FIGURES, data_uri, estimates_table, headline

_UPDATE_SECONDS = 2.0
_CARD_CHARACTERS = 32  # a card cuts longer lines off


class ProgressArtifact:
    """A listener. A thread of its own calls Prefect, so that no outage holds up the study."""

    def __init__(self) -> None:
        self._latest = 0, "Starting"
        self._id: Any = None
        self._ended = threading.Event()
        self._thread = threading.Thread(target=copy_context().run, args=[self._follow], daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __call__(self, status: Status) -> None:
        stages = [f"{stage} {share:.0%}" for stage, share in status.shares.items() if 0 < share < 1]
        percent = min(int(100 * status.share), 99)
        # A card does not show the number itself.
        self._latest = percent, _on_card(f"{percent}% done", status.note, ", ".join(stages))

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        percent, text = self._latest
        self._latest = (percent, f"Stopped<br>{text}") if kind else (100, "Finished")
        self._ended.set()
        self._thread.join(5 if kind else None)

    def _follow(self) -> None:
        shown = None
        while not self._ended.is_set():
            if (latest := self._latest) != shown and self._show(*latest):
                shown = latest
            self._ended.wait(_UPDATE_SECONDS)
        self._show(*self._latest)

    def _show(self, percent: int, text: str) -> bool:
        try:
            if self._id is None:
                self._id = artifacts.create_progress_artifact(percent, "progress", text)
            else:
                artifacts.update_progress_artifact(self._id, percent, text)
        except (httpx.HTTPError, PrefectException):
            return False
        return True


def show_results(entry: Entry, files: dict[str, bytes]) -> None:
    """All are Markdown: Prefect's tables cut their cells off, and its images print their URL."""
    results = json.loads(files["results.json"])
    answer, *failed = headline(results)
    links = (
        f"**[Open the report]({link_to(entry, 'report.html')})**, or "
        f"[download it with its figures and tables]({link_to(entry, ARCHIVE)}). "
        f"The study's id in the store is `{entry.id}`."
    )
    figures = [
        f"![{PurePosixPath(path).stem}]({data_uri(files[path])})"
        for path in MAIN_FIGURES
        if path in files
    ]
    opening = [f"**{as_text(answer)}**", *map(as_text, failed)]
    table = _table(*estimates_table(results))
    caution = f"Failed checks: {len(failed)}." if failed else ""
    _show("estimates", "Every estimate, with its errors", [*opening, table])
    _show("report", "Open or download the report", [links, *figures])
    _show("answer", _on_card(answer, caution), [*opening, links])


def as_text(words: str) -> str:
    """Markdown that shows just these words."""
    return re.sub(f"([{re.escape(punctuation)}])", r"\\\1", " ".join(words.split()))


def _on_card(*paragraphs: str) -> str:
    unbroken = (
        words.replace(" = ", "\N{NO-BREAK SPACE}=\N{NO-BREAK SPACE}") for words in paragraphs
    )
    lines = (line for words in unbroken for line in textwrap.wrap(words, _CARD_CHARACTERS))
    return "<br>".join(map(as_text, lines))


def _show(key: str, description: str, paragraphs: list[str]) -> None:
    artifacts.create_markdown_artifact("\n\n".join(paragraphs), key, description)


def _table(header: list[str], rows: list[list[str]]) -> str:
    lines = [map(as_text, header), ["---"] * len(header), *(map(as_text, row) for row in rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
