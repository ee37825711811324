"""Delivers the outbox. Each receiver has a task of its own, so a slow or dead one delays no other.

A notice is tried until it is delivered, and is then removed from the store. So it may arrive twice
after a crash, and is never lost.
"""

import logging
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

import trio
from msgspec.structs import replace

from engine.api.suggestions import addressed
from engine.core.changes import Changes
from engine.core.inputs import NoticeHandled
from engine.model.backoff import Backoff
from engine.model.codec import digest
from engine.model.errors import Refusal
from engine.model.jobnet import Receiver
from engine.model.problems import Notice
from engine.model.text import printable
from engine.schedules.clock import local
from engine.service.base_loop import BaseLoop
from engine.service.receivers import Progress, run_command, send_by_apprise, variables_of
from engine.service.signals import Signal
from engine.service.supervisor import Supervisor

log = logging.getLogger("jobnet")

_TIMEOUT = 60.0
_FIRST_PAUSE = 0.5
_LONGEST_PAUSE = 60.0
_STALE = 300.0  # a notice that is delivered later than this says when it arose
_LONGEST_REASON = 4000


@dataclass(eq=False)
class _Letter:
    id: int | None  # None if it could not be stored
    notice: Notice
    progress: Progress = field(default_factory=Progress)


@dataclass
class _Tray:
    """The letters for one receiver, oldest first."""

    letters: deque[_Letter] = field(default_factory=deque)
    arrival: Signal = field(default_factory=Signal)
    is_failing: bool = False

    def next_letter(self) -> _Letter:
        """One that only a single addressee keeps refusing must not keep news from the others."""
        fresh = (letter for letter in self.letters if not letter.progress.reached)
        return next(fresh, self.letters[0])


class Notices:
    def __init__(self, loop: BaseLoop, supervisor: Supervisor) -> None:
        self._loop = loop
        self._supervisor = supervisor
        self._trays: dict[Receiver, _Tray] = {}
        self._last_taken = 0
        self._being_removed = 0
        loop.listeners.committed.append(self._committed)
        loop.listeners.stalled.append(self._stalled)

    def _committed(self, changes: Changes) -> None:
        if changes.notices:
            self.take_new()

    def take_new(self) -> None:
        for notice_id, notice in self._loop.reader.notices(self._last_taken):
            self._last_taken = notice_id
            self._queue(_Letter(notice_id, notice))

    def _stalled(self, cause: str) -> None:
        """This notice cannot be stored, and matters most."""
        receivers = self._loop.lookup.settings.notify
        target = str(self._loop.folders.state)
        for receiver in receivers:
            if "error" in receiver.on:
                notice = Notice("error", target, cause, time.time(), receiver, receivers)
                self._queue(_Letter(None, notice))

    def _queue(self, letter: _Letter) -> None:
        receiver = letter.notice.receiver
        if receiver not in self._trays:
            self._trays[receiver] = _Tray()
            self._supervisor.start("delivering notices", partial(self._serve, receiver))
        self._trays[receiver].letters.append(letter)
        self._trays[receiver].arrival.give()

    async def finish(self) -> None:
        """Wait until every receiver that works has had its notices."""
        while self._being_removed or any(not tray.is_failing for tray in self._trays.values()):
            await trio.sleep(0.01)

    async def _serve(self, receiver: Receiver) -> None:
        tray = self._trays[receiver]
        part = f"notify {digest(receiver)}"
        backoff = Backoff(_FIRST_PAUSE, _LONGEST_PAUSE)
        while tray.letters:
            letter = tray.next_letter()
            if letter.id is not None:
                await self._loop.sharing.until_surely_active()
            heir = self._heir(letter.notice)
            error = await self._deliver(heir or receiver, letter)
            tray.is_failing = bool(error and heir)
            if not tray.is_failing:
                tray.letters.remove(letter)
                self._remove(letter, error)
                self._supervisor.report(part, "")
                backoff.reset()
                continue
            # The other receivers hear of it once it has lasted.
            lasts = backoff.is_at_limit
            who = self._name_of(heir or receiver, letter.notice)
            trouble = (
                f"a notice cannot be delivered to {who}{' for minutes' if lasts else ''}: {error}"
            )
            self._supervisor.report(part, trouble, tell=lasts)
            if lasts:  # one notice that a receiver chokes on must not keep back the rest
                tray.letters.rotate(-1)
            await self._pause(tray, letter, backoff.next_pause())
        del self._trays[receiver]

    @staticmethod
    async def _pause(tray: _Tray, failed: _Letter, seconds: float) -> None:
        if not failed.progress.reached:
            await trio.sleep(seconds)
        elif tray.next_letter().progress.reached:
            with trio.move_on_after(seconds):
                await tray.arrival.wait()

    def _present_receivers(self, notice: Notice) -> list[Receiver]:
        jobnet = notice.target.partition("@")[0]
        return list(dict.fromkeys(self._loop.lookup.receivers_for(jobnet)))

    def _name_of(self, receiver: Receiver, notice: Notice) -> str:
        in_settings = self._loop.lookup.settings.notify
        if receiver in in_settings:
            return f"receiver {in_settings.index(receiver) + 1} of the settings"
        return f"a receiver of {notice.target.partition('@')[0]}"

    def _heir(self, notice: Notice) -> Receiver | None:
        """Its receiver, or the one that an edit has put in its place. None if it has gone."""
        present = self._present_receivers(notice)
        if notice.receiver in present:
            return notice.receiver
        departed = [receiver for receiver in notice.peers if receiver not in present]
        newcomers = [receiver for receiver in present if receiver not in notice.peers]
        heir = dict(zip(departed, newcomers, strict=False)).get(notice.receiver)
        return heir if heir and notice.word in heir.on else None

    def _remove(self, letter: _Letter, error: str) -> None:
        """In a task of its own, since a full disk must not keep back the notice of it."""
        notice = letter.notice
        given_up = f"its receiver was removed, and failed: {error}" if error else ""
        if given_up:
            log.error("a notice is dropped: %s %s (%s)", notice.target, notice.word, given_up)

        async def remove() -> None:
            with suppress(Refusal):  # then it is only delivered once more, by the next engine
                await self._loop.submit(NoticeHandled(letter.id, notice, given_up))
            self._being_removed -= 1

        self._being_removed += 1
        self._supervisor.start("delivering notices", remove)

    async def _deliver(self, receiver: Receiver, letter: _Letter) -> str:
        """Returns what went wrong, if anything did."""
        notice = self._as_sent(letter.notice)
        lookup = self._loop.lookup
        with trio.move_on_after(_TIMEOUT):
            if receiver.url_env:
                send = partial(send_by_apprise, receiver, notice, letter.progress)
                return await trio.to_thread.run_sync(send, abandon_on_cancel=True)
            folders = self._loop.folders
            environ = lookup.environ | lookup.constants | variables_of(notice, folders.state)
            return await run_command(receiver, folders.definitions / receiver.folder, environ)
        return f"no answer in {_TIMEOUT:.0f}s"

    def _as_sent(self, notice: Notice) -> Notice:
        """A reason may hold what a job or a sender wrote, so it goes out as one harmless line."""
        reason = printable(addressed(notice.reason[:_LONGEST_REASON], self._loop.folders).strip())
        if time.time() - notice.time > _STALE:
            arose = local(notice.time, self._loop.lookup.settings.timezone)
            reason = f"{reason} (at {arose:%Y-%m-%d %H:%M %Z})".strip()
        about = notice.about
        about = replace(about, owner=printable(about.owner), runbook=printable(about.runbook))
        return replace(notice, target=printable(notice.target), reason=reason, about=about)
