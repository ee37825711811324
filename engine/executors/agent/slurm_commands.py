"""Runs Slurm's own commands on the host that submits, and reads their answers."""

from __future__ import annotations

import os
import re
import subprocess
from typing import Any, TypedDict

# Slurm's commands take variables of the login as options. A site's SBATCH_ACCOUNT or SBATCH_QOS is
# welcome. These could hide our jobs, send them elsewhere, multiply them or keep sbatch from ending.
_DROPPED_VARIABLES = (
    "SQUEUE_",
    "SCANCEL_",
    "SINFO_",
    "SBATCH_ARRAY_INX",
    "SBATCH_CLUSTERS",
    "SBATCH_INPUT",
    "SBATCH_REQUEUE",
)
_SBATCH_WAIT = "SBATCH_WAIT"  # by its whole name, since SBATCH_WAIT_ALL_NODES does no harm

# Slurm has no exit code for "try again later", so its words must tell.
_TEMPORARY = re.compile(
    "Unable to contact slurm controller|Socket timed out|Zero Bytes were|temporarily un"
    "|in standby mode|Communication connection failure|Connection re(set|fused)"
    "|Transport endpoint|Unexpected (missing socket|message)",
    re.IGNORECASE,
)
_ROW_FORMAT = "%j|%A|%T|%N|%r"
_ROW = re.compile(r"(jobnet-\w+)\|(\d+)\|(\w+)\|([^|]*)\|(.*)")
_LONGEST_MESSAGE = 400
_FOR_SCANCEL = 15.0

REVOKED = "REVOKED"  # in a federation, the state of a job that another cluster has taken


class SlurmError(OSError):
    """A command of Slurm's ran, and failed."""

    @property
    def is_temporary(self) -> bool:
        return bool(_TEMPORARY.search(str(self)))


class Row(TypedDict):
    """What squeue says of one job."""

    id: str
    state: str
    nodes: str
    reason: str


def sbatch(options: list[str], script: str, lock: int) -> None:
    """sbatch gets the descriptor `lock` too, so that it is held even if this process is killed."""
    _run(["sbatch", *options], stdin=script, pass_fds=(lock,))


def scancel(*options: str) -> None:
    """For a job that has just been suspended, scancel would try its signal again for minutes."""
    try:
        _run(["scancel", *options], timeout=_FOR_SCANCEL)
    except subprocess.TimeoutExpired:
        raise SlurmError(f"scancel: no answer in {_FOR_SCANCEL:.0f}s") from None


def list_jobs() -> dict[str, list[Row]]:
    """This user's jobs that jobnet submitted, by name. Slurm forgets ended ones within minutes."""
    jobs = _squeue()
    if any(row["state"] == REVOKED for rows in jobs.values() for row in rows):
        for name, rows in _squeue("--federation").items():
            jobs.setdefault(name, []).extend(rows)
    return jobs


def load(partition: str) -> dict[str, Any]:
    """How many CPUs of a partition, or of the whole cluster, are busy and how many are up."""
    argv = ["sinfo", "--noheader", "-o", "%C"]
    if partition:
        argv.append(f"--partition={partition}")
    counts = _run(argv).stdout.split()
    if not counts:
        raise SlurmError(f'Slurm has no partition "{partition}"')
    allocated, idle, _other, _total = map(int, counts[0].split("/"))
    return {"load": allocated, "cpus": allocated + idle}


def _squeue(*options: str) -> dict[str, list[Row]]:
    argv = ["squeue", "--noheader", "--all", "--states=all", f"--user={os.getuid()}", *options]
    done = _run([*argv, "-o", _ROW_FORMAT])
    # While the uid cannot be looked up, squeue prints an error and no jobs, and exits with 0.
    if not done.stdout.strip() and "error" in done.stderr.lower():
        raise _failure(done)
    jobs: dict[str, list[Row]] = {}
    for line in done.stdout.splitlines():
        if found := _ROW.fullmatch(line):
            name, job_id, state, nodes, reason = found.groups()
            row = Row(id=job_id, state=state, nodes=nodes, reason=reason)
            jobs.setdefault(name, []).append(row)
    return jobs


def _run(
    argv: list[str], stdin: str = "", pass_fds: tuple[int, ...] = (), timeout: float | None = None
) -> subprocess.CompletedProcess[str]:
    env = {
        name: value
        for name, value in os.environ.items()
        if name != _SBATCH_WAIT and not name.startswith(_DROPPED_VARIABLES)
    }
    done = subprocess.run(
        argv,
        input=stdin,
        capture_output=True,
        errors="replace",
        env=env,
        pass_fds=pass_fds,
        timeout=timeout,
    )
    if done.returncode:
        raise _failure(done)
    return done


def _failure(done: subprocess.CompletedProcess[str]) -> SlurmError:
    program = done.args[0]
    last_lines = done.stderr.strip().splitlines()[-2:]
    said = "; ".join(line.replace(f"{program}: error: ", "") for line in last_lines)
    cause = said[:_LONGEST_MESSAGE] or f"exit {done.returncode}"
    return SlurmError(f"{program}: {cause}")
