"""The back end for a job that runs directly on a host, under a keeper there."""

import time
from typing import Any

from engine.executors.agent import job, relay
from engine.executors.agent.request import Result
from engine.executors.ssh.backend import SentAttempt, on_our_clock
from engine.executors.ssh.link import Link
from engine.model.effects import Report, ReportKind

_LONG_POLL = 30.0


class HostBackend:
    def __init__(self, link: Link) -> None:
        self._link = link

    async def follow(self, sent: SentAttempt) -> Result:
        patience = 0.0  # the first answer takes back an earlier report, so it should come at once
        stuck = ""
        while True:
            called = time.time()
            fields = sent.request_fields()
            news: job.News = await self._link.call(
                job.attend, sent.folder, sent.boot, fields, sent.log.size(), patience, stuck
            )
            has_whole_log = sent.log.append_piece(news["log"])
            if news["result"] and has_whole_log:
                return on_our_clock(news["result"], called)
            stuck = news["stuck"]
            await sent.attempt.report(Report(ReportKind.KILL_STUCK, stuck) if stuck else None)
            patience = _LONG_POLL

    async def clean_up(self, name: str, folder: str) -> bool:
        return bool(await self._link.call(job.clean_up, name))

    async def load(self) -> dict[str, Any]:
        return dict(await self._link.call(relay.host_load))
