"""Which targets a command gets from several names, wildcards or `--problems`, and its preview."""

from datetime import date

import pytest

from engine.api.queries import GetAudit, SelectTargets
from engine.model import commands
from engine.model.errors import Misuse
from engine.model.status import Status

NET = """
    jobs.a.run = "x"
    jobs.b = { after = "a", run = "x" }
    jobs.inner.jobs.a.run = "x"
    jobs."a*".run = "x"
"""
HOLD = commands.Hold(target="")
RERUN = commands.Rerun(target="")


def select(sim, command, *targets, **options):
    return sim.ask(SelectTargets(command, targets, **options))


def to_send(sim, command, *targets, **options):
    chosen = select(sim, command, *targets, **options).targets
    return [entry.target for entry in chosen if entry.is_to_send]


def test_wildcards_stay_within_one_name_and_an_exact_name_wins(sim):
    for name in ("shop1", "shop2", "shop?"):
        sim.define(name, NET).start(name)
    sim.define("shop3", 'jobs.z.run = "x"').start("shop3")
    assert to_send(sim, HOLD, "shop[12]@1", "shop1@1") == ["shop1@1", "shop2@1"]
    assert to_send(sim, HOLD, "shop?") == ["shop?"]
    assert to_send(sim, HOLD, "shop[13]/?") == ["shop1/a", "shop1/b", "shop3/z"]
    assert to_send(sim, HOLD, "shop[13]/*/a", "shop2/a*") == ["shop1/inner/a", "shop2/a*"]
    assert to_send(sim, commands.Pause(""), "*[23]") == ["shop2", "shop3"]


def test_no_match_is_an_error_of_that_target_alone(sim):
    sim.define("net", NET).start("net")
    chosen = select(sim, HOLD, "x*", "net/x*", "nte", "net@x", "net").targets
    assert [entry.code for entry in chosen] == [2, 2, 2, 2, 0]


def test_a_preview_has_the_real_refusals_and_changes_nothing(sim):
    sim.define("net", NET).start("net")
    sim.finish("net/a")
    ended, running = select(sim, commands.Kill(target=""), "net/?", preview=True).targets
    assert (ended.code, ended.message) == (3, "net@1/a has already ended: succeeded")
    assert (running.code, running.message) == (0, "killing net@1/b")
    assert select(sim, commands.Start(""), "net", preview=True).targets[0].message == "net@2"
    assert sim.view("net/b").reason == "running"
    assert len(sim.history()) == len(sim.ask(GetAudit())) == 1


def test_a_unit_that_another_rerun_takes_in_is_not_rerun_twice(sim):
    sim.define("net", NET).start("net")
    sim.finish_all(b=1)
    assert to_send(sim, RERUN, "net/b", "net/a", "net@1/a", "net") == ["net/a"]
    alone = commands.Rerun(commands.RerunMode.ONLY, target="")
    assert to_send(sim, alone, "net/b", "net/a") == ["net/b", "net/a"]


def test_a_blocked_unit_runs_only_with_the_rerun_of_what_blocked_it(sim):
    sim.define("net", NET).start("net")
    sim.finish("net/a", 1)
    sim.finish_all()
    _, blocked = select(sim, RERUN, "net/a", "net/b", preview=True).targets
    assert (blocked.code, blocked.message) == (0, "net/b runs again with net/a")
    assert to_send(sim, RERUN, "net/b", "net/a") == ["net/a"]
    _, blocked = select(sim, RERUN, "net/inner", "net/b", preview=True).targets
    assert blocked.code == 3


def test_problems_are_taken_oldest_date_first_and_only_where_the_command_can_act(sim):
    sim.define("net", NET).define("ask", 'jobs.ok.approval = "Pay?"').start("ask")
    for day in (3, 1, 2):
        sim.do(commands.Start("net", date=date(2027, 1, day)))
        sim.finish_all(b=1)
    assert to_send(sim, RERUN, problems=True) == ["net@2", "net@3", "net@1"]
    assert [entry.target for entry in select(sim, RERUN, problems=True).left] == ["ask@1"]
    assert to_send(sim, commands.Approve(target=""), problems=True) == ["ask@1/ok"]
    assert to_send(sim, commands.Kill(target=""), problems=True) == ["ask@1"]
    assert to_send(sim, commands.Pause(""), "n*", problems=True) == ["net"]
    mark = commands.Mark(Status.SUCCEEDED, target="")
    assert to_send(sim, mark, problems=True) == ["net@2/b", "net@3/b", "net@1/b"]
    with pytest.raises(Misuse, match="no jobnet"):
        select(sim, RERUN, "nte", problems=True)


def test_a_problem_that_needs_force_is_a_refusal_and_a_late_job_is_not_marked(sim):
    sim.define("pay", 'jobs.a = { run = "x", once = true }').start("pay")
    sim.finish("pay/a", 137)
    assert [entry.code for entry in select(sim, RERUN, problems=True).targets] == [3]
    sim.define("late", 'jobs.a = { run = "x", hold = true, deadline = "1m" }').start("late")
    sim.advance(120)
    assert ("late", "late@1") in sim.problems()
    assert to_send(sim, commands.Mark(Status.SUCCEEDED, target=""), "late", problems=True) == []
