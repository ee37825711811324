"""A unit's `days`, in a jobnet that runs only on the dates of those that initiate it."""

import pytest

from engine.definitions.folder import load
from tests.definitions.files import JOB, mistakes

BANK = """
calendar = "bank"
calendars.bank = { closed = ["sat", "sun"], holidays = "JP" }
calendars.shop.closed = []
"""
DAILY = 'schedule = [{ at = "05:00" }]'
EVERY_DAY = 'schedule = [{ at = "05:00", if_closed = "run" }]'
MONDAYS = 'schedule = [{ at = "05:00", days = "mon", if_closed = "after" }]'


@pytest.mark.parametrize(
    ("first", "keys", "complaint"),
    [
        (DAILY, "days = 28", "add if_closed"),
        ('schedule.repeat = "5m"', "days = 28", "add if_closed"),
        (MONDAYS, 'days = "last open"', "add if_closed"),
        (MONDAYS, 'days = 28\nif_closed = "before"', "can miss the nearest open day"),
        (DAILY, 'days = 28\nif_closed = "before"', None),
        (DAILY, 'days = 28\nif_closed = "skip"', None),
        (DAILY, 'days = "last open"', None),
        (DAILY, 'days = ["mon", "wed"]', None),
        (EVERY_DAY, "days = 28", None),
        (f'calendar = "shop"\n{DAILY}', "days = 28", None),
        ("", "days = 28", None),
    ],
)
def test_a_unit_must_choose_if_the_first_of_its_set_can_miss_its_days(
    tmp_path, first, keys, complaint
):
    found = mistakes(
        tmp_path,
        _settings=BANK,
        first=f'{first}\ninitiates = "middle"\n{JOB}',
        middle=f'initiates = "last"\n{JOB}',
        last=JOB + keys,
    )
    _, (alone,) = load(tmp_path, [tmp_path / "last.toml"])
    assert len(found) == len(alone.mistakes) == bool(complaint)
    if complaint:
        assert found[0].startswith("last.toml:3") and "dates of first" in found[0]
        assert complaint in found[0]


def test_a_jobnet_that_follows_a_failure_is_expected_on_no_date(tmp_path):
    first = f'{DAILY}\ninitiates = [{{ jobnet = "last", on = "failed" }}]\n{JOB}'
    assert mistakes(tmp_path, _settings=BANK, first=first, last=f"{JOB}days = 28") == []
