"""`impact`: what depends on a target across jobnets, and which deadlines hang on it."""

from engine.api.queries import GetImpact, GetUsersOfResult
from engine.model.commands import Rerun, RerunMode, Start
from tests.sim import at

LOAD = """
    schedule = [{ at = "02:00" }]
    jobs.fetch.run = "x"
    jobs.aside.run = "x"
    jobs.store = { after = "fetch", run = "x" }
    jobs.page = { recovers = "fetch", run = "x" }
"""
REPORT = """
    schedule = [{ at = "03:00" }]
    deadline = "06:00"
    jobs.ready.wait_jobnet = %s
    jobs.print = { after = "ready", run = "x" }
"""


def dependents(sim, target):
    return {view.target: view for view in sim.ask(GetImpact(target)).dependents}


def run_for(sim, target, seconds, code=0):
    sim.advance(seconds)
    sim.finish(target, code)


def one_good_night(sim):
    """`load` takes an hour and a half, and `report` prints for an hour."""
    sim.define("load", LOAD).define("report", REPORT % '"load"')
    sim.run_until(at("2027-01-05 02:00"))
    sim.finish("load/aside")
    run_for(sim, "load/fetch", 3600)
    run_for(sim, "load/store", 1800)
    run_for(sim, "report/print", 3600)


def test_it_follows_edges_waits_sets_and_events_and_nothing_else(sim):
    sim.define("load", LOAD).define("other", 'jobs.a.run = "x"')
    sim.define("archive", 'jobs.a.run = "x"\njobs.tell = { after = "a", send_event = "DONE" }')
    sim.define("mail", 'start.events.go.wait_event = "DONE"\njobs.a.run = "x"')
    sim.define("bank", 'jobs.go.wait_event = "DONE"')
    sim.define("alarm", 'jobs.a.run = "y"')
    initiates = 'initiates = ["archive", { jobnet = "alarm", on = "failed" }]\n'
    sim.define("report", initiates + REPORT % '"load"')
    assert {target: view.tie for target, view in dependents(sim, "load/fetch").items()} == {
        "load@2027-01-05/store": "after",
        "report@2027-01-05/ready": "wait_jobnet",
        "report@2027-01-05/print": "after",
        "report@2027-01-05": "around",
        "archive": "initiates",
        "bank/go": "event",
        "mail": "event",
    }
    assert dependents(sim, "other") == {}


def test_a_wait_for_one_unit_does_not_depend_on_another(sim):
    sim.define("load", LOAD).define("report", REPORT % '"load/store"')
    assert dependents(sim, "load/aside") == {}
    assert "report@2027-01-05/ready" in dependents(sim, "load/fetch")


def test_a_failure_puts_deadlines_at_risk_with_the_time_if_it_is_mended_now(sim):
    one_good_night(sim)
    sim.run_until(at("2027-01-06 02:00"))
    sim.finish("load/aside")
    on_time = dependents(sim, "load/fetch")["report@2027-01-06"]
    assert (on_time.at_risk, on_time.expected) == (False, at("2027-01-06 04:30"))
    run_for(sim, "load/fetch", 7200, code=1)
    sim.finish("load/page")
    stuck = dependents(sim, "load")["report@2"]
    assert (stuck.at_risk, stuck.deadline) == (True, at("2027-01-06 06:00"))
    assert stuck.expected == at("2027-01-06 06:30")


def test_a_slow_job_puts_a_deadline_in_another_jobnet_at_risk(sim):
    one_good_night(sim)
    sim.run_until(at("2027-01-06 04:45"))
    assert dependents(sim, "load/fetch")["report@2"].at_risk


def test_only_the_dates_and_starts_that_count_depend_on_it(sim):
    sim.define("load", LOAD.replace('"02:00"', '["02:00", "14:00"]'))
    sim.define("report", REPORT % '"load"')
    sim.define("week", REPORT % '{ target = "load", dates = "3d" }')
    sim.run_until(at("2027-01-09 12:00"), each=sim.finish_all)

    def waiting(target):
        found = dependents(sim, target).values()
        return [(view.jobnet, view.date.day) for view in found if view.tie == "wait_jobnet"]

    assert waiting("load@2027-01-06T02:00") == [
        ("report", 6),
        *(("week", day) for day in (6, 7, 8)),
    ]
    assert ("report", 6) not in waiting("load@2027-01-06T14:00")


def test_a_jobnet_that_waits_for_its_previous_date_is_followed_to_the_next(sim):
    sim.define("net", REPORT % '{ target = "net", dates = "previous" }')
    sim.run_until(at("2027-01-05 04:00"))
    assert {view.date.day for view in dependents(sim, "net@1").values()} == {5, 6}


def test_dates_behind_it_depend_on_it(sim):
    sim.define("net", "hold_after_failure = true\n" + LOAD)
    sim.run_until(at("2027-01-06 03:00"))
    assert dependents(sim, "net@1")["net@2"].tie == "behind"
    sim.finish_all(fetch=1)
    assert dependents(sim, "net@1")["net@2"].status == "held"


def test_a_rerun_is_told_who_has_used_the_result(sim):
    sim.define("archive", 'jobs.a.run = "x"')
    sim.define("net", 'initiates = "archive"\njobs.a.run = "x"\njobs.b.run = "x"')
    sim.define("report", 'jobs.w.wait_jobnet = "net/a"')
    sim.do(Start("net"))
    sim.do(Start("report"))
    sim.finish("net/a")
    sim.finish("net/b", 1)
    assert sim.ask(GetUsersOfResult(Rerun(target="net"))) == []
    assert sim.ask(GetUsersOfResult(Rerun(target="net/a"))) == ["report@1/w"]
    sim.do(Rerun(target="net"))
    sim.finish_all()
    users = sim.ask(GetUsersOfResult(Rerun(RerunMode.ALL, target="net")))
    assert sorted(users) == ["archive@1", "report@1/w"]


def test_a_search_that_is_cut_short_says_so(sim, monkeypatch):
    sim.define("load", LOAD).define("report", REPORT % '"load"')
    assert not sim.ask(GetImpact("load")).more
    monkeypatch.setattr("engine.queries.impact.counterparts._MOST_LOOK_UPS", 0)
    assert sim.ask(GetImpact("load")).more
