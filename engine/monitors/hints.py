"""One file watcher for the whole engine. It only hints that a folder is worth a look.

Nothing may rely on it: it misses network file systems, and a folder that is deleted and made again.
"""

import logging
import os
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import trio

log = logging.getLogger("jobnet")
logging.getLogger("watchfiles").setLevel(logging.CRITICAL)


class Bell:
    def __init__(self, hints: "Hints") -> None:
        self._hints = hints
        self._rung = trio.Event()
        self.folders: dict[str, object] = {}  # each with what tells it from a new one of its name

    def listen(self, folders: Iterable[str]) -> None:
        """Replaces the folders listened to. Call it at each look: that also finds those made anew."""
        wanted: dict[str, object] = {}
        for folder in folders:
            try:
                wanted[folder] = os.stat(folder).st_ino
            except OSError:
                continue
        self.listen_to(wanted)

    def listen_to(self, folders: dict[str, object]) -> None:
        """The same, for one who has just looked at the folders."""
        if folders != self.folders:
            self._hints.change(self, folders)

    def ring(self) -> None:
        self._rung.set()

    async def wait(self, seconds: float) -> None:
        """Until a change since the last wait, or for so long."""
        with trio.move_on_after(seconds):
            await self._rung.wait()
        self._rung = trio.Event()


class Hints:
    def __init__(self) -> None:
        self._bells: defaultdict[str, set[Bell]] = defaultdict(set)
        self._outdated = trio.Event()
        self._listeners = 0

    def rescan_period(self) -> float:
        """How long to trust silence. It grows with the listeners, so that idling costs the same with thousands."""
        return max(2.0, self._listeners / 10)

    @contextmanager
    def bell(self) -> Iterator[Bell]:
        bell = Bell(self)
        self._listeners += 1
        if self._listeners == 2:  # the first monitor: the watcher must now be prompt
            self._outdated.set()
        try:
            yield bell
        finally:
            self._listeners -= 1
            self.change(bell, {})

    def change(self, bell: Bell, folders: dict[str, object]) -> None:
        for folder in bell.folders.keys() - folders.keys():
            self._bells[folder].discard(bell)
            if not self._bells[folder]:
                del self._bells[folder]
        for folder, inode in folders.items():
            if folder not in self._bells or bell.folders.get(folder, inode) != inode:
                self._outdated.set()
            self._bells[folder].add(bell)
        bell.folders = folders

    async def run(self) -> None:
        while True:
            await self._outdated.wait()
            await trio.sleep(0.05)  # many monitors start together
            self._outdated, stop = trio.Event(), threading.Event()
            # A thread of its own: the shared pool must stay free, and an exit must not wait for it.
            arguments = (list(self._bells), stop, trio.lowlevel.current_trio_token())
            threading.Thread(target=self._watch, args=arguments, daemon=True, name="hints").start()
            try:
                await self._outdated.wait()
            finally:
                stop.set()

    def _watch(
        self, folders: list[str], stop: threading.Event, token: trio.lowlevel.TrioToken
    ) -> None:
        from watchfiles import watch  # here, so that its import costs the engine's start nothing

        # It wakes at each step, which is most of an idle engine's work. The definitions alone can wait.
        step = 25 if self._listeners > 1 else 250
        while not stop.is_set() and (
            present := [one for one in folders if os.access(one, os.R_OK)]
        ):
            try:
                token.run_sync_soon(self._ring, present)  # for what happened while nothing listened
                for changes in watch(
                    *present,
                    watch_filter=None,
                    recursive=False,
                    debounce=4 * step,
                    step=step,
                    stop_event=stop,
                ):
                    paths = {path for _, path in changes}
                    token.run_sync_soon(self._ring, paths | set(map(os.path.dirname, paths)))
            except trio.RunFinishedError:
                return
            except (
                Exception
            ) as error:  # a name that is not UTF-8, a folder that has gone, no watches left
                log.debug("the file watcher starts again after: %s", error)
                stop.wait(1)

    def _ring(self, folders: Iterable[str]) -> None:
        for folder in folders:
            for bell in self._bells.get(folder, ()):
                bell.ring()
