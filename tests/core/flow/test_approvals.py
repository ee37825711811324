"""An approval is of values, and nothing gets behind it unasked."""

import pytest

from engine.api.queries import GetAudit
from engine.model.commands import Approve, Operator, Rerun, RerunMode, Start
from engine.model.errors import Refusal

FLOW = """
jobs.calc.run = "x"
jobs.aside.run = "x"
jobs.ok = { after = "calc", approval = "Pay ${TOTAL}?" }
jobs.pay = { after = "ok", run = "x" }
"""
APPROVAL_WRITTEN_LAST = """
chain = true
jobs.calc = { run = "x", next = "ok" }
jobs.pay = { run = "x", next = "done" }
jobs.ok = { approval = "Pay?", next = "pay" }
jobs.done.end = "succeeded"
"""


def calculate_again(sim, total):
    sim.do(Rerun(RerunMode.ONLY, target="net/calc"))
    sim.finish("net/calc", TOTAL=total)


@pytest.fixture
def asked(sim):
    sim.define("net", FLOW).start("net")
    sim.finish("net/aside")
    sim.finish("net/calc", TOTAL="100")
    sim.ran()


def test_a_pending_approval_is_asked_again_with_the_new_values(sim, asked):
    sim.do(Rerun(RerunMode.ONLY, target="net/calc"))
    with pytest.raises(Refusal, match="not waiting for an approval"):
        sim.do(Approve(target="net/ok"))
    sim.finish("net/calc", TOTAL="99999")
    assert sim.view("net/ok").reason == "needs approval: Pay 99999?"


def test_a_given_approval_does_not_cover_a_new_total(sim, asked):
    sim.do(Approve(target="net/ok"))
    sim.finish("net/pay", 1)
    calculate_again(sim, "99999")
    sim.do(Rerun(target="net"))
    assert (sim.ran(), sim.problems()) == (["pay", "calc"], [("approval", "net@1")])
    sim.do(Approve(target="net/ok"))
    assert sim.variables("net/pay")["TOTAL"] == "99999"
    approvals = [row.record for row in sim.ask(GetAudit()) if row.record.action == "approve"]
    assert sorted(record.detail for record in approvals) == ["Pay 100?", "Pay 99999?"]


@pytest.mark.parametrize("rerun", ["pay", "aside"])
def test_a_rerun_of_nothing_upstream_leaves_it_given(sim, asked, rerun):
    sim.do(Approve(target="net/ok"))
    sim.finish("net/pay", 1)
    sim.do(Rerun(target=f"net/{rerun}"))
    assert (sim.ran()[1:], sim.view("net/ok").status) == ([rerun], "succeeded")


def test_in_a_chain_what_it_guards_follows_from_the_routes(sim):
    sim.define("net", APPROVAL_WRITTEN_LAST)
    with pytest.raises(Refusal, match="only approve or reject"):
        sim.do(Start("net", at="pay"))
    sim.start("net")
    sim.finish("net/calc", 1)
    with pytest.raises(Refusal, match="only approve or reject"):
        sim.do(Rerun(target="net/pay"))
    assert sim.ran() == ["calc"]


def test_not_starter_bars_whoever_started_the_generation(sim):
    sim.define("net", 'jobs.ok.approval = { message = "Pay?", not_starter = true }').start("net")
    with pytest.raises(Refusal, match="someone else must approve"):
        sim.do(Approve(target="net"))
    sim.do(Approve(target="net"), Operator("second"))
    assert sim.view("net").status == "succeeded"
