"""Following attempts under Slurm. All of a cluster's share one question to its controller."""

import re
import time
from contextlib import suppress
from typing import Any

import trio

from engine.executors.agent import batch, job
from engine.executors.interface import Control, Request
from engine.executors.remote.tickets import Ticket
from engine.executors.ssh.adapter import append, as_of_now, size_of, take_piece
from engine.executors.ssh.link import HostError, HostFault, Link

_BETWEEN_SURVEYS = 2.0
_GATHERING = 0.2  # for the jobs that the last survey has woken to ask for the next
_CAUSES = {  # Slurm's states that override the job's own code, with what it prints of each, and our words
    "TIMEOUT": ("DUE TO TIME LIMIT", "Slurm's time limit was reached"),
    "OUT_OF_MEMORY": (
        "oom.kill event|Exceeded job memory limit",
        "it ran out of memory under Slurm",
    ),
    "NODE_FAIL": ("DUE TO NODE FAILURE", "Slurm reports a node failure"),
    "PREEMPTED": ("DUE TO PREEMPTION", "Slurm preempted it"),
    "BOOT_FAIL": ("DUE TO BOOT FAILURE", "Slurm could not boot its node"),
    "DEADLINE": ("DUE TO DEADLINE", "Slurm's deadline for it passed"),
    "CANCELLED": (r"\*\*\* JOB \d+ ON \S+ CANCELLED AT", "it was cancelled in Slurm"),
}
_ENDED = {"COMPLETED", "FAILED", *_CAUSES}


class _Survey:
    def __init__(self) -> None:
        self.folders: set[str] = set()
        self.done = trio.Event()
        self.answer: dict[str, Any] | HostError = {}


class Queue:
    """Of the cluster behind one link."""

    def __init__(self, link: Link, nursery: trio.Nursery) -> None:
        self._link, self._nursery = link, nursery
        self._next: _Survey | None = None
        self._one_at_a_time = trio.Lock()
        self._submitting = trio.Semaphore(4)
        self._not_before = -_BETWEEN_SURVEYS

    async def _survey(self, survey: _Survey) -> None:
        async with self._one_at_a_time:
            await trio.sleep_until(max(self._not_before, trio.current_time() + _GATHERING))
            self._next = (
                None  # a job that is submitted from now on might be missed, and taken for ended
            )
            try:
                survey.answer = await self._link.call(batch.survey, sorted(survey.folders))
            except HostError as error:
                survey.answer = error
            self._not_before = trio.current_time() + _BETWEEN_SURVEYS
            survey.done.set()

    async def _look(self, folder: str) -> tuple[dict[str, Any], str]:
        if self._next is None:
            self._next = _Survey()
            self._nursery.start_soon(self._survey, self._next)
        survey = self._next
        survey.folders.add(folder)
        await survey.done.wait()
        if isinstance(survey.answer, HostError):
            raise HostError(str(survey.answer))
        return survey.answer["jobs"][folder], survey.answer["trouble"]

    async def _fetch_log(self, folder: str, log: str) -> None:
        while not take_piece(log, await self._link.call(job.read_log, folder, size_of(log))):
            pass

    async def follow(self, ticket: Ticket, request: Request, control: Control) -> dict[str, Any]:
        """As `ssh.follow`."""
        link, folder, cluster = self._link, ticket.folder, ticket.route.cluster
        assert cluster
        options = [
            *([f"--partition={cluster.partition}"] if cluster.partition else []),
            *cluster.options,
        ]
        result: dict[str, Any] | None
        async with self._submitting:
            result = await link.call(
                batch.submit, folder, ticket.boot, as_of_now(request, ticket, control), options
            )
        while not result:
            killed, overdue = (
                control.killed.is_set(),
                time.time() > (control.expires or float("inf")),
            )
            if (killed or overdue) and await link.call(batch.withdraw, folder):
                return {"killed" if killed else "timed_out": True}
            if killed:
                with suppress(HostFault):  # it has just ended, or the survey will say what is wrong
                    await link.call(batch.signal_keeper, folder)
            seen, trouble = await self._look(folder)
            if seen["log_size"] > size_of(request.log):
                await self._fetch_log(folder, request.log)
            rows = [row for row in seen["rows"] if seen["taken_by"] in ("", row["id"])]
            if alive := [row for row in rows if row["state"] not in _ENDED]:
                await control.report(_standing(alive[0]))
            elif trouble:
                await control.report(f"Slurm does not answer: {trouble}")
            else:
                end = await link.call(batch.conclude, folder)
                await self._fetch_log(folder, request.log)
                result = verdict(
                    rows[0]["state"] if rows else "", end["result"], end["said"], end["withdrawn"]
                )
                append(request.log, end["said"].encode())
        return result


def _standing(row: dict[str, str]) -> str:
    where = f" on {row['nodes']}" if row["nodes"] else ""
    why = f": {row['reason']}" if row["reason"] not in ("", "None") else ""
    return f"Slurm job {row['id']} is {row['state'].lower()}{where}{why}"


def verdict(
    state: str, result: dict[str, Any] | None, said: str, never_started: bool
) -> dict[str, Any]:
    """A job may exit 0 when Slurm stops it. If Slurm has forgotten it, what it printed is the witness."""
    told = next((name for name, (words, _) in _CAUSES.items() if re.search(words, said)), "")
    state = told if state in ("", "FAILED", "CANCELLED") and told else state
    cause = _CAUSES[state][1] if state in _CAUSES else ""
    last_line = said.strip().rpartition("\n")[2][:300]
    if never_started:
        hint = (
            "its node needs python3, and the home folder of the host that submits"
            if state
            else "Slurm forgot it"
        )
        return {"error": f"it never started: {cause or last_line or hint}"}
    if result is None:
        if cause and state != "NODE_FAIL":
            return {"error": cause}
        return {
            "lost": f"{cause or last_line or 'its keeper was killed'}, so its exit code is lost"
        }
    ended_by_itself = state == "NODE_FAIL" and not told and not result.get("signal")
    return result | {"error": cause} if cause and not ended_by_itself else result
