"""What `plan`, `status` and `why` tell of freezes, pauses and `triggers = false`, and `--group`."""

import pytest

from engine.api import groups
from engine.api.queries import GetBoard, GetMissed, GetPlan, GetWhy
from engine.model.commands import Freeze, Pause
from engine.model.errors import Misuse
from engine.model.jobnet import Settings
from tests.sim import at

DAILY = 'schedule = [{ at = "02:00" }]\njobs.a.run = "x"\njobs.b = { after = "a", run = "x" }'
POLLER = 'schedule = [{ cron = "*/5 * * * *" }]\njobs.poll.run = "x"'


def plan(sim, name="", **options):
    return sim.ask(GetPlan(name, **{"count": None} | options))


def row_on_board(sim):
    return sim.ask(GetBoard()).jobnets[0]


def test_a_plan_up_to_a_time_has_every_start_and_that_time_itself(sim):
    sim.define("net", DAILY)
    assert len(plan(sim, until="2027-02-03 02:00")) == 30
    assert len(plan(sim, after="2027-06-01", until="7d")) == 7
    with pytest.raises(Misuse, match="not after"):
        plan(sim, until="2026-01-01")


def test_a_plan_that_is_too_long_is_refused(sim, monkeypatch):
    monkeypatch.setattr("engine.queries.plan._MOST_STARTS", 100)
    sim.define("poller", POLLER)
    with pytest.raises(Misuse, match="limit of 100 starts"):
        plan(sim, until="1d", fold=True)


def test_a_frequent_jobnet_is_folded_and_buries_no_other(sim):
    sim.define("net", DAILY).define("poller", POLLER)
    rows = plan(sim, until="2d", fold=True)
    assert [row.jobnet for row in rows] == ["poller", "net", "net"]
    assert (rows[0].fold.count, rows[0].fold.interval) == (576, 300)
    assert len(plan(sim, until="2d")) == 578
    assert [row.jobnet for row in plan(sim, count=3, fold=True)] == ["poller", "net", "net"]


def test_a_plan_shows_what_freezes_delay_and_those_that_overlap_are_one(sim):
    sim.define("net", DAILY)
    sim.do(Freeze("2027-01-06 02:00", "03:00"))
    sim.do(Freeze("2027-01-06 02:30", "06:00"))
    before, during, after = plan(sim, count=3)
    assert (before.change, after.change, after.delayed_until) == ("", "", None)
    assert during.change == "delayed by a freeze until 01-06 06:00"
    assert during.delayed_until == at("2027-01-06 06:00")
    assert during.change in sim.ask(GetWhy("net@2027-01-06")).causes[0].reason


def test_a_start_whose_usual_time_reaches_into_a_freeze_is_told(sim):
    sim.define("net", DAILY).start("net")
    sim.advance(3600)
    sim.finish_all()
    sim.do(Freeze("2027-01-05 02:30", "04:00"))
    sim.do(Freeze("2027-01-06 03:30", "04:00"))
    reaching, clear = plan(sim, count=2)
    assert "would wait until 01-05 04:00" in reaching.change
    assert (reaching.delayed_until, clear.change) == (None, "")


def test_a_timed_pause_has_a_next_start(sim):
    sim.define("net", DAILY).do(Pause("net", "2027-01-07 02:00"))
    assert row_on_board(sim).next == at("2027-01-07 02:00")
    assert row_on_board(sim).note == "paused by op until 01-07 02:00"
    assert [bool(row.change) for row in plan(sim, count=3)] == [True, True, False]
    answer = sim.ask(GetWhy("net@next"))
    assert "will be skipped: paused by op" in answer.causes[0].reason
    assert [advice.command for advice in answer.advice] == ["jobnet resume net"]


def test_only_starts_after_a_pause_were_missed(sim):
    sim.define("net", DAILY).do(Pause("net", "2027-01-06 12:00"))
    queries = sim.queries
    queries.snapshot.registry.world.now = at("2027-01-08 09:00")
    assert [row.date.day for row in queries.ask(GetMissed())] == [7, 8]
    queries.snapshot.registry.world.settings = Settings(triggers=False)
    assert queries.ask(GetMissed()) == []


def test_without_triggers_nothing_is_planned(sim):
    sim.define("_settings", "triggers = false").define("net", DAILY)
    assert (plan(sim, count=5), row_on_board(sim).next) == ([], None)
    assert "triggers = false" in row_on_board(sim).note


def test_a_group_takes_in_its_subgroups_and_no_namesake():
    estate = {"top": "", "a": "shops", "b": "shops/east", "c": "shopsmith"}
    assert groups.members("shops", estate) == groups.members("shops/", estate) == ["a", "b"]
    assert groups.members("shops/east", estate) == ["b"]
    for unknown in ("shop", "east", "."):
        with pytest.raises(Misuse, match="no group"):
            groups.members(unknown, estate)
