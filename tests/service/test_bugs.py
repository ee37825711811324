"""An exception, wherever it arises, is shown as a problem, and ends nothing else."""

import ast
import signal
import time
import zoneinfo
from pathlib import Path
from typing import get_args

import pytest

from engine.core.inputs import Input
from engine.model.commands import Freeze, Kill, Release, Reload, Thaw
from engine.model.errors import Refusal
from engine.store import witness
from tests.harness import REPOSITORY, gate, until
from tests.rigged import BYSTANDER, Rig

UTC_FILE = next(path for folder in zoneinfo.TZPATH if (path := Path(folder, "UTC")).exists())
VICTIMS = {
    "job": 'jobs.a.run = "echo ran >> runs"',
    "fails": 'jobs.a.run = "false"',
    "tests": 'jobs.a = { judge.file = "*.toml", then = "b" }\njobs.b.run = "true"',
    "sends": 'jobs.a.send_event = "go"',
    "waits": 'jobs.a.wait = "10ms"',
    "unusable": 'jobs.a.wait_file = "${NEVER_SET}"',
    "at_risk": 'jobs.a.run = "true"',
    "lists": 'jobs.a = { for_each.F.files = "*.toml", run = "true" }',
    "initiates": 'initiates = { jobnet = "x", host = "far" }\njobs.a.run = "true"',
    "remote": 'jobs.a = { run = "true", on = "far" }',
}


@pytest.fixture
def rig(site):
    site.write(BYSTANDER, 'keep = "1s"\njobs.a.run = "true"')
    rig = Rig(site)
    yield rig
    rig.take_tracebacks()


@pytest.fixture
def victims(site):
    """Jobnets that between them bring about every task and input. Their host never answers."""
    site.write("_settings", 'notify.run = "true"\nhosts.far.ssh = "far"')
    for name, text in VICTIMS.items():
        site.write(name, text)
    programs = site.root / "bin"
    programs.mkdir()
    (programs / "ssh").write_text("#!/bin/sh\necho 'no route to host' >&2\nexit 255\n")
    (programs / "ssh").chmod(0o755)
    zone = site.root / "localtime"
    zone.write_bytes(UTC_FILE.read_bytes())
    site.env |= {"PATH": f"{programs}:{site.env['PATH']}", "TZ": f":{zone}"}


def assert_bystander_runs(site):
    assert site.ended(site.start(BYSTANDER)).status == "succeeded"


def await_problem(site, words):
    def is_shown():
        return any(words in fault for fault in site.faults())

    until(is_shown, lambda: f"a problem with {words} (there are {site.faults()})")


def hold_up(site):
    site.engine.send_signal(signal.SIGSTOP)
    time.sleep(1.6)
    site.engine.send_signal(signal.SIGCONT)


# Background tasks.


def parts_in_source(package="engine/service"):
    """The names under which the service starts its tasks."""
    starters = ("start", "_start", "start_soon")
    parts = set()
    for file in (REPOSITORY / package).glob("*.py"):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Call) and ast.unparse(node.func).endswith(starters):
                parts |= {text.value for text in node.args if isinstance(text, ast.Constant)}
    return parts


VITAL_PARTS = ["the loop", "the socket", "starting", "catching up", "a job's attempt"]
OTHER_PARTS = [
    "noticing changed files",
    "the log",
    "tidying up",
    "reading the files",
    "asking git",
    "guarding the state",
    "pruning",
    "forecasting",
    "following the time zone",
    "replication",
    "verifying",
    "a monitor",
    "a file test",
    "listing files",
    "sending an event",
    "initiating on another host",
    "delivering notices",
    "a connection",
]


def test_every_task_is_among_those_that_are_tried():
    assert parts_in_source() == {*VITAL_PARTS, *OTHER_PARTS}


def test_jobs_run_while_all_other_tasks_keep_failing(site, rig, victims):
    site.serve()
    rig.set(tasks=OTHER_PARTS)
    targets = [site.start(name) for name in ("tests", "sends", "waits", "lists")]
    site.start("remote")
    site.start("initiates")
    for part in OTHER_PARTS:
        await_problem(site, f"{part} met a bug in jobnet (Injected(")
    assert_bystander_runs(site)

    rig.set()
    assert [site.ended(target).status for target in targets] == ["succeeded"] * 4
    site.restart()
    assert_bystander_runs(site)
    assert not any("met a bug" in fault for fault in site.faults())


def test_a_vital_task_is_started_again_and_loses_nothing(site, rig):
    def fails_until_logged(part, provoke=lambda: None):
        rig.set(tasks=[part])
        provoke()
        until(lambda: f"{part} met a bug" in site.engine_log())
        rig.set()
        await_problem(site, f"{part} met a bug")
        assert_bystander_runs(site)

    site.write("job", f'jobs.a.run = "echo ran >> runs; {gate("go")}; exit 5"')
    fails_until_logged("starting", site.serve)
    site.start("job")
    until(lambda: site.lines("runs"))
    for part in ("the loop", "the socket", "a job's attempt"):
        fails_until_logged(part)
    fails_until_logged("catching up", lambda: hold_up(site))
    site.touch("go")
    site.ended("job")
    assert (site.lines("runs"), site.view("job/a").code) == (["ran"], 5)
    site.restart()
    assert_bystander_runs(site)


# Inputs.


def starting(name):
    return lambda site: site.start(name)


def refused(command):
    def provoke(site):
        with pytest.raises(Refusal, match="met a bug"):
            site.tell(command)

    return provoke


def reading_a_new_file(site):
    site.write("new", VICTIMS["job"])
    refused(Reload())(site)


def editing_under_git(site):
    (site.folder / ".git").mkdir()
    site.write("tracked", 'jobs.a.run = "true"')


def removing_a_host_that_is_to_be_told(site):
    site.ended(site.start("initiates"))
    site.write("_settings", 'notify = { run = "true", on = "failed" }')


def risking_a_deadline(site):
    site.ended(site.start("at_risk"))  # without a history there is no forecast
    site.define("at_risk", f'deadline = "30m"\n{VICTIMS["at_risk"]}\njobs.b.wait = "1h"')
    site.start("at_risk")


def filling_the_history(site):
    for _ in range(11):
        assert_bystander_runs(site)


def doing_nothing(site):
    pass


# How each is brought about. It fails again and again, until the test lets it pass.
WHILE_SERVING = {
    "PruneRecords": doing_nothing,
    "Tick": doing_nothing,
    "CommandGiven": refused(Freeze()),
    "FilesRead": reading_a_new_file,
    "JobExited": starting("job"),
    "AttemptReported": starting("remote"),
    "FileProbed": starting("tests"),
    "FilesListed": starting("lists"),
    "EventSent": starting("sends"),
    "AttemptFailed": starting("unusable"),
    "Sighted": starting("waits"),
    "DeadlineAtRisk": risking_a_deadline,
    "NoticeHandled": starting("fails"),
    "InitiationAnswered": removing_a_host_that_is_to_be_told,
    "ZonesChanged": lambda site: (site.root / "localtime").touch(),
    "FellBehind": hold_up,
    "PruneJobnet": filling_the_history,
    "LogsRemoved": filling_the_history,
    "EditionsAttributed": editing_under_git,
}
AT_THE_START = ["EngineStarted", "StateRestored", "Resumed", "CaughtUp"]
ABOUT_TROUBLE = ["PartReported", "BugMet"]
WITH_A_SHARED_STATE = ["TicketNoted"]  # in tests/executors/remote/test_take_over.py


def test_every_kind_of_input_is_among_those_that_are_tried():
    tried = {*WHILE_SERVING, *AT_THE_START, *ABOUT_TROUBLE, "EngineStopping"}
    assert {kind.__name__ for kind in get_args(Input)} == {*tried, *WITH_A_SHARED_STATE}


def test_other_jobnets_go_on_while_one_kind_of_input_keeps_failing(site, rig, victims):
    site.write("_settings", 'notify = { run = "true", on = "failed" }\nhosts.far.ssh = "far"')
    rig.set(input="PruneRecords")
    site.serve()
    for kind, provoke in WHILE_SERVING.items():
        rig.set(input=kind)
        provoke(site)
        if kind != "CommandGiven":  # whoever gave it has been told
            await_problem(site, f"Injected('{kind}')")
        assert_bystander_runs(site)

    for name in ("job", "tests", "sends", "waits"):
        assert site.ended(name).status == "succeeded"
    assert "NEVER_SET" in site.ended("unusable").reason
    assert site.lines("runs") == ["ran"]
    rig.set(input="EngineStopping")
    engine = site.engine
    site.stop()
    assert engine.returncode == 0 and "Injected: EngineStopping" in site.engine_log()
    site.serve()
    assert_bystander_runs(site)
    assert not any("met a bug" in fault for fault in site.faults())


@pytest.mark.parametrize("kind", AT_THE_START)
def test_a_start_that_keeps_failing_says_so_and_the_next_works(site, rig, kind):
    site.write("job", f'jobs.a.run = "echo ran >> runs; {gate("go")}"')
    site.serve().start("job")
    until(lambda: site.lines("runs"))
    site.crash()
    if kind == "StateRestored":
        witness.Witness(site.state).write(witness.Testimony(commits=1000))
    rig.set(input=kind)
    site.serve()
    await_problem(site, f"Injected('{kind}')")

    rig.set()
    site.touch("go")
    site.restart()
    if kind == "StateRestored":
        await_problem(site, "treated as a restore")
        site.tell(Thaw())
    assert_bystander_runs(site)
    assert site.reaches("job/a", "succeeded") and site.lines("runs") == ["ran"]


@pytest.mark.parametrize("kind", ABOUT_TROUBLE)
def test_a_bug_in_the_report_of_a_bug_is_shown_too(site, rig, kind):
    site.write("job", VICTIMS["job"])
    site.serve()
    rig.set(input=kind, tasks=["pruning"], rules="job")
    site.start("job")
    await_problem(site, f"Injected('{kind}')")
    assert_bystander_runs(site)
    rig.set()
    assert site.restart().ended("job").status == "succeeded"


@pytest.mark.parametrize("remedy", ["release", "kill", "restart"])
def test_a_generation_whose_rules_fail_is_set_aside_alone(site, rig, remedy):
    site.write("job", f'{VICTIMS["job"]}\njobs.b = {{ run = "true", after = "a" }}')
    rig.set(rules="job")
    site.serve().start("job")
    (problem,) = until(site.problems)
    assert (problem.target, problem.kind) == ("job@1", "error") and "Injected" in problem.reason
    assert_bystander_runs(site)

    if remedy == "kill":
        site.tell(Kill(target="job"))
        assert site.ended("job").status == "killed"
        return
    rig.set()
    if remedy == "release":
        site.tell(Release(target="job"))
    else:
        site.restart()
    assert site.ended("job").status == "succeeded" and site.lines("runs") == ["ran"]
    assert not site.problems()


def test_a_receiver_that_raises_keeps_back_no_other_and_gets_its_notice_later(site, rig):
    site.write(
        "_settings",
        """
        [[notify]]
        on = "failed"
        run = "echo $JOBNET_TARGET >> first"
        [[notify]]
        on = "failed"
        run = "echo $JOBNET_TARGET >> second"
        """,
    )
    site.write("fails", VICTIMS["fails"])
    rig.set(receivers="first")
    site.serve().start("fails")
    await_problem(site, "Injected('receiver')")
    until(lambda: site.lines("second"))
    site.restart()
    assert_bystander_runs(site)
    rig.set()
    assert until(lambda: site.lines("first")) == ["fails@1"]
