"""Two simulated engines, and a test that carries initiations between them."""

from datetime import date

import pytest

from engine.api.queries import GetImpact, GetWhy
from engine.core.inputs import CommandGiven, InitiationAnswered
from engine.model.commands import Mark, Start
from engine.model.errors import Misuse
from engine.model.status import Status
from tests.sim import OPERATOR, Sim

JOB = 'jobs.a.run = "x"\n'
REPORT = '{ jobnet = "report", host = "far" }'
DAY = date(2027, 1, 2)


@pytest.fixture
def far(sim, tmp_path_factory):
    far = Sim(tmp_path_factory.mktemp("far"), now="2027-01-04 09:01")
    sim.define("_settings", 'host_name = "near"\nhosts.far.ssh = "far"')
    far.define("_settings", 'host_name = "far"\nhosts.near.ssh = "near"')
    sim.define("close", f'tag = "MONTHLY"\ninitiates = [{REPORT}]\n{JOB}')
    far.define("report", JOB)
    return far


def carry(sender, receiver, loses_answer=False):
    while sender.sending:
        (request_id,), sending = sender.sending.popitem()
        try:
            result = receiver.handle(CommandGiven(sending.command, OPERATOR, request_id))
            answer = InitiationAnswered(request_id, result.target)
        except Misuse as error:
            answer = InitiationAnswered(request_id, refusal=str(error))
        if not loses_answer:
            sender.handle(answer)


def test_the_member_gets_the_date_id_tag_and_parameter(sim, far):
    sim.do(Start("close", date=DAY, set_id=77))
    sim.finish("close/a", SCHEDULE_SET_PARAMETER="it's $(here)")
    assert "report on far" in sim.ask(GetWhy("close")).causes[0].reason
    carry(sim, far)
    member = far.view("report")
    assert (member.date, member.set_id, member.set_tag) == (DAY, 77, "MONTHLY")
    assert member.by == "close@1 on near"
    assert far.variables("report/a")["SCHEDULE_SET_PARAMETER"] == "it's $(here)"
    assert sim.view("close").remark == "it has initiated report@1 on far"


def test_impact_names_the_other_host(sim, far):
    sim.start("close")
    assert [view.target for view in sim.ask(GetImpact("close/a")).dependents] == ["report on far"]


def test_lost_answers_and_restarts_keep_dates_in_order_and_each_once(sim, far):
    days = [date(2027, 1, number) for number in (1, 2, 3)]
    for day in days:
        sim.do(Start("close", date=day))
        sim.finish_all()
    carry(sim, far, loses_answer=True)
    sim.restart()
    far.restart()
    carry(sim, far)
    sim.restart()
    assert [view.date for view in far.history("report")] == days and not sim.sending


def test_what_two_members_initiate_is_sent_once_when_both_have_ended(sim, far):
    sim.define("other", f"initiates = [{REPORT}]\n{JOB}")
    sim.define("close", f'initiates = [{REPORT}, "other"]\n{JOB}')
    sim.start("close")
    sim.finish("close/a")
    assert not sim.sending
    sim.finish("other/a")
    carry(sim, far)
    assert len(far.history("report")) == 1


def test_a_ring_over_two_hosts_ends(sim, far):
    far.define("report", f'initiates = {{ jobnet = "close", host = "near" }}\n{JOB}')
    sim.start("close")
    for _ in range(4):
        for sender, receiver in ((sim, far), (far, sim)):
            sender.finish_all()
            carry(sender, receiver)
    assert (len(sim.history("close")), len(far.history("report"))) == (2, 1)


def test_a_set_with_the_same_id_from_here_is_another_set(sim, far):
    far.define("first", f'initiates = "report"\n{JOB}')
    far.start("first")
    far.finish_all()
    sim.start("close")
    sim.finish_all()
    carry(sim, far)
    assert [view.set_id for view in far.history("report")] == [1, 1]


def test_a_date_that_is_run_again_does_not_repeat_a_once_job_there(sim, far):
    far.define("report", 'jobs.a = { run = "x", once = true }')
    for day in (DAY, DAY, date(2027, 1, 3)):
        sim.do(Start("close", date=day))
        sim.finish_all()
        carry(sim, far)
        far.finish_all()
    assert [view.status for view in far.history("report")] == ["succeeded", "failed", "succeeded"]
    assert far.ran() == ["a", "a"]


def test_a_refusal_is_a_problem_and_the_next_good_end_tries_again(sim, far):
    sim.define("close", f"initiates = [{REPORT.replace('report', 'late')}]\n{JOB}")
    sim.start("close")
    sim.finish_all()
    carry(sim, far)
    assert 'late on far: there is no jobnet "late"' in sim.view("close").remark
    assert len(sim.problems()) == 1
    far.define("late", JOB)
    sim.do(Mark(target="close@1/a", status=Status.WARNING))
    carry(sim, far)
    assert len(far.history("late")) == 1 and not sim.problems()
