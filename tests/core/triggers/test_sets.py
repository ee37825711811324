"""Job sets and pools, with the examples of EnterpriseSCHEDULE's manual."""

from datetime import date

import pytest

from engine.core.triggers import registry
from engine.model.commands import Release, Rerun, RerunMode, Start
from engine.model.errors import Misuse
from engine.model.events import Sighting

JOB = '\njobs.a.run = "x"\n'


@pytest.fixture
def series(sim):
    sim.define("report", JOB).define("cleanup", JOB).define(
        "daily", 'tag = "DAILY"\ninitiates = "report"' + JOB
    )
    monthly = (
        'tag = "MONTHLY"\n'
        'initiates = [{ jobnet = "daily" }, { jobnet = "cleanup", on = ["failed"] }]'
    )
    return sim.define("monthly", monthly + JOB)


def of_set(sim, target):
    values = sim.variables(target)
    return tuple(
        values[name]
        for name in ("SCHEDULE_SET_ID", "SCHEDULE_SET_TAG", "SCHEDULE_SET_PARAMETER", "JOBNET_DATE")
    )


def test_members_share_id_tag_and_date_and_hand_the_parameter_on(series):
    series.do(Start("monthly", set_parameter="DATAFILE1.DAT"))
    assert of_set(series, "monthly/a") == ("1", "MONTHLY", "DATAFILE1.DAT", "2027-01-04")
    series.advance(86400)
    series.finish("monthly/a", SCHEDULE_SET_PARAMETER="output.dat")
    series.finish("daily/a")
    assert of_set(series, "report/a") == ("1", "MONTHLY", "output.dat", "2027-01-04")
    series.finish_all()
    series.start("daily")
    series.finish("daily/a")
    assert of_set(series, "report/a") == ("2", "DAILY", "", "2027-01-05")


def test_each_entry_initiates_at_most_once_by_outcome(series):
    series.start("monthly")
    series.finish("monthly/a", 1)
    for code in (1, 0, 0):
        series.do(Rerun(RerunMode.ALL, target="monthly"))
        series.finish("monthly/a", code)
    series.finish_all()
    assert [view.jobnet for view in series.history()] == ["monthly", "cleanup", "daily", "report"]


def test_a_member_runs_alone_and_a_known_id_rejoins_its_set(series):
    series.do(Start("monthly", no_initiates=True, set_id=100023, set_tag="T"))
    series.finish("monthly/a", SCHEDULE_SET_PARAMETER="p")
    assert not series.running
    series.advance(3 * 86400)
    series.do(Start("report", set_id=100023))
    assert of_set(series, "report/a") == ("100023", "T", "p", "2027-01-04")


def test_set_ids_count_through_99999(series):
    series.registry.edit_engine().last_set_id = 99_998
    assert [series.view(series.start("report")).set_id for _ in range(2)] == [99_999, 1]


@pytest.mark.parametrize(("held_for", "initiated"), [(3 * 86400, 1), (3 * 86400 + 1, 0)])
def test_a_forgotten_member_initiates_nothing_past_its_execution_window(sim, held_for, initiated):
    sim.define("c", JOB).define(
        "b", 'initiates = "c"\nexecution_window = "3d"\nhold = true' + JOB
    ).start("b")
    sim.advance(held_for)
    sim.do(Release(target="b"))
    sim.finish("b/a")
    assert len(sim.history("c")) == initiated
    assert ("did not initiate c" in sim.view("b").remark) == (not initiated)


def test_a_job_past_its_execution_window_blocks_its_successors_until_a_rerun(sim):
    sim.define(
        "net",
        'jobs.a = { run = "x", execution_window = "1h" }\njobs.b = { run = "x", after = "a" }',
    )
    sim.start("net")
    sim.advance(3601)
    sim.finish("net/a")
    assert (sim.view("net").status, sim.view("net/b").reason) == (
        "failed",
        "a ended outside its execution window",
    )
    sim.do(Rerun(target="net"))
    assert sim.ran() == ["a", "b"]


def test_a_job_that_needs_two_pools_is_not_starved_and_holds_neither_meanwhile(sim):
    sim.define("_settings", "pools = { a = 1, b = 1 }")
    pools = {"a1": '"a"', "b1": '"b"', "both": '["b", "a"]', "a2": '"a"', "b2": '"b"', "free": "[]"}
    sim.define(
        "net", "\n".join(f'jobs.{name} = {{ run = "x", pools = {p} }}' for name, p in pools.items())
    ).start("net")
    assert sim.ran() == ["a1", "b1", "free"]
    sim.finish("net/a1")
    sim.restart()
    assert (sim.ran(), sim.view("net/a2").reason) == ([], "an earlier job waits for pool a")
    sim.finish("net/b1")
    assert sim.ran() == ["both"]
    sim.finish("net/both")
    assert sim.ran() == ["a2", "b2"]


def test_a_set_is_not_rejoined_under_another_date_or_tag(series):
    series.do(Start("report", set_id=7, set_tag="T"))
    for other in ({"set_tag": "U"}, {"date": date(2020, 1, 1)}):
        with pytest.raises(Misuse, match="give a new id"):
            series.do(Start("report", set_id=7, **other))


def test_initiating_keeps_what_a_monitor_said_of_a_gap(sim):
    sim.define("next", 'jobs.a.run = "x"').define(
        "net", 'initiates = "next"\njobs.w.wait_event = "go"'
    ).start("net")
    sim.sight(sim.key_of("net/w"), Sighting(None, gap="events were pruned"))
    sim.occur("net/w")
    assert (sim.launched, sim.view("net").remark) == (["next@1/a"], "w: events were pruned")


@pytest.fixture
def diamond(sim):
    sim.define("d", 'jobs.last = { run = "x", once = true }')
    for name in "bc":
        sim.define(name, f'initiates = "d"\njobs.{name}.run = "x"')
    sim.define("a", 'initiates = [{ jobnet = "b" }, { jobnet = "c" }]\njobs.a.run = "x"').start("a")
    sim.finish("a/a")
    return sim


def test_a_jobnet_that_several_members_initiate_runs_once_when_all_have_ended(diamond):
    diamond.finish("b/b")
    assert diamond.ran() == ["a", "b", "c"]
    assert "c@1" in diamond.view("d@1").reason
    diamond.finish_all()
    assert (diamond.ran(), len(diamond.history("d"))) == (["last"], 1)


@pytest.mark.parametrize("repair", [Rerun(target="c"), Start("c"), Start("a")], ids=str)
def test_no_repair_of_a_member_repeats_the_once_job_behind_it(diamond, repair):
    diamond.finish_all(c=1)
    diamond.do(repair)
    diamond.finish_all()
    assert diamond.ran().count("last") == 1


def test_members_that_are_still_joining_count_towards_the_limit(sim, monkeypatch):
    monkeypatch.setattr(registry, "MAX_BACKLOG", 3)
    sim.define("last", JOB).define("slow", 'hold = true\nmax_running = 9\ninitiates = "last"' + JOB)
    sim.define("first", 'initiates = ["slow", "last"]' + JOB)
    for _ in range(4):
        sim.start("first")
        sim.finish_all()
    assert len(sim.history("last")) == 3
    assert sim.problems() == [("error", "first@4")]

    # One that only joins a generation which is there already needs no room.
    sim.do(Release(target="slow@1"))
    sim.finish_all()
    assert sim.view("last@1").status == "succeeded"
    assert sim.problems() == [("error", "first@4")]
