"""Tables with a column for each size, perhaps beside that of its errors, or a row for each."""

import re
from typing import NamedTuple

from spinperc.files.headings import SIZE_IN_NAME, role_of, words_in
from spinperc.files.text import Sheet, number, split
from spinperc_core.errors import InputError

Cells = dict[str, str]  # of one point, by role
Points = list[tuple[int, Cells]]  # each with its line
Rows = list[tuple[int, list[str]]]


class _Columns(NamedTuple):
    y: int
    error: int | None


def wide_points(sheet: Sheet, size_is_known: bool) -> Points | None:
    """None if the table is not wide."""
    rows = [(line, split(text, sheet.separator)) for line, text in sheet.rows()]
    corner, *top = rows[0][1]
    if number(corner) is None and len(top) > 2 and number(top[0]) is not None:
        if role_of(corner) == "L":
            return _across(top, _padded(sheet, rows[1:], len(top) + 1))
        if role_of(corner) == "x" or not (corner or sheet.header):  # as pandas pivots a table
            return _down(rows[0][1], sheet, rows[1:])
    for header in sheet.above:
        # The first row may end in empty cells. In the file of one size, m4 and m6 are moments.
        fits = len(header) == sheet.width or (sheet.separator and len(header) > sheet.width)
        plain = not size_is_known or any(map(SIZE_IN_NAME.search, header))
        if fits and plain and (points := _down(header, sheet, rows)):
            return points
    return None


def _down(header: list[str], sheet: Sheet, rows: Rows) -> Points | None:
    roles, sizes = list(map(role_of, header)), list(map(_size_in, header))
    x = next((i for i, role in enumerate(roles) if role == "x" and not sizes[i]), 0)
    if sizes[x] or len(set(filter(None, sizes))) < 2 or "L" in roles:
        return None
    points = []
    columns = _by_size(header, sizes, x)
    for line, cells in _padded(sheet, rows, len(header)):
        for size, column in columns.items():
            if not _is_gap(cells[column.y]):
                error = {} if column.error is None else {"error": cells[column.error]}
                points.append((line, {"L": str(size), "x": cells[x], "y": cells[column.y]} | error))
    return points


def _by_size(header: list[str], sizes: list[int | None], x: int) -> dict[int, _Columns]:
    """An error's column has its size's number, or follows that size."""
    values: dict[int, int] = {}
    errors: dict[int, int] = {}
    names = [re.sub(r"\d+", "", words_in(cell)).strip() for cell in header]
    for index, name in enumerate(names):
        is_error = role_of(name) == "error" or (name[:1] == "d" and name[1:] in names)
        size = sizes[index] or (sizes[index - 1] if is_error else None)
        # Other columns, such as remarks, are passed over, but not a size that cannot be read.
        if index == x or not (is_error or re.search(r"\d|^nan|^inf$", header[index], re.I)):
            continue
        if not size or (errors if is_error else values).setdefault(size, index) != index:
            raise InputError(
                f"it seems to have columns for each size, but {header[index]!r} is not the one y "
                "or error of a size; keep x, and for each size one y and its error"
            )
    if errors and errors.keys() != values.keys():
        raise InputError("it has columns for each size, but only some sizes have both y and errors")
    return {size: _Columns(index, errors.get(size)) for size, index in values.items()}


def _size_in(heading: str) -> int | None:
    """As in L=16, U_16 or 16. N = 256 may count the sites, and y1 is no size."""
    if found := SIZE_IN_NAME.search(heading):
        return int(found[1] or found[2])
    if (value := number(heading)) is not None:
        return int(value) if value >= 2 and value.is_integer() else None
    found = re.fullmatch(r"(\D*)(\d+)\D*", heading)
    if not found or re.search(r"(?<![a-z])n\W*$", found[1].lower()) or int(found[2]) < 4:
        return None
    return int(found[2])


def _across(top: list[str], rows: Rows) -> Points:
    return [
        (line, {"L": size, "x": x, "y": y})
        for line, (size, *values) in rows
        for x, y in zip(top, values, strict=True)
        if not _is_gap(y)
    ]


def _padded(sheet: Sheet, rows: Rows, width: int) -> Rows:
    """Between spaces an empty cell cannot be seen, and would shift the sizes after it."""
    for line, cells in rows:
        if len(cells) > width or (len(cells) < width and sheet.separator is None):
            raise InputError(f"line {line}: it has {len(cells)} values, and the header {width}")
    return [(line, cells + [""] * (width - len(cells))) for line, cells in rows]


def _is_gap(cell: str) -> bool:
    """Sizes need not share their values of x."""
    return cell.lower() in ("", "nan", "na")
