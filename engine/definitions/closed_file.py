"""A list of closed days, as governments and spreadsheets save it: dates in the first column."""

import csv
import io
import re
import unicodedata
from datetime import date, datetime
from pathlib import Path

from charset_normalizer import from_bytes
from dateutil import parser

from engine.definitions.document import read_bytes
from engine.model.errors import BadDefinition, Mistake

_Readings = dict[
    str, date
]  # the dates that a cell can mean, by the order of day and month that each assumes

_MONTH = re.compile(r"(?<![a-z])(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)", re.IGNORECASE)
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*[., ]+", re.IGNORECASE)
_YEAR_FIRST = re.compile(
    r"([0-9]{4})(?:[-/.年] ?([0-9]{1,2})[-/.月] ?([0-9]{1,2})|([01][0-9])([0-3][0-9]))(?![0-9])"
)
_YEAR_LAST = re.compile(r"([0-9]{1,2})[-/.] ?([0-9]{1,2})[-/.] ?([0-9]{4})(?![0-9])")
_YEARS = re.compile(
    r"(?<![0-9])20[0-9]{2}(?:[-/](?:20)?[2-9][0-9])?(?![0-9])"
)  # in a title: 2027, 2027/28
_TIME = re.compile(r"[T ][0-9]{1,2}:[0-9:.]+(?:[+-][0-9:]{2,5})?")
_DAY_AND_MONTH = re.compile(r"[0-9][-/.年月][0-9]")
_UNTIL_DAY = re.compile(r"(?:[-~〜–—]|\.\.|to|から) ?[0-9]{1,2}(?![0-9])")
_LONGEST_CELL = 200


def read_closed_file(path: Path) -> list[date]:
    match = from_bytes(
        read_bytes(path), cp_isolation=["utf_8", "cp932", "euc_jp", "utf_16", "cp1252"]
    ).best()
    if match is None:
        raise BadDefinition([Mistake(str(path), 0, "this is not text; save it as CSV in UTF-8")])
    mistakes: list[Mistake] = []
    rows: list[tuple[int, str, _Readings]] = []
    for line, cell, beside in _first_cells(str(match).removeprefix("\ufeff"), path):
        if readings := _readings(cell):
            rows.append((line, cell, readings))
            if _readings(beside) not in (
                {},
                readings,
            ):  # the end of a range, or the day on which it is observed
                cause = f'"{cell[:40]}" has a second date beside it, "{beside[:40]}"; write one closed day in each row'
                mistakes.append(Mistake(str(path), line, cause))
        elif not _is_heading(cell, among_dates=bool(rows)) or (
            rows and not cell and _readings(beside)
        ):
            cause = f'"{cell[:40]}" is not one whole date; the first column holds dates such as 2027-01-04'
            mistakes.append(Mistake(str(path), line, cause))
    # One row such as 25/12/2027 shows the order of day and month for the whole file.
    orders = {order for _, _, readings in rows if len(readings) == 1 for order in readings} - {
        "plain"
    }
    days = []
    for line, cell, readings in rows:
        if len(set(readings.values())) == 1:
            days.append(next(iter(readings.values())))
        elif len(orders) == 1:
            days.append(readings[next(iter(orders))])
        else:
            options = " or ".join(map(str, readings.values()))
            mistakes.append(
                Mistake(str(path), line, f'"{cell}" could be {options}; write the year first')
            )
    if not rows and not mistakes:
        mistakes.append(Mistake(str(path), 0, "there is no date in the first column"))
    if mistakes:
        raise BadDefinition(mistakes[:20])
    return days


def _first_cells(text: str, path: Path) -> list[tuple[int, str, str]]:
    """The first two of each row. Empty columns to the left do not count; semicolons, tabs and bars separate too."""
    lines = io.StringIO(re.sub("[;\t|]", ",", text), newline=None)
    # Strict, or a quote that is never closed would swallow the rows after it.
    reader = csv.reader(lines, skipinitialspace=True, strict=True)
    try:
        rows = [
            (reader.line_num, [unicodedata.normalize("NFKC", cell).strip() for cell in row])
            for row in reader
        ]
    except csv.Error as error:
        raise BadDefinition(
            [Mistake(str(path), reader.line_num, f"not valid CSV: {error}")]
        ) from None
    rows = [(line, cells) for line, cells in rows if any(cells) and not cells[0].startswith("#")]
    column = min((next(i for i, cell in enumerate(cells) if cell) for _, cells in rows), default=0)
    return [
        (line, _bare(cells[column]), _bare("".join(cells[column + 1 : column + 2])))
        for line, cells in rows
    ]


def _bare(cell: str) -> str:
    return cell.strip("'=\"")[:_LONGEST_CELL]


def _readings(cell: str) -> _Readings:
    cell = _WEEKDAY.sub("", cell)
    try:
        if found := _YEAR_FIRST.match(cell) or _YEAR_LAST.match(cell):
            rest = _TIME.sub("", cell[found.end() :])
            # A range, a second date, or a letter for a digit.
            if (
                _DAY_AND_MONTH.search(rest)
                or _UNTIL_DAY.search(rest)
                or re.match("[OoIl](?![a-z])", rest)
            ):
                return {}
            first, second, third = (int(part) for part in found.groups() if part)
            if found.re is _YEAR_FIRST:
                return {"plain": date(first, second, third)}
            options = {"day first": (second, first), "month first": (first, second)}
            return {
                order: date(third, *parts) for order, parts in options.items() if parts[0] <= 12
            }
        if (
            _MONTH.search(cell)
            and _YEARS.search(cell)
            and len(re.findall("[0-9]+", _TIME.sub("", cell))) == 2
        ):
            return {"plain": parser.parse(cell, default=datetime.min, ignoretz=True).date()}  # noqa: DTZ901
    except (ValueError, OverflowError):
        pass
    return {}


def _is_heading(cell: str, among_dates: bool) -> bool:
    """A title or a note, as opposed to a date gone wrong, which must not be passed over."""
    if not re.search("[0-9]", _YEARS.sub("", cell)):
        return True
    if cell[0].isdigit() or _MONTH.match(cell) or _WEEKDAY.match(cell):
        return False
    return (
        not among_dates
        or ":" in cell
        or (len(cell.split()) > 3 and not _DAY_AND_MONTH.search(cell))
    )
