"""Rules and calendars that cannot be meant."""

import pytest

AT = 'at = "05:00"\n'


@pytest.mark.parametrize(
    ("keys", "line", "cause"),
    [
        ('cron = "* 0/20 * * * *"', 3, "has 6 fields, and cron has five"),
        ('cron = "61 * * * *"', 3, "bad minute"),
        ('cron = "0 0 30 2 *"', 3, "bad day-of-month"),
        ('cron = "@reboot"', 3, "is not known"),
        ('cron = "0 9 * * sun"', 2, "never fires"),
        ('cron = "0 9 1 1 *"', 2, "never fires"),
        ('at = "48:00"', 3, "47:59"),
        ('days = "mon"', 2, 'either "cron" or "at"'),
        (AT + 'cron = "@daily"', 2, 'either "cron" or "at"'),
        (AT + "days = 32", 4, "no month has"),
        (AT + 'days = "6th fri"', 4, "no month has"),
        (AT + 'days = "lats open"', 4, 'did you mean "last open"'),
        (AT + "days = 25", 4, "add if_closed"),
        (AT + 'days = "2nd tue"', 4, "add if_closed"),
        (AT + 'days = 30\nmonths = 2\nif_closed = "run"', 2, "never fires"),
        (AT + 'days = "25th open"', 2, "never fires"),
        (AT + 'days = "sat"', 2, "never fires"),
        (AT + 'days = "sun"\nif_closed = "before"\nmax_shift = 1', 2, "never fires"),
        (AT + "days = 2027-01-05\nfrom = 2027-02-01", 2, "never fires"),
        (AT + 'every = "7d"\nfrom = 2027-01-09', 2, "never fires"),
        (AT + "from = 2027-02-01\nuntil = 2027-01-01", 5, "is before"),
        (AT + 'every = "2w"', 4, 'needs "from"'),
        (AT + 'every = "5m"\nfrom = 2027-01-01', 4, "minutes or months"),
        (AT + "months = 13", 4, "not a month"),
        (AT + 'params = { R = "x" }', 4, 'no parameter "R"'),
    ],
)
def test_schedules(read, keys, line, cause):
    _, mistakes = read(f'calendar = "bank"\n[[schedule]]\n{keys}')
    assert {mistake.line for mistake in mistakes} == {line} and cause in mistakes[0].message


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ('timezone = "Asia/Tokio"', 'did you mean "Asia/Tokyo"'),
        ('timezone = "../../etc/passwd"', "not a time zone"),
        ('calendar = "bnak"', 'did you mean "bank"'),
        (f'[[schedule]]\n{AT}days = "last open"', "need a calendar"),
        (f'[[schedule]]\n{AT}days = 25\nif_closed = "before"', "needs a calendar"),
        ("[[notify]]\non = 'failed'", 'either "run" or "url_env"'),
    ],
)
def test_jobnets(read, keys, cause):
    _, (mistake,) = read(keys)
    assert cause in mistake.message


@pytest.mark.parametrize(
    ("keys", "line", "cause"),
    [
        ('holidays = "XX"', 2, 'knows no "XX"'),
        ('holidays = "GB-XYZ"', 2, 'knows no "GB-XYZ"'),
        ('holidays = "utils"', 2, 'knows no "utils"'),
        ('closed = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"]', 1, "no open day"),
        ('closed = "31-12"', 2, "month first"),
        ('closed_file = "nowhere.csv"', 2, "no file"),
        ('base_time = "24:00"', 2, "before"),
        ("base_day = 32", 2, "31"),
    ],
)
def test_calendars(read, keys, line, cause):
    _, (mistake,) = read(f'calendar = "bank"\n[[schedule]]\n{AT}', f"[calendars.bank]\n{keys}")
    assert (
        mistake.file.endswith("_settings.toml")
        and mistake.line == line
        and cause in mistake.message
    )


@pytest.mark.parametrize(
    ("code", "closed"), [("jp", "01-11"), ("gb-sct", "01-04"), ("nyse", "01-18")]
)
def test_holidays_of_a_country_a_subdivision_or_a_market(starts, code, closed):
    settings = f'calendar = "own"\n[calendars.own]\nholidays = "{code}"'
    found = starts(
        f'timezone = "utc"\n[[schedule]]\n{AT}days = "MON"\nif_closed = "skip"',
        "2027-01-01",
        3,
        "%m-%d",
        settings,
    )
    assert found == [day for day in ("01-04", "01-11", "01-18", "01-25") if day != closed]
