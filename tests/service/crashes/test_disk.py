"""A real, small file system fills up under the state."""

import pytest

from engine.api.queries import GetAudit
from engine.model.commands import Kill, PostEvent, Start
from engine.model.errors import Refusal
from tests.harness import gate, is_alive, until

NET = f"""
jobs.a.run = 'echo a >> ran; {gate("go")}; seq 100000; touch printed; exit 3'
jobs.a.fail_above = 3
jobs.b = {{ run = "echo b >> ran", after = "a" }}
jobs.long.run = "echo $$ > pid; sleep 300"
"""


def says_it_cannot_write(site):
    return "cannot write the state" in site.jobnet("health", code=None).stdout


def test_a_full_disk_starts_nothing_says_so_can_kill_and_recovers_by_itself(small, disk):
    small.write("_settings", "notify = { run = 'echo \"$JOBNET_REASON\" >> told', on = 'error' }")
    small.write("net", NET)
    small.serve().start("net")
    pid = until(lambda: small.lines("ran") and small.lines("pid"))[0]
    with disk.full():
        small.touch("go")
        until(lambda: says_it_cannot_write(small))
        assert "nothing starts" in small.jobnet("start", "net", code=3).stderr
        assert "nothing starts" in until(lambda: small.lines("told"))[0]
        small.tell(Kill(target="net/long"))
        until(lambda: not is_alive(pid))
        assert (small.lines("ran"), small.view("net/b").status) == (["a"], "waiting")
    small.ended("net")
    assert small.statuses("net") == {"a": "succeeded", "b": "succeeded", "long": "killed"}
    assert (small.lines("ran"), small.view("net/a").code) == (["a", "b"], 3)
    assert len(small.history()) == 1
    small.jobnet("health")
    assert "incomplete" in small.view("net/a").reason


def test_an_engine_that_starts_on_a_full_disk_says_so_and_goes_on_later(small, disk):
    small.write("net", NET)
    small.serve().start("net")
    until(lambda: small.lines("ran"))
    small.crash()
    with disk.full():
        small.touch("go")
        until((small.folder / "printed").exists)
        small.serve()
        until(lambda: says_it_cannot_write(small))
    small.reaches("net/b", "succeeded")
    assert small.lines("ran") == ["a", "b"]


TO_KILL = f"""
jobs.long = {{ run = "echo $$ > pid; sleep 300", pools = "one" }}
jobs.queued = {{ run = "echo queued >> ran", pools = "one" }}
jobs.recovery = {{ run = "echo recovery >> ran", recovers = "long" }}
jobs.done.run = 'echo >> began; {gate("go")}'
"""


def start_what_is_to_be_killed(site):
    """Returns the pid of its long job."""
    site.write("_settings", "pools.one = 1")
    site.write("net", TO_KILL)
    site.write("other", "jobs.a = { run = 'true', pools = 'one' }")
    site.serve().tell_once(Start("net"), "the start")
    return until(lambda: site.lines("began") and site.lines("pid"))[0]


def use_up_the_journal(site):
    """SQLite's journal may have a little room of its own. Events that nobody wants take it."""
    with pytest.raises(Refusal, match="cannot write the state"):
        for _ in range(10_000):
            site.tell(PostEvent("filler"))


def audited_kills(site):
    records = [row.record for row in site.ask(GetAudit())]
    return [record.target for record in records if record.action == "kill"]


@pytest.mark.parametrize("restart", ["never", "before the kill", "after the kill", "with room"])
def test_a_kill_on_a_full_disk_holds_and_is_audited(small, disk, restart):
    pid = start_what_is_to_be_killed(small)
    with disk.full():
        use_up_the_journal(small)
        if restart == "before the kill":
            small.restart()
        small.tell(Kill(target="net"))
        until(lambda: not is_alive(pid))
        if restart == "after the kill":
            small.restart()
        if restart == "with room":
            small.crash()
    if restart == "with room":
        small.serve()
    assert small.ended("net").status == "killed"
    assert small.ended(small.start("other")).status == "succeeded"  # it is behind `queued`
    assert small.lines("ran") == []
    assert audited_kills(small) == ["net@1"]


def test_commands_on_a_full_disk_get_answers_that_stay_true(small, disk):
    start_what_is_to_be_killed(small)
    with disk.full():
        use_up_the_journal(small)
        small.touch("go")
        spool = small.state / "spool"
        until(lambda: any(b'"code"' in file.read_bytes() for file in spool.iterdir()))
        assert small.tell_once(Start("net"), "the start").target == "net@1"
        first = small.tell_once(Kill(target="net/queued"), "a kill")
        assert small.tell_once(Kill(target="net/queued"), "a kill") == first
        with pytest.raises(Refusal, match="already ended"):
            small.tell(Kill(target="net/queued"))
        small.tell(Kill(target="net"))
    assert small.ended("net").status == "killed"
    assert audited_kills(small) == ["net@1/queued", "net@1"]
    assert (small.view("net/done").status, small.view("net/done").code) == ("succeeded", 0)
