"""Tells subscribers early that something has changed in a folder.

This only shortens a wait, and nothing may rely on it. The kernel says nothing of network file
systems, and falls silent on a folder that is deleted and made again. So every subscriber also
scans its folders every few seconds, and goes on working when no notification comes at all.

The whole engine shares one watchfiles watcher, since fifty of them starved trio's thread pool for
seconds. A watcher's folders are fixed, so it is replaced whenever the subscriptions change.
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

_SHORTEST_RESCAN_PERIOD = 2.0
_RESCANS_PER_SECOND = 10  # of all subscribers together, once there are many
_GATHERING = 0.05  # many monitors start together, and one new watcher serves them all
_RETRY_AFTER = 1.0
_MOST_CHANGES = 1000  # past so many, the kernel's queue may have overflowed too

# The watcher wakes at each step, which is most of an idle engine's work. The first subscriber is
# the one that follows the definitions, and it can wait longer than a monitor.
_PROMPT_STEP_MS = 25
_IDLE_STEP_MS = 250
_IDLE_SUBSCRIBERS = 1


class Subscription:
    """One subscriber's folders, and the means to wait for a change in them."""

    def __init__(self, notifier: "FileNotifier") -> None:
        self._notifier = notifier
        self._changed = trio.Event()
        self._paths: set[str] | None = set()  # None if they cannot be told
        # Each folder's value is its identity, which tells it from a new folder of the same name.
        self.folders: dict[str, object] = {}

    def listen(self, folders: Iterable[str]) -> None:
        """Replace the folders. Call this at each scan, so that one made anew is noticed."""
        identities: dict[str, object] = {}
        for folder in folders:
            try:
                identities[folder] = os.stat(folder).st_ino
            except OSError:
                continue
        self.listen_to_known(identities)

    def listen_to_known(self, identities: dict[str, object]) -> None:
        """As `listen`, for a subscriber that knows the folders' identities. It touches no disk."""
        if identities != self.folders:
            self._paths = None  # nothing was told of a new folder until now
            self._notifier.resubscribe(self, identities)

    def wake(self, path: str) -> None:
        """This path has changed. If it is one of the folders, anything in it may have."""
        self._changed.set()
        if self._paths is not None:
            self._paths.add(path)
            if len(self._paths) > _MOST_CHANGES:
                self._paths = None

    def take_changes(self) -> set[str] | None:
        """The paths that have changed since the last call, or None if any may have."""
        paths = self._paths
        self._paths = set()
        return paths

    async def wait(self, seconds: float) -> None:
        """Return once something has changed since the last wait, or after so many seconds."""
        with trio.move_on_after(seconds):
            await self._changed.wait()
        self._changed = trio.Event()


class FileNotifier:
    """Holds all subscriptions. `run` must be running for them to be woken."""

    def __init__(self) -> None:
        self._by_folder: defaultdict[str, set[Subscription]] = defaultdict(set)
        self._watcher_is_outdated = trio.Event()
        self._subscribers = 0

    def rescan_period(self) -> float:
        """How long to trust silence. It grows, so that thousands of subscribers idle cheaply."""
        return max(_SHORTEST_RESCAN_PERIOD, self._subscribers / _RESCANS_PER_SECOND)

    @contextmanager
    def subscribe(self) -> Iterator[Subscription]:
        subscription = Subscription(self)
        self._subscribers += 1
        if self._subscribers == _IDLE_SUBSCRIBERS + 1:
            self._watcher_is_outdated.set()  # it must take shorter steps from now on
        try:
            yield subscription
        finally:
            self._subscribers -= 1
            self.resubscribe(subscription, {})

    def resubscribe(self, subscription: Subscription, identities: dict[str, object]) -> None:
        for folder in subscription.folders.keys() - identities.keys():
            self._by_folder[folder].discard(subscription)
            if not self._by_folder[folder]:
                del self._by_folder[folder]
        for folder, identity in identities.items():
            was_made_anew = subscription.folders.get(folder, identity) != identity
            if was_made_anew or folder not in self._by_folder:
                self._watcher_is_outdated.set()
            elif folder not in subscription.folders and not self._watcher_is_outdated.is_set():
                subscription.wake(folder)  # it may have changed since its scan, untold
            self._by_folder[folder].add(subscription)
        subscription.folders = identities

    async def run(self) -> None:
        """Keep one watcher running on the folders that have subscribers."""
        while True:
            await self._watcher_is_outdated.wait()
            await trio.sleep(_GATHERING)
            self._watcher_is_outdated = trio.Event()
            stop = threading.Event()
            try:
                await self._start_watcher(stop)
                await self._watcher_is_outdated.wait()
            finally:
                stop.set()

    async def _start_watcher(self, stop: threading.Event) -> None:
        # It has a thread of its own: the shared pool must stay free, and an exit must not wait.
        token = trio.lowlevel.current_trio_token()
        while True:
            arguments = (list(self._by_folder), stop, token)
            thread = threading.Thread(
                target=self._keep_watching, args=arguments, daemon=True, name="file-notify"
            )
            try:
                thread.start()
            except RuntimeError as error:
                log.debug("the file watcher waits for a thread: %s", error)
                await trio.sleep(_RETRY_AFTER)
            else:
                return

    def _keep_watching(
        self, folders: list[str], stop: threading.Event, token: trio.lowlevel.TrioToken
    ) -> None:
        while not stop.is_set():
            readable = [folder for folder in folders if os.access(folder, os.R_OK)]
            if not readable:
                return
            try:
                self._watch(readable, stop, token)
            except trio.RunFinishedError:
                return
            except Exception as error:
                # A name that is not UTF-8, a folder that has gone, or no descriptor to be had.
                log.debug("the file watcher starts again after: %s", error)
                stop.wait(_RETRY_AFTER)

    def _watch(
        self, folders: list[str], stop: threading.Event, token: trio.lowlevel.TrioToken
    ) -> None:
        import watchfiles  # here, so that its import does not slow the engine's start

        step = _IDLE_STEP_MS
        if self._subscribers > _IDLE_SUBSCRIBERS:
            step = _PROMPT_STEP_MS
        token.run_sync_soon(self._wake, folders)  # for what happened while no watcher ran
        for changes in watchfiles.watch(
            *folders,
            watch_filter=None,
            recursive=False,
            debounce=4 * step,
            step=step,
            stop_event=stop,
        ):
            token.run_sync_soon(self._tell_of, {path for _, path in changes})

    def _tell_of(self, paths: set[str]) -> None:
        self._wake(paths)
        for path in paths:
            for subscription in self._by_folder.get(os.path.dirname(path), ()):
                subscription.wake(path)

    def _wake(self, folders: Iterable[str]) -> None:
        for folder in folders:
            for subscription in self._by_folder.get(folder, ()):
                subscription.wake(folder)
