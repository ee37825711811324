"""Judgments and recovery, starting with the worked examples of JP1/AJS3's design guide."""

import pytest

from engine.model.commands import Caller, Hold, Kill, Operator, Release, Rerun, RerunMode, Skip
from engine.model.errors import Refusal
from tests.harness import sample

STOCK, SUCCESSION = (sample(name) for name in ("stock_check", "judgments"))


@pytest.mark.parametrize(
    ("code", "ran", "status"),
    [
        (0, ["check_stock", "order_entry"], "succeeded"),
        (3, ["check_stock", "order_entry"], "succeeded"),
        (4, ["check_stock", "purchase_order", "order_entry"], "warning"),
    ],
)
def test_stock_check(sim, code, ran, status):
    sim.define("stock", STOCK).start("stock")
    sim.finish_all(check_stock=code)
    assert (sim.ran(), sim.view("stock").status) == (ran, status)
    assert sim.view("stock/stock_low").verdict is (code == 4)
    assert sim.view("stock/page_buyer").status == "bypassed"


def test_shortage_runs_the_recovery_and_nothing_after(sim):
    sim.define("stock", STOCK).start("stock")
    sim.finish_all(check_stock=5)
    assert sim.view("stock").status == "running"
    sim.occur("stock/cool_off")
    sim.finish_all()
    assert (sim.ran(), sim.view("stock").status) == (["check_stock", "page_buyer"], "failed")
    assert sim.view("stock/order_entry").reason == "check_stock failed"


@pytest.mark.parametrize(("code", "detour"), [(0, ["sign_off"]), (4, ["post_difference"]), (2, [])])
def test_judgments_in_a_row_test_the_first_job_and_never_a_dependent(sim, code, detour):
    sim.define(
        "row", SUCCESSION.replace("ledgers agree'\"", "ledgers agree'\"\nfail_above = 9")
    ).start("row")
    sim.finish_all(compare_ledgers=code, sign_off=4)
    assert sim.ran() == ["compare_ledgers", *detour, "archive"]


def test_file_tests_in_a_row_each_look_in_their_own_turn(sim):
    sim.define(
        "net",
        """
        jobs.first = { judge = { no_file = "f" }, then = "make" }
        jobs.make = { run = "x" }
        jobs.second = { after = "first", judge = { file = "f" }, then = "put" }
        jobs.put = { run = "x" }
        """,
    ).start("net")
    sim.answer_probe("net/first", exists=False)
    assert not sim.probing
    sim.finish("net/make")
    sim.answer_probe("net/second", exists=True)
    assert sim.ran() == ["make", "put"]


JUDGE = """
jobs.a = {{ run = "x", fail_above = 99 }}
jobs.j = {{ after = "a", judge = {}, then = "yes", else = "no" }}
jobs.yes = {{ run = "x" }}
jobs.no = {{ run = "x" }}
jobs.z = {{ after = "j", run = "x" }}
"""


@pytest.mark.parametrize(
    ("test", "true", "false"),
    [
        ("4", 4, 5),
        ('">= 4"', 4, 3),
        ('"> 4"', 5, 4),
        ('"<4"', 3, 4),
        ('"<= 4"', 4, 5),
        ('"== 4"', 4, 0),
        ('"!= 4"', 0, 4),
        ('"2..5"', 5, 6),
        ('"NOT 2..5"', 1, 2),
    ],
)
def test_code_tests(sim, test, true, false):
    sim.define("net", JUDGE.format(f"{{ code = {test} }}"))
    for code, chosen in ((true, "yes"), (false, "no")):
        sim.start("net")
        sim.finish_all(a=code)
        assert sim.ran() == ["a", chosen, "z"]


@pytest.mark.parametrize(
    ("test", "true", "false"),
    [
        ('number = ">= 10"', "10.0", "9.99"),
        ('number = "== 9007199254740993"', "9007199254740993", "9007199254740992"),
        ('equals = "a b"', "a b", "A B"),
        ('differs = "a"', "b", "a"),
        ('contains = ".*"', "x.*", "x"),
        ('lacks = "x"', "y", "axa"),
        ("set = true", "0", ""),
        ("set = false", "", "0"),
    ],
)
def test_variable_tests(sim, test, true, false):
    sim.define("net", JUDGE.format(f'{{ var = "N", {test} }}'))
    for value, chosen in ((true, "yes"), (false, "no")):
        sim.finish(f"{sim.start('net')}/a", N=value)
        sim.finish_all()
        assert sim.ran() == ["a", chosen, "z"]


@pytest.mark.parametrize("writes", [{"N": "many"}, {"N": "nan"}, {"N": ""}, {}])
def test_a_number_test_on_what_is_no_number_fails(sim, writes):
    sim.define("net", JUDGE.format('{ var = "N", number = "> 1" }')).start("net")
    sim.finish("net/a", **writes)
    assert sim.statuses("net") == {
        "a": "succeeded",
        "j": "failed",
        "yes": "blocked",
        "no": "blocked",
        "z": "blocked",
    }


def test_a_bypassed_predecessor_makes_any_code_test_false(sim):
    sim.define("net", "hold = true\n" + JUDGE.format('{ code = "!= 9" }')).start("net")
    sim.do(Skip(target="net/a"))
    sim.do(Release(target="net"))
    assert sim.ran() == ["no"]


def test_a_dependent_keeps_its_verdict_in_a_rerun_and_a_judgment_judges_afresh(sim):
    sim.define("net", JUDGE.format("{ code = 4 }")).start("net")
    sim.finish_all(a=4, yes=1)
    with pytest.raises(Refusal, match="was not chosen"):
        sim.do(Rerun(target="net/no"))
    sim.do(Rerun(target="net/yes"))
    sim.finish_all()
    sim.do(Rerun(target="net/a"))
    sim.finish_all(a=0)
    assert sim.ran() == ["a", "yes", "yes", "z", "a", "no", "z"]


def test_a_dependent_that_reruns_its_root_is_obeyed_once_it_has_ended(sim):
    sim.define("net", JUDGE.format("{ code = 4 }")).start("net")
    job = Operator("job", caller=Caller("net", 1, "yes"))
    for _ in range(100):
        sim.finish("net/a", 4)
        sim.do(Rerun(RerunMode.ALL, target="net"), job)
        assert sim.view("net/a").status == "succeeded"
        sim.finish("net/yes")
    assert sim.ran() == ["a", "yes"] * 100 + ["a"]
    sim.finish("net/a", 4)
    with pytest.raises(Refusal, match="100 times"):
        sim.do(Rerun(RerunMode.ALL, target="net"), job)


def test_a_dependent_jobnet_recovers_and_then_reruns_its_root(sim):
    sim.define(
        "net",
        """
        jobs.a = { run = "x", warn_above = 0 }
        jobs.j = { after = "a", judge = { code = 4 }, then = "mend" }
        jobs.mend.jobs.repair = { run = "x" }
        jobs.mend.jobs.again = { after = "repair", run = "x" }
        jobs.z = { after = "j", run = "x" }
        """,
    ).start("net")
    sim.finish("net/a", 4)
    sim.finish("net/mend/repair")
    sim.do(
        Rerun(RerunMode.ALL, target="net"), Operator("job", caller=Caller("net", 1, "mend/again"))
    )
    sim.restart()
    sim.finish_all()
    assert (sim.ran(), sim.view("net").status) == (
        ["a", "mend/repair", "mend/again", "a", "z"],
        "succeeded",
    )


RECOVERY = """
jobs.a = { run = "x", retry = { count = 1, delay = "0s" } }
jobs.b = { run = "x" }
jobs.r = { recovers = ["a", "b"], run = "x" }
jobs.f = { after = "r", run = "x" }
"""


def test_recovery_runs_once_after_the_retries_and_does_not_wait_for_the_others(sim):
    sim.define("net", RECOVERY).start("net")
    sim.finish("net/a", 1)
    assert sim.view("net/r").status == "waiting"
    sim.finish("net/a", 1, CAUSE="disk")
    assert sim.variables("net/r")["CAUSE"] == "disk"
    sim.finish_all(b=1)
    assert (sim.ran(), sim.view("net").status) == (["a", "b", "a", "r", "f"], "failed")


def test_a_failure_that_stays_does_not_call_its_recovery_again(sim):
    sim.define("net", RECOVERY).start("net")
    sim.finish_all(a=1, b=1)
    sim.ran()
    sim.do(Rerun(target="net/a"))
    sim.finish_all()
    assert sim.ran() == ["a"]


def test_a_killed_job_is_recovered_but_not_in_a_killed_jobnet(sim):
    sim.define("net", RECOVERY)
    for target, ran in (("net@1/b", ["a", "b", "r", "f"]), ("net@2", ["a", "b"])):
        sim.start("net")
        sim.do(Kill(target=target))
        sim.finish_all()
        assert sim.ran() == ran
    assert [view.status for view in sim.history()] == ["failed", "killed"]


def test_a_held_recovery_that_is_not_needed_keeps_nothing_waiting(sim):
    sim.define("net", RECOVERY).start("net")
    sim.do(Hold(target="net/r"))
    sim.finish_all()
    assert sim.view("net").status == "succeeded"
