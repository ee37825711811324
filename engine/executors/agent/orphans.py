"""Follows a job whose result nobody can learn any more: its keeper was killed, or its claim lost.

Such a job may well be alive. It must keep its slot, and no retry may run beside it, so its attempt
ends only when it has gone. Until then a kill, its timeout and `max_memory` still stop it. Its
output went to the keeper that is gone, so nothing is known of its silence.
"""

from __future__ import annotations

import time

from engine.executors.agent import processes
from engine.executors.agent.claim import Claim, Header
from engine.executors.agent.inbox import Inbox
from engine.executors.agent.memory import MemoryGauge
from engine.executors.agent.request import PAST_MAX_MEMORY, Request, Result
from engine.executors.agent.spawning import OUTPUT_VARIABLE
from engine.executors.agent.stopping import Stopper

BETWEEN_LOOKS = 0.1

_KEEPER_KILLED = "its keeper was killed, so its exit code is lost"
_HOST_RESTARTED = "its host restarted while it ran"
_CLAIM_LOST = "its claim file was removed or damaged, so its result is lost"


def search(request: Request) -> list[int]:
    """Find a job's processes with no help from its claim's content. This reads all of /proc.

    They have the attempt's own $JOBNET_OUTPUT, or are children of the keeper that holds the claim.
    """
    found = processes.with_variable(OUTPUT_VARIABLE, request.output)
    for keeper in processes.holding_lock(request.claim):
        found += processes.children(keeper)
    return found


class Orphan:
    """The processes of a job that is not this keeper's child."""

    def __init__(self, request: Request, header: Header) -> None:
        self._request = request
        self._start_times: dict[int, str] = {}  # by pid, of those that are known to be the job's
        self._knows_own_process = "job" in header
        if self._knows_own_process:
            start = processes.start_time(header["job"])
            if processes.had_started_by(start, header["job_start"]):
                self._start_times[header["job"]] = start

    def is_alive(self, is_stopping: bool) -> bool:
        """As always, a job ends with its own process unless it is being stopped."""
        if self.known_alive():
            return True
        if self._knows_own_process and not is_stopping:
            return False
        return bool(self.find_all())

    def find_all(self) -> list[int]:
        """All are remembered, since a child loses its place in the tree when its parent dies."""
        roots = self.known_alive() + search(self._request)
        pids = roots + processes.descendants(roots)
        self._start_times = {pid: processes.start_time(pid) for pid in pids}
        return self.known_alive()

    def known_alive(self) -> list[int]:
        known = self._start_times.items()
        return [pid for pid, start in known if start and processes.start_time(pid) == start]


def outlast(request: Request, inbox: Inbox, claim: Claim, identity: Header) -> Result:
    """Wait until nothing is left of the job. The caller has locked a claim without a result."""
    header = claim.header()
    if "boot" not in header:
        lost = _CLAIM_LOST if request.may_start else request.lost
    elif header["boot"] != identity["boot"]:
        return {"lost": _HOST_RESTARTED}
    else:
        lost = _KEEPER_KILLED

    header.update(identity)  # so that a kill finds this keeper
    claim.update_header(header)
    orphan = Orphan(request, header)
    deadline = request.deadline(began=header.get("began", time.monotonic()))
    stopper = Stopper(orphan.find_all, deadline, request.kill_grace)
    memory = MemoryGauge(orphan.known_alive, request.max_memory)
    while orphan.is_alive(stopper.has_begun):
        memory.step()
        stopper.step(inbox.kill_asked, PAST_MAX_MEMORY if memory.is_past_limit else "")
        inbox.note(stopper.stuck)
        if stopper.stuck != header.get("stuck", ""):
            header["stuck"] = stopper.stuck
            claim.update_header(header)
        inbox.wait(BETWEEN_LOOKS)

    result = stopper.outcome
    result["lost"] = lost
    return result
