"""Text with one flattened lattice in each row, and perhaps columns of other things."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from spinperc.files.arrays import PIECE, Array, Pieces
from spinperc.files.text import Sheet, number, open_sheet, split
from spinperc_core.errors import InputError

# Columns that are known by their header to hold no spins. A row index has no header.
_OTHERS = {"", "t", "temp", "temperature", "beta", "p", "probability", "field"}
_OTHERS |= {"energy", "magnetization", "label"}

Rows = list[tuple[int, str]]


def text_arrays(path: Path, columns: list[str]) -> list[Array]:
    """The spins, and an array for each of `columns` and of the others that the header names."""
    sheet = open_sheet(path)
    count = sum(1 for _ in sheet.rows())
    header = max(sheet.headers, key=lambda h: sum(c.lower() in _OTHERS for c in h), default=[])
    others = {cell: i for i, cell in enumerate(header) if cell.lower() in _OTHERS}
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
    return [Array("", (count, len(sites)), np.dtype(float), spins, place=place), *named]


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
                "each row must be one whole lattice"
            )
        numbers = {cell: number(cell) for cell in set(cells)}
        if strange := [cells.index(cell) for cell, value in numbers.items() if value is None]:
            at = min(strange)
            raise InputError(f"line {line}, column {at + 1} is {cells[at][:40]!r}, not a number")
        row[:] = [numbers[cell] for cell in cells]
    return values
