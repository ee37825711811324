"""When orders start. 2027-01-01 is a Friday."""

import pytest

from tests.importers.sos.xml_files import chain, daily, job, node, order

SEVEN = '<period single_start="7:00"/>'
HOLIDAYS = """
    <holidays>
        <weekdays><day day="6 7"/></weekdays><include live_file="/holidays.xml"/>
    </holidays>
"""
FILES = {
    "c.job_chain": chain(node("a")),
    "work.job": job(),
    "holidays": '<holidays><holiday date="2027-01-04"/></holidays>',
}


@pytest.fixture
def timed(sos):
    def convert(inside, attributes="", **files):
        run_time = f"<run_time {attributes}>{inside}</run_time>"
        schedules = {f"{name}.schedule": text for name, text in files.items()}
        return sos(FILES | schedules | {"c,o.order": order(run_time)})

    return convert


def days(day_set, numbers, inside=SEVEN):
    return f'<{day_set}><day day="{numbers}">{inside}</day></{day_set}>'


def nth(which):
    return f'<monthdays><weekday day="tuesday" which="{which}">{SEVEN}</weekday></monthdays>'


def on_the_4th(when_holiday):
    period = f'<period single_start="7:00" when_holiday="{when_holiday}"/>'
    return days("monthdays", "4", period) + HOLIDAYS


@pytest.mark.parametrize(
    ("inside", "expected"),
    [
        (SEVEN, "01-01 01-02"),
        (days("weekdays", "0 1"), "01-03 01-04 01-10"),
        (SEVEN + days("weekdays", "7 Tuesday", ""), "01-03 01-05"),
        (days("monthdays", "31"), "01-31 03-31"),
        (days("ultimos", "0 2"), "01-29 01-31 02-26 02-28"),
        (nth(2), "01-12 02-09"),
        (nth(-1), "01-26 02-23"),
        (nth(-2), "01-19 02-16"),
        ('<at at="2026-02-03 07:00"/><at at="2027-02-03 07:00:00"/>', "02-03"),
        (f'<date date="2027-03-04">{SEVEN}</date>', "03-04"),
        (
            days("monthdays", "5") + f'<month month="february">{days("monthdays", "9")}</month>',
            "01-05 02-09 03-05",
        ),
        (SEVEN + HOLIDAYS, "01-01 01-05"),
        (on_the_4th("suppress"), "02-04"),
        (on_the_4th("ignore_holiday"), "01-04"),
        (on_the_4th("previous_non_holiday"), "01-01"),
        (on_the_4th("next_non_holiday"), "01-05"),
    ],
)
def test_days(timed, inside, expected):
    result = timed(inside)
    starts = [f"27-{day} 07:00" for day in expected.split()]
    assert result.starts(len(starts)) == starts and not result.mend


@pytest.mark.parametrize(
    ("step", "begin", "end"), [(15, 8 * 60, 17 * 60), (25, 65, 600), (60, 30, 1440), (20, 10, 130)]
)
def test_absolute_repeat_ends_before_the_end(timed, step, begin, end):
    def clock(minutes):
        return f"{minutes // 60:02}:{minutes % 60:02}"

    period = f'<period absolute_repeat="{step * 60}" begin="{clock(begin)}" end="{clock(end)}"/>'
    monday = [f"27-01-04 {clock(minutes)}" for minutes in range(begin, end, step)]
    expected = [*monday, f"27-01-11 {clock(begin)}"]
    assert timed(days("weekdays", "1", period)).starts(len(expected)) == expected


def test_repeat_counts_from_the_end_of_a_run(sos, sim):
    period = '<period repeat="00:30" begin="10:00" end="11:30"/>'
    sos(FILES | {"c,o.order": order(f"<run_time>{period}</run_time>")}, sim.folder)
    sim.read_folder()
    started = []
    for minute in range(10, 240, 10):  # after 09:00; each run takes ten minutes
        was_running = bool(sim.running)
        sim.advance(600)
        if was_running:
            sim.finish_all()
        elif sim.running:
            started.append(minute)
    assert started == [60, 100, 140]


def test_a_schedule_beats_the_rest_and_yields_to_its_substitute(timed):
    dates = 'valid_from="2027-01-02 00:00:00" valid_to="2027-01-03 23:59:59"'
    result = timed(
        '<period single_start="05:00"/>',
        'schedule="usual"',
        usual=f"<schedule>{SEVEN}</schedule>",
        other=f'<schedule substitute="usual" {dates}><period single_start="09:00"/></schedule>',
    )
    expected = ["01-01 07:00", "01-02 09:00", "01-03 09:00", "01-04 07:00"]
    assert result.starts(4) == [f"27-{start}" for start in expected]


@pytest.mark.parametrize(
    ("inside", "attributes", "cause"),
    [
        (SEVEN, 'schedule="gone"', "names no schedule"),
        (SEVEN, 'time_zone="Mars/Base"', "time_zone"),
        (SEVEN, 'start_time_function="f"', "a function"),
        ("", 'once="yes"', "along with the engine"),
        (days("weekdays", "8"), "", "0 to 7"),
        ('<period single_start="7"/>', "", "HH:MM"),
        (SEVEN + '<holidays><include live_file="gone.xml"/></holidays>', "", "names no file"),
    ],
)
def test_times_that_cannot_be_kept_are_left_off(timed, inside, attributes, cause):
    result = timed(inside, attributes)
    assert "schedule" not in result.root and cause in result.to_mend


def test_orders_keep_their_own_holidays_and_zones(sos):
    result = sos(
        FILES
        | {
            "c,1.order": order(daily("07:00", inside=HOLIDAYS)),
            "c,2.order": order(daily("08:00")),
            "c,3.order": order(daily("18:00", 'time_zone="Asia/Tokyo"')),
        }
    )
    assert result.starts(3) == ["27-01-01 07:00", "27-01-01 08:00", "27-01-02 08:00"]
    assert result.jobnets["c,3"]["timezone"] == "Asia/Tokyo"


def test_a_standalone_job_has_its_times_unless_it_is_disabled(sos):
    assert sos({"j.job": job(inside=daily("07:00"))}).starts(1) == ["27-01-01 07:00"]
    disabled = sos({"j.job": job(inside=daily("07:00"), attributes='enabled="no"')})
    assert "schedule" not in disabled.root and "disabled" in disabled.to_mend
