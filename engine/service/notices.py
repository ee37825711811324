"""Delivers the outbox. Each receiver has a task of its own, so a slow or dead one delays nothing else."""

import logging
import os
import subprocess
import time
from collections import deque
from contextlib import suppress
from functools import partial

import trio

from engine.core.world import Changes
from engine.model.codec import digest
from engine.model.jobnet import Notify
from engine.model.state import Notice
from engine.model.units import Job
from engine.model.variables import Unusable, expand
from engine.service.loop import Loop

log = logging.getLogger("jobnet")

_TIMEOUT = 60.0
_LONGEST_PAUSE = 60.0
_LONGEST_REASON = 4000


class Notices:
    def __init__(self, loop: Loop, nursery: trio.Nursery) -> None:
        self._loop, self._nursery = loop, nursery
        self._outboxes: dict[Notify, deque[tuple[int | None, Notice]]] = {}
        self._taken = 0
        self._failing: set[Notify] = set()
        loop.on_commit.append(self._committed)
        loop.on_stall.append(self._stalled)

    def _committed(self, changes: Changes) -> None:
        if changes.notices:
            self.take_new()

    def take_new(self) -> None:
        for key, notice in self._loop.store.notices(self._taken):
            self._taken = key
            self._queue(key, notice)

    def _stalled(self, cause: str) -> None:
        """This one cannot be stored, and matters most."""
        for receiver in self._loop.scheduler.world.settings.notify:
            if "error" in receiver.on:
                self._queue(None, Notice("error", str(self._loop.folders.state), cause, time.time(), receiver))

    def _queue(self, key: int | None, notice: Notice) -> None:
        if notice.receiver not in self._outboxes:
            self._outboxes[notice.receiver] = deque()
            self._nursery.start_soon(self._serve, notice.receiver)
        self._outboxes[notice.receiver].append((key, notice))

    async def finish(self) -> None:
        """Until every receiver that works has had its notices."""
        while self._outboxes.keys() - self._failing:
            await trio.sleep(0.01)

    def _is_wanted(self, receiver: Notify) -> bool:
        roster = self._loop.scheduler.roster
        jobnets = (roster.in_force(name) for name in roster.entries)
        return receiver in roster.world.settings.notify or any(one and receiver in one.notify for one in jobnets)

    def _successor(self, notice: Notice) -> Notify | None:
        """The receiver that an edit has put in the place of one that fails: most likely its repair."""
        roster = self._loop.scheduler.roster
        jobnet = roster.in_force(notice.target.partition("/")[0].partition("@")[0])
        receivers = (*(jobnet.notify if jobnet else ()), *roster.world.settings.notify)
        return next((receiver for receiver in receivers if notice.word in receiver.on), None)

    async def _serve(self, receiver: Notify) -> None:
        outbox, trouble, name = (self._outboxes[receiver], self._loop.serving.trouble, f"notify {digest(receiver)}")
        pause = 0.5
        while outbox:
            key, notice = outbox[0]
            replaced = receiver in self._failing and not self._is_wanted(receiver)
            actual = self._successor(notice) if replaced else receiver
            error = await self._deliver(actual, notice) if actual else ""
            if error:
                if trouble.get(name) != (message := f"a notice cannot be delivered: {error}"):
                    log.warning("%s", message)
                trouble[name] = message
                self._failing.add(receiver)
                # One that a receiver chokes on must not keep back the rest.
                outbox.rotate(-1 if pause >= _LONGEST_PAUSE else 0)
                await trio.sleep(pause)
                pause = min(2 * pause, _LONGEST_PAUSE)
                continue
            if key is not None:
                self._nursery.start_soon(self._strike_off, key)
            outbox.popleft()
            trouble.pop(name, None)
            pause = 0.5
        await self._loop.submit(lambda _: None)  # the last is struck off before `finish` returns
        self._failing.discard(receiver)
        for entry in self._outboxes.pop(receiver):
            self._queue(*entry)

    async def _strike_off(self, key: int) -> None:
        await self._loop.submit(lambda _: self._loop.store.delivered(key))

    async def _deliver(self, receiver: Notify, notice: Notice) -> str:
        """Returns what went wrong."""
        with trio.move_on_after(_TIMEOUT):
            if receiver.url_env:
                return await trio.to_thread.run_sync(partial(_apprise, receiver, notice), abandon_on_cancel=True)
            return await self._run(receiver, notice)
        return f"no answer in {_TIMEOUT:.0f}s"

    async def _run(self, receiver: Notify, notice: Notice) -> str:
        world = self._loop.scheduler.world
        reason = notice.reason[:_LONGEST_REASON].replace("\0", "")
        told = {"JOBNET_NOTICE": notice.word, "JOBNET_TARGET": notice.target, "JOBNET_REASON": reason}
        env, run = world.environ | world.constants | told, receiver.run
        try:
            argv = [*Job(run).shell, run] if isinstance(run, str) else [expand(word, env) for word in run]
            process = await trio.lowlevel.open_process(
                argv,
                cwd=self._loop.folders.definitions,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
        except (OSError, Unusable) as error:
            return f"{run}: {error}"
        try:
            code = await process.wait()
        except trio.Cancelled:
            with suppress(OSError):
                os.killpg(process.pid, 9)
            raise
        return f"{run}: exit {code}" if code else ""


def _apprise(receiver: Notify, notice: Notice) -> str:
    """The URL holds a password, so no message may show it."""
    try:
        import apprise
    except ImportError:
        return "url_env needs the notify extra of jobnet, which is not installed"
    logging.getLogger("apprise").disabled = True
    sender = apprise.Apprise()
    if not sender.add(os.environ.get(receiver.url_env, "")):
        return f"the engine's {receiver.url_env} is not set to a URL that Apprise knows"
    kind = {"succeeded": "success", "failed": "failure", "unknown": "failure", "error": "failure"}
    title = " ".join(f"{notice.target} {notice.word}".split())
    body = f"{title}: {notice.reason[:_LONGEST_REASON]}" if notice.reason else title
    body, title = (text.encode(errors="replace").decode() for text in (body, title))
    sent = sender.notify(body, title, kind.get(notice.word, "warning"), body_format=apprise.NotifyFormat.TEXT)
    return "" if sent else f"the service at {receiver.url_env} did not take it"
