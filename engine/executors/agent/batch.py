"""An attempt under Slurm: on the host that submits it, and then on its node. Both see its folder.

The request, with its secrets, waits in a file there and not in Slurm's records. Whoever renames
that file has the job: a node takes it, or we withdraw it. So a submission that is made twice,
because the first brought no answer, runs once.
"""

from __future__ import annotations

import fcntl
import json
import os
import re
import shlex
import subprocess
import sys
from contextlib import suppress
from typing import Any

from engine.executors.agent import job, keeper, relay

_PASSING = re.compile(
    "Unable to contact slurm controller|Socket timed out|Zero Bytes were|temporarily un|in standby mode"
    "|Communication connection failure|Connection re(set|fused)|Transport endpoint|Unexpected (missing socket|message)",
    re.IGNORECASE,
)
_ROW = re.compile(
    r"(?P<name>jobnet-\w+)\|(?P<id>\d+)\|(?P<state>\w+)\|(?P<nodes>[^|]*)\|(?P<reason>.*)"
)


def _slurm(*argv: str, script: str = "", lock: tuple[int, ...] = ()) -> str:
    # The user's own defaults for these could hide our jobs.
    env = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("SQUEUE_", "SCANCEL_", "SINFO_"))
    }
    done = subprocess.run(
        argv, input=script, capture_output=True, errors="replace", env=env, pass_fds=lock
    )
    if done.returncode:
        said = [
            line.replace(f"{argv[0]}: error: ", "")
            for line in done.stderr.strip().splitlines()[-2:]
        ]
        raise OSError(f"{argv[0]}: {'; '.join(said)[:400] or f'exit {done.returncode}'}")
    return done.stdout


def _queue() -> dict[str, list[dict[str, str]]]:
    """By name. Slurm keeps ended jobs for a few minutes."""
    found: dict[str, list[dict[str, str]]] = {}
    listing = _slurm(
        "squeue",
        "--noheader",
        "--all",
        "--states=all",
        f"--user={os.getuid()}",
        "-o",
        "%j|%A|%T|%N|%r",
    )
    for line in listing.splitlines():
        if row := _ROW.fullmatch(line):
            found.setdefault(row["name"], []).append(row.groupdict())
    return found


def _name(folder: str) -> str:
    return f"jobnet-{os.path.basename(folder)}"


def _write(path: str, text: str) -> None:
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as file:
        file.write(text)


def _read(path: str) -> str | None:
    try:
        with open(path, errors="replace") as file:
            return file.read(2**16)
    except FileNotFoundError:
        return None


def withdraw(folder: str) -> bool:
    """Returns whether it has surely not started, and never will."""
    with suppress(FileNotFoundError):
        os.rename(f"{folder}/request", f"{folder}/withdrawn")
        _write(f"{folder}/withdrawn", "")
    return os.path.exists(f"{folder}/withdrawn")


def _script(folder: str) -> str:
    loads = "".join(f"relay.load({name!r}, {text!r})\n" for name, text in relay.sources.items())
    program = relay.program(
        relay.sources[relay.__name__], f"{loads}sys.modules[{__name__!r}].run({folder!r})"
    )
    return f"#!/bin/bash\nexec {shlex.join(('python3', *relay.PYTHON))} <<'END'\n{program}\nEND\n"


def submit(folder: str, boot: str, request: keeper.Json, options: list[str]) -> keeper.Json | None:
    """Returns a result if that is the end of it."""
    job.localize(request, folder, boot)
    if not os.path.isdir(folder):
        return {"lost": job.GONE}
    with open(f"{folder}/lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # sbatch holds it too, if we are killed
        present = set(os.listdir(folder))
        if present & {"submitted", "taken"}:
            return None
        is_new = not present & {"request", "withdrawn"}
        if is_new:
            _write(f"{folder}/draft", json.dumps(request))
            os.rename(f"{folder}/draft", f"{folder}/request")
        if not request["may_start"]:
            result: keeper.Json = {"lost": request["lost"]}
        elif request["killed"]:
            result = {"killed": True}
        elif request["due"] is not None and request["timeout"] <= 0:
            result = {"timed_out": True}
        elif "withdrawn" in present:
            result = {"error": "Slurm did not take the job"}
        elif is_new or _name(folder) not in _queue():
            result = _sbatch(folder, options, lock.fileno())
        else:
            result = {}
        if result and withdraw(folder):
            return result
        _write(f"{folder}/submitted", "")
    return None


def _sbatch(folder: str, options: list[str], lock: int) -> keeper.Json:
    ours = (
        f"--job-name={_name(folder)}",
        "--no-requeue",
        f"--chdir={folder}",
        "--output=said",
        "--error=said",
    )
    try:
        _slurm(
            "sbatch", *options, *ours, "--open-mode=append", script=_script(folder), lock=(lock,)
        )
    except FileNotFoundError:
        return {"error": "there is no sbatch on the PATH of the host that submits"}
    except OSError as error:
        if _PASSING.search(str(error)):
            raise
        return {"error": str(error)}
    return {}


def _taker(folder: str) -> str:
    text = _read(f"{folder}/taken") or ""
    return text if text.isdigit() else ""


def survey(folders: list[str]) -> dict[str, Any]:
    """One question to Slurm for all jobs. While it does not answer, their logs can still be followed."""
    try:
        queue, trouble = _queue(), ""
    except OSError as error:
        queue, trouble = {}, str(error)
    jobs = {
        folder: {
            "rows": queue.get(_name(folder), []),
            "taken_by": _taker(folder),
            "log_size": job.log_size(folder),
        }
        for folder in folders
    }
    return {"trouble": trouble, "jobs": jobs}


def signal_keeper(folder: str) -> None:
    """A plain scancel would give Slurm's grace and not the job's."""
    _slurm(
        "scancel", f"--user={os.getuid()}", f"--name={_name(folder)}", "--batch", "--signal=USR1"
    )


def conclude(folder: str) -> dict[str, Any]:
    """For a job that Slurm has done with."""
    return {
        "withdrawn": withdraw(folder),
        "result": job.result_in(folder),
        "said": _read(f"{folder}/said") or "",
    }


def clean_up(name: str, folder: str) -> bool:
    if folder and withdraw(folder):
        with suppress(FileNotFoundError):
            _slurm("scancel", f"--user={os.getuid()}", f"--name={_name(folder)}")
    return job.clean_up(name)


def standing(partition: str) -> dict[str, Any]:
    counts = _slurm(
        "sinfo", "--noheader", "-o", "%C", *([f"--partition={partition}"] if partition else [])
    ).split()
    if not counts:
        raise OSError(f'Slurm has no partition "{partition}"')
    allocated, idle = map(int, counts[0].split("/")[:2])
    return {"load": allocated, "cpus": allocated + idle}


def run(folder: str) -> None:
    """On the node. Slurm's own records get the job's exit code."""
    relay.restore_environment()
    guest = job.Guest(None)
    os.rename(f"{folder}/request", f"{folder}/taken")
    with open(f"{folder}/taken") as file:
        request = json.load(file)
    _write(f"{folder}/taken", os.environ["SLURM_JOB_ID"])
    result = guest.keep(dict(request, attended=False))
    if "unclaimed" in result:
        sys.exit(f"jobnet: cannot launch the job: {result['unclaimed']}")
    sys.exit(result.get("code", 1))
