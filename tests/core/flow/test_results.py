"""`codes`, runaways and `min_duration`; `rerun -p`; and what stays on record of a generation."""

import pytest

from engine.core.inputs import CommandGiven, PruneRecords
from engine.model.commands import Approve, LeaveNote, Pause, Rerun, Start
from engine.model.effects import Runaway
from engine.model.errors import Misuse, NeedsForce
from tests.sim import OPERATOR


def start_job(sim, keys):
    sim.define("net", f'jobs.a = {{ run = "x", {keys} }}').start("net")
    return sim.key_of("net/a")


@pytest.mark.parametrize(
    ("code", "status"), [(0, "succeeded"), (1, "failed"), (3, "warning"), (24, "succeeded")]
)
def test_codes_decide_the_result_and_whether_a_once_job_is_spent(sim, code, status):
    sim.exit(start_job(sim, "once = true, codes = { warning = 3, succeeded = [24] }"), code=code)
    assert sim.view("net/a").status == status
    assert bool(sim.store.all_spent()) == (status != "failed")


@pytest.mark.parametrize(
    ("runaway", "reason"),
    [(Runaway.MEMORY, "its max_memory of 1.5GB"), (Runaway.SILENCE, "its max_silence of 10m")],
)
def test_a_runaway_fails_with_its_reason_and_stays_spent(sim, runaway, reason):
    key = start_job(sim, 'once = true, retry = 1, max_memory = "1500MB", max_silence = "10m"')
    sim.exit(key, code=1, runaway=runaway, cpu_seconds=2.5, peak_memory=10**9)
    unit = sim.view("net/a")
    assert (unit.status, unit.cpu_seconds, unit.peak_memory) == ("failed", 2.5, 10**9)
    assert reason in unit.reason
    with pytest.raises(NeedsForce):
        sim.do(Rerun(target="net"))


@pytest.mark.parametrize(
    ("took", "code", "status"), [(4.9, 0, "warning"), (5, 0, "succeeded"), (1, 1, "failed")]
)
def test_a_success_within_min_duration_warns(sim, took, code, status):
    sim.exit(start_job(sim, 'min_duration = "5s"'), code=code, took=took)
    assert sim.view("net/a").status == status


# `rerun -p`.

PAY = """
    params.BANK = "north"
    schedule.at = "09:30"
    jobs.ok.approval = "Pay to ${BANK}?"
    jobs.book = { after = "ok", run = "x", once = true }
    jobs.send = { after = "book", run = "x" }
"""


def test_a_new_parameter_voids_approvals_and_leaves_the_work_what_it_was(sim):
    sim.define("pay", PAY).advance(1800)
    sim.do(Approve(target="pay"))
    sim.finish_all(send=1)
    with pytest.raises(Misuse, match='no parameter "BANKS"'):
        sim.do(Rerun(params={"BANKS": "south"}, target="pay"))
    sim.do(Rerun(params={"BANK": "south"}, target="pay"))
    sim.restart()
    assert not sim.running
    assert sim.do(Approve(target="pay")).detail == "Pay to south?"
    assert sim.variables("pay/send")["BANK"] == "south"
    sim.finish_all()
    assert (sim.ran(), len(sim.history())) == (["book", "send", "send"], 1)
    with pytest.raises(NeedsForce):
        sim.start("pay")


def test_a_new_parameter_beats_what_the_start_condition_passed(sim):
    sim.define("net", 'start.events.f = { wait_file = "in/*", pass.F = "path" }\njobs.a.run = "x"')
    sim.occur(next(iter(sim.watching)), path="in/wrong")
    sim.finish_all(a=1)
    sim.do(Rerun(params={"F": "in/right"}, target="net@2"))
    assert sim.variables("net@2/a")["F"] == "in/right"


# The record.


def test_an_attempt_keeps_the_definition_and_variables_that_it_began_with(sim):
    text = 'params.P = "1"\njobs.a.run = "x"\njobs.b = { after = "a", run = "old" }'
    sim.define("net", text).start("net")
    sim.finish("net/a", W="first")
    sim.finish("net/b", 1)
    sim.define("net", text.replace("old", "new"))
    sim.do(Rerun(current=True, params={"P": "2"}, target="net/a"))
    sim.finish_all()
    sim.handle(PruneRecords(sim.now))
    generation_id = sim.view("net").id
    attempts = sim.store.attempts(generation_id, range(2, 3))
    first, second = (sim.store.context(generation_id, attempt.context) for _, attempt in attempts)
    assert (first.variables, second.variables) == ({"P": "1", "W": "first"}, {"P": "2"})
    definitions = (sim.store.definition(context.definition) for context in (first, second))
    assert [jobnet.units[2].kind.run for jobnet in definitions] == ["old", "new"]


def test_a_mended_generation_keeps_its_failure_and_counts_no_wait_for_the_rerun(sim):
    sim.define("net", 'jobs.a.run = "x"').start("net")
    sim.advance(10)
    sim.finish("net/a", 1)
    sim.advance(3600)
    sim.do(Rerun(target="net"))
    sim.advance(20)
    sim.finish("net/a")
    view = sim.view("net")
    assert (view.status, view.took, view.failures, view.reruns) == ("succeeded", 30, 1, 1)
    outcomes = sim.store.connection.execute("SELECT status, took, failures FROM outcomes")
    assert outcomes.fetchall() == [("succeeded", 30, 1)]


def test_notes_stay_with_the_generation_or_else_with_the_jobnet(sim):
    sim.define("net", 'jobs.a.run = "x"').do(LeaveNote("new here", target="net"))
    sim.handle(CommandGiven(Start("net"), OPERATOR, note="by request"))
    sim.do(LeaveNote("looks slow", target="net/a"))
    sim.handle(CommandGiven(Pause("net"), OPERATOR, note="until Monday"))
    sim.restart()
    assert [(note.text, note.action, note.unit) for note in sim.view("net").notes] == [
        ("by request", "start", ""),
        ("looks slow", "", "a"),
    ]
    assert [note.text for note in sim.registry.jobnets["net"].notes] == ["new here", "until Monday"]
    for text in (" ", "x" * 2001):
        with pytest.raises(Misuse):
            sim.do(LeaveNote(text, target="net"))
