"""Prints records as CSV that a spreadsheet can open without running anything.

A spreadsheet takes a cell that begins with one of a few signs for a formula, even in quotes. Such
text gets an apostrophe in front, as OWASP advises. So does what follows a semicolon, at which the
spreadsheets of many countries split a line.
"""

import codecs
import csv
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from engine.model.text import printable

_BEFORE_A_FORMULA = re.compile(r"""(?:^|(?<=;)) (?=[\s"]* [-=+@＝＋－＠])""", re.VERBOSE)


def print_csv(columns: Sequence[str], records: Iterable[Mapping[str, Any]]) -> None:
    """It is UTF-8 in any locale, so that no name is lost."""
    writer = csv.writer(codecs.getwriter("utf-8")(sys.stdout.buffer), lineterminator="\n")
    writer.writerow(columns)
    writer.writerows([_cell(record[column]) for column in columns] for record in records)


def _cell(value: Any) -> str:
    match value:
        case None:
            return ""
        case bool():
            return str(value).lower()
        case int() | float():
            return str(round(value, 3))
        case _:
            return _BEFORE_A_FORMULA.sub("'", printable(value))
