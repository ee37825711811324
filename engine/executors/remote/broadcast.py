"""Runs one attempt on every member of a workgroup, with one log and the worst result."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import trio
from msgspec.structs import replace

from engine.executors.agent import files
from engine.executors.interface import Attempt, Executor
from engine.executors.log_copy import LogCopy
from engine.executors.remote.merging import Merger
from engine.model.effects import Exit, Report, ReportKind
from engine.model.status import Status
from engine.model.units import Job

_BETWEEN_MERGES = 0.2
_AFTER_WRITE_ERROR = 1.0

# When members report different things, the first of these is the kind of the whole.
_MOST_PRESSING = (
    ReportKind.KILL_STUCK,
    ReportKind.HOST_SILENT,
    ReportKind.NO_RESOURCES,
    ReportKind.PENDING,
    ReportKind.PROGRESS,
)


class Broadcast:
    """`on_member` makes the executor for one member. Their own logs are kept in `scratch`."""

    def __init__(
        self,
        attempt: Attempt,
        hosts: tuple[str, ...],
        on_member: Callable[[Attempt, str], Executor],
        scratch: Path,
    ) -> None:
        self._attempt = attempt
        self._log = LogCopy(attempt.log)
        self._notes = scratch / f"{attempt.token}.merged"
        self._parts: dict[str, str] = {}
        self._members: dict[str, Executor] = {}
        for number, host in enumerate(hosts):
            self._parts[host] = f"{scratch}/{attempt.token}.{number}.log"
            report = partial(self._report, host)
            own = replace(attempt, log=self._parts[host], report=report)
            self._members[host] = on_member(own, host)
        self._reports: dict[str, Report | None] = dict.fromkeys(hosts)
        self._exits: dict[str, Exit] = {}
        self._all_ended = trio.Event()

    async def run(self) -> Exit:
        async with trio.open_nursery() as nursery:
            for host in self._members:
                nursery.start_soon(self._run_on, host)
            await self._keep_merging()
        exit = worst({host: self._exits[host] for host in self._members}, self._attempt.job)
        return replace(exit, remark=exit.remark or self._log.fault)

    def forget(self) -> None:
        for path in (*self._parts.values(), str(self._notes)):
            files.remove(path)
        for member in self._members.values():
            member.forget()

    async def _run_on(self, host: str) -> None:
        self._exits[host] = await self._members[host].run()
        if len(self._exits) == len(self._members):
            self._all_ended.set()
        await self._report(host, None)

    async def _report(self, host: str, report: Report | None) -> None:
        self._reports[host] = report
        reports = [report for report in self._reports.values() if report]
        if not reports:
            await self._attempt.report(None)
            return
        kind = min((report.kind for report in reports), key=_MOST_PRESSING.index)
        await self._attempt.report(Report(kind, "; ".join(report.text for report in reports)))

    async def _keep_merging(self) -> None:
        while True:
            try:
                await self._merge_to_the_end()
                return
            except OSError as error:
                cause = f"cannot write its log: {error.strerror}"
                await self._attempt.report(Report(ReportKind.NO_RESOURCES, cause))
                await trio.sleep(_AFTER_WRITE_ERROR)

    async def _merge_to_the_end(self) -> None:
        merger = Merger(self._log, self._parts, self._notes)
        while True:
            had_all_ended = self._all_ended.is_set()
            steps = [merger.step(host, has_ended=host in self._exits) for host in self._members]
            if any(steps):
                await trio.lowlevel.checkpoint()
            elif had_all_ended:
                break
            else:
                with trio.move_on_after(_BETWEEN_MERGES):
                    await self._all_ended.wait()
        lines = [f"[jobnet: {host}: {_summary(self._exits[host])}]\n" for host in self._members]
        merger.add_section("".join(lines).encode(errors="replace"))


def worst(exits: dict[str, Exit], job: Job) -> Exit:
    """Combine the members' exits into that of the attempt.

    `min_duration` and `max_memory` hold for each member, so it has the shortest time and the
    largest peak. Its CPU time is that of all.
    """

    def first(text_of: Callable[[Exit], str]) -> str:
        for host, exit in exits.items():
            if text_of(exit):
                return f"{host}: {text_of(exit)}"
        return ""

    writes: dict[str, str] = {}
    for exit in exits.values():
        writes |= exit.writes
    times = [exit.took for exit in exits.values() if exit.took is not None]
    cpu_times = [exit.cpu_seconds for exit in exits.values() if exit.cpu_seconds is not None]
    peaks = [exit.peak_memory for exit in exits.values() if exit.peak_memory is not None]
    return replace(
        max(exits.values(), key=partial(_badness, job)),
        ended=max(exit.ended for exit in exits.values()),
        writes=writes,
        lost=first(lambda exit: exit.lost),
        error=first(lambda exit: exit.error),
        unmet=first(lambda exit: exit.unmet),
        caveat=first(lambda exit: exit.caveat),
        never_ran=all(exit.never_ran for exit in exits.values()),
        bad_output=any(exit.bad_output for exit in exits.values()),
        took=min(times, default=None),
        cpu_seconds=sum(cpu_times) if cpu_times else None,
        peak_memory=max(peaks, default=None),
    )


def _badness(job: Job, exit: Exit) -> tuple[int, ...]:
    """A lost result is the worst of all, since to retry it could do the work twice."""
    status = job.status_by(exit.code or 0)
    return (
        bool(exit.lost),
        exit.killed,
        exit.timed_out,
        bool(exit.runaway),
        bool(exit.error),
        bool(exit.signal),
        status is Status.FAILED,
        status is Status.WARNING,
        exit.code or 0,
    )


def _summary(exit: Exit) -> str:
    if exit.killed:
        return "killed"
    if exit.timed_out:
        return "timed out"
    if exit.runaway:
        return f"stopped, as it passed its {exit.runaway}"
    if exit.signal:
        return f"died of {exit.signal}"
    if exit.lost or exit.error:
        return exit.lost or exit.error
    remarks = [text for text in (exit.unmet, exit.caveat) if text]
    return "; ".join([f"exit {exit.code}", *remarks])
