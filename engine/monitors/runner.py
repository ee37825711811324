"""The way into this package: runs the monitor of any source, and answers a judgment's file test.

It knows nothing of the scheduler. Its owner gives it the few things that monitors need of the
engine, runs each monitor in a task, and cancels that task to stop it.
"""

import errno
import logging
import os
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, assert_never

import trio

from engine.model.backoff import Backoff
from engine.model.durations import MINUTE, format_duration
from engine.model.effects import ConditionKey, MonitorKey, StartMonitor
from engine.model.events import (
    EventLog,
    Events,
    Files,
    Interval,
    Journal,
    LogLines,
    Mail,
    PathSpec,
    Prerequisite,
    Sighting,
    Source,
)
from engine.model.variables import UnusableValue
from engine.monitors.agent import file_probe
from engine.monitors.context import CallProbe, MonitorContext, ReadParts, Report, Trouble
from engine.monitors.events import EventFeed, StoredEvents, monitor_events
from engine.monitors.file_notify import FileNotifier
from engine.monitors.files.finished import FoundFiles, finished_files
from engine.monitors.files.monitor import monitor_files
from engine.monitors.interval import monitor_interval
from engine.monitors.journal.monitor import monitor_journal
from engine.monitors.logs.monitor import monitor_logs
from engine.monitors.mail.accounts import Accounts
from engine.monitors.mail.monitor import monitor_mail
from engine.monitors.scanning import pattern_of
from engine.monitors.threads import FirstScans, Shortage, in_thread

log = logging.getLogger("jobnet")

_FIRST_PAUSE = 1.0
_LONGEST_PAUSE = 30.0
_LONGEST_LOOK = 5.0 * MINUTE  # at the files of a judgment or a `for_each`

Answer = TypeVar("Answer")
Monitor = Callable[[], Awaitable[None]]


class FileTest(NamedTuple):
    exists: bool
    error: str = ""  # why it cannot be told


class MonitorRunner:
    """One serves the whole engine.

    `call_on_host` is only called with the name of another host, and raises `Trouble` if it gets no
    answer.
    """

    def __init__(
        self,
        *,
        definitions: Path,
        notifier: FileNotifier,
        call_on_host: CallProbe,
        stored_events: StoredEvents,
        read_parts: ReadParts,
        environ: Mapping[str, str] = os.environ,
        machine: str = "",
    ) -> None:
        self._machine = machine
        self._definitions = definitions
        self._notifier = notifier
        self._call_on_host = call_on_host
        self._environ = environ
        self._read_parts = read_parts
        self._events = EventFeed(stored_events)
        self._mail_accounts = Accounts()
        self._first_scans = FirstScans()

    def events_were_stored(self) -> None:
        """Call this after each commit that has stored events."""
        self._events.wake()

    def prepare(self, effect: StartMonitor, report: Report) -> Monitor:
        """Return the monitor for an effect, to be run in a task.

        Call this straight after the commit, with no `await` between: it notes how the files
        stand as the wait begins. `report` must return only once the sighting is committed.

        The monitor of an event job raises `UnusableValue` if the job's keys cannot be expanded,
        which fails the job. A monitor raises nothing else.
        """

        async def report_and_remember(sighting: Sighting) -> None:
            await report(sighting)
            context.cursor = sighting.cursor

        context = MonitorContext(
            cursor=effect.cursor,
            since=effect.since,
            repeats=isinstance(effect.key, ConditionKey),
            interval=effect.job.interval,
            variables=effect.variables,
            environ=self._environ,
            folder=Path(effect.folder) if effect.folder else self._definitions,
            notifier=self._notifier,
            report=report_and_remember,
            probe=self._probe,
            read_parts=self._read_parts,
            owner=_owner_of(effect.key),
            taken=effect.taken,
            machine=self._machine,
        )
        return partial(_supervise, self._monitor_of(effect.job.source, context), context)

    async def test_file(self, path: PathSpec, base: str = "") -> FileTest:
        """Tell whether anything fits a pattern, whose variables are already expanded."""
        try:
            return FileTest(await self._look(file_probe.exists, path, base))
        except OSError as error:
            return FileTest(False, f"cannot tell whether {path.text} exists: {error.strerror}")

    async def list_files(self, path: PathSpec, base: str = "") -> FoundFiles:
        """List the files that fit a pattern, whose variables are already expanded."""
        try:
            return await self._look(finished_files, path, base)
        except OSError as error:
            return FoundFiles((), f"cannot list {path.text}: {error.strerror}")

    async def _look(self, look: Callable[[str, str], Answer], path: PathSpec, base: str) -> Answer:
        """Wait out the engine's own shortages, but not a dead mount. Raises `OSError`."""
        folder = os.path.join(base or self._definitions, path.folder)
        backoff = Backoff(_FIRST_PAUSE, _LONGEST_PAUSE)
        while True:
            try:
                with trio.fail_after(_LONGEST_LOOK):
                    return await in_thread(look, folder, path.text)
            except Shortage as shortage:
                log.warning("the look at %s waits: %s", path.text, shortage)
                await trio.sleep(backoff.next_pause())
            except trio.TooSlowError:
                cause = f"its file system has not answered for {format_duration(_LONGEST_LOOK)}"
                raise OSError(errno.ETIMEDOUT, cause) from None

    def _monitor_of(self, source: Source, context: MonitorContext) -> Monitor:
        match source:
            case Interval():
                return partial(monitor_interval, source, context)
            case Files():
                self._scan_first((source.path,), source.host, context)
                return partial(monitor_files, source, context)
            case LogLines() | EventLog():
                self._scan_first(source.paths, source.host, context)
                return partial(monitor_logs, source, context)
            case Journal():
                return partial(monitor_journal, source, context)
            case Mail():
                return partial(monitor_mail, source, context, self._mail_accounts)
            case Events():
                return partial(monitor_events, source, context, self._events)
            case Prerequisite():
                raise ValueError("a prerequisite is judged by the core, and has no monitor")
            case _:
                assert_never(source)

    def _scan_first(self, paths: tuple[PathSpec, ...], host: str, context: MonitorContext) -> None:
        if host or context.cursor is not None:
            return
        with suppress(UnusableValue):  # the monitor meets it too
            patterns = [pattern_of(path, host, context) for path in paths]
            context.first_scans = self._first_scans.take(patterns)

    async def _probe(self, host: str, function: Callable[..., Any], /, *arguments: Any) -> Any:
        if host:
            return await self._call_on_host(host, function, *arguments)
        return await in_thread(function, *arguments)


def _owner_of(key: MonitorKey) -> str:
    return f"{key.jobnet}/{key.event}" if isinstance(key, ConditionKey) else ""


async def _supervise(monitor: Monitor, context: MonitorContext) -> None:
    """Start a monitor again from its cursor whenever it fails, so that it harms nothing else."""
    backoff = Backoff(_FIRST_PAUSE, _LONGEST_PAUSE)
    while True:
        try:
            await monitor()
            return
        except UnusableValue as error:
            if not context.repeats:
                raise
            await context.report(Sighting(context.cursor, trouble=str(error)))
            return
        except Trouble as error:
            trouble = str(error)
        except Exception as error:
            log.exception("a monitor met a bug")
            trouble = f"the monitor met a bug in jobnet: {error!r}"
        await context.report(Sighting(context.cursor, trouble=trouble))
        await trio.sleep(backoff.next_pause())
