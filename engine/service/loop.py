"""The one way that state changes: inputs, the core, one commit, and only then the effects."""

import logging
import sqlite3
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import trio

from engine.api.folders import Folders
from engine.core.scheduler import Scheduler
from engine.core.world import Changes, World
from engine.model.effects import KillJob
from engine.model.errors import JobnetError, Refusal
from engine.queries.dispatcher import QueryDispatcher, Serving
from engine.store.writer import Store

T = TypeVar("T")
log = logging.getLogger("jobnet")

_BATCH = 200  # inputs to a commit; more would keep commands waiting
_SPARE_ROOM = 2**16


@dataclass(slots=True)
class _Input:
    apply: Callable[[Scheduler], Any]
    is_command: bool  # it is refused, not kept for later, while the state cannot be written
    done: trio.Event = field(default_factory=trio.Event)
    result: Any = None
    error: Exception | None = None
    withdrawn: bool = False


class Signal:
    """Wakes all who wait, each time it is given."""

    def __init__(self) -> None:
        self._event = trio.Event()

    def give(self) -> None:
        self._event.set()
        self._event = trio.Event()

    async def wait(self) -> None:
        await self._event.wait()


class Loop:
    def __init__(self, store: Store, folders: Folders, world: World, triggers: bool) -> None:
        self.store, self.folders = store, folders
        self.serving = Serving(world.epoch)
        self.on_commit: list[Callable[[Changes], None]] = []
        self.on_stall: list[Callable[[str], None]] = []
        self.on_reload: list[Callable[[], None]] = []
        self.stalled = ""
        self._inbox: deque[_Input] = deque()
        self._woken = trio.Event()
        self._alarm = trio.CancelScope()
        self._reload_wanted = self._tick_wanted = False
        self._load(world, triggers)

    def _load(self, world: World, triggers: bool) -> None:
        self.scheduler = Scheduler(self.store, world, triggers)
        self.desk = QueryDispatcher(self.scheduler, self.store, self.folders, self.serving)

    async def submit(self, apply: Callable[[Scheduler], T], is_command: bool = False) -> T:
        """Returns once what the input changed is committed and its effects are under way."""
        item = _Input(apply, is_command)
        self._inbox.append(item)
        self._woken.set()
        try:
            await item.done.wait()
        finally:
            item.withdrawn = True  # if its task was cancelled, what it had to say is void
        if item.error:
            raise item.error
        result: T = item.result
        return result

    def reload_after_this(self) -> None:
        """For an input that changes the store behind the scheduler's back."""
        self._reload_wanted = True

    async def run(self) -> None:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._keep_time)
            while True:
                await self._woken.wait()
                self._woken = trio.Event()
                if not self.stalled or self._try_to_recover():
                    self._step()
                if not self.stalled and (due := self.scheduler.next_time()) is not None:
                    self._alarm.deadline = min(
                        self._alarm.deadline, trio.current_time() + due - time.time()
                    )

    async def _keep_time(self) -> None:
        while True:
            # At most a second, since a sleep knows nothing of a stepped clock or a suspended machine.
            with trio.move_on_after(1) as self._alarm:
                await trio.sleep_forever()
            self._tick_wanted = True
            self._woken.set()

    def _step(self) -> None:
        scheduler, batch, all_changes = self.scheduler, list[_Input](), list[Changes]()

        def store_changes() -> None:
            all_changes.append(changes := scheduler.settle())
            self.store.write(changes)

        try:
            while self._inbox and len(batch) < _BATCH and not self._reload_wanted:
                if not (item := self._inbox.popleft()).withdrawn:
                    batch.append(item)
                    self._apply(item)
                    store_changes()
            now, due = time.time(), scheduler.next_time()
            if (self._tick_wanted or (due is not None and due <= now)) and not self._reload_wanted:
                scheduler.world.now, self._tick_wanted = now, False
                scheduler.tick()
                store_changes()
            self.store.commit()
        except sqlite3.OperationalError as error:
            self._inbox.extendleft(reversed(batch))
            self.stall(f"cannot write the state: {error}")
            return
        except Exception:
            if not (batch and batch[-1].is_command):
                raise
            self._survive_bug(batch)
            return
        self._publish(all_changes)
        if self._reload_wanted:
            self._reload()
            self._resume()
        for item in batch:
            item.done.set()
        if self._inbox:
            self._woken.set()

    def _apply(self, item: _Input) -> None:
        self.scheduler.world.now, item.error = time.time(), None
        try:
            item.result = item.apply(self.scheduler)
        except JobnetError as error:
            item.error = error

    def _publish(self, all_changes: list[Changes]) -> None:
        serving = self.serving
        for changes in all_changes:
            if (
                changes.touched
                or changes.shared
                or changes.effects
                or changes.events
                or changes.notices
            ):
                serving.revision += 1
                serving.changed_at.update(dict.fromkeys(changes.touched, serving.revision))
                for listener in self.on_commit:
                    listener(changes)

    def _survive_bug(self, batch: list[_Input]) -> None:
        """No command may take the engine down. The state is as it was before."""
        log.exception("a command met a bug, and was undone")
        culprit = batch.pop()
        culprit.error = Refusal(
            "this met a bug in jobnet, and changed nothing; the engine's log has the traceback"
        )
        culprit.done.set()
        self._inbox.extendleft(reversed(batch))
        self._reload()
        self._resume()

    def _reload(self) -> None:
        """Memory is ahead of the store, so it is thrown away."""
        self.store.roll_back()
        self._reload_wanted, old = False, self.scheduler
        fresh = World(time.time())
        left_behind = {
            name: getattr(fresh, name)
            for name in ("changes", "timers", "queued", "stirred", "opening")
        }
        self._load(replace(old.world, now=fresh.now, began=fresh.now, **left_behind), old.triggers)
        self.scheduler.warming_up = old.warming_up
        self.serving.instance += "+"
        for listener in self.on_reload:
            listener()

    def _resume(self) -> None:
        def resume(scheduler: Scheduler) -> None:
            scheduler.resume()
            if not scheduler.warming_up:
                scheduler.trigger_all()

        self._inbox.appendleft(_Input(resume, is_command=False))
        self._woken.set()

    def stall(self, cause: str) -> None:
        """Start nothing until the state can be written again."""
        self._reload()
        if not self.stalled:
            self.serving.trouble["disk"] = self.stalled = (
                f"{cause}; nothing starts until there is room"
            )
            log.error("%s", self.stalled)
            for listener in self.on_stall:
                listener(self.stalled)
        self._answer_commands()

    def _answer_commands(self) -> None:
        """Each is refused. A kill still reaches its keeper, which records it in room set aside."""
        commands = [item for item in self._inbox if item.is_command]
        self._inbox = deque(item for item in self._inbox if not item.is_command)
        for item in commands:
            kills = []
            try:
                self._apply(item)
            except sqlite3.OperationalError:
                item.error = None
            kills = [
                effect
                for effect in self.scheduler.world.changes.effects
                if isinstance(effect, KillJob)
            ]
            self._reload()
            self._publish([Changes(effects=list(kills))])
            item.error = item.error or (None if kills else Refusal(self.stalled))
            item.done.set()

    def _try_to_recover(self) -> bool:
        probe = self.folders.state / "probe"
        try:
            probe.write_bytes(bytes(_SPARE_ROOM))
            self.store.set_mark("probe", time.time())
            self.store.commit()
        except (OSError, sqlite3.OperationalError):
            self.store.roll_back()
            self._answer_commands()
            return False
        finally:
            probe.unlink(missing_ok=True)
        log.info("the state can be written again")
        self.stalled = ""
        del self.serving.trouble["disk"]
        self._resume()
        return True
