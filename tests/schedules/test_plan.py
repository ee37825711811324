"""What a planned start says of the rules that made it."""

import zoneinfo
from datetime import date
from importlib.resources import files

import pytest

from engine.schedules.clock import forget_zone_data
from engine.schedules.plan import starts_between
from tests.sim import at

DAY = date(2027, 1, 5)


def starts_of_a_day(read, *rules):
    timing, _ = read("".join(f"[[schedule]]\n{rule}\n" for rule in rules))
    return list(starts_between(timing, DAY, DAY))


@pytest.mark.parametrize(
    ("rules", "listed", "polling"),
    [
        (['at = ["07:00", "07:10"]'], True, False),
        (['cron = "@hourly"'], False, False),
        (['cron = "*/30 7 * * *"'], False, True),
        (['cron = "*/30 7 * * *"', 'at = "07:00"'], True, False),
    ],
)
def test_listed_and_polling_starts(read, rules, listed, polling):
    first, *_ = starts_of_a_day(read, *rules)
    assert (first.listed, first.polling) == (listed, polling)


def test_a_step_in_a_range_of_one(read):
    assert len(starts_of_a_day(read, 'cron = "0 5-5/2 * * *"')) == 1


def test_new_zone_data_is_read_once_the_old_is_forgotten(read, tmp_path):
    def install(name):
        (tmp_path / "Somewhere").write_bytes(files("tzdata.zoneinfo").joinpath(name).read_bytes())

    install("UTC")
    zoneinfo.reset_tzpath([str(tmp_path)])
    try:
        timing, _ = read('timezone = "Somewhere"\n[[schedule]]\nat = "09:00"')
        assert next(starts_between(timing, DAY, DAY)).time == at("2027-01-05 09:00Z")
        install("Japan")
        forget_zone_data()
        assert next(starts_between(timing, DAY, DAY)).time == at("2027-01-05 00:00Z")
    finally:
        zoneinfo.reset_tzpath()
        forget_zone_data()
