"""Data files: delimited text and Excel workbooks, as named columns."""

import csv
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from ..core.errors import InputError
from ..core.evaluate import Array
from ..notation.tokens import shown

LARGEST_FILE, LARGEST_WORKBOOK, HEADER_WITHIN = 200 * 2**20, 20 * 2**20, 20
HEAD = 200  # lines that are always read with care
FREQUENCIES = ("count", "counts", "freq", "frequency")
COMMAS = "if its commas are decimal marks, use points or semicolons"
NO_TITLE = re.compile(r"[-−<>~≈$€£(]*\s?\.?\d.*|NA|#?N/A|n/a|[Nn]a[Nn]|-?inf|NULL|#.+[!?]|[-?.]?")  # a faulty value
THOUSANDS = re.compile(r"[-−]?[1-9]\d{0,2}[.,]\d{3}")
Lines = list[tuple[int, list[str]]]


@dataclass
class Table:
    columns: dict[str, Any]
    places: dict[str, list[int]] = field(default_factory=dict)  # the row of the file that each value is from
    source: str = ""

    def place(self, name: str, i: int) -> str:
        return f"row {self.places[name][i]} of {self.source}" if name in self.places else f"observation {i + 1}"


def number(cell: str) -> float | None:
    try:
        value = float(cell.replace(",", ".").replace("−", "-"))
    except ValueError:
        return None
    return value if abs(value) < float("inf") and "_" not in cell else None


def _workbook(path: Path) -> list[list[str]]:
    from openpyxl import load_workbook

    try:
        sheets = [
            s
            for s in load_workbook(path, read_only=True, data_only=True).worksheets
            if s.max_row != 1 or s["A1"].value is not None
        ]
        found = [
            [["" if c is None else str(c) for c in cells] for cells in s.iter_rows(min_row=1, values_only=True)]
            for s in sheets
        ]
    except Exception:  # a damaged workbook fails in many ways
        raise InputError(
            f"{shown(path.name)} cannot be read as an Excel workbook; save it as .xlsx or as `CSV UTF-8`"
        ) from None
    if len(found := [rows for rows in found if any(map(any, rows))]) != 1:
        raise InputError(f"{shown(path.name)} has {len(found)} sheets with data; keep the one that is meant")
    return found[0]


def _uncommented(line: str) -> str:
    return "" if line.startswith(("# ", "##", "sep=")) else line.rstrip(" ")


def _delimiter(text: list[str]) -> str:
    """Of those in the last line with a digit, the one that most of the last lines have."""
    ends = [re.sub(r'"[^"]*"', "", line) for line in islice(filter(re.compile(r"\d").search, reversed(text)), 5)]
    return max((d for d in "\t;|," if ends and d in ends[0]), key=lambda d: sum(d in e for e in ends), default=";")


def _plain(text: list[str], delimiter: str) -> Array | None:
    """The rows from the last line of the head on, if they hold nothing but plain numbers. That is the quick way."""
    if len(text) <= HEAD or delimiter != "," and any("," in line for line in text[:HEAD]) or not text[HEAD - 1]:
        return None
    try:
        rows = np.loadtxt(text[HEAD - 1 :], delimiter=delimiter, comments=None, ndmin=2)
    except ValueError:
        return None
    return rows[1:] if len(rows) == len(text) - HEAD + 1 and np.all(np.isfinite(rows)) else None


def _lines(path: Path, numeric: bool) -> tuple[Lines, Array | None]:
    """Those that are not empty, each with its number; or only those of the head, and the rest as numbers."""
    excel = path.suffix.lower() in (".xlsx", ".xlsm", ".xls")
    limit = LARGEST_WORKBOOK if excel else LARGEST_FILE
    try:
        size = path.stat().st_size
        text = [] if excel or size > limit else path.read_text("utf-8-sig").rstrip("\n").splitlines()
    except UnicodeError:
        raise InputError(f"{shown(path.name)} is not UTF-8 text; save it as `CSV UTF-8`") from None
    except (OSError, ValueError) as error:
        why = getattr(error, "strerror", error)
        raise InputError(f"{shown(path.name)} cannot be read from {shown(str(path.parent))}: {why}") from None
    if size > limit:
        raise InputError(f"{shown(path.name)} is over the limit of {limit // 2**20} MB")
    delimiter = _delimiter([_uncommented(line) for line in text[-HEAD:]])
    rest = _plain(text, delimiter) if numeric else None
    reader = csv.reader(map(_uncommented, text if rest is None else text[:HEAD]), delimiter=delimiter, strict=True)
    lines, i = Lines(), 0
    try:
        for i, cells in enumerate(_workbook(path) if excel else reader, 1):
            stripped = [c.strip() for c in cells]
            if any(stripped) or (cells == [""] and not excel):  # a lone "" is how a missing value is saved
                lines.append((i, stripped))
    except csv.Error as error:
        raise InputError(f"row {i + 1} of {shown(path.name)} cannot be read ({error}); check its quotes") from None
    return lines, rest


def _header(lines: Lines, wanted: dict[str, str], name: str) -> tuple[list[str], Lines]:
    """The names of the columns, in lower case, and the rows under them. One column needs no name."""
    titles = {title.lower() for title in wanted.values()}
    for k, (_, cells) in enumerate(lines[:HEADER_WITHIN]):
        if titles <= set(names := [c.lower() for c in cells]):
            if any(names.count(title) > 1 for title in titles):
                raise InputError(f"{name} has two columns of the same name")
            return names, lines[k + 1 :]
    first = next((k for k, (_, cells) in enumerate(lines) if any(number(c) is not None for c in cells)), len(lines))
    while first and not any(lines[first - 1][1][1:]) and NO_TITLE.fullmatch(lines[first - 1][1][0]):
        first -= 1
    above = [c.lower() for c in lines[first - 1][1] if c] if first else []
    if len(titles) == 1 and len(above) == 2 and above[1] in FREQUENCIES:
        return [*titles, above[1]], lines[first:]
    if len(titles) > 1 or any(any(cells[1:]) for _, cells in lines[first:]) or any(k != v for k, v in wanted.items()):
        has = f"its header has {', '.join(map(shown, above))}, so choose with `column`" if above else COMMAS
        raise InputError(f"{name} needs a header row that names {', '.join(map(shown, wanted.values()))}; {has}")
    return list(titles), lines[first:]


def _grouping(column: Iterable[str]) -> str:
    """The mark that may part thousands: the point, in a column that has decimal commas."""
    return "." if any("," in cell and not THOUSANDS.fullmatch(cell) for cell in column) else ","


def read_table(path: Path, wanted: dict[str, str], labels: tuple[str, ...] = (), ragged: bool = False) -> Table:
    """`wanted` gives the title of the column for each name. Those in `labels` are text; with `ragged`, lengths may differ."""
    source = shown(path.name)
    lines, rest = _lines(path, wanted.keys().isdisjoint(labels))
    names, body = _header(lines, wanted, source)
    wanted = wanted | {
        title: title for title in FREQUENCIES if title in names and title not in map(str.lower, wanted.values())
    }
    if not body:
        raise InputError(f"{source} has no rows of numbers; give each observation a row of its own")
    table = Table({name: [] for name in wanted}, {name: [] for name in wanted}, source)
    columns = {name: names.index(title.lower()) for name, title in wanted.items()}
    grouping = {name: _grouping(cells[k] for _, cells in body if k < len(cells)) for name, k in columns.items()}
    for i, cells in body:
        if any(re.fullmatch(r"(grand )?(totals?|sum|mean|average):?", c, re.I) for c in cells if c[:1].isalpha()):
            raise InputError(f"row {i} of {source} is a summary and no observation; remove it")
        if any(cells[len(names) :]):
            raise InputError(f"row {i} of {source} has more cells than the header; {COMMAS}")
        for name, k in columns.items():
            cell = cells[k] if k < len(cells) else ""
            doubtful = grouping[name] in cell and THOUSANDS.fullmatch(cell)
            value = (cell or None) if name in labels else None if doubtful else number(cell)
            if value is not None:
                table.columns[name].append(value)
                table.places[name].append(i)
            elif cell or not ragged:
                raise InputError(
                    f"row {i} of {source}: {shown(cell) if cell else 'an empty cell'} in column {shown(wanted[name])} is not one clear number"
                )
    for name, k in columns.items():
        if rest is not None and k < rest.shape[1]:
            table.columns[name] += rest[:, k].tolist()
            table.places[name] += range(HEAD + 1, HEAD + 1 + len(rest))
    return table
