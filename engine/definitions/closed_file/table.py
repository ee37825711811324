"""Reads a holiday list that has one closed day in each row.

The date may be in any column. Each row must turn out to be one of three things:

- a day: it has exactly one date, where the other rows have theirs;
- a title, a header or a note, which is passed over;
- a mistake: a range, a broken date, or anything else that may stand for a day.

The list as a whole is refused if it is a calendar of all days, with a column that says which of
them are closed.
"""

import re
from collections import Counter
from dataclasses import dataclass, field
from datetime import date
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

from engine.definitions.closed_file.rows import Row, split_rows
from engine.definitions.closed_file.written_dates import MONTH_NAME, Order
from engine.definitions.document import WHOLE_FILE
from engine.model.errors import BadDefinition, Mistake

_HOW_TO_WRITE = "write one closed day in each row, such as 2027-01-04, or begin a note with #"

# Around a date, what makes it one end of a range or one of several days, or shows a typing slip.
_MORE_DAYS_BEFORE = re.compile(
    rf"[0-9](?:st|nd|rd|th|日|\.)? ?(?:{MONTH_NAME} ?)?(?:[-~〜–—&+/、]|to|and) ?$"
    r"|\b(?:from|since|until|till|through|after|before|effective|valid)\b:? ?$",
    re.IGNORECASE,
)
_MORE_DAYS_AFTER = re.compile(
    r"[0-9][-/.年月][0-9]"
    r"|(?:[-~〜–—&+/、・]|\.\.|\b(?:to|and|until|till|through|thru)|から) ?"
    rf"(?:[0-9]{{1,2}}(?![0-9])|{MONTH_NAME} [0-9])"
    r"|^(?-i:[OoIl](?![a-z]))",
    re.IGNORECASE,
)
_PART_OF_A_DATE = re.compile(
    rf"[0-9]{{1,4}}[-/.年月][0-9]{{1,2}}[-/.月日]|(?:to|until|till|through) (?:[0-9]|{MONTH_NAME})",
    re.IGNORECASE,
)
_SERIAL_NUMBER = re.compile("[3-6][0-9]{4}")
_NAME_OF_END_COLUMN = re.compile(r"to|until|till|bis|end|end date|last day|終了日?", re.IGNORECASE)
_NAME_OF_LENGTH_COLUMN = re.compile(r"days|duration|length|日数", re.IGNORECASE)

_SAYS_OPEN = re.compile(r"open|work(ing)? ?(day)?|business day|営業日?|平日|出勤日?|补?班", re.I)
_YES = {"1", "y", "yes", "t", "true", "x", "○", "◯"}
_NO = {"0", "n", "no", "f", "false", "×", "-", ""}
_NAME_OF_FLAG_COLUMN = re.compile(
    r"clos|open|holiday|work|business|off|trading|flag|フラグ|休|祝|営業", re.IGNORECASE
)
# A list is dense if it has most days between its first and its last. Weekdays alone are 5 in 7.
_DENSE = 0.6
_DAYS_TO_SUSPECT_A_FLAG = 7
_DAYS_TO_SUSPECT_ANY_COLUMN = 28
_DAYS_TOO_MANY_TO_BE_CLOSED = 250


@dataclass
class TableReading:
    """What one reading of a list's bytes comes to."""

    days: list[date] = field(default_factory=list)
    mistakes: list[Mistake] = field(default_factory=list)
    dated_rows: int = 0  # also those that are mistakes


def read_rows(path: Path, text: str) -> TableReading:
    try:
        rows = split_rows(path, text)
    except BadDefinition as error:
        return TableReading(mistakes=error.mistakes)
    return _Table(path, rows).read()


class _Shape(NamedTuple):
    """Where a row has its date."""

    column: int
    has_label: bool  # text comes before it within its cell, as in "Closed: 2027-03-26"


def _shape(row: Row) -> _Shape:
    written = row.dates[0]
    cell = row.cell_at(written.start)
    label = row.text[cell.start : written.start]
    return _Shape(cell.column, has_label=any(character.isalnum() for character in label))


class _Table:
    def __init__(self, path: Path, rows: list[Row]) -> None:
        self._path = path
        self._result = TableReading(dated_rows=sum(bool(row.dates) for row in rows))
        rows = [row for row in rows if not row.is_note]
        self._header = _find_header(rows)
        first_dated = next((row for row in rows if row.dates), None)
        top = self._header or first_dated
        self._titles = [row for row in rows if top is None or row.line < top.line]
        self._body = [row for row in rows[len(self._titles) :] if row is not self._header]
        self._dated = [row for row in self._body if row.dates]

        shapes = Counter(map(_shape, self._dated))
        self._usual_shape = max(shapes, key=shapes.__getitem__, default=_Shape(0, False))
        # One row such as 25/12/2027 shows the order of day and month for the whole file.
        self._proven_orders: set[Order] = set()
        for row in self._dated:
            if len(row.dates[0].meanings) == 1:
                self._proven_orders |= row.dates[0].meanings.keys() - {"certain"}

    def read(self) -> TableReading:
        for row in self._titles:
            if not row.dates and row.has_broken_date:
                self._complain_of_no_date(row)
        for row in self._body:
            if row.dates:
                self._read_day(row)
            elif self._may_stand_for_a_day(row):
                self._complain_of_no_date(row)

        if not self._result.mistakes:
            if not self._dated:
                self._complain(WHOLE_FILE, f"there is no date in it; {_HOW_TO_WRITE}")
            elif cause := self._why_not_all_closed():
                self._complain(self._dated[0].line, f"{cause}; keep only the closed days' rows")
        return self._result

    def _complain(self, line: int, message: str) -> None:
        self._result.mistakes.append(Mistake(str(self._path), line, message))

    def _complain_of_no_date(self, row: Row) -> None:
        cure = _HOW_TO_WRITE
        if any(map(_SERIAL_NUMBER.fullmatch, row.cells)):
            cure = "if that is a spreadsheet's number for a day, format the column as dates"
        self._complain(row.line, f"{row} is not one whole date; {cure}")

    def _may_stand_for_a_day(self, row: Row) -> bool:
        """Among the days, only a repeated header or a heading such as "Spring 2027" does not."""
        if self._header and row.filled_cells == self._header.filled_cells:
            return False
        if row.has_broken_date or row.has_numbers:
            return True
        names_come_first = self._usual_shape.column > 0
        could_be_a_name = names_come_first and not re.search("[0-9]", row.text)
        return could_be_a_name or any(row.cells[1:])

    def _read_day(self, row: Row) -> None:
        if fault := self._fault_of_row(row):
            self._complain(row.line, f"{row} {fault}; {_HOW_TO_WRITE}")
            return
        written = row.dates[0]
        days = list(dict.fromkeys(written.meanings.values()))
        if len(days) > 1 and len(self._proven_orders) == 1:
            days = [written.meanings[order] for order in self._proven_orders]
        if len(days) > 1:
            options = " or ".join(map(str, days))
            self._complain(row.line, f"{row} could be {options}; write the year first")
            return
        (day,) = days
        if written.weekday not in (None, day.weekday()):
            self._complain(row.line, f"{row} contradicts itself, since {day} is a {day:%A}")
            return
        self._result.days.append(day)

    def _fault_of_row(self, row: Row) -> str:
        written, *others = row.dates
        if not written.meanings or _has_more_days_in_its_cell(row):
            return "is not one whole date"
        if any(other.meanings != written.meanings for other in others) or self._has_an_end(row):
            return "has a second date beside it, or a number of days"
        if written.is_late_in_utc:
            return "is a time in UTC, which may lie on the next day here"
        if not self._is_in_line(row):
            return "does not have its date where the other rows have"
        if any(map(_SAYS_OPEN.fullmatch, row.cells)):
            return "says that its day is open, and this file is to list only closed days"
        return ""

    def _is_in_line(self, row: Row) -> bool:
        """Names with commas in them push a date to the right, so its column may vary a little."""
        shape = _shape(row)
        usual = self._usual_shape
        return shape.has_label == usual.has_label and (shape.column == 0) == (usual.column == 0)

    def _has_an_end(self, row: Row) -> bool:
        """Find the end of a range that is not a whole date itself, such as "16 Aug" or "3"."""
        columns_with_dates = {
            row.cell_at(position).column
            for written in row.dates
            for position in (written.start, written.end)
        }
        headings = self._header.cells if self._header else []
        for column, (cell, heading) in enumerate(zip_longest(row.cells, headings, fillvalue="")):
            if not cell or column in columns_with_dates:
                continue
            if _PART_OF_A_DATE.match(cell) or _NAME_OF_END_COLUMN.fullmatch(heading):
                return True
            if _NAME_OF_LENGTH_COLUMN.fullmatch(heading) and re.match("(?!1\\b)[0-9]", cell):
                return True
        return False

    def _why_not_all_closed(self) -> str:
        """Tell whether the rows are open days as well, as in a calendar with a flag column."""
        days = set(self._result.days)
        is_dense = len(days) > _DENSE * ((max(days) - min(days)).days + 1)
        dense_days = len(days) if is_dense else 0
        headings = self._header.cells if self._header else []
        columns = zip_longest(*(row.cells for row in self._dated), fillvalue="")
        for number, (cells, heading) in enumerate(zip_longest(columns, headings, fillvalue=""), 1):
            values = Counter(cell.lower() for cell in cells)
            is_suspect = dense_days >= _DAYS_TO_SUSPECT_A_FLAG or _NAME_OF_FLAG_COLUMN.search(
                heading
            )
            if _is_a_flag(values) and is_suspect:
                return f"column {number} is a flag, so not every row is a closed day"
            if dense_days >= _DAYS_TO_SUSPECT_ANY_COLUMN and _sorts_days_into_kinds(values):
                return f"this has a row for nearly every day, and column {number} may be a flag"
        if dense_days >= _DAYS_TOO_MANY_TO_BE_CLOSED:
            return "this has a row for nearly every day"
        return ""


def _find_header(rows: list[Row]) -> Row | None:
    """Find the row of column names. Titles above it may mention dates, but begin with none."""
    for row in rows:
        if row.dates and not _shape(row).has_label:
            break
        if row.is_header and not row.has_broken_date:
            return row
    return None


def _has_more_days_in_its_cell(row: Row) -> bool:
    written = row.dates[0]
    before = row.text[row.cell_at(written.start).start : written.start]
    after = row.text[written.end : row.cell_at(written.end).end]
    return bool(_MORE_DAYS_BEFORE.search(before) or _MORE_DAYS_AFTER.search(after))


def _is_a_flag(values: Counter[str]) -> bool:
    says_yes = not _YES.isdisjoint(values)
    says_no = not _NO.isdisjoint(values)
    return says_yes and says_no and values.keys() <= _YES | _NO


def _sorts_days_into_kinds(values: Counter[str]) -> bool:
    """A column of dates, numbers or weekdays varies too, but no one value fills a third of it."""
    return len(values) > 1 and max(values.values()) * 3 > values.total()
