"""Delivers the outbox. Each receiver has a task of its own, so a slow or dead one delays nothing else."""

import logging
import os
import subprocess
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import BinaryIO

import trio
from msgspec.structs import replace

from engine.core.world import Changes
from engine.model.codec import digest
from engine.model.jobnet import Receiver
from engine.model.state import AuditRecord, Notice
from engine.model.text import printable
from engine.model.units import Job
from engine.model.variables import UnusableValue, expand
from engine.schedules.clock import local
from engine.service.loop import Loop

log = logging.getLogger("jobnet")

_TIMEOUT = 60.0
_FIRST_PAUSE = 0.5
_LONGEST_PAUSE = 60.0
_STALE = 300.0  # a notice delivered later than this says when it arose
_LONGEST_REASON = 4000


@dataclass
class _Letter:
    key: int | None  # None if it could not be stored
    notice: Notice
    reached: set[str] = field(
        default_factory=set
    )  # of a `url_env` with several URLs, those that have it


class Notices:
    def __init__(self, loop: Loop, nursery: trio.Nursery) -> None:
        self._loop, self._nursery = loop, nursery
        self._outboxes: dict[Receiver, deque[_Letter]] = {}
        self._failing: set[Receiver] = set()
        self._taken = self._unstruck = 0
        loop.on_commit.append(self._committed)
        loop.on_stall.append(self._stalled)

    def _committed(self, changes: Changes) -> None:
        if changes.notices:
            self.take_new()

    def take_new(self) -> None:
        for key, notice in self._loop.store.notices(self._taken):
            self._taken = key
            self._queue(_Letter(key, notice))

    def _stalled(self, cause: str) -> None:
        """This one cannot be stored, and matters most."""
        receivers, target = (
            self._loop.scheduler.world.settings.notify,
            str(self._loop.folders.state),
        )
        for receiver in receivers:
            if "error" in receiver.on:
                self._queue(
                    _Letter(None, Notice("error", target, cause, time.time(), receiver, receivers))
                )

    def _queue(self, letter: _Letter) -> None:
        receiver = letter.notice.receiver
        if receiver not in self._outboxes:
            self._outboxes[receiver] = deque()
            self._nursery.start_soon(self._serve, receiver)
        self._outboxes[receiver].append(letter)

    async def finish(self) -> None:
        """Until every receiver that works has had its notices."""
        while self._outboxes.keys() - self._failing or self._unstruck:
            await trio.sleep(0.01)

    async def _serve(self, receiver: Receiver) -> None:
        outbox, trouble, name = (
            self._outboxes[receiver],
            self._loop.serving.trouble,
            f"notify {digest(receiver)}",
        )
        pause = _FIRST_PAUSE
        while outbox:
            letter = outbox[0]
            heir = self._heir(letter.notice)
            error = await self._deliver(heir or receiver, letter)
            if error and heir:
                if trouble.get(name) != (message := f"a notice cannot be delivered: {error}"):
                    log.warning("%s", message)
                trouble[name] = message
                self._failing.add(receiver)
                # One that a receiver chokes on must not keep back the rest.
                outbox.rotate(-1 if pause >= _LONGEST_PAUSE else 0)
                await trio.sleep(pause)
                pause = min(2 * pause, _LONGEST_PAUSE)
                continue
            self._unstruck += (
                1  # in a task of its own, as a full disk must not keep back the notice of it
            )
            self._nursery.start_soon(self._strike_off, outbox.popleft(), error)
            self._failing.discard(receiver)
            trouble.pop(name, None)
            pause = _FIRST_PAUSE
        del self._outboxes[receiver]

    def _heir(self, notice: Notice) -> Receiver | None:
        """Its receiver, or the one that an edit has put in that one's place. None if it was removed."""
        roster = self._loop.scheduler.roster
        entry = roster.entries.get(notice.target.partition("@")[0])
        own = roster.graph(entry.definition).jobnet.notify if entry and entry.definition else ()
        present = dict.fromkeys((*roster.world.settings.notify, *own))
        if notice.receiver in present:
            return notice.receiver
        departed = [one for one in notice.peers if one not in present]
        newcomers = [one for one in present if one not in notice.peers]
        heir = dict(zip(departed, newcomers, strict=False)).get(notice.receiver)
        return heir if heir and notice.word in heir.on else None

    async def _strike_off(self, letter: _Letter, error: str) -> None:
        store, notice = self._loop.store, letter.notice
        lost = f"{notice.word}: {notice.reason} (its receiver was removed, and failed: {error})"

        def strike_off(_: object) -> None:
            if error:
                store.record(
                    AuditRecord(time.time(), "jobnet", "drop notice", notice.target, lost, ""),
                    None,
                    None,
                )
            if letter.key is not None:
                store.delivered(letter.key)

        if error:
            log.error("a notice is dropped: %s %s", notice.target, lost)
        await self._loop.submit(strike_off)
        self._unstruck -= 1

    async def _deliver(self, receiver: Receiver, letter: _Letter) -> str:
        """Returns what went wrong."""
        notice = letter.notice
        reason = notice.reason[:_LONGEST_REASON].replace("\0", "")
        if time.time() - notice.time > _STALE:
            when = local(notice.time, self._loop.scheduler.world.settings.timezone)
            reason += f" (at {when:%Y-%m-%d %H:%M %Z})"
        notice = replace(notice, reason=reason.strip())
        with trio.move_on_after(_TIMEOUT):
            if receiver.url_env:
                send = partial(_apprise, receiver.url_env, notice, letter.reached)
                return await trio.to_thread.run_sync(send, abandon_on_cancel=True)
            with open(os.memfd_create("said"), "w+b") as said:  # in memory, as the disk may be full
                return await self._run(receiver, notice, said)
        return f"no answer in {_TIMEOUT:.0f}s"

    async def _run(self, receiver: Receiver, notice: Notice, said: BinaryIO) -> str:
        world = self._loop.scheduler.world
        told = {
            "JOBNET_NOTICE": notice.word,
            "JOBNET_TARGET": notice.target,
            "JOBNET_REASON": notice.reason,
        }
        env, run = world.environ | world.constants | told, receiver.run
        try:
            argv = (
                [*Job(run).shell, run]
                if isinstance(run, str)
                else [expand(word, env) for word in run]
            )
            process = await trio.lowlevel.open_process(
                argv,
                cwd=self._loop.folders.definitions,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=said,
                start_new_session=True,
            )
        except (OSError, UnusableValue) as error:
            return f"{run}: {error}"
        try:
            code = await process.wait()
        except trio.Cancelled:
            with suppress(OSError):
                os.killpg(process.pid, 9)
            raise
        said.seek(max(0, said.seek(0, os.SEEK_END) - 200))
        last_line = said.read().decode(errors="replace").strip().rpartition("\n")[2]
        return f"{run}: exit {code}" + f": {last_line}" * bool(last_line) if code else ""


def _apprise(url_env: str, notice: Notice, reached: set[str]) -> str:
    """The URL holds a password, so no message may show it."""
    try:
        import apprise
    except ImportError:
        return "url_env needs the notify extra of jobnet, which is not installed"
    logging.getLogger("apprise").disabled = True
    kind = {"succeeded": "success", "failed": "failure", "unknown": "failure", "error": "failure"}
    title = printable(
        " ".join(f"{notice.target} {notice.word}".split())
    )  # it becomes a mail header
    body = f"{title}: {notice.reason}" if notice.reason else title
    body, title = (text.encode(errors="replace").decode() for text in (body, title))
    try:
        services = apprise.Apprise()
        if not services.add(os.environ.get(url_env, "")):
            return f"the engine's {url_env} is not set to a URL that Apprise knows"
        urls = {service.url(): apprise.Apprise(service) for service in services}
        for url in urls.keys() - reached:
            if urls[url].notify(
                body, title, kind.get(notice.word, "warning"), body_format=apprise.NotifyFormat.TEXT
            ):
                reached.add(url)
    except Exception as error:  # a hundred plug-ins, and none may take the engine down
        return f"Apprise cannot use {url_env}: {type(error).__name__}"
    return f"the service at {url_env} did not take it" if urls.keys() - reached else ""
