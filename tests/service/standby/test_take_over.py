"""Two real engines on a real PostgreSQL: their roles, and what goes on across a take-over."""

import signal
import subprocess
import sys

import pytest

from engine.api.queries import GetAudit, GetLog
from engine.model.commands import Kill, Mark, Reload, Switch
from engine.model.errors import Refusal
from engine.model.status import Status
from tests.harness import gate, until
from tests.postgres import becomes, roles

NET = f"""
    jobs.a.run = 'echo "a $JOBNET_GENERATION" >> ran; echo output; {gate("go")}'
    jobs.b = {{ after = "a", run = 'echo "b $JOBNET_GENERATION" >> ran' }}
"""
NOTIFY = "notify.run = 'echo \"$JOBNET_NOTICE $JOBNET_REASON\" >> told'\n"
# With thousands of files, an engine looks at its folder only every few minutes.
RARE_LOOKS = """
from engine.service import catalog
import jobnet_launcher
catalog._RESCAN = 3600
jobnet_launcher.main()
"""


def start_gated(site):
    target = site.start("net")
    until(lambda: site.lines("ran"))
    return target


def test_a_switch_leaves_a_job_with_its_machine_and_is_audited_and_told(engines):
    engines.settings(NOTIFY)
    engines.write("net", NET)
    east, west = engines.serve("east", "west")
    assert west.json("status")["engines"] == [
        {"name": "east", "role": "active"},
        {"name": "west", "role": "standby"},
    ]
    assert west.jobnet("start", "net").stdout == "net@1\n"
    until(lambda: west.log("net/a") == b"output\n", "the log of a job that goes on elsewhere")

    assert "west is now the active engine" in east.jobnet("switch").stdout
    assert roles(east) == {"east": "standby", "west": "active"}
    east.touch("go")
    east.jobnet("wait", "net@1")
    assert (east.lines("ran"), west.lines("ran")) == (["a 1"], ["b 1"])
    assert west.log("net/a") == b"output\n"
    assert [row.record.action for row in east.ask(GetAudit())] == ["start", "switch", "takeover"]
    told = "takeover west has taken over from east, which has stopped or handed over"
    assert until(lambda: west.lines("told")) == [told]
    assert east.faults() == west.faults() == []
    assert not (east.state / "state.db").exists()


def test_a_log_is_followed_on_any_engine_with_no_line_twice_or_missing(engines):
    engines.write("net", f"jobs.a.run = 'echo before; {gate('go')}; echo after'")
    engines.write("long", 'jobs.a.run = "head -c 2000000 /dev/zero; echo last"')
    east, west = engines.serve("east", "west")
    west.start("net")
    following = west.spawn("log", "-f", "net/a", stdout=subprocess.PIPE)
    assert following.stdout.readline() == b"before\n"
    east.jobnet("switch")
    assert east.log("net/a") == b"before\n"
    east.touch("go")
    assert following.communicate()[0] == b"after\n"

    east.ended(east.start("long"))  # only its end is shared, so the standby must ask for this
    assert east.ask(GetLog("long/a", offset=2_000_000)).data == b"last\n"


def test_a_dead_engines_job_stays_running_until_that_engine_is_back(engines):
    engines.write("net", NET)
    east, west = engines.serve("east", "west")
    target = start_gated(east)
    east.crash()
    becomes(west, "active")
    until(lambda: "it began on east, where no engine runs" in west.view("net/a").reason)
    east.touch("go")
    east.serve()
    assert west.ended(target).status == "succeeded"
    assert roles(east)["east"] == "standby"
    assert (east.lines("ran"), west.lines("ran")) == (["a 1"], ["b 1"])


def test_a_job_whose_machine_has_no_engine_stalls_and_may_be_marked(engines):
    engines.settings('stall_after = "1s"')
    engines.write("net", NET)
    east, west = engines.serve("east", "west")
    target = start_gated(east)
    west.tell(Switch())
    becomes(west, "active")
    with pytest.raises(Refusal, match="is running"):
        west.tell(Mark(Status.SUCCEEDED, target="net/a"))
    east.stop()
    until(lambda: [problem.kind for problem in west.problems()] == ["stalled"])
    west.tell(Mark(Status.SUCCEEDED, target="net/a"))
    assert west.ended(target).status == "succeeded"


def test_a_standby_kills_its_own_job(engines):
    engines.write("net", NET)
    east, west = engines.serve("east", "west")
    target = start_gated(east)
    east.tell(Switch("west"))
    becomes(west, "active")
    west.tell(Kill(target=target))
    assert west.ended(target).status == "killed"


def test_a_frozen_engine_is_deposed_and_commits_nothing_more(engines):
    engines.settings(lease="1s")
    engines.write("net", NET)
    east, west = engines.serve("east", "west")
    target = start_gated(east)
    east.engine.send_signal(signal.SIGSTOP)
    east.touch("go")  # its exit, and so the launch of b, is the first thing that it will see
    becomes(west, "active")
    east.engine.send_signal(signal.SIGCONT)
    assert west.ended(target).status == "succeeded"
    becomes(east, "standby")
    assert (east.lines("ran"), west.lines("ran")) == (["a 1"], ["b 1"])


def test_files_that_differ_go_live_only_by_reload(engines):
    engines.write("net", 'jobs.a.run = "echo old >> ran"')
    east, west = engines.serve("east", "west")
    west.write("net", 'jobs.a.run = "echo new >> ran"')
    until(lambda: any("files on west differ" in fault for fault in west.faults()))
    assert east.faults() == []
    east.stop()
    becomes(west, "active")
    until(lambda: any("`jobnet reload`" in fault for fault in west.faults()))
    west.restart()
    west.ended(west.start("net"))
    west.tell(Reload())
    west.ended(west.start("net"))
    assert (west.lines("ran"), west.faults()) == (["old", "new"], [])


def test_run_is_refused_rather_than_run_another_version_of_its_file(engines):
    engines.settings('reload = "manual"')
    engines.write("net", 'jobs.a.run = "echo first >> ran"')
    east, west = engines.serve("east", "west")
    engines.write("net", 'jobs.a.run = "echo second >> ran"')
    west.jobnet("run", west.folder / "net.toml")
    file = west.write("net", 'jobs.a.run = "echo third >> ran"')
    assert "files on west differ" in west.jobnet("run", file, code=3).stderr
    east.stop()
    becomes(west, "active")
    assert "`jobnet reload`" in west.jobnet("run", file, code=3).stderr
    assert (east.lines("ran"), west.lines("ran")) == (["second"], [])


def test_a_standbys_older_file_is_noticed_and_stays_out_though_the_newest_has_a_mistake(engines):
    engines.settings('templates.unused.secrets.KEY = { env = "BANK_KEY" }')
    job = 'jobs.a.run = "echo VERSION ${BANK_KEY-hidden} $PLAIN >> ran"'
    engines.write("net", job.replace("VERSION", "old"))
    engines.write("both_wrong", 'initiates = "nonesuch"\njobs.a.run = "true"')
    (east,) = engines.serve("east")
    until(east.faults, "its first reading")
    west = engines.add("west")
    west.command = [sys.executable, "-P", "-c", RARE_LOOKS]
    west.write("only_here", 'jobs.a.run = "true"')
    west.serve(BANK_KEY="leaked", PLAIN="plain")
    until(lambda: any("(only_here); copy" in fault for fault in west.faults()))

    east.write("net", job.replace("VERSION", "new"))
    east.jobnet("reload", code=2)
    until(lambda: any("(only_here, net); copy" in fault for fault in west.faults()))
    east.write("net", "jobs.a.run = ")
    east.jobnet("reload", code=2)
    east.stop()
    until(lambda: any("(only_here, net); `jobnet reload`" in fault for fault in west.faults()))
    west.ended(west.start("net"))
    assert west.lines("ran") == ["new hidden plain"]  # the unused template's secret stays hidden


def test_equal_files_are_followed_again_after_a_take_over(engines):
    engines.write("net", 'jobs.a.run = "true"')
    east, west = engines.serve("east", "west")
    east.stop()
    becomes(west, "active")
    until(lambda: engines.server.sql(AWAITS_RELOAD, engines.database) == [])
    west.write("other", 'jobs.a.run = "true"')
    assert west.ended(until(lambda: west.start("other"))).status == "succeeded"


AWAITS_RELOAD = "SELECT FROM jobnet_rows WHERE name = 'shared' AND body LIKE '%awaits_reload%'"


def test_a_switch_needs_a_standby_and_takes_one_that_has_only_just_come(engines, site):
    (east,) = engines.serve("east")
    assert "no standby is ready" in east.jobnet("switch", code=3).stderr
    assert 'no standby "west"' in east.jobnet("switch", "west", code=2).stderr
    assert "standbys need `database`" in site.serve().jobnet("switch", code=3).stderr

    west = engines.add("west").serve()
    until(lambda: "west is a standby" in west.engine_log())
    east.tell(Switch("west"))
    becomes(west, "active")
