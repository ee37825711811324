"""Runs one attempt on this machine, by asking a keeper until one has given its result.

Asking is idempotent, so every mishap has the same cure. If a keeper dies, the next finds out what
has become of the job. If the machine is short of processes, or the state folder cannot be written,
nothing has run, and the launch waits.
"""

import time
from collections.abc import Callable
from functools import partial

import trio

from engine.executors.agent.claim import Claim
from engine.executors.agent.keeper import ask_to_kill
from engine.executors.agent.output import with_output
from engine.executors.agent.request import Request, Result, stopped_before_start
from engine.executors.interface import Attempt
from engine.executors.local.keepers import KeeperPool
from engine.executors.local.spool import Spool
from engine.executors.results import exit_of, read_local
from engine.executors.shortage import waiting_for_resources
from engine.model.backoff import Backoff
from engine.model.effects import Exit, Report, ReportKind
from engine.shortages import is_shortage

_KEEPERS_DIE = Report(ReportKind.NO_RESOURCES, "waiting, since each new keeper dies at once")
_NO_REQUEST = Request(token="")


class LocalExecutor:
    def __init__(
        self,
        attempt: Attempt,
        spool: Spool,
        keepers: KeeperPool,
        cannot_write: Callable[[str], None],
    ) -> None:
        self._attempt = attempt
        self._spool = spool
        self._keepers = keepers
        self._cannot_write = cannot_write
        self._request = _NO_REQUEST
        self._backoff = Backoff(first=0.01, longest=1.0)

    async def run(self) -> Exit:
        attempt = self._attempt
        request = self._spool.locate(await attempt.build_request({}), attempt)
        self._request = request
        read_transcript = partial(read_local, request.transcript, request.transcript_capacity)
        while True:
            try:
                result = await self._ask()
                if result is not None:
                    return await exit_of(attempt, request, result, read_transcript)
            except OSError as error:
                await self._wait_after(error)
            else:
                await self._wait_after_keepers_death()

    def forget(self) -> None:
        self._spool.remove(self._request)

    async def _ask(self) -> Result | None:
        self._spool.prepare(self._request)
        if self._request.has_report:  # a keeper may still not be had
            result = self._without_keeper()
            if result is not None:
                return result
        return await self._keepers.ask(self._attempt, self._request)

    def _without_keeper(self) -> Result | None:
        """Do what needs no new process: take a result, pass a kill on, or give up a launch."""
        attempt = self._attempt
        request = self._request
        with Claim(request.claim) as claim:
            if not claim.try_lock():
                if attempt.killed.is_set():
                    ask_to_kill(claim.header())
                return None
            if attempt.should_stop and request.may_start and claim.is_fresh():
                result = stopped_before_start(attempt.killed.is_set())
                result["ended"] = time.time()
                claim.take({})
                claim.record(result)
                return result
            recorded = claim.result()
        if recorded is None:
            return None
        return with_output(recorded, request.output)

    async def _wait_after(self, error: OSError) -> None:
        if is_shortage(error):
            await self._report(waiting_for_resources(error))
            await self._keepers.wait_for_room(self._backoff.next_pause())
        else:
            self._cannot_write(f"cannot launch a job: {error.strerror}")
            await trio.sleep(self._backoff.next_pause())

    async def _wait_after_keepers_death(self) -> None:
        if self._backoff.is_at_limit:
            await self._report(_KEEPERS_DIE)
        await trio.sleep(self._backoff.next_pause())

    async def _report(self, report: Report) -> None:
        self._request = self._request._replace(has_report=True)
        await self._attempt.report(report)
