"""A study's progress on stderr."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import (
    BarColumn,
    Progress,
    TaskID,
    TaskProgressColumn,
    TextColumn,
    TimeElapsedColumn,
)

from spinperc_flows.progress import Listener, Stages


@contextmanager
def progress_bars(shown: bool) -> Iterator[Listener]:
    """One bar for each stage. In a log file, one line for each quarter of a stage."""
    console = Console(stderr=True, quiet=not shown)
    columns = TextColumn("{task.description}"), BarColumn(), TaskProgressColumn()
    with Progress(*columns, TimeElapsedColumn(), console=console, redirect_stdout=False) as bars:
        starting = bars.add_task("start", total=None)
        tasks: dict[str, TaskID] = {}
        quarters: dict[str, int] = {}

        def listener(stages: Stages) -> None:
            bars.update(starting, completed=1, total=1)
            for stage, (done, total) in stages.items():
                if stage not in tasks:
                    tasks[stage] = bars.add_task(stage)
                bars.update(tasks[stage], completed=done, total=total)
                quarter = int(4 * done / total)
                if quarter > quarters.get(stage, 0) and not (
                    console.is_terminal or console.is_jupyter
                ):
                    console.print(f"{stage}: {25 * quarter}%")
                quarters[stage] = quarter

        yield listener
