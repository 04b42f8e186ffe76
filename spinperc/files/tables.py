"""Tables of L, x, y and perhaps the error of y, for finite-size scaling."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from spinperc.files.foreign import format_of
from spinperc.files.headings import ROLES, SIZE_IN_NAME, recognised, role_of
from spinperc.files.table_recipes import not_a_table
from spinperc.files.text import Sheet, blamed_on, distinct, number, open_sheet, split
from spinperc.files.wide_tables import Cells, wide_points
from spinperc_core.errors import InputError

MAX_TABLE_BYTES = 16 << 20

_OPTION = "name the columns of L, x, y and any error with --columns, by header or number"


def read_tables(paths: Sequence[Path], columns: Sequence[str] = ()) -> NDArray[np.float64]:
    """The columns L, x, y and error of all the files, with shape (4, rows); or 3, with no errors.

    `columns` gives their headers or numbers, with or without those of L and the error.
    """
    if len(columns) not in (0, 2, 3, 4):
        raise InputError(
            "--columns takes L,x,y,error; leave out L if the file's name gives it, and the error "
            "if there is none"
        )
    rows: list[list[float]] = []
    for path in distinct(paths):
        with blamed_on(path):
            if path.stat().st_size > MAX_TABLE_BYTES:
                raise InputError("it is over the limit of 16 MiB for a table")
            if (form := format_of(path)) != "text":
                raise not_a_table(path, form)
            rows += _read(open_sheet(path), columns)
            if len(set(map(len, rows))) > 1:
                raise InputError(f"only one of it and {paths[0]} has errors; {_OPTION}")
    return np.array(rows).T


def _read(sheet: Sheet, columns: Sequence[str]) -> list[list[float]]:
    named_size = _size_in_name(sheet.path)
    points = None if columns else wide_points(sheet, size_is_known=bool(named_size))
    named_size = None if points else named_size
    rows, marks = [], set()
    for line, cells in points or _long_points(sheet, columns, named_size):
        with blamed_on(f"line {line}"):
            row = {role: _value(role, cell) for role, cell in cells.items()}
            marks |= {mark for cell in cells.values() for mark in ".," if mark in cell}
            if len(marks) > 1:
                raise InputError("the numbers hold both points and commas; use one decimal mark")
            if named_size and row.setdefault("L", named_size) != named_size and not sheet.header:
                raise InputError(f"L is {row['L']:g}, and {named_size} in the name; {_OPTION}")
        rows.append([row[role] for role in ROLES if role in row])
    if not rows:
        raise InputError("it has a header, but no values")
    return rows


def _long_points(
    sheet: Sheet, columns: Sequence[str], named_size: int | None
) -> Iterator[tuple[int, Cells]]:
    """Of a table with a row for each point."""
    if columns:
        indices = list(map(sheet.column, columns))
        sized = len(columns) == 4 or (len(columns) == 3 and _is_of_sizes(sheet, indices[0]))
        places = dict(zip(ROLES if sized else ROLES[1:], indices, strict=False))
    else:
        places = _places(sheet)
    if "L" not in places and named_size is None:
        raise InputError(
            "it needs a column L, or a header with each size above its column, or L in the file's "
            "name, as in binder_L16.txt"
        )
    for line, text in sheet.rows():
        cells = split(text, sheet.separator)
        if len(cells) != sheet.width:
            raise InputError(
                f"line {line}: it has {len(cells)} values, and the first row {sheet.width}"
            )
        yield line, {role: cells[place] for role, place in places.items()}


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
        if sizes := {int(after or side) for after, side in SIZE_IN_NAME.findall(name)}:
            return sizes.pop() if len(sizes) == 1 else None
    return None


def _places(sheet: Sheet) -> dict[str, int]:
    """The column of each role, from the header where it tells, and otherwise from the order."""
    header = max(sheet.headers, key=lambda cells: len(recognised(cells)), default=[])
    places = recognised(header)
    free = [i for i in range(sheet.width) if i not in places.values()]
    if places:  # neither a row index, which has no header, nor remarks
        free = [i for i in free if header[i] and any(x is not None for x in _numbers(sheet, i))]
    count = len(places) + len(free)
    sized = "L" in places or count > 3
    sized = sized or (count == 3 and 0 in free and _is_of_sizes(sheet, 0))
    roles = list(ROLES if sized else ROLES[1:])
    # Under a header that can be read, a further column such as chi must not pass for the error.
    if "error" not in places and (places or count < len(roles)):
        roles.remove("error")
    missing = [role for role in roles if role not in places]
    if missing == ["L"] and _size_in_name(sheet.path):
        return places
    in_order = all(roles.index(role) == place for role, place in places.items())
    unsettled = len(missing) != len(free) or (len(missing) > 1 and not in_order)
    if missing and unsettled:
        found = ", ".join(header) if places else f"{sheet.width} of them"
        raise InputError(f"its columns ({found:.200}) do not settle {'/'.join(missing)}; {_OPTION}")
    return places | dict(zip(missing, free, strict=False))


def _is_of_sizes(sheet: Sheet, column: int) -> bool:
    """Three columns may be L, x, y or x, y, error. Only L is a whole number that repeats."""
    if roles := {role_of(header[column]) for header in sheet.headers} & {"L", "x"}:
        return "L" in roles
    values = list(_numbers(sheet, column))
    whole = all(value is None or value.is_integer() for value in values)
    return whole and 2 * len(set(values)) <= len(values)


def _numbers(sheet: Sheet, column: int) -> Iterator[float | None]:
    for _, text in sheet.rows():
        yield from map(number, split(text, sheet.separator)[column : column + 1])
