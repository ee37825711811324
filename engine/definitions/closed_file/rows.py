"""Splits a holiday list into rows, and tells the rows that are only titles and notes."""

import csv
import io
import re
import unicodedata
from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from engine.definitions.closed_file.written_dates import (
    MONTH_NAME,
    WEEKDAY_NAME,
    WrittenDate,
    find_dates,
)
from engine.definitions.document import bad_file

_LONGEST_ROW_SHOWN = 60

_SEPARATORS = re.compile("[;\t|]")
_WIDE = re.compile("[\uff01-\uff5e㋿㍻]+")  # with the signs for two eras
_SPREADSHEET_ERROR = re.compile(r"#[A-Z/0]{3,}[!?]|#N/?[AV]$|#{4,}$")
_YEARS = re.compile(r"(?<![0-9])20[0-9]{2}(?:[-/](?:20)?[2-9][0-9])?(?![0-9])")  # 2027, 2027/28
_NOTE = re.compile(
    r"^\W*(?:source|total|count|page|version|copyright|stand|合計|出典) ?[:,0-9©]"
    r"|^\W*[0-9]+ rows?\b"
    r"|\b(?:as of|as at|updated|exported|generated|printed|created|published|issued)"
    r"(?: on| at)?[:, ]*$"
    r"|(?:作成|更新|出力)日?時?[:, ]*$",
    re.IGNORECASE,
)
_REMARK = re.compile("notes?:|※", re.IGNORECASE)
_NOTE_AFTER_DATE = re.compile(" ?(?:現在|時点|作成|更新)")
_NOT_YET_KNOWN = re.compile(r"\btb[acd]\b|to be (?:announced|confirmed|det)|未定", re.IGNORECASE)
_KANJI_DATE = re.compile("[一二三四五六七八九十]月[一二三四五六七八九十]+日")
# Of text that has digits besides years, what makes it look like a date and not like a title.
_LIKE_A_DATE = re.compile(
    rf"(?:^|,)(?:[0-9]|{MONTH_NAME}|{WEEKDAY_NAME})"
    rf"|[0-9][-/.年月][0-9]|[0-9](?:st|nd|rd|th)? {MONTH_NAME}|{MONTH_NAME} [0-9]",
    re.IGNORECASE,
)
_NAME_OF_DATE_COLUMN = re.compile(r"\bdate\b|datum|fecha|日付|月日|^from$|^day$", re.IGNORECASE)


class Cell(NamedTuple):
    """Where a cell lies in the text of its row."""

    column: int
    start: int
    end: int


@dataclass
class Row:
    line: int
    cells: list[str]

    @cached_property
    def text(self) -> str:
        """The cells in one string, since an unquoted "March 26, 2027" lies across two of them."""
        return ",".join(self.cells)

    @cached_property
    def dates(self) -> list[WrittenDate]:
        return find_dates(self.text)

    def __str__(self) -> str:
        return f'"{self.text.rstrip(",")[:_LONGEST_ROW_SHOWN]}"'

    def cell_at(self, position: int) -> Cell:
        """Find the cell that holds a position of `text`."""
        column = bisect_right(self._cell_starts, position) - 1
        start = self._cell_starts[column]
        return Cell(column, start, start + len(self.cells[column]))

    @cached_property
    def _cell_starts(self) -> list[int]:
        return list(accumulate((len(cell) + 1 for cell in self.cells), initial=0))

    @property
    def is_note(self) -> bool:
        """Tell a row such as "Source: HR, 2026-12-01", whose date or number closes nothing."""
        if not self.dates:
            is_remark = bool(_REMARK.match(self.text)) and not self.has_broken_date
            return is_remark or bool(_NOTE.search(self.text))
        first = self.dates[0]
        before = self.text[: first.start]
        return bool(_NOTE.search(before) or _NOTE_AFTER_DATE.match(self.text, first.end))

    @property
    def filled_cells(self) -> list[str]:
        return [cell for cell in self.cells if cell]

    @property
    def is_header(self) -> bool:
        if self.dates:
            return False
        if len(self.filled_cells) == 1:  # a title may have such a word in it too
            return any(map(_NAME_OF_DATE_COLUMN.fullmatch, self.cells))
        return any(map(_NAME_OF_DATE_COLUMN.search, self.cells))

    @property
    def has_numbers(self) -> bool:
        """Tell whether it has digits other than those of a year, as any title may have."""
        return bool(re.search("[0-9]", _YEARS.sub("", self.text)))

    @property
    def has_broken_date(self) -> bool:
        """Tell whether a row without a date surely stands for one, wherever in the list it is."""
        if any(map(_SPREADSHEET_ERROR.match, self.cells)):
            return True
        if _NOT_YET_KNOWN.search(self.text) or _KANJI_DATE.search(self.text):
            return True
        return self.has_numbers and bool(_LIKE_A_DATE.search(self.text))


def split_rows(path: Path, text: str) -> list[Row]:
    """Commas, semicolons, tabs and bars all separate. Blank rows and comments are left out."""
    lines = io.StringIO(_SEPARATORS.sub(",", text), newline=None)
    # Strict, or a quote that is never closed would swallow the rows after it.
    reader = csv.reader(lines, skipinitialspace=True, strict=True)
    try:
        rows = [Row(reader.line_num, list(map(_cleaned, cells))) for cells in reader]
    except csv.Error as error:
        raise bad_file(path, f"not valid CSV: {error}", reader.line_num) from None
    rows = [row for row in rows if _has_content(row.cells)]

    margin = min((row.cells.index(row.filled_cells[0]) for row in rows), default=0)
    return [Row(row.line, row.cells[margin:]) for row in rows]


def _cleaned(cell: str) -> str:
    """Make full-width digits and odd spaces plain, and drop what makes Excel keep text as text."""
    plain = _WIDE.sub(lambda found: unicodedata.normalize("NFKC", found[0]), cell)
    return " ".join(plain.split()).strip("'=\"")


def _has_content(cells: list[str]) -> bool:
    if not any(cells):
        return False
    if _SPREADSHEET_ERROR.match(cells[0]):
        # A date that is too wide for its column shows as ####. Alone, that is a comment's rule.
        return any(cells[1:]) or bool(cells[0].strip("#"))
    is_rule = not any(character.isalnum() for cell in cells for character in cell)
    return not is_rule and not cells[0].startswith("#")
