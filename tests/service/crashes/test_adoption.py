"""The engine, the fork server, the keeper and the machine each die under a running job."""

import json
import os
import signal
import sqlite3
import subprocess
import time
from contextlib import closing
from pathlib import Path

import pytest

from engine.executors.agent import processes
from engine.model.commands import Hold, Kill, Reload, Rerun
from tests.harness import gate, is_alive, until

JOB = f"echo $$ $PPID >> ran; echo before; {gate('go')}; echo V=kept >> $JOBNET_OUTPUT; exit 3"
NET = f"""
[jobs.n.jobs.a]
run = '{JOB}'
fail_above = 3
kill_grace = "200ms"
KEYS
[jobs.z]
after = "n"
run = 'echo "z $V" >> after'
"""


def running(site, keys=""):
    """Returns the pids of the job and of its keeper."""
    site.write("net", NET.replace("KEYS", keys))
    site.serve().start("net")
    until(lambda: site.log("net/n/a") == b"before\n")
    return [int(pid) for pid in site.lines("ran")[0].split()]


def end(*pids):
    for pid in pids:
        os.kill(pid, signal.SIGKILL)
    until(lambda: not any(map(is_alive, pids)))


def parent_of(pid):
    return int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
@pytest.mark.parametrize("ends_meanwhile", [False, True])
def test_one_run_its_true_code_and_the_successor_once(site, how, ends_meanwhile):
    job, its_keeper = running(site)
    site.stop(how)
    assert is_alive(job) and site.json("status", "net")["units"]["n/a"]["status"] == "running"
    if ends_meanwhile:
        site.touch("go")
        until(lambda: not is_alive(its_keeper))
    site.serve().touch("go")
    assert (site.ended("net").status, site.view("net/n/a").code) == ("succeeded", 3)
    assert (len(site.lines("ran")), site.lines("after")) == (1, ["z kept"])
    until(lambda: not list((site.state / "spool").iterdir()))


def test_an_adopted_job_can_be_killed(site):
    job, _ = running(site)
    site.restart().restart().tell(Kill(target="net/n/a"))
    site.reaches("net/n/a", "killed")
    assert not is_alive(job)


def test_a_timeout_holds_with_no_engine(site):
    job, _ = running(site, 'timeout = "4s"')
    site.crash()
    until(lambda: not is_alive(job))
    assert site.serve().reaches("net/n/a", "failed").reason == "timed out after 4s"


def test_a_job_that_ended_in_time_does_not_time_its_jobnet_out_afterwards(site):
    site.write("net", f"timeout = '4s'\njobs.a.run = 'echo $PPID > pid; {gate('go')}'")
    site.serve().start("net")
    its_keeper, started = until(lambda: site.lines("pid"))[0], site.view("net").started
    site.crash()
    site.touch("go")
    until(lambda: not is_alive(its_keeper) and time.time() > started + 4.2)
    assert site.serve().ended("net").status == "succeeded"


def test_with_engine_keeper_and_job_killed_it_is_unknown_and_the_slot_is_free(site):
    site.write("_settings", "max_jobs = 1")
    job, its_keeper = running(site)
    site.crash()
    end(its_keeper, job)
    site.serve().reaches("net/n/a", "unknown")
    assert site.statuses("net") == {"n": "failed", "n/a": "unknown", "z": "blocked"}
    site.touch("go")
    assert site.ended(site.start("net")).status == "succeeded"
    site.tell(Rerun(unknown=True, target="net@1"))
    assert site.ended("net@1").status == "succeeded"


@pytest.mark.parametrize("then", ["it ends", "it is killed"])
def test_a_job_whose_keeper_was_killed_keeps_its_slot_while_it_lives(site, then):
    site.write("_settings", "max_jobs = 1")
    site.write("other", "jobs.a.run = 'true'")
    job, its_keeper = running(site)
    end(its_keeper)
    (claim,) = (path for path in (site.state / "spool").iterdir() if path.suffix != ".out")
    until(
        lambda: json.loads(claim.read_bytes()[:512])["pid"] != its_keeper, "another keeper's watch"
    )
    site.start("other")
    assert (site.view("net/n/a").status, site.view("other/a").status) == ("running", "queued")
    assert "still running" in site.jobnet("rerun", "net/n/a", code=3).stderr
    site.touch("go") if then == "it ends" else site.tell(Kill(target="net/n/a"))
    site.reaches("net/n/a", "unknown" if then == "it ends" else "killed")
    assert not is_alive(job) and site.ended("other").status == "succeeded"


def test_a_dead_fork_server_and_dead_idle_keepers_are_replaced(site):
    _, its_keeper = running(site)
    end(parent_of(its_keeper))
    site.touch("go")
    assert site.ended("net").status == "succeeded"
    end(its_keeper)
    assert site.ended(site.start("net")).status == "succeeded"


def rewrite_claim(site, **fields):
    (claim,) = (path for path in (site.state / "spool").iterdir() if path.suffix != ".out")
    content = claim.read_bytes()
    claim.write_bytes(
        json.dumps(json.loads(content[:512]) | fields).encode().ljust(512) + content[512:]
    )
    return claim


def test_a_process_that_has_since_got_the_pid_is_left_alone(site):
    job, its_keeper = running(site)
    site.tell(Hold(target="net/z"))
    site.crash()
    end(its_keeper, job)
    with subprocess.Popen(["sleep", "300"], env=site.env) as stranger:
        rewrite_claim(site, pid=stranger.pid, job=stranger.pid)
        site.serve().jobnet("kill", "net", code=None)
        assert site.ended("net").status == "failed" and stranger.poll() is None
        stranger.kill()


@pytest.mark.parametrize("claim_survives", [True, False])
@pytest.mark.parametrize("retry", ["", "retry = { count = 1, delay = '0s', on_unknown = true }"])
def test_a_reboot_gives_unknown_even_if_the_claim_never_reached_the_disk(
    site, claim_survives, retry
):
    job, its_keeper = running(site, retry)
    site.crash()
    end(its_keeper, job)
    claim = rewrite_claim(site, boot="an earlier boot")
    if not claim_survives:
        claim.unlink()
    with closing(sqlite3.connect(site.state / "state.db")) as database, database:
        database.execute(
            "UPDATE units SET body = replace(body, ?, 'an earlier boot')", (processes.boot_id(),)
        )
    site.touch("go")
    view = site.serve().ended("net")
    expected = (
        ("succeeded", "", 2) if retry else ("failed", "n/a: its host restarted while it ran", 1)
    )
    assert (view.status, view.reason, len(site.lines("ran"))) == expected


def test_holds_waits_and_retry_timers_go_on_through_a_reload_and_a_restart(site):
    text = """
    jobs.held = { run = "true", after = "wait" }
    jobs.wait.wait = "3s"
    jobs.retry = { run = '[ $JOBNET_ATTEMPT = 2 ]', retry = { count = 1, delay = "3s" } }
    jobs.long = { run = "false", retry = { count = 1, delay = "1h" } }
    """
    site.write("net", text)
    site.serve().start("net")
    site.tell(Hold(target="net/held"))
    until(lambda: "retry 1 of 1" in site.view("net/long").reason)
    site.write("net", text + 'jobs.new.run = "true"')
    site.tell(Reload())
    site.restart().reaches("net/held", "held")
    waited, retried = site.view("net/wait"), site.reaches("net/retry", "succeeded")
    assert (waited.attempts, retried.attempts) == (1, 2)
    assert waited.ended - waited.started >= 3 and retried.ended - retried.started >= 3
    assert (site.view("net/long").status, list(site.statuses("net"))) == (
        "waiting",
        ["held", "wait", "retry", "long"],
    )
