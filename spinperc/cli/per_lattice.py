"""Results that have a row for each lattice of a file, printed in bounded memory."""

import json
import shutil
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from spinperc.cli.output import print_table
from spinperc.files.lattices import Batch
from spinperc_core.errors import InputError

MOST_LISTED = 40  # more lattices than this are shown as means

Results = Iterable[tuple[Batch, Mapping[str, Any]]]


def print_columns(results: Results) -> None:
    """One JSON object. Its arrays wait on disk, so a bad lattice late in a file prints nothing."""
    with ExitStack() as stack:
        columns: dict[str, IO[str]] = {}
        constants = {}
        doubt = ""
        for batch, fields in results:
            doubt = doubt or batch.doubt
            count = len(batch.lattices)
            controls = np.full(count, None) if batch.controls is None else batch.controls
            where = {"L": np.full(count, batch.lattices.size), "control": controls}
            for name, values in (where | dict(fields)).items():
                if not isinstance(values, np.ndarray):
                    constants[name] = values
                    continue
                if name not in columns:
                    columns[name] = stack.enter_context(tempfile.TemporaryFile("w+"))
                comma = ", " if columns[name].tell() else ""
                text = json.dumps(values.tolist()).replace("NaN", "null")
                columns[name].write(comma + text[1:-1])
        opening = json.dumps(constants)[:-1] + (", " if constants else "")
        for name, column in columns.items():
            sys.stdout.write(f'{opening}"{name}": [')
            column.seek(0)
            shutil.copyfileobj(column, sys.stdout)
            opening = "], "
        print("]}")
    _note(doubt)


def print_summary(results: Results) -> None:
    """A row for each of a few lattices, or the means at each size and control value of many."""
    listed: list[list[Any]] = []
    sums: dict[tuple[int, int, float], NDArray] = defaultdict(lambda: np.zeros(1))
    header: list[str] = []
    doubt = ""
    for batch, fields in results:
        doubt = doubt or batch.doubt
        count, size, dim = len(batch.lattices), batch.lattices.size, batch.lattices.dim
        header = ["shape", "T" if batch.model == "ising" else "p", *fields]
        controls = np.zeros(count) if batch.controls is None else batch.controls
        table = np.column_stack([np.ones(count), *fields.values()])
        for control, row in zip(controls[: MOST_LISTED + 1 - len(listed)], table, strict=False):
            listed.append([len(listed), *_cells(dim, size, control, row)])
        for control in np.unique(controls).tolist():
            rows = table[controls == control]
            known = np.array([np.nansum(rows, axis=0), np.isfinite(rows).sum(axis=0)])
            sums[dim, size, control] = sums[dim, size, control] + known
    if len(listed) <= MOST_LISTED:
        print_table(["lattice", *header], listed)
        _note(doubt)
        return
    if doubt:
        raise InputError(doubt)
    means = (
        [int(counts[0]), *_cells(*at, totals / np.where(counts, counts, np.nan))]
        for at, (totals, counts) in sorted(sums.items())
    )
    print_table(["lattices", *header], means)
    print("These are means. --json gives the values of each lattice.")


def _note(doubt: str) -> None:
    """A doubt leaves each lattice's own values right. It is their mean that may be wrong."""
    if doubt:
        print(f"Note: {doubt}.", file=sys.stderr)


def _cells(dim: int, size: int, control: float, row: NDArray) -> list[str]:
    numbers = map(_number, row[1:])
    return [f"{size}{'²' if dim == 2 else '³'}", f"{control:.8g}" if control else "", *numbers]


def _number(value: float) -> str:
    if np.isnan(value):
        return "none"
    return f"{value:.0f}" if value >= 1000 else f"{value:.4g}"
