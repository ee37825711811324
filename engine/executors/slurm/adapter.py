"""The back end for a job under Slurm: it submits the job, and follows it through the queue.

`agent.batch` explains why a job runs only once. A job counts as ended only when squeue has given
a good answer in which it is not alive. No answer is never taken for an empty one.
"""

import time
from typing import Any

from engine.executors.agent import batch, job, slurm_commands
from engine.executors.agent.request import Result, stopped_before_start
from engine.executors.agent.slurm_commands import REVOKED, Row
from engine.executors.slurm.queue import Look, Queue
from engine.executors.slurm.verdict import ENDED_STATES, verdict
from engine.executors.ssh.backend import SentAttempt, on_our_clock
from engine.executors.ssh.errors import HostFault
from engine.executors.ssh.link import Link
from engine.model.effects import Report, ReportKind
from engine.model.jobnet import Cluster

_FROZEN_STATES = ("SUSPENDED", "STOPPED")  # the keeper is stopped too, and takes no signal
_WORKING_STATES = ("RUNNING", "COMPLETING", "CONFIGURING", "STAGE_OUT")
_NOT_LISTED = Report(ReportKind.PROGRESS, "it still runs, though Slurm does not list it")


class SlurmBackend:
    """`python` is the program that runs the agent on the cluster's nodes."""

    def __init__(self, link: Link, queue: Queue, cluster: Cluster, python: str) -> None:
        self._link = link
        self._queue = queue
        self._cluster = cluster
        self._python = python

    async def follow(self, sent: SentAttempt) -> Result:
        options = list(self._cluster.options)
        if self._cluster.partition:
            options.insert(0, f"--partition={self._cluster.partition}")
        async with self._queue.submitting:
            refusal: Result | None = await self._link.call(
                batch.submit, sent.folder, sent.boot, sent.request_fields(), options, self._python
            )
        return refusal or await _SubmittedJob(self._link, self._queue, sent).follow()

    async def clean_up(self, name: str, folder: str) -> bool:
        return bool(await self._link.call(batch.clean_up, name, folder))

    async def load(self) -> dict[str, Any]:
        return dict(await self._link.call(slurm_commands.load, self._cluster.partition))


class _SubmittedJob:
    def __init__(self, link: Link, queue: Queue, sent: SentAttempt) -> None:
        self._link = link
        self._queue = queue
        self._attempt = sent.attempt
        self._folder = sent.folder
        self._log = sent.log
        self._stamp = ""  # of the last look; while it is empty, the next look asks Slurm
        self._is_stopping = False
        self._cannot_stop = ""  # why the last scancel failed

    async def follow(self) -> Result:
        while True:
            if self._attempt.should_stop and not self._is_stopping:
                if await self._link.call(batch.withdraw, self._folder):
                    return stopped_before_start(self._attempt.killed.is_set())
                self._is_stopping = True
                self._stamp = ""

            look = await self._queue.look(self._folder, self._stamp)
            self._stamp = look.seen["stamp"]
            if look.seen["log_size"] > self._log.size():
                await self._fetch_log()
            result = await self._act_on(look)
            if result is not None:
                return result

    async def _act_on(self, look: Look) -> Result | None:
        if look.rows is None:
            if look.trouble:
                await self._report(ReportKind.HOST_SILENT, f"Slurm does not answer: {look.trouble}")
            elif look.seen["stuck"]:
                await self._report(ReportKind.KILL_STUCK, look.seen["stuck"])
            return None

        # Of two submissions of one job, only the one that took the request matters.
        rows = [row for row in look.rows if look.seen["taken_by"] in ("", row["id"])]
        alive = [row for row in rows if row["state"] not in ENDED_STATES]
        if alive:
            if self._is_stopping:
                await self._stop(alive[0])
            await self._report_state(alive[0], look.seen["stuck"] or self._cannot_stop)
            return None

        states = [row["state"] for row in rows if row["state"] != REVOKED]
        if not states and look.seen["is_kept"]:
            await self._attempt.report(_NOT_LISTED)
            return None
        if not states and rows:
            return await self._conclude(REVOKED)
        return await self._conclude(states[0] if states else "")

    async def _stop(self, row: Row) -> None:
        """Stop a job that has started. A keeper that is not frozen sees to a timeout by itself."""
        killed = self._attempt.killed.is_set()
        try:
            if row["state"] in _FROZEN_STATES:
                await self._link.call(batch.cancel, self._folder, row["id"], killed)
            elif killed:
                await self._link.call(batch.signal_keeper, self._folder)
            self._cannot_stop = ""
        except HostFault as error:
            self._cannot_stop = f"cannot stop it: {error}"

    async def _conclude(self, state: str) -> Result:
        called = time.time()
        ending: batch.Ending = await self._link.call(batch.conclude, self._folder)
        if ending["result"]:
            ending["result"] = on_our_clock(ending["result"], called)
        await self._fetch_log()
        self._log.append(ending["said"].encode())
        return verdict(state, ending)

    async def _fetch_log(self) -> None:
        is_whole = False
        while not is_whole:
            piece = await self._link.call(job.read_log, self._folder, self._log.size())
            is_whole = self._log.append_piece(piece)

    async def _report_state(self, row: Row, stuck: str) -> None:
        if stuck:
            await self._report(ReportKind.KILL_STUCK, stuck)
            return
        text = f"Slurm job {row['id']} is {row['state'].lower()}"
        if row["nodes"]:
            text += f" on {row['nodes']}"
        if row["reason"] not in ("", "None"):
            text += f": {row['reason']}"
        kind = ReportKind.PROGRESS if row["state"] in _WORKING_STATES else ReportKind.PENDING
        await self._report(kind, text)

    async def _report(self, kind: ReportKind, text: str) -> None:
        await self._attempt.report(Report(kind, text))
