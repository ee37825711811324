"""The record of what an attempt ran."""

import pytest

from engine.api.past_queries import GetAttempt
from engine.model.commands import Rename, Rerun
from engine.model.errors import Misuse, Refusal

NET = """
    params = { REGION = "east" }
    jobs.first.run = "true"
    [jobs.load]
    after = "first"
    run = ["load", "${REGION}", "${FILE}", "${EDITOR}"]
    cwd = "/data/${REGION}"
    secrets = { TOKEN = { env = "BANK_TOKEN" } }
    env = { URL = "https://${TOKEN}@${REGION}" }
"""


def test_no_edit_rerun_or_rename_changes_a_record(sim):
    sim.finish(sim.define("net", NET).start("net") + "/first", FILE="a b.csv")
    given = sim.variables("net/load")
    under_way = sim.ask(GetAttempt("net/load"))
    sim.finish_all(load=1)
    before = sim.ask(GetAttempt("net/load"))
    assert (under_way.status, before.status, before.code) == ("running", "failed", 1)
    assert before.variables == under_way.variables == given | {"URL": "https://${TOKEN}@east"}
    assert before.command == "load east 'a b.csv' '${EDITOR}'"
    assert (before.folder, before.secrets) == ("/data/east", ["TOKEN"])

    sim.define("net", NET.replace('["load"', '["reload"') + "retry = 3")
    sim.do(Rerun(target="net@1", current=True, params={"REGION": "west"}))
    given = sim.variables("net/load")
    sim.finish_all()
    sim.do(Rename("net", "new"))
    first = sim.ask(GetAttempt("new/load", attempt=1))
    second = sim.ask(GetAttempt("new/load"))
    for name in ("command", "folder", "variables", "digest"):
        assert getattr(first, name) == getattr(before, name) != getattr(second, name)
    assert second.command.startswith("reload west") and given.items() <= second.variables.items()


def test_each_retry_of_a_copy_has_its_own_variables(sim):
    sim.define("net", 'jobs.a = { run = "true", retry = 1, for_each = { SHOP = ["x", "y"] } }')
    sim.start("net")
    first = sim.variables("net/a/y")
    sim.finish("net/a/y", 1, SCHEDULE_STEP="4")
    sim.advance(60)
    second = sim.variables("net/a/y")
    assert first != second and first["SHOP"] == "y"
    assert [sim.ask(GetAttempt("net/a/y", number)).variables for number in (1, 2)] == [
        first,
        second,
    ]


def test_what_has_not_run_has_no_record(sim):
    sim.define("net", NET + '[jobs.pause]\nwait = "1h"').start("net")
    assert sim.ask(GetAttempt("net")).target == "net@1/first"
    with pytest.raises(Refusal, match="net@1/load has not run"):
        sim.ask(GetAttempt("net/load"))
    with pytest.raises(Misuse, match="no attempt 2; it has had 1"):
        sim.ask(GetAttempt("net/first", 2))
    with pytest.raises(Misuse, match="runs no command"):
        sim.ask(GetAttempt("net/pause"))
