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

from spinperc_flows.progress import Listener, Status


@contextmanager
def progress_bars(shown: bool) -> Iterator[Listener]:
    """One bar for each stage. In a log file, one line for each quarter of a stage.

    Each new note and warning is a line.
    """
    console = Console(stderr=True, quiet=not shown)
    columns = TextColumn("{task.description}"), BarColumn(), TaskProgressColumn()
    with Progress(*columns, TimeElapsedColumn(), console=console, redirect_stdout=False) as bars:
        starting = bars.add_task("start", total=None)
        tasks: dict[str, TaskID] = {}
        quarters: dict[str, int] = {}
        said = {""}

        def listener(status: Status) -> None:
            bars.update(starting, completed=1, total=1)
            for line in (status.note, *status.warnings):
                if line not in said:
                    said.add(line)
                    console.print(line, markup=False, emoji=False, highlight=False, soft_wrap=True)
            for stage, share in status.shares.items():
                if stage not in tasks:
                    tasks[stage] = bars.add_task(stage, total=1, start=False)
                if share:
                    bars.start_task(tasks[stage])
                bars.update(tasks[stage], completed=share)
                quarter = int(4 * share)
                if quarter > quarters.get(stage, 0) and not (
                    console.is_terminal or console.is_jupyter
                ):
                    console.print(f"{stage}: {25 * quarter}%")
                quarters[stage] = quarter

        yield listener
