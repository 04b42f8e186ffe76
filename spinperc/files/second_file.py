"""The temperatures, or other controls, of lattices that lie in another file."""

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path, PureWindowsPath

import numpy as np

from spinperc.files.arrays import Array, constant
from spinperc.files.foreign import format_of
from spinperc.files.formats import open_arrays
from spinperc.files.images import images_in
from spinperc.files.reading import Reading
from spinperc.files.text import Sheet, blamed_on, lone_cell, number, open_sheet, split
from spinperc_core.errors import InputError

_KEY = "--temperature-key, --probability-key or --control-key"

Rows = list[tuple[int, list[str]]]


def values_in(path: Path, key: str | None, names: str, lattices: Path) -> Array:
    """The column or array that `key` names, or else the only one, or that which `names` matches.

    The result's leaf is the name that the file gives it, which may say that it is β.
    """
    with blamed_on(path):
        if format_of(path) == "text":
            found = _in_text(open_sheet(path, single=True), key, names, lattices)
        else:
            found = _in_arrays(path, key, names)
    return replace(found, name=f"{path}/{found.leaf}" if found.leaf else f"the file {path}")


def _in_arrays(path: Path, key: str | None, names: str) -> Array:
    with open_arrays([path], Reading()) as arrays:
        found = [a for a in arrays if re.fullmatch(re.escape(key) if key else names, a.leaf)]
        found = found if key else found or arrays
        if len(found) != 1:
            offer = ", ".join(array.name for array in arrays)
            raise InputError(f"name one of its arrays ({offer:.200}) with {_KEY}")
        if found[0].dtype.kind not in "iuf":
            raise InputError(f"it holds {found[0].dtype}, and must hold numbers")
        return constant(found[0].name, found[0].load())


def _in_text(sheet: Sheet, key: str | None, names: str, lattices: Path) -> Array:
    rows = [
        (line, [lone_cell(text)] if sheet.width == 1 else split(text, sheet.separator))
        for line, text in sheet.rows()
    ]
    for line, cells in rows:
        if len(cells) != sheet.width:
            raise InputError(
                f"line {line} has {len(cells)} values, but line {sheet.first} has {sheet.width}"
            )
    pairs = sheet.separator == "," and sheet.width == 2 and not sheet.header
    if pairs and all(cell.isdecimal() for _, cells in rows for cell in cells):
        raise InputError(
            f"line {sheet.first} is {','.join(rows[0][1])}, which may be one number or two; write "
            "a decimal point, or a header that names both columns"
        )
    words = [[_word(cell) for cell in header] for header in sheet.headers]
    claims = [(i, w) for each in words for i, w in enumerate(each) if re.fullmatch(names, w)]
    if key:
        column = sheet.column(key)
        name = words[0][column] if words else ""
    elif claims:
        column, name = claims[0]
    elif len(numeric := [i for i, cell in enumerate(rows[0][1]) if number(cell) is not None]) == 1:
        column, name = numeric[0], ""
    elif len(rows) == 1 and not sheet.header:
        return constant("", [_number(rows[0][0], cell) for cell in rows[0][1]])
    else:
        raise InputError(
            f"it has {sheet.width} columns; name one, by header or number, with {_KEY}"
        )
    rows = _about(lattices, rows)
    values = np.array([_number(line, cells[column]) for line, cells in rows])
    return replace(constant(name, values), skipped=sheet.skipped)


def _about(lattices: Path, rows: Rows) -> Rows:
    """If a column names files, the rows of this file, or of each image in this folder."""
    for column, cell in enumerate(rows[0][1]):
        if number(cell) is None and re.search(r"\.[A-Za-z]\w{0,4}$", cell):
            by_name: dict[str, Rows] = defaultdict(list)
            for row in rows:
                by_name[PureWindowsPath(row[1][column]).name].append(row)  # it takes either slash
            paths = images_in(lattices) if lattices.is_dir() else [lattices]
            for path in (path for path in paths if path.name not in by_name):
                raise InputError(f"it has no row for {path.name}")
            return [row for path in paths for row in by_name[path.name]]
    return rows


def _word(cell: str) -> str:
    """Without its unit. 1/T is β."""
    word = re.sub(r"\s*[(\[].*", "", cell).strip()
    return (
        "beta" if re.fullmatch(r"(?i:[1J] ?/ ?(k_?B? ?)?T|inv(erse)?[ _]?temp\w*)", word) else word
    )


def _number(line: int, cell: str) -> float:
    if (value := number(cell)) is None:
        raise InputError(f"line {line} has {cell[:40]!r}, which is not a number")
    return value
