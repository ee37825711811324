"""The rules of start conditions, on an injected clock."""

import pytest

from engine.core.inputs import FilesRead
from engine.core.triggers import conditions
from engine.model.commands import Ack, Hold, Kill, Pause, Prioritize, Release, Resume, Skip
from engine.model.durations import DAY, HOUR
from engine.model.effects import ConditionKey
from engine.model.errors import Refusal
from engine.model.events import Occurrence, Sighting
from tests.sim import at

A = 'start.events.a = { wait_file = "in/*", pass = { A = "name" } }\n'
B = 'start.events.b = { wait_event = "100", pass = { B = "name" } }\n'
JOB = 'jobs.job.run = "true"\n'
AT_TEN = '[[schedule]]\nat = "10:00"\n'


def watch_of(sim, event):
    watches = (
        watch
        for key, watch in sim.watching.items()
        if isinstance(key, ConditionKey) and key.event == event
    )
    return next(watches, None)


def occur(sim, *names):
    """Each name begins with that of its event."""
    for name in names:
        sim.occur(watch_of(sim, name[0]).key, cursor=name, name=name)


def drain(sim):
    """Runs all that has started. Returns what was passed to each."""
    passed = []
    while sim.running:
        key, launch = next(iter(sim.running.items()))
        passed.append(" ".join(filter(None, map(launch.variables.get, "AB"))))
        sim.exit(key, code=0)
    return passed


def test_all_pairs_the_oldest_first_across_a_restart(sim):
    sim.define("net", JOB + A + B)
    occur(sim, "a1", "a2", "a3")
    sim.restart()
    assert (watch_of(sim, "a").cursor, sim.view("net@1").reason) == (
        "a3",
        "in/* (3 unpaired) and event 100",
    )
    occur(sim, "b1", "b2")
    assert drain(sim) == ["a1 b1", "a2 b2"]


def test_any_keeps_the_order_of_arrival_through_a_pause(sim):
    sim.define("net", JOB + 'start.when = "any"\n' + A + B)
    sim.do(Pause("net"))
    occur(sim, "b1", "a1", "b2")
    sim.restart()
    assert drain(sim) == []
    sim.do(Resume("net"))
    assert drain(sim) == ["b1", "a1", "b2"]


def test_a_held_monitor_keeps_its_occurrences(sim):
    sim.define("net", JOB + A).do(Hold(target="net@1"))
    occur(sim, "a1")
    assert drain(sim) == []
    sim.do(Release(target="net@1"))
    assert drain(sim) == ["a1"]


def test_max_running_lets_generations_run_side_by_side(sim):
    sim.define("net", "max_running = 2\n" + JOB + A)
    occur(sim, "a1", "a2", "a3")
    assert (len(sim.running), drain(sim)) == (2, ["a1", "a2", "a3"])


def test_passed_values_reach_every_unit_and_can_be_given_by_hand(sim):
    sim.define("net", JOB + 'jobs.nest.jobs.inner.run = "true"\n' + A + B)
    occur(sim, "a1", "b1")
    assert drain(sim) == ["a1 b1"] * 2
    sim.start("net", A="by hand")
    assert drain(sim) == ["by hand"] * 2


def test_count_ends_the_monitoring_until_it_is_resumed(sim):
    sim.define("net", JOB + "start.count = 2\n" + A)
    occur(sim, "a1", "a2")
    sim.restart()
    assert (drain(sim), sim.view("net@1").status, watch_of(sim, "a")) == (
        ["a1", "a2"],
        "succeeded",
        None,
    )
    sim.do(Resume("net"))
    assert watch_of(sim, "a").cursor == "a2"


def test_a_killed_monitor_stays_ended(sim):
    sim.define("net", JOB + A).do(Kill(target="net@1"))
    sim.restart()
    assert (sim.view("net@1").status, watch_of(sim, "a")) == ("killed", None)


def test_a_schedule_monitors_for_its_period_and_remembers_only_files(sim):
    sim.define(
        "net", JOB + 'schedule.at = "10:00"\nstart.period = "2h"\nstart.when = "any"\n' + A + B
    )
    assert watch_of(sim, "a") is None
    sim.run_until(at("2027-01-04 11:00"))
    occur(sim, "a1", "b1")
    sim.run_until(at("2027-01-04 12:00"))
    assert (drain(sim), watch_of(sim, "a"), sim.view("net@1").reason) == (
        ["a1", "b1"],
        None,
        "its period is over",
    )
    sim.run_until(at("2027-01-05 10:30"))
    assert [watch_of(sim, event).cursor for event in "ab"] == ["a1", 0]  # the newest event
    assert watch_of(sim, "b").since == at("2027-01-05 10:00")


def test_cooldown_only_counts(sim):
    sim.define("net", JOB + 'start.cooldown = "10m"\n' + A)
    occur(sim, "a1", "a2")
    sim.advance(599)
    occur(sim, "a3")
    sim.advance(1)
    occur(sim, "a4")
    assert (drain(sim), sim.view("net@1").reason) == (
        ["a1", "a4"],
        "in/*; 2 started; 2 only counted",
    )


def test_max_age_drops_what_has_waited_too_long(sim):
    sim.define("net", JOB + 'start.max_age = "1h"\n' + A + B)
    occur(sim, "a1")
    sim.advance(3600)
    assert sim.view("net@1").reason == "in/* and event 100; 1 only counted"
    occur(sim, "a2", "b1")
    assert drain(sim) == ["a2 b1"]


def test_an_event_added_by_an_edit_is_watched_from_then_on(sim):
    began = sim.define("net", JOB + A).now
    sim.advance(3600)
    sim.define("net", JOB + A + B)
    sim.restart(sim.now + 60)
    assert [watch_of(sim, event).since for event in "ab"] == [began, began + 3600]


def test_at_the_backlogs_limit_a_monitor_stops_and_loses_nothing(sim, monkeypatch):
    monkeypatch.setattr(conditions, "MAX_BACKLOG", 10)
    monkeypatch.setattr(conditions, "_REFILL", 2)
    sim.define("net", JOB + A)
    sent = []
    while watch_of(sim, "a"):
        sent.append(f"a{len(sent)}")
        occur(sim, sent[-1])
    assert len(sent) <= 21 and drain(sim) == sent
    assert watch_of(sim, "a").cursor == sent[-1]


def test_a_gap_and_new_trouble_are_notified(sim):
    sim.define("net", 'notify.run = "true"\n' + JOB + A)
    for sighting in (
        Sighting(1, trouble="no way"),
        Sighting(1, trouble="no way"),
        Sighting(2, gap="lost some"),
    ):
        sim.sight(watch_of(sim, "a").key, sighting)
    assert (len(sim.notices), sim.view("net@1").remark) == (2, "a: lost some")


def test_a_period_that_ends_during_an_outage_still_takes_what_came_within_it(sim):
    sim.define(
        "net", JOB + 'schedule.at = "10:00"\nstart.period = "1h"\nstart.when = "any"\n' + A + B
    )
    sim.run_until(at("2027-01-04 10:10"))
    sim.restart(at("2027-01-04 12:00"))
    for event in "ab":
        times = {f"{event}1": "10:30", f"{event}2": "11:30"}
        seen = tuple(
            Occurrence(at(f"2027-01-04 {time}"), {"name": name}) for name, time in times.items()
        )
        sim.sight(watch_of(sim, event).key, Sighting("cursor", seen))
    sim.advance(10)
    assert (drain(sim), sim.view("net@1").status) == (["a1", "b1"], "succeeded")
    sim.run_until(at("2027-01-05 10:01"))
    assert drain(sim) == ["a2"], "a file waits for the next period, and an event does not"


@pytest.mark.parametrize(
    ("period", "comes", "late"), [("3h", False, 1), ("1h", False, 1), ("3h", True, 0)]
)
def test_a_scheduled_monitor_that_starts_nothing_misses_its_deadline(sim, period, comes, late):
    keys = (
        f'notify.run = "x"\ndeadline = "12:00"\nschedule.at = "10:00"\nstart.period = "{period}"\n'
    )
    sim.define("net", JOB + keys + A).run_until(at("2027-01-04 10:30"))
    occur(sim, *["a1"] * comes)
    drain(sim)
    sim.run_until(at("2027-01-04 14:00"))
    assert [(one.word, one.reason) for one in sim.notices] == [
        ("late", "not started by 12:00")
    ] * late


def test_a_renamed_event_or_file_keeps_its_count_of_the_files_left_in_place(sim):
    sim.define("net", JOB + A)
    occur(sim, "a1")
    sim.define("net", text := JOB + A.replace("events.a", "events.renamed"))
    assert watch_of(sim, "renamed").cursor == "a1"
    (sim.folder / "net.toml").unlink()
    sim.handle(FilesRead(missing=("net",)))
    sim.define("moved", text)
    assert (watch_of(sim, "renamed").key.jobnet, watch_of(sim, "renamed").cursor) == ("moved", "a1")


def test_the_key_hold_holds_what_is_started_and_not_the_monitoring(sim):
    sim.define("net", f"hold = true\n{JOB}{A}")
    occur(sim, "a1")
    sim.define("net", f'hold = true\ndescription = "edited"\n{JOB}{A}')
    occur(sim, "a2")
    assert [view.status for view in sim.history()] == ["monitoring", "held", "held"]
    sim.do(Release(target="net@2"))
    assert drain(sim) == ["a1"]


@pytest.mark.parametrize("command", [Hold, Skip])
def test_a_unit_of_a_coming_period_cannot_be_steered_since_it_never_runs(sim, command):
    sim.define("net", JOB + A + AT_TEN)
    with pytest.raises(Refusal, match="only monitors"):
        sim.do(command(target="net@next/job"))
    assert sim.do(command(target="net@next")).target == "net@1"


@pytest.mark.parametrize("period", ["", 'start.period = "8h"\n'])
def test_once_its_schedule_is_removed_it_watches_always_and_for_the_present_date(sim, period):
    sim.define("net", JOB + A + period + AT_TEN)
    sim.advance(2 * HOUR)
    sim.define("net", JOB + A)
    sim.advance(3 * DAY)
    occur(sim, "a1")
    assert sim.variables("net/job")["JOBNET_DATE"] == "2027-01-07"
    with pytest.raises(Refusal, match="not paused"):
        sim.do(Resume("net"))


def test_a_period_goes_on_when_its_file_is_back_and_ends_if_the_loss_is_accepted(sim):
    sim.define("net", JOB + A + AT_TEN)
    sim.advance(2 * HOUR)
    sim.handle(FilesRead(present=frozenset()))
    sim.advance(60)
    assert watch_of(sim, "a") is None
    sim.read_folder()
    occur(sim, "a1")
    assert drain(sim) == ["a1"]
    sim.handle(FilesRead(present=frozenset()))
    sim.do(Ack(target="net"))
    assert sim.view("net@1").status == "succeeded"


@pytest.mark.parametrize(("comes", "problems"), [(False, [("late", "net@1")]), (True, [])])
def test_what_was_late_and_never_came_is_still_a_problem_after_its_period(sim, comes, problems):
    sim.define("net", JOB + A + 'deadline = "11:00"\nstart.period = "3h"\n' + AT_TEN)
    sim.run_until(at("2027-01-04 12:00"))
    if comes:
        occur(sim, "a1")
        drain(sim)
    sim.run_until(at("2027-01-04 14:00"))
    assert (sim.view("net@1").status, sim.problems()) == ("succeeded", problems)


def test_a_period_that_another_rule_displaces_at_once_is_a_gap(sim):
    rules = f'{AT_TEN}params.SHOP = "a"\n{AT_TEN}params.SHOP = "b"\n'
    sim.define("net", JOB + A + 'params.SHOP = ""\n' + rules).advance(2 * HOUR)
    assert sim.problems() == [("gap", "net@1")]


def test_a_coming_period_takes_no_priority_since_it_runs_no_job(sim):
    sim.define("net", JOB + A + AT_TEN)
    with pytest.raises(Refusal, match="only monitors"):
        sim.do(Prioritize(target="net@next", priority=5))
