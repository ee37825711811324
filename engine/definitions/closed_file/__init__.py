"""Reads a calendar's `closed_file`: a holiday list as a government or a spreadsheet saved it.

A list is read as its publisher meant it, or refused with the row that is in doubt. Nothing that
could be a day is passed over, since a lost holiday shows only when a payment is made on it.

`table` reads CSV and plain lists, with `written_dates` for the ways to write a date, and `ics`
reads iCalendar. Other formats are refused by name.
"""

import re
from datetime import date
from pathlib import Path
from typing import NamedTuple

from engine.definitions.closed_file.table import TableReading, read_rows
from engine.definitions.decoding import (
    UNICODE_JAPANESE_OR_WESTERN,
    UnclearEncoding,
    plausible_readings,
)
from engine.definitions.document import bad_file, read_bytes
from engine.model.errors import BadDefinition

_MOST_MISTAKES_SHOWN = 20
_SAVE_AS = "save it as CSV with one closed day in each row, or as iCalendar"
_BINARY_FORMATS = {
    b"PK\x03\x04": "a spreadsheet or a ZIP archive",
    b"\xd0\xcf\x11\xe0": "an Excel workbook",
    b"%PDF": "PDF",
    b"\x1f\x8b": "compressed",
}
_TEXT_FORMATS = {
    re.compile(r'\s*(\{|\[\s*[\[{"\]])'): "JSON",
    re.compile(r"\s*<[?!a-zA-Z]"): "XML or HTML",
}
_ICALENDAR = re.compile(r"\s*BEGIN:VCALENDAR", re.IGNORECASE)


class HolidayList(NamedTuple):
    days: list[date]
    known_until: date  # past this date, the list has run out


def read_closed_file(path: Path) -> HolidayList:
    """Raises BadDefinition."""
    content = read_bytes(path)
    for beginning, name in _BINARY_FORMATS.items():
        if content.startswith(beginning):
            raise bad_file(path, f"this is {name}; {_SAVE_AS}")
    readings = plausible_readings(content, UNICODE_JAPANESE_OR_WESTERN)
    if not readings:
        raise bad_file(path, "this is not text; save it as CSV in UTF-8")

    for reading in readings:
        for pattern, name in _TEXT_FORMATS.items():
            if pattern.match(reading.text):
                raise bad_file(path, f"this is {name}; {_SAVE_AS}")
        if _ICALENDAR.match(reading.text):  # its keys and dates are ASCII, so any reading will do
            from engine.definitions.closed_file.ics import read_events  # slow to import

            return HolidayList(*read_events(path, reading.text))

    tables = [read_rows(path, reading.text) for reading in readings]
    days = _agreed_days(path, tables, UnclearEncoding(readings))
    return HolidayList(days, known_until=max(days))


def _agreed_days(path: Path, tables: list[TableReading], unclear: UnclearEncoding) -> list[date]:
    """Give the days of a list whose bytes may be text in several encodings.

    Mostly only the holidays' names differ. But a false reading garbles a date such as 2027年1月4日,
    so those that see fewer dates are ruled out. All of the others must be sound, and agree.
    """
    most_dates = max(table.dated_rows for table in tables)
    first, *others = (table for table in tables if table.dated_rows == most_dates)
    for table in (first, *others):
        if table.mistakes:
            raise BadDefinition(table.mistakes[:_MOST_MISTAKES_SHOWN])
    if any(other.days != first.days for other in others):
        raise bad_file(path, f"{unclear}; save it in UTF-8")
    return first.days
