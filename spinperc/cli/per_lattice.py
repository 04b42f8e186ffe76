"""Results that have a row for each lattice of a file, printed in bounded memory."""

import json
import shutil
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from spinperc.cli.output import print_table
from spinperc.files.lattices import Batch
from spinperc_core.errors import InputError

MOST_LISTED = 40  # more lattices than this are shown as means
MOST_CONTROLS = 100  # more values than this are shown in RANGES
RANGES = 10
_UNKNOWN = -np.inf

Results = Iterable[tuple[Batch, Mapping[str, Any]]]


def print_columns(results: Results) -> None:
    """One JSON object. Its arrays wait on disk, so a bad lattice late in a file prints nothing."""
    with ExitStack() as stack:
        columns: dict[str, IO[str]] = {}
        constants = {}
        doubt = ""
        for batch, fields in results:
            doubt = doubt or batch.about.doubt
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
    sums: dict[tuple[int, ...], dict[float, NDArray]] = defaultdict(dict)  # by shape and control
    header: list[str] = []
    doubt = ""
    readings: dict[str, None] = {}
    for batch, fields in results:
        doubt = doubt or batch.about.doubt
        readings[as_read(batch)] = None
        count, shape = len(batch.lattices), batch.lattices.geometry.shape
        columns = ["shape", batch.about.symbol or "T", *fields]
        if header and header != columns:
            raise InputError(f"{batch.path} is of another kind than the rest; give it by itself")
        header = header or columns
        controls = np.full(count, _UNKNOWN) if batch.controls is None else batch.controls
        table = np.column_stack([np.ones(count), *fields.values()])
        for control, row in zip(controls[: MOST_LISTED + 1 - len(listed)], table, strict=False):
            listed.append([len(listed), *_cells(shape, [control], row)])
        values, groups = np.unique(controls, return_inverse=True)
        known = np.zeros((len(values), 2, table.shape[1]))
        np.add.at(known, groups, np.stack([np.nan_to_num(table), np.isfinite(table)], axis=1))
        for control, totals in zip(values.tolist(), known, strict=True):
            sums[shape][control] = sums[shape].get(control, 0) + totals
    if len(listed) <= MOST_LISTED:
        print_table(["lattice", *header], listed)
        _note(doubt)
    elif doubt:
        raise InputError(doubt)
    else:
        shapes = sorted(sums, key=lambda shape: (len(shape), shape))
        print_table(["lattices", *header], (r for s in shapes for r in _means(s, sums[s])))
        print("These are means. --json gives the values of each lattice.")
    print(*readings, sep="\n")


def as_read(batch: Batch) -> str:
    """What was taken for granted, so that the user can object."""
    geometry = batch.lattices.geometry
    return f"Read as {geometry.boundary} {geometry.lattice} lattices, in which {batch.meaning}."


def shape_in_words(shape: Sequence[int]) -> str:
    if len(set(shape)) > 1:
        return "×".join(map(str, shape))
    return f"{shape[0]}{'²' if len(shape) == 2 else '³'}"


def _means(shape: tuple[int, ...], sums: dict[float, NDArray]) -> Iterator[list[Any]]:
    """Where nearly each lattice has a temperature of its own, neighbouring ones share a row."""
    controls = sorted(sums)
    rows = len(controls) if len(controls) <= MOST_CONTROLS else RANGES
    for group in np.array_split(controls, rows):
        totals, counts = np.sum([sums[control] for control in group], axis=0)
        yield [int(counts[0]), *_cells(shape, group, totals / np.where(counts, counts, np.nan))]


def _note(doubt: str) -> None:
    """A doubt leaves each lattice's own values right. It is their mean that may be wrong."""
    if doubt:
        print(f"Note: {doubt}.", file=sys.stderr)


def _cells(shape: tuple[int, ...], controls: Sequence[float] | NDArray, row: NDArray) -> list[str]:
    control = "" if controls[0] == _UNKNOWN else f"{controls[0]:.8g}"
    if len(controls) > 1:
        control = f"{controls[0]:.4g}…{controls[-1]:.4g}"
    return [shape_in_words(shape), control, *map(_number, row[1:])]


def _number(value: float) -> str:
    if np.isnan(value):
        return "none"
    return f"{value:.0f}" if value >= 1000 else f"{value:.4g}"
