"""Tables of L, x, y and the error of y, for finite-size scaling."""

import math
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from spinperc.files.text import Sheet, blamed_on, distinct, number, open_sheet, split
from spinperc_core.errors import InputError

MAX_TABLE_BYTES = 16 << 20

ROLES = ("L", "x", "y", "error")
_NAMES = {
    "L": r"l|((system|lattice|linear) ?)?(size|side|length)( l)?",
    "x": r"x|t|p|k|1 t|beta|β|control|(inverse )?temp(erature)?( t)?|probability( p)?",
    "y": r"y|value|mean|observable",
    "error": r".*(\berr|err(or)?s?\b|sigma|σ|\bstd|\bsem\b|\bsd\b|uncertainty|±).*|dy|[δ∆].+",
}
_SIZE_IN_NAME = re.compile(r"(?:(?<![A-Z])L|(?<![A-Za-z])l|(?i:size))[ =_-]?(\d+)(?!\d|\.\d)")
_OPTION = "name the columns of L, x, y and error with --columns, by header or number"


def read_tables(paths: Sequence[Path], columns: Sequence[str] = ()) -> NDArray[np.float64]:
    """The columns L, x, y and error of all the files, with shape (4, rows).

    `columns` gives their headers or numbers, with or without that of L.
    """
    if len(columns) not in (0, 3, 4):
        raise InputError("--columns takes L,x,y,error, or x,y,error if the file's name gives L")
    rows: list[list[float]] = []
    for path in distinct(paths):
        with blamed_on(path):
            if path.stat().st_size > MAX_TABLE_BYTES:
                raise InputError("it is over the limit of 16 MiB for a table")
            rows += _read(open_sheet(path), columns)
    return np.array(rows).T


def _read(sheet: Sheet, columns: Sequence[str]) -> list[list[float]]:
    named_size = _size_in_name(sheet.path)
    if columns:
        places = {r: sheet.column(c) for r, c in zip(ROLES[-len(columns) :], columns, strict=True)}
    else:
        places = _places(sheet)
    if "L" not in places and named_size is None:
        raise InputError(
            "it needs the columns L, x, y and error, or x, y and error with L in the file's "
            "name, as in binder_L16.txt"
        )
    rows, marks = [], set()
    for line, text in sheet.rows():
        cells = split(text, sheet.separator)
        with blamed_on(f"line {line}"):
            if len(cells) != sheet.width:
                raise InputError(f"it has {len(cells)} values, and the first row {sheet.width}")
            row = {role: _value(role, cells[place]) for role, place in places.items()}
            marks |= {mark for place in places.values() for mark in ".," if mark in cells[place]}
            if len(marks) > 1:
                raise InputError("the numbers hold both points and commas; use one decimal mark")
            if named_size and row.setdefault("L", named_size) != named_size and not sheet.header:
                raise InputError(f"L is {row['L']:g}, and {named_size} in the name; {_OPTION}")
        rows.append([row[role] for role in ROLES])
    return rows


def _value(role: str, cell: str) -> float:
    value = number(cell)
    if value is None or not math.isfinite(value):
        raise InputError(f"{role} is {cell[:40]!r}, which is not a finite number")
    if role == "L" and not (value >= 1 and value.is_integer()):
        raise InputError(f"L is {cell}, which is not a size; if it is in another column, {_OPTION}")
    if role == "error" and value < 0:
        raise InputError(f"the error {cell} is negative; if it is in another column, {_OPTION}")
    return value


def _size_in_name(path: Path) -> int | None:
    for name in (path.name, path.parent.name):
        if sizes := set(map(int, _SIZE_IN_NAME.findall(name))):
            return sizes.pop() if len(sizes) == 1 else None
    return None


def _places(sheet: Sheet) -> dict[str, int]:
    """The column of each role, from the header where it tells, and otherwise from the order."""
    header = max(sheet.headers, key=lambda cells: len(_recognised(cells)), default=[])
    places = _recognised(header)
    free = [i for i in range(sheet.width) if i not in places.values()]
    if places:  # neither a row index, which has no header, nor remarks
        free = [i for i in free if header[i] and _has_numbers(sheet, i)]
    roles = ROLES if "L" in places or len(places) + len(free) > 3 else ROLES[1:]
    missing = [role for role in roles if role not in places]
    if missing == ["L"] and _size_in_name(sheet.path):
        return places
    in_order = all(roles.index(role) == place for role, place in places.items())
    if missing and (len(missing) != len(free) or (len(missing) > 1 and not in_order)):
        found = ", ".join(header) if places else f"{sheet.width} of them"
        raise InputError(f"its columns ({found:.200}) do not settle {'/'.join(missing)}; {_OPTION}")
    return places | dict(zip(missing, free, strict=False))


def _has_numbers(sheet: Sheet, column: int) -> bool:
    cells = (split(text, sheet.separator)[column : column + 1] for _, text in sheet.rows())
    return any(cell and number(cell[0]) is not None for cell in cells)


def _recognised(header: list[str]) -> dict[str, int]:
    """The roles that exactly one column claims."""
    words = [
        re.sub(r"[^\w±∆]+|_", " ", re.sub(r"[(\[].*", "", cell.lower())).strip() for cell in header
    ]
    places = {}
    for role, names in _NAMES.items():
        claims = [i for i, word in enumerate(words) if word == role.lower()]
        claims = claims or [i for i, word in enumerate(words) if re.fullmatch(names, word)]
        if role == "error":  # dU beside U
            claims = claims or [i for i, w in enumerate(words) if w[:1] == "d" and w[1:] in words]
        if len(claims) == 1:
            places[role] = claims[0]
    return places
