"""`jobnet why`: from a status to its root cause, and the command that would help."""

import shlex

from engine.api.queries import GetWhy
from engine.model import commands as c


def why(sim, target):
    answer = sim.ask(GetWhy(target))
    return [(one.target, one.status, one.reason) for one in answer.causes], [
        line for line, _ in answer.advice
    ]


def test_a_blocked_job_leads_into_a_nested_failure(sim):
    sim.define(
        "net", "jobs.load.jobs.stock.run = 'x'\njobs.merge = { after = 'load', run = 'x' }"
    ).start("net")
    sim.finish("net/load/stock", 7)
    causes, advice = why(sim, "net/merge")
    assert [cause[:2] for cause in causes] == [
        *(("net@1/merge", "blocked"), ("net@1/load", "failed"), ("net@1/load/stock", "failed"))
    ]
    assert advice[:2] == ["jobnet log net@1/load/stock", "jobnet rerun net@1"]


def test_it_crosses_jobnets_and_names_who_has_the_slot(sim):
    sim.define("_settings", "[pools]\ndb = 1")
    sim.define("backup", "jobs.dump = { run = 'x', pools = 'db' }").start("backup")
    sim.define("daily", "jobs.load = { run = 'x', pools = 'db' }").start("daily")
    sim.define(
        "report", "jobs.ready.wait_jobnet = 'daily'\njobs.print = { after = 'ready', run = 'x' }"
    ).start("report")
    causes, advice = why(sim, "report/print")
    assert causes[-2] == ("daily@1/load", "queued", "pool db is full: backup@1/dump")
    assert causes[-1][:2] == ("backup@1/dump", "running")
    assert advice == ["jobnet log backup@1/dump -f"]


def test_each_obstacle_names_its_cause_and_its_remedy(sim):
    sim.define(
        "net",
        """
        jobs.held = { run = "x", hold = true }
        jobs.file.wait_file = "in.csv"
        jobs.event.wait_event = "GO"
        jobs.ask.approval = "Pay?"
        jobs.late = { after = "held", run = "x" }
        jobs.flaky = { run = "x", retry = { count = 1, delay = "1h" } }
        """,
    ).start("net")
    sim.finish("net/flaky", 1)
    for unit, reason, remedy in (
        ("late", "hold", "jobnet release net@1/held"),
        ("file", "in.csv", "jobnet mark net@1/file succeeded"),
        ("event", "event GO", "jobnet event GO"),
        ("ask", "Pay?", "jobnet approve net@1/ask"),
        ("flaky", "retry 1 of 1 at 10:00", "jobnet delay net@1/flaky --undo"),
    ):
        causes, advice = why(sim, f"net@1/{unit}")
        assert reason in causes[-1][2].replace("held", "hold") and remedy in advice, (
            causes,
            advice,
        )
    sim.do(c.Freeze())
    sim.do(c.Release(target="net@1/held"))
    assert why(sim, "net@1/late")[1] == ["jobnet thaw"]
    assert why(sim, sim.start("net"))[0][1][0] == "net@1"


def test_a_long_line_is_shown_by_its_two_ends(sim):
    text = "jobs.j0.run = 'x'\n" + "".join(
        f"jobs.j{n} = {{ after = 'j{n - 1}', run = 'x' }}\n" for n in range(1, 1500)
    )
    sim.define("net", text).start("net")
    sim.finish("net/j0", 1)
    causes, _ = why(sim, "net/j1499")
    assert len(causes) < 12 and causes[-1] == ("net@1/j0", "failed", "exit 1")


def test_the_advice_can_be_pasted_and_works(site):
    site.write("pay day", """jobs."it's".run = '[ "$JOBNET_ATTEMPT" = 2 ]'""")
    site.serve().ended(site.start("pay day"))
    assert "exit 1" in site.jobnet("why", "pay day").stdout
    rerun = site.json("why", "pay day")["advice"][1]["command"]
    site.jobnet(*shlex.split(rerun)[1:], "--wait")
