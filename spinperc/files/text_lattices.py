"""Text whose rows are flat lattices or the rows of frames, perhaps beside other columns."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spinperc.files import hamiltonian
from spinperc.files.arrays import PIECE, Array, Pieces
from spinperc.files.text import GLANCE, Sheet, number, open_sheet, split
from spinperc_core.errors import InputError

# Columns that are known by their header to hold no spins. A row index has no header.
_OTHERS = re.compile(
    "(?i:|t|temp|temperature|beta|p|probability|e|energy|m|magnetization|label|time|step|sweep)|"
    + hamiltonian.NUMBERS
)
# As in "# h = 0.3, lattice: square". The J of "T/J = 2.3" is a unit.
_SETTING = re.compile(
    rf"""(?<![\w/*])({hamiltonian.NAMES})["']?\s*[=:]\s*["']?"""
    r"([-+−]?\d*[.,]?\d+(?:[eEdD][-+]?\d+)?|\w+)"
)

Rows = list[tuple[int, str]]


def text_arrays(path: Path, columns: list[str]) -> list[Array]:
    """The spins, and an array for each of `columns` and of the others that the header names."""
    sheet = open_sheet(path)
    count, runs = _count_rows(sheet)
    others = max(map(_other_columns, sheet.headers), key=len, default={})
    if "T" in columns and "t" in others and "T" not in others:
        raise InputError("it has no column 'T'; if t is the temperature, give --temperature-key t")
    others |= {name: sheet.column(name) for name in columns}
    sites = np.delete(np.arange(sheet.width, dtype=np.int32), list(others.values()))

    def spins() -> Pieces:
        return (np.take(block, sites, axis=1).ravel() for block in _blocks(sheet))

    def place(position: int) -> str:
        row, site = divmod(position, len(sites))
        line, _ = next(islice(sheet.rows(), row, None))
        return f"line {line}, column {sites[site] + 1}"

    def column(name: str, index: int) -> Array:
        def pieces() -> Pieces:
            return (block[:, index].copy() for block in _blocks(sheet))

        return Array(name, (count,), np.dtype(float), pieces)

    named = [column(name, index) for name, index in others.items() if name]
    shape, settings = (count, len(sites)), _settings(sheet)
    lattices = Array("", shape, np.dtype(float), spins, attributes=settings, place=place, runs=runs)
    return [lattices, *named]


def _other_columns(header: list[str]) -> dict[str, int]:
    return {cell: index for index, cell in enumerate(header) if _OTHERS.fullmatch(cell)}


def _count_rows(sheet: Sheet) -> tuple[int, frozenset[int]]:
    """How many there are, and the lengths of their runs between blank lines or comments."""
    count, run, runs, last = 0, 0, set(), sheet.first
    for line, _ in sheet.rows():
        if line > last + 1:
            runs.add(run)
            run = 0
        count, run, last = count + 1, run + 1, line
    return count, frozenset({*runs, run})


def _settings(sheet: Sheet) -> dict[str, Any]:
    """The parameters in titles and comments. Of one that changes, the first two values."""
    values: dict[str, list[float]] = {}
    words: dict[str, str] = {}
    for remark in sheet.remarks():
        for name, text in _SETTING.findall(remark[:GLANCE]):
            if (value := number(text)) is None:
                words[name] = text
            elif len(seen := values.setdefault(name, [])) < 2 and value not in seen:
                seen.append(value)
    return {**words, **values}


def _blocks(sheet: Sheet) -> Iterator[NDArray[np.float64]]:
    rows = sheet.rows()
    while block := list(islice(rows, max(1, PIECE // 8 // sheet.width))):
        yield _parsed(sheet, block)


def _parsed(sheet: Sheet, rows: Rows) -> NDArray[np.float64]:
    with suppress(ValueError):  # NumPy is quick, but knows fewer spellings and names no line
        lines = [text for _, text in rows]
        values = np.loadtxt(lines, delimiter=sheet.separator, ndmin=2)
        if values.shape == (len(rows), sheet.width):
            return values
    values = np.empty((len(rows), sheet.width))
    for row, (line, text) in zip(values, rows, strict=True):
        cells = split(text, sheet.separator)
        if len(cells) != sheet.width:
            raise InputError(
                f"line {line} has {len(cells)} values, but line {sheet.first} has {sheet.width}; "
                "all rows must be of one length"
            )
        numbers = {cell: number(cell) for cell in set(cells)}
        if strange := [cells.index(cell) for cell, value in numbers.items() if value is None]:
            at = min(strange)
            raise InputError(f"line {line}, column {at + 1} is {cells[at][:40]!r}, not a number")
        row[:] = [numbers[cell] for cell in cells]
    return values
