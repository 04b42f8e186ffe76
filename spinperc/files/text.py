"""Rows of numbers in a text file, as people, programs and spreadsheets write them."""

import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from spinperc_core.errors import InputError

MAX_LINE = 64 << 20  # characters
MAX_VALUES = 2_200_000  # in a row; 128³ sites fit
MAX_PREAMBLE = 1000  # lines of text before the numbers
GLANCE = 2000  # the characters of a line that tell numbers from text

# A spreadsheet's #N/A or #DIV/0! is a bad value, which must not hide its row.
_HASH = re.compile(r"#(?!N/A|[A-Z/0]+[!?])")
_COMMENT = re.compile(rf'[\s"]*({_HASH.pattern}|%|!|//)+')
_BLANK = re.compile(r'[\s,;"]*$|```')
_BITS = re.compile(r"[01]{4,}")
_SPELLING = str.maketrans({"−": "-", "d": "e", ",": "."})  # 1.0D-3 is Fortran's
_WORDS = {"true": 1.0, "false": 0.0}


@contextmanager
def blamed_on(place: object) -> Iterator[None]:
    """Start every refusal with the place that it is about."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
    except OSError as error:
        raise InputError(f"{place}: {error.strerror or error}") from None


def distinct(paths: Sequence[Path]) -> Sequence[Path]:
    """Data that is counted twice would get errors that are too small."""
    seen = set()
    for path in paths:
        if path.resolve() in seen:
            raise InputError(f"{path} is given twice")
        seen.add(path.resolve())
    return paths


def number(cell: str) -> float | None:
    word = cell.strip().lower()
    try:
        return _WORDS[word] if word in _WORDS else float(word.translate(_SPELLING))
    except ValueError:
        return None


def split(line: str, separator: str | None) -> list[str]:
    """The cells of a line, without the empty ones at its end. No separator means whitespace."""
    bits = separator is None and _BITS.fullmatch(line.strip())
    if len(line) > MAX_VALUES and (bits or len(line.split(separator, MAX_VALUES)) > MAX_VALUES):
        raise InputError(f"a row is over the limit of {MAX_VALUES:,} values; use .npy or HDF5")
    if bits:
        return list(line.strip())
    if '"' not in line:
        cells = line.split(separator)
    else:
        try:
            cells = next(csv.reader([line], delimiter=separator or " ", skipinitialspace=True))
        except csv.Error:
            cells = [line]
    while cells and not cells[-1].strip():
        cells.pop()
    return [cell.strip() for cell in cells]


@dataclass(frozen=True)
class Sheet:
    path: Path
    separator: str | None
    first: int  # the line of the first row of numbers
    width: int
    above: list[list[str]]  # the lines above it as cells, the nearest first

    @cached_property
    def headers(self) -> list[list[str]]:
        """Those that may name its columns."""
        return [cells for cells in self.above if len(cells) == self.width]

    @property
    def skipped(self) -> str:
        """For refusals, since a bad value in the first row can pass for a title."""
        return f" (the lines above line {self.first} are taken for titles)" if self.above else ""

    @property
    def header(self) -> list[str]:
        return self.headers[0] if self.headers else []

    def column(self, name: str) -> int:
        """The index of the column with this header, or with this number counted from 1."""
        for spelled in (str.strip, str.lower):  # T and t may both be there
            for header in self.headers:
                if spelled(name) in (names := list(map(spelled, header))):
                    return names.index(spelled(name))
        if re.fullmatch(r"-?[1-9]\d{0,9}", name) and abs(int(name)) <= self.width:
            return int(name) - 1 if int(name) > 0 else self.width + int(name)
        offer = ", ".join(self.header) or f"1 to {self.width}"
        raise InputError(f"it has no column {name!r}; its columns are {offer:.200}")

    def rows(self) -> Iterator[tuple[int, str]]:
        """The number and the text of each row."""
        for index, line in _lines(self.path):
            if index >= self.first and not _COMMENT.match(line):
                row = _uncommented(line)
                # Files that were joined repeat their header.
                if not self.headers or not self._is_header(row):
                    yield index, row

    def remarks(self) -> Iterator[str]:
        """The titles above the rows, and the comments between them."""
        lines = _lines(self.path)
        return (line for index, line in lines if index < self.first or _COMMENT.match(line))

    def _is_header(self, row: str) -> bool:
        start = split(row[:GLANCE], self.separator)[:4]
        return any(start == header[:4] for header in self.headers)


def open_sheet(path: Path, single: bool = False) -> Sheet:
    """Find where the numbers start, what separates them, and the lines that may be a header.

    A lone number above longer rows is a title, such as L, unless `single` expects one column.
    """
    above: list[str] = []
    titles = 0
    one_column = labelled = None
    for index, line in _lines(path):
        row = _uncommented(line)
        if comment := _COMMENT.match(line):
            above = [line[comment.end() :], *above[:4]]
            continue
        cell = lone_cell(row[:GLANCE])
        if not one_column and "," not in cell and number(cell) is not None:
            headers = [[lone_cell(text)] for text in above]
            one_column = Sheet(path, ";" if ";" in row else ",", index, 1, headers)
            if single:
                break
        for separator in _separators(row[:GLANCE]):
            return _sheet(path, separator, index, row, above)
        if not labelled:  # one number among words, as in "a.png,2.5"
            for separator in (";", "\t", ",", None) if single else (";", "\t", ","):
                cells = split(row[:GLANCE], separator)
                if len(cells) > 1 and any(number(cell) is not None for cell in cells):
                    labelled = _sheet(path, separator, index, row, above)
                    break
        above = [row, *above[:4]]
        if (titles := titles + 1) > MAX_PREAMBLE:
            break
    if sheet := one_column or labelled:
        return sheet
    raise InputError("it holds no rows of numbers")


def _sheet(path: Path, separator: str | None, first: int, row: str, above: list[str]) -> Sheet:
    headers = [cells for text in above for cells in _as_header(text, separator)]
    return Sheet(path, separator, first, len(split(row, separator)), headers)


def lone_cell(row: str) -> str:
    return row.strip().rstrip(",;").strip('"').strip()


def _uncommented(line: str) -> str:
    return _HASH.split(line, 1)[0].rstrip() if "#" in line else line


def _as_header(line: str, separator: str | None) -> Iterator[list[str]]:
    """Headers are typed by hand, as in "columns: L, T, U" above rows that have no commas."""
    for text in (line, line.partition(":")[2]):
        yield from (split(text, each) for each in (separator, None, ","))
        yield re.split(r"\s{2,}", text.strip())


def _separators(start: str) -> list[str | None]:
    """The separators that make this line a row of numbers, the best first.

    A row counts if it is half numbers, or if its first cell is one, so that a bad value in the
    first row does not turn that row into a title.
    """
    shares: dict[str | None, float] = {}
    for separator in (";", "\t", ",", None):
        if separator is None or separator in start:
            values = [number(cell) for cell in split(start, separator) if cell]
            if values[:4] == [0, 1, 2, 3] or values[1:5] == [0, 1, 2, 3]:  # pandas' own header
                return []
            found = sum(value is not None for value in values)
            if found >= 2:
                shares[separator] = found / len(values)
            if separator and len(values) > 2 and values[0] is not None:
                shares[separator] = max(0.5, found / len(values))
    return sorted((s for s in shares if shares[s] >= 0.5), key=lambda s: -shares[s])


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        for index, line in enumerate(iter(partial(file.readline, MAX_LINE + 1), ""), 1):
            if "\0" in line:
                raise InputError(
                    "it is not UTF-8 text; save it as UTF-8 text or CSV, or if it holds lattices "
                    "as raw bytes, give --dtype and --size"
                )
            if len(line) > MAX_LINE:
                raise InputError(f"line {index} is over the limit of 64 MiB; use .npy or HDF5")
            if not _BLANK.match(line):
                yield index, line.rstrip()
