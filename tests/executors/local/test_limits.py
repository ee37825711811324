"""A plain user's engine that runs out of processes or descriptors, or may not signal a job."""

import errno
import os
import signal
import threading
from pathlib import Path

import pytest
import trio

from engine.executors.shortage import in_thread, patiently
from engine.model.commands import Kill
from engine.model.effects import ReportKind
from tests.executors.running import stalls
from tests.harness import until

JOBS = 30


def waiting(site):
    return [unit for unit in site.view("net").units if "waiting, since" in unit.reason]


def fork_server(site):
    threads = Path(f"/proc/{site.engine.pid}/task").iterdir()
    (pid,) = "".join((thread / "children").read_text() for thread in threads).split()
    return pid


@pytest.mark.parametrize("lacking", ["ulimit -u", "ulimit -n"])
def test_launches_wait_say_so_can_be_killed_and_go_on(users_site, lacking):
    site = users_site
    os.mkfifo(site.folder / "gate")
    site.write("_settings", f"max_jobs = {JOBS}")
    site.write("warm", 'jobs.a = { run = "true" }')
    work = "echo $JOBNET_UNIT >> runs; read -r < gate"  # it needs no process but its own
    site.write("net", "".join(f'jobs.j{n}.run = "{work}"\n' for n in range(JOBS)))
    site.serve().ended(site.start("warm"))
    if lacking == "ulimit -u":
        threads = len(os.listdir(f"/proc/{site.engine.pid}/task"))
        site.limit(fork_server(site), f"--nproc={threads + 24}:")
    else:
        descriptors = len(os.listdir(f"/proc/{site.engine.pid}/fd"))
        site.limit(site.engine.pid, f"--nofile={descriptors + 24}:")

    site.start("net")
    until(lambda: site.lines("runs") and len(waiting(site)) + len(site.lines("runs")) == JOBS)
    victim = waiting(site)[-1]
    assert lacking in victim.reason and victim.status == "running"
    site.tell(Kill(target=f"net/{victim.path}"))
    site.reaches(f"net/{victim.path}", "killed")

    with open(os.open(site.folder / "gate", os.O_RDWR), "wb", buffering=0) as gate:
        gate.write(b"\n" * JOBS)
        site.ended("net")
    others = {f"j{n}" for n in range(JOBS)} - {victim.path}
    assert {site.view(f"net/{name}").status for name in others} == {"succeeded"}
    assert sorted(set(site.lines("runs")) - {victim.path}) == sorted(others)
    assert len(site.lines("runs")) == len(set(site.lines("runs")))


@pytest.mark.parametrize("limit", ["--nproc", "--nofile"])
def test_an_idle_engine_outlives_a_limit_and_takes_up_what_was_saved_meanwhile(users_site, limit):
    site = users_site
    site.write("_settings", 'notify.run = "true"')
    pid = site.serve().engine.pid
    site.limit(pid, f"{limit}=1:")
    site.write(
        "net",
        """
        start.events.file.wait_file = { path = "*.csv", settle = "0s" }
        jobs.a.run = "echo >> runs"
        """,
    )
    site.touch("in.csv")
    until(lambda: len(site.engine_log().splitlines()) > 1)  # it has tried to look
    site.limit(pid, f"{limit}=1000:")
    until(lambda: site.lines("runs") and not site.faults(), site.faults)


def test_work_that_needs_a_thread_waits_for_one(monkeypatch):
    reports = []
    start_thread = trio.lowlevel.start_thread_soon

    def no_thread(*_, **__):
        raise RuntimeError("can't start new thread")

    async def report(given):
        reports.append(given and given.kind)
        monkeypatch.setattr("trio._threads.start_thread_soon", start_thread)

    monkeypatch.setattr("trio._threads.start_thread_soon", no_thread)
    with pytest.raises(OSError) as refusal:
        trio.run(in_thread, print)
    assert refusal.value.errno == errno.EAGAIN
    assert trio.run(patiently, report, threading.get_ident) != threading.get_ident()
    assert reports == [ReportKind.NO_RESOURCES, None]


def test_a_timeout_that_cannot_take_effect_names_the_process_also_after_a_restart(users_site):
    site = users_site
    site.write(
        "net",
        """
        stall_after = "100ms"
        [jobs.a]
        run = "setpriv --reuid=daemon sleep 300 & echo $! > pid; wait"
        timeout = "1s"
        kill_grace = "100ms"
        """,
    )
    site.serve().start("net")
    pid = int(until(lambda: site.lines("pid"))[0])
    stuck = f"cannot stop process {pid} (sleep, of user daemon): not permitted"
    until(lambda: stuck in site.view("net/a").reason, lambda: site.view("net/a"))
    site.restart()
    until(lambda: stuck in site.view("net/a").reason, lambda: site.view("net/a"))
    assert site.view("net/a").status == "running"
    until(lambda: any(stuck in reason for reason in stalls(site)), lambda: stalls(site))
    os.kill(pid, signal.SIGKILL)
    assert site.reaches("net/a", "failed").reason == "timed out after 1s"
