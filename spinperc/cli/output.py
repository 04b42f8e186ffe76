"""How commands print their results: a table for people, or JSON for programs."""

import json
from collections.abc import Iterable, Sequence
from typing import Annotated, Any

import typer

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, with the Python API's names.")]


def print_json(result: Any) -> None:
    """NumPy arrays and scalars become lists and numbers."""
    print(json.dumps(result, allow_nan=False, default=lambda array: array.tolist()))


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    table = Table(*(Column(name, overflow="fold") for name in header), box=box.SIMPLE_HEAD)
    for row in rows:
        table.add_row(*map(str, row))
    Console(markup=False, emoji=False, highlight=False).print(table)  # users' text stays text
