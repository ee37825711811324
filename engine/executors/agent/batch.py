"""One attempt under Slurm: what the engine calls on the host that submits, and what the node runs.

Both see the attempt's folder (see `job`), and its files say how far the attempt has come:

    request      The request waits here, with its secrets, and not in Slurm's records.
    taken        A node has renamed `request` to this, and then replaced its text by the job id.
    withdrawn    The engine has renamed `request` to this, so the job never starts.
    submitted    sbatch has accepted the job.
    cancelled    The engine had Slurm end the job, since its keeper could take no signal.
    said         What Slurm itself printed for the job.

Only one rename of `request` can succeed. So a job runs once even if it was submitted twice, as
when sbatch's answer is lost. Its result is in its claim, and outlasts Slurm's short memory.
"""

from __future__ import annotations

import fcntl
import json
import os
import signal
import sys
import time
from contextlib import suppress
from typing import Any, TypedDict

from engine.executors.agent import claim, files, job, relay, slurm_commands
from engine.executors.agent.inbox import KILL_SIGNAL, Inbox
from engine.executors.agent.keeper import Keeper
from engine.executors.agent.request import Request, Result, not_started, stopped_before_start
from engine.executors.agent.slurm_commands import Row, SlurmError
from engine.shortages import is_shortage

# To Slurm the keeper is the batch shell, so `--signal=B:USR1` and its like reach the keeper, which
# passes them on. A kill therefore comes by a real-time signal that nobody else uses. Its number is
# noted in the folder; where none is, the job was submitted with a keeper that takes the usual one.
_KILL_SIGNAL_ON_NODE = 47
_PASSED_ON = (
    signal.SIGHUP,
    signal.SIGINT,
    signal.SIGQUIT,
    signal.SIGTERM,
    signal.SIGUSR1,
    signal.SIGUSR2,
    signal.SIGALRM,
    signal.SIGURG,
    signal.SIGXCPU,
)
_LONGEST_NOTE = 2**16
_BETWEEN_LAUNCHES = 1.0  # while the node has no process to spare


class Seen(TypedDict):
    """What a job's folder shows, with no question to Slurm."""

    taken_by: str  # Slurm's job id
    is_kept: bool  # a keeper holds its claim
    log_size: int
    stuck: str
    stamp: str  # this changes when Slurm probably has news of the job


class Survey(TypedDict):
    seen: dict[str, Seen]  # by folder
    rows: dict[str, list[Row]] | None  # by folder; None if Slurm was not asked or did not answer
    trouble: str  # why it did not answer


class Ending(TypedDict):
    """What is known of a job that Slurm has done with."""

    withdrawn: bool
    result: Result | None
    said: str
    cancelled: str  # "killed" or "timed_out", if the engine had Slurm end it


def submit(
    folder: str, boot: str, fields: dict[str, Any], options: list[str], python: str
) -> Result | None:
    """Submit the job unless that has been done. Returns a result if it will never start."""
    request = job.localize(fields, folder, boot)
    if not os.path.isdir(folder):
        return {"lost": job.GONE}
    with open(f"{folder}/lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        present = set(os.listdir(folder))
        if present & {"submitted", "taken"}:
            return None
        is_first_try = not present & {"request", "withdrawn"}
        if is_first_try:
            files.replace_private(f"{folder}/request", json.dumps(request._asdict()))

        result = _reason_not_to_submit(request, was_withdrawn="withdrawn" in present)
        if result is None:
            if is_first_try or _job_name(folder) not in slurm_commands.list_jobs():
                result = _sbatch(folder, options, python, lock.fileno())
        if result and withdraw(folder):
            return result
        files.write_private(f"{folder}/submitted", "")
    return None


def withdraw(folder: str) -> bool:
    """Try to take the request back. Returns whether the job has surely not started, nor will."""
    with suppress(FileNotFoundError):
        os.rename(f"{folder}/request", f"{folder}/withdrawn")
        files.write_private(f"{folder}/withdrawn", "")
    return os.path.exists(f"{folder}/withdrawn")


def survey(stamps: dict[str, str], ask_slurm: bool) -> Survey:
    """Look at these jobs' folders. Slurm is asked, once for all, also if a stamp has changed."""
    seen = {folder: _look_at(folder) for folder in stamps}
    if not ask_slurm and not has_news(stamps, seen):
        return {"seen": seen, "rows": None, "trouble": ""}
    try:
        jobs = slurm_commands.list_jobs()
    except OSError as error:
        return {"seen": seen, "rows": None, "trouble": str(error)}
    rows = {folder: jobs.get(_job_name(folder), []) for folder in stamps}
    return {"seen": seen, "rows": rows, "trouble": ""}


def has_news(stamps: dict[str, str], seen: dict[str, Seen]) -> bool:
    return any(seen[folder]["stamp"] != stamp for folder, stamp in stamps.items())


def signal_keeper(folder: str) -> None:
    """Have the keeper kill the job. A plain scancel would give Slurm's grace and not the job's."""
    job_id = _taken_by(folder)
    if job_id:
        number = _read_note(f"{folder}/kill-signal") or int(KILL_SIGNAL)
        slurm_commands.scancel("--batch", f"--signal={number}", job_id)


def cancel(folder: str, job_id: str, killed: bool) -> None:
    """Have Slurm end a job that is suspended. Its keeper is too, and can do nothing."""
    files.write_private(f"{folder}/cancelled", "killed" if killed else "timed_out")
    slurm_commands.scancel(job_id)


def conclude(folder: str) -> Ending:
    called = time.time()
    return {
        "withdrawn": withdraw(folder),
        "result": job.result_in(folder, called),
        "said": _read_note(f"{folder}/said"),
        "cancelled": _read_note(f"{folder}/cancelled"),
    }


def clean_up(name: str, folder: str) -> bool:
    """As `job.clean_up`. A job that was withdrawn is also taken out of Slurm's queue."""
    if folder and withdraw(folder):
        with suppress(FileNotFoundError):  # there is no Slurm here, so nothing was submitted
            slurm_commands.scancel(f"--name={_job_name(folder)}")
    return job.clean_up(name)


def run_on_node(folder: str) -> None:
    """The batch script's work. It exits with the job's code, for Slurm's own records."""
    relay.restore_environment()
    inbox = Inbox(None, kill_signal=_KILL_SIGNAL_ON_NODE, passed_on=_PASSED_ON)
    keeper = Keeper(inbox)
    os.rename(f"{folder}/request", f"{folder}/taken")
    with open(f"{folder}/taken") as file:
        request = job.from_home(Request.from_json(json.load(file)))._replace(attended=False)
    files.write_private(f"{folder}/taken", os.environ["SLURM_JOB_ID"])
    while True:
        try:
            sys.exit(keeper.keep(request).get("code", 1))
        except OSError as error:
            if not is_shortage(error):
                sys.exit(f"jobnet: cannot launch the job: {error.strerror}")
        inbox.wait(_BETWEEN_LAUNCHES)


def _reason_not_to_submit(request: Request, was_withdrawn: bool) -> Result | None:
    if not request.may_start:
        return {"lost": request.lost}
    if request.killed or request.is_overdue():
        return stopped_before_start(request.killed)
    if was_withdrawn:
        return not_started("Slurm did not take the job")
    return None


def _sbatch(folder: str, options: list[str], python: str, lock: int) -> Result | None:
    """Returns a result if Slurm refuses the job, and raises `OSError` if it may take it later."""
    ours = [  # after the user's, so that these win
        f"--job-name={_job_name(folder)}",
        "--no-requeue",
        f"--chdir={folder}",
        "--output=said",
        "--error=said",
        "--open-mode=append",
    ]
    files.write_private(f"{folder}/kill-signal", str(_KILL_SIGNAL_ON_NODE))
    try:
        slurm_commands.sbatch(options + ours, _script(folder, python), lock)
    except FileNotFoundError:
        return not_started("there is no sbatch on the PATH of the host that submits")
    except SlurmError as error:
        if error.is_temporary:
            raise
        return not_started(str(error))
    return None


def _script(folder: str, python: str) -> str:
    """A batch script that carries the whole agent, as the relay here has received it."""
    lines = [f"relay.load({name!r}, {source!r})" for name, source in relay.sources.items()]
    lines.append(f"sys.modules[{__name__!r}].run_on_node({folder!r})")
    program = relay.program(relay.sources[relay.__name__], then="\n".join(lines))
    return f"#!/bin/bash\nexec {relay.command(python)} <<'END'\n{program}\nEND\n"


def _look_at(folder: str) -> Seen:
    taken_by = _taken_by(folder)
    is_kept = claim.is_locked(f"{folder}/claim")
    has_result = False
    with suppress(FileNotFoundError):
        has_result = claim.read_result(f"{folder}/claim") is not None
    slurm_spoke = bool(_read_note(f"{folder}/said"))
    return {
        "taken_by": taken_by,
        "is_kept": is_kept,
        "log_size": job.log_size(folder),
        "stuck": claim.read_stuck(f"{folder}/claim"),
        "stamp": json.dumps([taken_by, is_kept, has_result, slurm_spoke]),
    }


def _job_name(folder: str) -> str:
    """By its name a submission is found again when sbatch's answer was lost."""
    return f"jobnet-{os.path.basename(folder)}"


def _taken_by(folder: str) -> str:
    text = _read_note(f"{folder}/taken")
    return text if text.isdigit() else ""


def _read_note(path: str) -> str:
    with suppress(FileNotFoundError), open(path, errors="replace") as file:
        return file.read(_LONGEST_NOTE)
    return ""
