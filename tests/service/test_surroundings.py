"""The clock, the time zone and the socket's file change under an engine, or it is PID 1."""

import mailbox
import os
import signal
import time
import zoneinfo
from datetime import UTC, datetime
from pathlib import Path

import pytest

from engine.api.queries import GetBoard, GetPlan, GetPulse
from engine.model.commands import PostEvent, Reload
from engine.model.durations import HOUR, MINUTE
from tests.harness import JOBNET, require_namespaces, until
from tests.rigged import Rig

WORK = 'jobs.work.run = "echo $JOBNET_DATE >> runs"'


def whole_minute_in(seconds):
    return (time.time() + seconds) // MINUTE * MINUTE


def daily_at(instant):
    return f'schedule.at = "{datetime.fromtimestamp(instant, UTC):%H:%M}"'


def set_clock(site, rig, instant):
    """Returns once the engine has ticked at that time."""
    rig.set(clock=instant - time.time())
    stepped = time.monotonic()
    until(lambda: time.monotonic() - stepped > site.ask(GetPulse()) + 0.05)


def test_a_new_wait_takes_no_old_event_after_the_clock_has_stepped_back(site):
    rig = Rig(site)
    site.write("net", 'jobs.a = { wait_event = "go", timeout = "50s", pass.WHICH = "message" }')
    site.write("other", 'jobs.a.wait = "100ms"')
    site.serve().tell(PostEvent("go", message="old"))
    site.restart()
    rig.set(clock=-MINUTE)
    site.start("net")
    site.ended(site.start("other"))
    assert site.view("net/a").status == "running"
    site.tell(PostEvent("go", message="new"))
    assert site.ended("net").status == "succeeded"


def test_a_start_runs_though_its_file_was_absent_at_its_time(site):
    rig = Rig(site)
    start = whole_minute_in(HOUR)
    file = site.write("net", f"{daily_at(start)}\n{WORK}")
    site.serve()
    set_clock(site, rig, start - 9)
    file.rename(site.root / "away")
    site.tell(Reload())
    set_clock(site, rig, start + 9)
    assert not site.lines("runs") and "missing" in site.faults()[0]
    (site.root / "away").rename(file)
    site.tell(Reload())
    until(lambda: site.lines("runs"))
    assert site.ended("net@1").status == "succeeded"
    assert len(site.lines("runs")) == 1 and not site.problems()


def test_a_start_that_is_caught_up_takes_what_came_in_the_outage_after_its_time(site):
    rig = Rig(site)
    box = mailbox.Maildir(site.folder / "Maildir")
    site.write(
        "net",
        f"""
        {daily_at(whole_minute_in(-HOUR))}
        jobs.event = {{ wait_event = "go", pass.EVENT = "message" }}
        jobs.mail = {{ wait_mail.url = "Maildir", pass.MAIL = "subject" }}
        jobs.work = {{ after = ["event", "mail"], run = 'echo "$EVENT, $MAIL"' }}
        """,
    )
    sender = site.write("sender", 'jobs.a.send_event = { id = "go", message = "in the outage" }')
    rig.set(clock=-2 * HOUR)
    site.serve().tell(PostEvent("go", message="too early"))
    early = mailbox.MaildirMessage("Subject: too early\n\n")
    early.set_date(time.time() - 2 * HOUR)
    early.set_subdir("cur")  # in new/, the time of its delivery would count
    box.add(early)
    site.stop()

    rig.set(clock=-10 * MINUTE)
    site.jobnet("run", sender)
    box.add("Subject: in the outage\n\n")
    rig.set()
    assert site.serve().ended("net@1").status == "succeeded"
    assert site.log("net@1/work") == b"in the outage, in the outage\n"


def zone_file(name):
    return next(path for folder in zoneinfo.TZPATH if (path := Path(folder, name)).exists())


@pytest.mark.parametrize("change", ["link", "file", "data"])
def test_a_schedule_follows_a_change_of_the_zone_or_of_its_data(site, change):
    """The machine's zone is a link or a copy, as /etc/localtime is; or a jobnet names its own."""
    rig = Rig(site)
    file = site.root / "zones/Here"
    file.parent.mkdir()

    def install(name):
        draft = file.with_name("draft")
        if change == "link":
            draft.symlink_to(zone_file(name))
        else:
            draft.write_bytes(zone_file(name).read_bytes())
        draft.replace(file)

    install("UTC")
    start = whole_minute_in(5 * HOUR)
    if change == "data":
        site.env["PYTHONTZPATH"] = os.pathsep.join([str(file.parent), *zoneinfo.TZPATH])
        site.write("net", f'timezone = "Here"\n{daily_at(start)}\n{WORK}')
    else:
        site.env["TZ"] = f":{file}"
        site.write("net", f"{daily_at(start)}\n{WORK}")
    site.serve()
    assert site.view("net@next").planned == start

    install("Etc/GMT-4")
    until(lambda: site.view("net@next").planned == start - 4 * HOUR, lambda: site.view("net@next"))
    assert site.ask(GetPlan("net"))[0].time == start - 4 * HOUR
    rig.set(clock=start - 4 * HOUR - time.time())
    until(lambda: site.lines("runs"))
    set_clock(site, rig, start + MINUTE)
    assert len(site.history("net")) == len(site.lines("runs")) == 1, site.history("net")
    assert not site.problems()


def test_an_engine_listens_again_when_its_sockets_file_is_deleted(site):
    site.write("net", WORK)
    site.serve()
    (site.state / "socket").unlink()
    site.jobnet("start", "net", "--wait")
    until((site.state / "socket").exists)
    assert site.ask(GetBoard(glance=True)).pid == site.engine.pid


def children_of(pid):
    threads = Path(f"/proc/{pid}/task").iterdir()
    return [int(child) for task in threads for child in (task / "children").read_text().split()]


def test_as_pid_1_it_reaps_orphans_and_ends_its_jobs_in_order(site):
    require_namespaces()
    site.write("orphans", """jobs.a.run = 'for _ in 1 2 3; do cat fifo & done >/dev/null 2>&1'""")
    site.write(
        "net",
        """
        jobs.a.run = 'trap "echo TERM >> got; exit 9" TERM; echo >> runs; sleep 300 & wait'
        jobs.a.retry = { count = 1, delay = "0s" }
        jobs.b = { after = "a", run = "true" }
        """,
    )
    os.mkfifo(site.folder / "fifo")
    site.command = ["unshare", "--pid", "--fork", "--mount-proc", "--kill-child", JOBNET]
    with (site.root / "engine.err").open("ab") as log:
        container = site.spawn("--no-ui", stderr=log)
    site.command = [JOBNET]
    site.ended(until(lambda: site.start("orphans")))
    (init,) = children_of(container.pid)
    until(lambda: len(children_of(init)) == 4)
    with (site.folder / "fifo").open("r+b", buffering=0):
        pass
    until(lambda: len(children_of(init)) == 1)

    site.start("net")
    until(lambda: site.lines("runs"))
    os.kill(init, signal.SIGTERM)
    assert container.wait(30) == 0
    job = site.json("status", "net")["units"]["a"]
    assert (job["status"], job["code"], site.lines("got")) == ("killed", 9, ["TERM"]), job
    site.serve()
    assert len(site.lines("runs")) == 1
    assert [problem.target for problem in site.problems()] == ["net@1"] and site.faults()
