"""Decides how a job has ended, from what Slurm says of it and what its keeper has recorded.

Neither is enough alone. A job may exit with 0 when Slurm stops it, and Slurm forgets an ended job
after five minutes. What Slurm printed for the job is then the only witness.
"""

import re
from typing import NamedTuple

from engine.executors.agent.batch import Ending
from engine.executors.agent.request import Result, not_started
from engine.executors.agent.slurm_commands import REVOKED


class _Cause(NamedTuple):
    printed: str  # a pattern for Slurm's own words
    reason: str


# The states that override the job's own exit code. The first whose words are found counts.
_CAUSES = {
    "TIMEOUT": _Cause("DUE TO TIME LIMIT", "Slurm's time limit was reached"),
    "OUT_OF_MEMORY": _Cause(
        "oom.kill event|Exceeded job memory limit", "it ran out of memory under Slurm"
    ),
    "NODE_FAIL": _Cause("DUE TO NODE FAILURE", "Slurm reports a node failure"),
    "PREEMPTED": _Cause("DUE TO PREEMPTION", "Slurm preempted it"),
    "BOOT_FAIL": _Cause("DUE TO BOOT FAILURE", "Slurm could not boot its node"),
    "DEADLINE": _Cause("DUE TO DEADLINE", "Slurm's deadline for it passed"),
    "CANCELLED": _Cause(r"\*\*\* JOB \d+ ON \S+ CANCELLED AT", "it was cancelled in Slurm"),
}
ENDED_STATES = frozenset({"COMPLETED", "FAILED", REVOKED, *_CAUSES})

_FORGOTTEN = ""
_VAGUE_STATES = (_FORGOTTEN, "FAILED", "CANCELLED")  # the printed words may say more than these
_LONGEST_QUOTE = 300


def verdict(state: str, ending: Ending) -> Result:
    """`state` is Slurm's last, or empty if it has forgotten the job."""
    printed_state = _state_in(ending["said"])
    if printed_state and state in _VAGUE_STATES:
        state = printed_state
    cause = _CAUSES[state].reason if state in _CAUSES else ""
    last_line = ending["said"].strip().rpartition("\n")[2][:_LONGEST_QUOTE]
    recorded = ending["result"]

    if ending["withdrawn"]:
        return not_started(f"it never started: {cause or last_line or _guess(state)}")
    if ending["cancelled"] == "killed":
        return {**(recorded or {}), "killed": True}
    if ending["cancelled"] == "timed_out":
        return {**(recorded or {}), "timed_out": True}

    if recorded is None:
        if cause and state != "NODE_FAIL":
            return {"error": cause}
        return {
            "lost": f"{cause or last_line or 'its keeper was killed'}, so its exit code is lost"
        }
    node_failed_later = state == "NODE_FAIL" and not printed_state and not recorded.get("signal")
    if cause and not node_failed_later:
        return {**recorded, "error": cause}
    return recorded


def _state_in(said: str) -> str:
    for state, cause in _CAUSES.items():
        if re.search(cause.printed, said):
            return state
    return ""


def _guess(state: str) -> str:
    """The likely reason why a job never started, when nobody has given one."""
    if state == _FORGOTTEN:
        return "Slurm forgot it"
    if state == REVOKED:
        return "Slurm revoked it"
    return "its node needs python3, and the home folder of the host that submits"
