"""No rule loses a rare run unless its file says so, and no other rule is asked to."""

import pytest

AT = 'at = "05:00"\n'
DAILY = f'calendar = "bank"\n[[schedule]]\n{AT}'
WEEKENDS = '[calendars.bank]\nclosed = ["sat", "sun"]'


@pytest.mark.parametrize(
    "keys",
    [
        'cron = "0 18 28 * *"',
        'cron = "*/10 * 1,15 * *"',
        'cron = "@monthly"',
        'cron = "0 9 * * fri"',
        'cron = "0 9 * * 5L"',
        AT + 'days = "fri"',
        AT + 'days = ["mon", "thu", 28]',
        AT + "days = [5, 10, 15, 20, 25, 28]",
        AT + "days = [2027-01-04, 2027-01-11]",
        AT + 'every = "2w"\nfrom = 2027-01-07',
        AT + 'every = "10d"\nfrom = 2027-01-07',
        AT + 'every = "1y"\nfrom = 2027-01-07',
        AT + "days = 15\noffset = -2",
    ],
)
def test_a_rare_rule_that_can_meet_a_closed_day_must_choose(read, keys):
    jobnet = f'calendar = "bank"\n[[schedule]]\n{keys}'
    _, (mistake,) = read(jobnet)
    assert 'add if_closed = "skip", "run", "before" or "after"' in mistake.message
    assert read(jobnet + '\nif_closed = "skip"')[1] == []


@pytest.mark.parametrize(
    "keys",
    [
        'cron = "@daily"',
        'cron = "0 9 * * mon,thu"',
        'cron = "0 9 * 12 *"',
        AT + 'days = ["mon", "wed", "fri"]',
        AT + 'days = ["1st open", "last open"]',
        AT + "days = 2027-01-04",
        AT + 'every = "3d"\nfrom = 2027-01-07',
        AT + "from = 2027-01-08\nuntil = 2027-01-11",
    ],
)
def test_a_frequent_rule_or_one_on_open_days_need_not(read, keys):
    assert read(f'calendar = "bank"\n[[schedule]]\n{keys}')[1] == []


@pytest.mark.parametrize("keys", ['cron = "0 9 * * fri"', AT + 'days = "2nd tue"'])
def test_nor_need_a_weekday_that_is_never_closed_until_a_list_may_close_it(read, tmp_path, keys):
    jobnet = f'calendar = "bank"\n[[schedule]]\n{keys}'
    assert read(jobnet, WEEKENDS)[1] == []
    (tmp_path / "closed.csv").write_text("2027-01-04")
    _, (mistake,) = read(jobnet, WEEKENDS + '\nclosed_file = "closed.csv"')
    assert "add if_closed" in mistake.message


@pytest.mark.parametrize(
    "keys",
    [
        "days = 29",
        "days = [15, 30]",
        "days = 31\nmonths = [3, 6]",
        'every = "1mo"\nfrom = 2027-01-31',
        'every = "1y"\nfrom = 2028-02-29',
    ],
)
def test_a_day_that_a_month_lacks_must_choose(read, keys):
    _, (mistake,) = read(f"[[schedule]]\n{AT}{keys}")
    assert 'if_short = "last"' in mistake.message
    assert read(f'[[schedule]]\n{AT}{keys}\nif_short = "last"')[1] == []


@pytest.mark.parametrize(
    "keys",
    [
        'cron = "0 9 31 * *"',
        AT + "days = 28",
        AT + "days = 31\nmonths = 12",
        AT + 'days = [30, "last"]',
        AT + 'every = "1y"\nfrom = 2027-12-31',
    ],
)
def test_other_days_need_not(read, keys):
    assert read(f"[[schedule]]\n{keys}")[1] == []


def test_cron_cannot_take_the_last_day_instead(read):
    _, (mistake,) = read('[[schedule]]\ncron = "0 9 31 * *"\nif_short = "last"')
    assert 'write "at" and "days"' in mistake.message


def test_a_cycle_of_months_from_the_31st_has_every_payday(starts):
    keys = f'[[schedule]]\n{AT}every = "1mo"\nfrom = 2027-01-31\nif_short = "last"'
    assert starts(keys, "2027-01-01", 4, "%m-%d") == ["01-31", "02-28", "03-31", "04-30"]


@pytest.mark.parametrize(
    ("jobnet", "days", "needs"),
    [
        (DAILY, "28", "if_closed"),
        (DAILY, '"fri"', "if_closed"),
        (DAILY, '"last"', "if_closed"),
        (DAILY, "2027-01-11", "if_closed"),
        (DAILY + 'days = "mon"\nif_closed = "after"', '"last open"', "if_closed"),
        (DAILY + 'days = 25\nif_closed = "before"', "25", "if_closed"),
        ('[[schedule]]\ncron = "0 5 * * mon-fri"', "28", "if_closed"),
        (DAILY + 'if_closed = "run"', "30", "if_short"),
        ("", "31", "if_short"),
        (DAILY, '"last open"', None),
        (DAILY, '["mon", "wed"]', None),
        (DAILY, "2027-01-04", None),
        (DAILY + 'if_closed = "run"', "28", None),
        (DAILY + 'if_closed = "run"\nmonths = 12', "31", None),
        (DAILY + 'if_closed = "run"\nfrom = 2027-01-07\nuntil = 2027-06-01', "1", None),
        ('[[schedule]]\ncron = "0 5 * * mon-fri"', '"fri"', None),
        ('calendar = "bank"', "28", None),
    ],
)
def test_a_unit_must_choose_only_if_it_can_lose_a_run(read, jobnet, days, needs):
    keys = f'{jobnet}\n[jobs.pay]\nrun = "x"\ndays = {days}\n'
    if needs:
        _, (mistake,) = read(keys)
        assert f"add {needs} = " in mistake.message
        keys += f'{needs} = "skip"'
    assert read(keys)[1] == []
