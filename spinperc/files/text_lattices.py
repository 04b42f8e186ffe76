"""Text whose rows are flat lattices, rows of frames or single sites, beside other columns."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spinperc.files import coordinates, hamiltonian
from spinperc.files.arrays import PIECE, Array, Pieces, constant
from spinperc.files.reading import Reading
from spinperc.files.text import GLANCE, Sheet, number, open_sheet, split
from spinperc_core.errors import InputError

# Columns that are known by their header to hold no spins. A row index has no header.
_OTHERS = re.compile(
    "(?i:|t|temp|temperature|beta|p|probability|e|energy|m|magnetization|label|time|step|sweep|"
    "frame|sample)|" + hamiltonian.NUMBERS
)
_NUMBERED = re.compile(r"(\D*)\d+(?:\D{1,2}\d+){0,2}\W?")  # as s17, 17 or spin[2,5]
# As in "# h = 0.3, lattice: square". The J of "T/J = 2.3" is a unit.
_SETTING = re.compile(
    rf"""(?<![\w/*])({hamiltonian.NAMES})["']?\s*[=:]\s*["']?"""
    r"([-+−]?\d*[.,]?\d+(?:[eEdD][-+]?\d+)?|\w+)"
)

Rows = list[tuple[int, str]]


def text_arrays(path: Path, reading: Reading) -> list[Array]:
    """The spins, and an array for each other column that the options or the header name."""
    sheet = open_sheet(path)
    count, runs = _count_rows(sheet)
    header = max(sheet.headers, key=lambda cells: len(_other_columns(cells)), default=[])
    others = {header[index]: index for index in _other_columns(header)}
    if "T" in reading.columns and "t" in others and "T" not in others:
        raise InputError("it has no column 'T'; if t is the temperature, give --temperature-key t")
    others |= {name: sheet.column(name) for name in reading.columns}
    for name in filter(None, [*reading.ignored, reading.control]):
        with suppress(InputError):  # it may be named in a comment, or in the file's name
            others[name] = sheet.column(name)
    unread = [*_other_columns(header), *others.values(), *_remark_columns(sheet)]
    sites = _by_number(np.delete(np.arange(sheet.width, dtype=np.int32), unread), header)

    def spins() -> Pieces:
        return (block.ravel() for block in _blocks(sheet, sites))

    def place(position: int) -> str:
        row, site = divmod(position, len(sites))
        line, _ = next(islice(sheet.rows(), row, None))
        return f"line {line}, column {sites[site] + 1}"

    def column(name: str, index: int) -> Array:
        def pieces() -> Pieces:
            return (block.ravel() for block in _blocks(sheet, np.array([index])))

        return Array(name, (count,), np.dtype(float), pieces)

    named = [column(name, index) for name, index in others.items() if name]
    shape, settings = (count, len(sites)), _settings(sheet)
    lattices = Array("", shape, np.dtype(float), spins, attributes=settings, place=place, runs=runs)
    lattices = replace(lattices, skipped=sheet.skipped)
    if len(sites) == 1:
        return [replace(lattices, shape=(count,), stream=True), *named]
    names = [header[index] for index in sites] if header else []
    if len(sites) in coordinates.WIDTHS or coordinates.named_coordinates(names):
        table = lattices.load()
        if found := coordinates.find_sites(table, names):
            return _on_their_sites(found, table, lattices, named)
    return [lattices, *named]


def _on_their_sites(
    found: coordinates.Sites, table: NDArray[np.float64], text: Array, named: list[Array]
) -> list[Array]:
    def place(position: int) -> str:
        return text.where(found.rows.flat[position] * table.shape[1] + found.value_column)

    def per_lattice(column: Array) -> Array:
        def pieces() -> Pieces:
            values = column.load().reshape(len(found.rows), -1)
            if (values != values[:, :1]).any():
                raise InputError(f"{column.name} varies within a lattice; --ignore {column.name}")
            yield values[:, 0]

        return replace(column, shape=(len(found.rows),), pieces=pieces)

    attributes, rows = dict(text.attributes), found.rows
    if found.named or len(rows) > 1:
        attributes["dim"] = rows.ndim - 1
    else:  # the first column may number the lattices
        rows = rows[0]
    values = constant("", table[rows, found.value_column])
    lattices = replace(values, attributes=attributes, place=place, shaped=True)
    return [lattices, *map(per_lattice, named)]


def _by_number(sites: NDArray[np.int32], header: list[str]) -> NDArray[np.int32]:
    """A program that sorts its columns by name puts s10 before s2."""
    if not header or not all(_NUMBERED.fullmatch(header[site]) for site in sites):
        return sites
    numbers = {site: list(map(int, re.findall(r"\d+", header[site]))) for site in sites.tolist()}
    return np.array(sorted(numbers, key=numbers.__getitem__), np.int32)


def _remark_columns(sheet: Sheet) -> list[int]:
    """Those with a heading, and with words in all of the first rows."""
    if not sheet.header or sheet.width > coordinates.WIDEST:
        return []
    rows = [split(text, sheet.separator) for _, text in islice(sheet.rows(), 20)]
    numeric = {i for cells in rows for i, cell in enumerate(cells) if number(cell) is not None}
    return [index for index in range(sheet.width) if index not in numeric]


def _other_columns(header: list[str]) -> list[int]:
    """Those with well-known names, or all that are not of a numbered series such as s0, s1, …"""
    stems = [match[1] if (match := _NUMBERED.fullmatch(cell)) else None for cell in header]
    for stem, count in Counter(stems).most_common(1):
        if stem is not None and count >= max(4, len(header) / 2):
            return [index for index, own in enumerate(stems) if own != stem]
    axes = coordinates.named_coordinates(header)  # where j is no coupling
    if axes and len(header) == len(axes) + 1:  # nor is a lone m the magnetisation
        return []
    return [i for i, cell in enumerate(header) if _OTHERS.fullmatch(cell) and i not in axes]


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


def _blocks(sheet: Sheet, columns: NDArray[np.integer]) -> Iterator[NDArray[np.float64]]:
    rows = sheet.rows()
    while block := list(islice(rows, max(1, PIECE // 8 // sheet.width))):
        yield _parsed(sheet, block, columns)


def _parsed(sheet: Sheet, rows: Rows, columns: NDArray[np.integer]) -> NDArray[np.float64]:
    """Only these columns need to hold numbers."""
    with suppress(ValueError):  # NumPy is quick, but knows fewer spellings and names no line
        lines = [text for _, text in rows]
        values = np.loadtxt(lines, delimiter=sheet.separator, ndmin=2)
        if values.shape == (len(rows), sheet.width):
            return np.take(values, columns, axis=1)
    values = np.empty((len(rows), len(columns)))
    for row, (line, text) in zip(values, rows, strict=True):
        cells = split(text, sheet.separator)
        if len(cells) != sheet.width:
            raise InputError(
                f"line {line} has {len(cells)} values, but line {sheet.first} has {sheet.width}; "
                "all rows must be of one length"
            )
        cells = [cells[column] for column in columns.tolist()]
        numbers = {cell: number(cell) for cell in set(cells)}
        if strange := [cells.index(cell) for cell, value in numbers.items() if value is None]:
            at = min(strange)
            raise InputError(
                f"line {line}, column {columns[at] + 1} is {cells[at][:40]!r}, not a number"
            )
        row[:] = [numbers[cell] for cell in cells]
    return values
