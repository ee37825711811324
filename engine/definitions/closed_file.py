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

_YEAR_FIRST = re.compile(
    r"([0-9]{4})(?:[-/.年] ?([0-9]{1,2})[-/.月] ?([0-9]{1,2})|([01][0-9])([0-3][0-9]))(?![0-9]).{0,30}"
)
_LOOKS_LIKE_A_DATE = re.compile(r"[0-9]+[-/.年月][0-9]+|^[0-9]{5,8}$")


def read_closed_file(path: Path) -> list[date]:
    match = from_bytes(read_bytes(path), cp_isolation=["utf_8", "cp932", "euc_jp", "utf_16", "cp1252"]).best()
    if match is None:
        raise BadDefinition([Mistake(str(path), 0, "this is not text; save it as CSV in UTF-8")])
    mistakes, rows = [], []
    for line, cell in _first_cells(str(match).removeprefix("\ufeff"), path):
        if readings := _readings(cell):
            rows.append((line, cell, readings))
        elif _LOOKS_LIKE_A_DATE.search(cell) if rows else _LOOKS_LIKE_A_DATE.match(cell):
            mistakes.append(Mistake(str(path), line, f'"{cell[:40]}" is not a date; write it like 2027-01-04'))
        elif rows and any(map(str.isdigit, cell)) and len(cell.split()) <= 3 and ":" not in cell:
            mistakes.append(Mistake(str(path), line, f'"{cell[:40]}" is not a whole date; write it like 2027-01-04'))
    # One row such as 25/12/2027 shows the order of day and month for the whole file.
    orders = {order for _, _, readings in rows if len(readings) == 1 for order in readings} - {"plain"}
    days = []
    for line, cell, readings in rows:
        if len(set(readings.values())) == 1:
            days.append(next(iter(readings.values())))
        elif len(orders) == 1:
            days.append(readings[next(iter(orders))])
        else:
            options = " or ".join(map(str, readings.values()))
            mistakes.append(Mistake(str(path), line, f'"{cell}" could be {options}; write the year first'))
    if not rows and not mistakes:
        mistakes.append(Mistake(str(path), 0, "there is no date in the first column"))
    if mistakes:
        raise BadDefinition(mistakes[:20])
    return days


def _first_cells(text: str, path: Path) -> list[tuple[int, str]]:
    """Empty columns to the left do not count. Semicolons, tabs and bars separate as commas do."""
    reader = csv.reader(io.StringIO(re.sub("[;\t|]", ",", text), newline=None), skipinitialspace=True)
    try:
        rows = [(reader.line_num, [unicodedata.normalize("NFKC", cell).strip() for cell in row]) for row in reader]
    except csv.Error as error:
        raise BadDefinition([Mistake(str(path), reader.line_num, f"not valid CSV: {error}")]) from None
    rows = [(line, cells) for line, cells in rows if any(cells) and not cells[0].startswith("#")]
    column = min((next(i for i, cell in enumerate(cells) if cell) for _, cells in rows), default=0)
    return [(line, cells[column].strip("'=\"")) for line, cells in rows]


def _readings(cell: str) -> dict[str, date]:
    """The dates that a cell can mean, by the order of day and month that each assumes."""
    try:
        if found := _YEAR_FIRST.fullmatch(cell):
            return {"plain": date(*(int(part) for part in found.groups() if part))}
        if found := re.fullmatch(r"([0-9]{1,2})[-/.]([0-9]{1,2})[-/.]([0-9]{4})(?: .{0,20})?", cell):
            first, second, year = map(int, found.groups())
            options = {"day first": (second, first), "month first": (first, second)}
            return {order: date(year, *parts) for order, parts in options.items() if parts[0] <= 12}
        if len(cell) < 50 and re.search(r"[A-Za-z]{3}.*[0-9]{4}", cell):
            # Two defaults tell a whole date from one that the parser filled in.
            defaults = (datetime(2000, 1, 1), datetime(2004, 3, 2))  # noqa: DTZ001
            days = {parser.parse(cell, default=default, ignoretz=True).date() for default in defaults}
            return {"plain": days.pop()} if len(days) == 1 else {}
    except (ValueError, OverflowError):
        pass
    return {}
