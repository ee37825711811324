"""The spellings of targets."""

from datetime import date

import pytest

from engine.model.durations import TimeOfDay
from engine.model.errors import Misuse
from engine.model.target import DatedStart, Target, parse_dated_start, parse_target

DAY = date(2027, 1, 4)
HOUR = 3600


@pytest.mark.parametrize(
    ("text", "generation", "printed"),
    [
        ("3", 3, "3"),
        ("NEXT", "next", "next"),
        ("2027-1-4", DAY, "2027-01-04"),
        ("2027-01-04T03:00", DatedStart(DAY, TimeOfDay(3 * HOUR)), "2027-01-04T03:00"),
        ("2027-01-04T00:00", DatedStart(DAY, TimeOfDay(0)), "2027-01-04T00:00"),
        ("2027-1-4 3:00:07", DatedStart(DAY, TimeOfDay(3 * HOUR + 7)), "2027-01-04T03:00:07"),
        ("2027-01-04t47:00", DatedStart(DAY, TimeOfDay(47 * HOUR)), "2027-01-04T47:00"),
    ],
)
def test_a_generation_is_read_and_printed_back(text, generation, printed):
    target = parse_target(f"net@{text}/a/b")
    assert target == Target("net", generation, "a/b")
    assert str(target) == f"net@{printed}/a/b"
    assert parse_target(str(target)) == target


@pytest.mark.parametrize(
    "text", ["", "2027-02-30", "2027-01-04T", "2027-01-04T48:00", "2027-01-04T03:00Z", "9" * 18]
)
def test_anything_else_names_no_generation(text):
    with pytest.raises(Misuse, match="names no generation"):
        parse_target(f"net@{text}")


def test_a_date_may_come_with_a_time():
    assert parse_dated_start("2027/1/4") == (DAY, None)
    assert parse_dated_start("2027/1/4 03:00") == (DAY, TimeOfDay(3 * HOUR))
    with pytest.raises(ValueError, match="not a time of day"):
        parse_dated_start("2027-01-04T3")
