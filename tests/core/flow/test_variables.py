import pytest

from engine.api.queries import GetDetail
from engine.model.commands import Rerun, Skip, Start
from engine.model.errors import Misuse

DIAMOND = """
jobs.a = { run = "x" }
jobs.b = { run = "x", after = "a" }
jobs.c = { run = "x", after = "a" }
jobs.d = { run = "x", after = ["b", "c"] }
"""


def test_a_write_beats_those_upstream_and_of_unrelated_ones_the_later_in_after_wins(sim):
    sim.define("net", DIAMOND).start("net")
    sim.finish("net/a", UP="a", KEPT="a")
    sim.finish("net/c", BOTH="c")
    assert "BOTH" not in sim.variables("net/b")
    sim.finish("net/b", UP="b", BOTH="b")
    assert sim.variables("net/d").items() >= {"UP": "b", "BOTH": "c", "KEPT": "a"}.items()


def test_writes_pass_through_bypassed_units_dependents_and_nested_jobnets(sim):
    sim.define(
        "net",
        """
        jobs.a = { run = "x" }
        jobs.skipped = { run = "x", after = "a" }
        jobs.n = { after = "skipped", jobs.p.run = "x", jobs.q.run = "x" }
        jobs.j = { after = "n", judge = { code = 0 }, then = "t" }
        jobs.t = { run = "x" }
        jobs.z = { run = "x", after = "j" }
        """,
    ).start("net")
    sim.do(Skip(target="net/skipped"))
    sim.finish("net/a", A="a", N="a")
    assert sim.variables("net/n/q")["A"] == "a"
    sim.finish("net/n/q", FILE_ORDER="q")
    sim.finish("net/n/p", FILE_ORDER="p", N="p")
    sim.finish("net/t", T="t")
    sim.restart()
    assert (
        sim.variables("net/z").items() >= {"A": "a", "N": "p", "FILE_ORDER": "q", "T": "t"}.items()
    )


def test_a_rerun_discards_what_the_reset_units_wrote(sim):
    sim.define("net", DIAMOND).start("net")
    sim.finish("net/a", A="a")
    sim.finish("net/b", B="b")
    sim.finish_all()
    sim.do(Rerun(target="net/b"))
    sim.finish("net/b")
    assert (sim.variables("net/d")["A"], "B" in sim.variables("net/d")) == ("a", False)


def test_precedence(sim):
    (sim.folder / "_lib.toml").write_text(
        'params = { B = "file", C = "file", D = "file" }\n'
        'jobs.x.run = "x"\njobs.y = { run = "x", after = "x" }'
    )
    root = (
        'params = { A = "root", B = "root", E = 1.10 }\n'
        'jobs.n = { include = "_lib.toml", params.C = "include" }'
    )
    sim.define("net", root).start("net", A="given", B="given")
    sim.finish("net/n/x", D="written", JOBNET_DATE="never")
    expected = {
        "A": "given",
        "B": "file",
        "C": "include",
        "D": "written",
        "E": "1.10",
        "JOBNET_DATE": "2027-01-04",
    }
    assert sim.variables("net/n/y").items() >= expected.items()


def test_a_rerun_on_the_next_day_has_the_same_values_and_date(sim):
    sim.define("net", 'params.V = ""\njobs.a.run = "x"').start("net", V="two  words\n\udcff")
    first = sim.variables("net/a")
    sim.finish("net/a", 1)
    sim.restart(sim.now + 86400)
    sim.do(Rerun(target="net"))
    assert sim.variables("net/a") == first | {"JOBNET_ATTEMPT": "2", "SCHEDULE_RESTARTING": "1"}


@pytest.mark.parametrize(
    ("params", "message"),
    [({"REGON": "x"}, 'did you mean "REGION"'), ({"REGION": "x" * 65537}, "64 KB")],
)
def test_an_unusable_parameter_is_refused(sim, params, message):
    sim.define("net", 'params.REGION = ""\njobs.a.run = "x"')
    with pytest.raises(Misuse, match=message):
        sim.do(Start("net", params))


def test_each_copy_keeps_its_value_and_may_hand_it_to_an_include(sim):
    (sim.folder / "_lib.toml").write_text(
        'params = { S = "own", T = "", U = "${S}" }\njobs.x.run = "x"'
    )
    sim.define(
        "net",
        """
        jobs.pick.run = "x"
        jobs.all.after = "pick"
        jobs.all.for_each.S = [1, 2]
        jobs.all.include = "_lib.toml"
        jobs.all.params.T = "${S}-${N}-${JOBNET_NAME}"
        jobs.unset = { include = "_lib.toml", params.T = "${NONE}" }
        """,
    ).start("net")
    sim.finish("net/pick", S="1", N="$N")
    assert sim.variables("net/all/2/x").items() >= {"S": "2", "T": "2-$N-net", "U": "${S}"}.items()
    assert sim.running[sim.key_of("net/unset/x")].error == "${NONE} is not set"
    assert not sim.ask(GetDetail("net/unset/x")).variables
