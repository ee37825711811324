"""Day rules: worked examples, and any rule against a reading of the manual that goes day by day."""

from calendar import day_abbr
from datetime import UTC, date, datetime, timedelta
from itertools import takewhile

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter

from engine.definitions.day_values import Day
from engine.model.durations import TimeOfDay
from engine.model.timing import Calendar, Schedule, Timing
from engine.schedules.plan import starts_after, starts_between
from tests.sim import at

ONE = timedelta(1)


@pytest.mark.parametrize(
    ("keys", "after", "expected"),
    [
        ('days = "last open"', "2019-04-01", "04-26 05-31"),
        ('days = "1st open"', "2019-04-15", "05-07 06-03"),
        ('days = 2026-09-21\nif_closed = "before"', "2026-09-01", "09-18"),
        ('days = 2026-09-21\nif_closed = "after"', "2026-09-01", "09-24"),
        ('days = 21\nif_closed = "after"\nmax_shift = 2', "2026-09-01", "10-21 12-21"),
        ('days = 25\nif_closed = "before"\noffset = -2', "2027-04-01", "04-21 05-21"),
        ('days = 31\nif_closed = "run"\nif_short = "skip"', "2027-01-01", "01-31 03-31"),
        ('days = 30\nif_closed = "run"\nif_short = "last"', "2028-02-01", "02-29 03-30"),
        ('days = 30\nif_closed = "before"\nif_short = "last"', "2027-02-01", "02-26 03-30"),
        ('days = "last-2"\nif_closed = "run"', "2028-02-01", "02-27 03-29"),
        ('days = ["2nd TUE", "last Friday"]\nif_closed = "skip"', "2027-01-01", "01-12 01-29"),
        ('days = "last open-1"', "2027-01-01", "01-28 02-25"),
        ('days = "1st closed"', "2027-01-02", "02-06 03-06"),
        ('days = "mon"\nif_closed = "skip"', "2027-01-01", "01-04 01-18"),
        ("", "2027-01-08 12:00", "01-12 01-13"),
        ('days = "3rd open"\nmonths = ["mar", 9]', "2027-01-01", "03-03 09-03"),
        ('every = "2w"\nfrom = 2027-01-05\nif_closed = "skip"', "2027-01-06", "01-19 02-02"),
        ('every = "6mo"\nfrom = "2027/2/10"\nif_closed = "after"', "2027-01-01", "02-10 08-10"),
        ("from = 2027-02-01\nuntil = 2027-02-01", "2027-01-01", "02-01"),
        ('days = 8999-01-02\nif_closed = "run"', "2027-01-01", "01-02"),
    ],
)
def test_examples(starts, keys, after, expected):
    assert (
        starts(f'calendar = "bank"\n[[schedule]]\nat = "05:00"\n{keys}', after, 2, "%m-%d")
        == expected.split()
    )


def test_late_times_keep_their_business_date(read):
    timing, _ = read(
        'calendar = "bank"\n[[schedule]]\nat = ["25:30", 23:00:15]\n'
        'days = "fri"\nif_closed = "skip"'
    )
    found = list(starts_between(timing, date(2027, 1, 8), date(2027, 1, 9)))
    assert [start.time for start in found] == [at("2027-01-08 23:00:15"), at("2027-01-09 01:30")]
    assert {start.date for start in found} == {date(2027, 1, 8)}


def test_cron_speaks_of_the_wall_calendar_and_the_business_day_begins_at_base_time(read):
    settings = '[calendars.shop]\nclosed = "sun"\nbase_time = "08:00"'
    timing, _ = read('calendar = "shop"\n[[schedule]]\ncron = "0 2,10 * * sun,mon"', settings)
    found = starts_between(timing, date(2027, 1, 9), date(2027, 1, 11))
    assert [(start.time, start.date.day) for start in found] == [
        (at("2027-01-10 02:00"), 9),
        (at("2027-01-11 10:00"), 11),
    ]


def test_starts_with_the_same_time_and_parameters_are_one(read):
    tables = [
        'cron = "@daily"',
        'at = "00:00"',
        'at = "24:00"',
        'at = "00:00"\nparams = { R = "east" }',
    ]
    tables.append('at = "00:00"\nparams = { R = "west" }')
    timing, _ = read(
        'params = { R = "east" }\n' + "".join(f"[[schedule]]\n{table}\n" for table in tables)
    )
    day = date(2027, 1, 5)
    assert [start.params for start in starts_between(timing, day, day)] == [{}, {"R": "west"}]


FIRST, LAST = date(2027, 3, 1), date(2027, 7, 31)
EVERY_DAY = [date(2026, 9, 1) + n * ONE for n in range(550)]
WEEKDAYS = [name.lower() for name in day_abbr]


def naive_picks(word, day, is_open, base_day):
    def month_of(other, base):
        return other.year * 12 + other.month - (other.day < base)

    if isinstance(word, date):
        return day == word
    if word == "daily" or word in WEEKDAYS:
        return word in ("daily", WEEKDAYS[day.weekday()])
    word, _, back = word.partition("-")
    nth, _, kind = word.partition(" ")
    base = base_day if kind in ("open", "closed") else 1
    month = [
        day + n * ONE
        for n in range(-31, 32)
        if month_of(day + n * ONE, base) == month_of(day, base)
    ]
    alike = [
        other
        for other in month
        if kind in ("", WEEKDAYS[other.weekday()], "open" if is_open(other) else "closed")
    ]
    chosen = (
        alike[::-1][int(back or 0) :] if nth == "last" else alike[int(nth.removesuffix("th")) - 1 :]
    )
    return chosen[:1] == [day]


def naive_move(schedule, day, is_open):
    if not is_open(day) and schedule.if_closed != "run":
        step = {"skip": 0, "before": -1, "after": 1}[schedule.if_closed]
        near = [day + n * step * ONE for n in range(schedule.max_shift + 1)]
        if not (day := next(filter(is_open, near), None)):
            return None
    for _ in range(abs(schedule.offset)):
        while not is_open(day := day + (ONE if schedule.offset > 0 else -ONE)):
            pass
    return day


def naive_plan(schedule, words, calendar):
    """The nominal dates that lead to each time and business date."""

    def is_open(day):
        closed = day.weekday() in calendar.closed_weekdays or day in calendar.closed_dates
        return day in calendar.open_dates or not closed

    plan = {}
    for day in EVERY_DAY:
        if not (schedule.first or day) <= day <= (schedule.until or day) or day.month not in (
            schedule.months or [day.month]
        ):
            continue
        if schedule.every:
            (count, unit), since = (
                schedule.every,
                [other for other in EVERY_DAY if schedule.first < other <= day],
            )
            if {"d": len(since), "w": len(since) // 7, "m": sum(other.day == 1 for other in since)}[
                unit
            ] % count:
                continue
        if any(naive_picks(word, day, is_open, calendar.base_day) for word in words):
            if (moved := naive_move(schedule, day, is_open)) and FIRST <= moved <= LAST:
                seconds = schedule.at[0].seconds
                seconds += 86400 * (seconds < calendar.base_time.seconds)
                midnight = datetime(moved.year, moved.month, moved.day, tzinfo=UTC).timestamp()
                plan.setdefault((midnight + seconds, moved), []).append(day)
    return plan


dates = st.dates(FIRST - 20 * ONE, LAST + 20 * ONE)
day_words = st.one_of(
    st.sampled_from(["daily", "last", *WEEKDAYS]),
    st.integers(1, 31).map(str),
    st.builds("{}th {}".format, st.integers(1, 5), st.sampled_from(WEEKDAYS)),
    st.builds("{}th {}".format, st.integers(1, 12), st.sampled_from(["open", "closed"])),
    st.builds(
        "last{}-{}".format, st.sampled_from(["", " open", " closed", " fri"]), st.integers(0, 3)
    ),
    dates,
)
holiday_runs = st.lists(st.tuples(dates, st.integers(1, 10)), max_size=5)
calendars = st.builds(
    Calendar,
    closed_weekdays=st.sets(st.integers(0, 6), max_size=4).map(tuple),
    closed_dates=holiday_runs.map(
        lambda runs: tuple(day + n * ONE for day, length in runs for n in range(length))
    ),
    open_dates=st.lists(dates, max_size=3).map(tuple),
    base_day=st.sampled_from([1, 1, 16, 26]),
    base_time=st.sampled_from([TimeOfDay(0), TimeOfDay(8 * 3600)]),
)
schedule_keys = st.fixed_dictionaries(
    {
        "at": st.integers(0, 47).map(lambda hour: (TimeOfDay(hour * 3600),)),
        "if_closed": st.sampled_from(["skip", "run", "before", "after"]),
        "max_shift": st.sampled_from([1, 3, 31]),
        "offset": st.integers(-4, 4),
        "first": st.sampled_from([EVERY_DAY[0], FIRST, FIRST + 40 * ONE]),
        "until": st.sampled_from([EVERY_DAY[-1], LAST - 15 * ONE]),
    },
    optional={
        "months": st.sets(st.integers(1, 12), min_size=5).map(tuple),
        "every": st.tuples(st.integers(1, 3), st.sampled_from("dwm")),
    },
)


@given(
    st.lists(day_words, min_size=1, max_size=2), schedule_keys, calendars, st.integers(0, 24 * 150)
)
def test_any_rule_agrees_with_a_day_by_day_reading(words, keys, calendar, hours):
    schedule = Schedule(days=tuple(map(TypeAdapter(Day).validate_python, words)), **keys)
    timing, expected = Timing("UTC", calendar, (schedule,)), naive_plan(schedule, words, calendar)
    found = list(starts_between(timing, FIRST, LAST))
    assert [(start.time, start.date) for start in found] == sorted(expected)
    assert all(start.nominal_date in expected[start.time, start.date] for start in found)
    # From wherever the plan is taken up, it is the same, nominal dates included.
    instant = at("2027-03-03") + hours * 3600
    rest = takewhile(lambda start: start.date <= LAST, starts_after(timing, instant))
    assert list(rest) == [start for start in found if start.time > instant]
