"""Answers queries on a thread of their own, from a snapshot, so that none holds up a start.

The thread has its own connection, on which SQLite gives it the state as of one commit. That view is
opened between two steps of the loop, so it is exactly the state of which the noted changes speak.
"""

import queue
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import TypeVar

import trio

from engine.core.changes import Changes
from engine.core.history import StoreDamaged
from engine.queries.dispatcher import QueryDispatcher
from engine.queries.snapshot import EngineStatus, Outdated, Snapshot
from engine.service.base_loop import BaseLoop
from engine.store.database import CACHE, file_to_read, open_read_only
from engine.store.reader import Reader

T = TypeVar("T")

# The loop gives up the interpreter at each of its many system calls, and must then wait this long
# to get it back from a busy query. Python's default of 5 ms would be paid many times in one start.
_SWITCH_INTERVAL = 0.0002
# Even that makes a burst of starts ten times slower. So while the loop is busy, a long query runs
# only in short slices, and rests between them. All are in seconds.
_LONG_QUERY = 0.03
_SLICE = 0.002
_REST = 0.01


class QueryWorker:
    def __init__(self, loop: BaseLoop) -> None:
        self._loop = loop
        self._reader = Reader(open_read_only(loop.folders.state))
        self._reader.connection.set_trace_callback(self._give_way)
        self._slice_ends = 0.0
        self._dispatcher: QueryDispatcher | None = None
        self._outdated = Outdated(everything=True)
        self._turn = trio.Lock()
        self._work: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        # It is started now and kept, so that queries are answered when no more threads can be had.
        self._thread = threading.Thread(target=self._serve, daemon=True, name="queries")
        with suppress(RuntimeError):
            self._thread.start()
        sys.setswitchinterval(min(sys.getswitchinterval(), _SWITCH_INTERVAL))
        loop.listeners.committed.append(self._note)
        loop.listeners.reloaded.append(self._note_everything)

    def close(self) -> None:
        self._work.put(None)
        if self._thread.is_alive():
            self._thread.join()
        self._reader.connection.close()

    def _note(self, changes: Changes) -> None:
        self._outdated.note(changes)

    def _note_everything(self) -> None:
        self._outdated.everything = True

    async def run(self, question: Callable[[QueryDispatcher], T]) -> T:
        """Call a function on the thread, with the state as it is now."""
        try:
            return await self._run(question)
        except StoreDamaged:
            if file_to_read(self._loop.folders.state).name != CACHE:
                raise
            raise StoreDamaged(
                f"{CACHE}, this engine's copy of the state, is damaged; "
                "restart the engine, which makes it anew"
            ) from None

    async def _run(self, question: Callable[[QueryDispatcher], T]) -> T:
        async with self._turn:
            self._reader.end_snapshot()  # the last may have failed as it began
            self._reader.begin_snapshot()
            answer = partial(self._answer, question, self._outdated, self._loop.status())
            self._outdated = Outdated()
            if not self._thread.is_alive():
                return answer()
            return await self._on_thread(answer)

    async def _on_thread(self, function: Callable[[], T]) -> T:
        future: Future[T] = Future()
        done = trio.Event()
        token = trio.lowlevel.current_trio_token()

        def call() -> None:
            try:
                future.set_result(function())
            except Exception as error:
                future.set_exception(error)
            token.run_sync_soon(done.set)

        self._work.put(call)
        with trio.CancelScope(shield=True):  # the connection is the thread's until it has finished
            await done.wait()
        return future.result()

    def _serve(self) -> None:
        while call := self._work.get():
            call()

    def _give_way(self, _statement: str) -> None:
        """SQLite calls this before each statement, and every long query has many."""
        is_on_thread = threading.current_thread() is self._thread
        if is_on_thread and time.monotonic() > self._slice_ends and self._loop.is_busy:
            time.sleep(_REST)
            self._slice_ends = time.monotonic() + _SLICE

    def _answer(
        self, question: Callable[[QueryDispatcher], T], outdated: Outdated, status: EngineStatus
    ) -> T:
        self._slice_ends = time.monotonic() + _LONG_QUERY
        try:
            return question(self._up_to_date(outdated, status))
        finally:
            self._reader.end_snapshot()

    def _up_to_date(self, outdated: Outdated, status: EngineStatus) -> QueryDispatcher:
        now = time.time()
        dispatcher = self._dispatcher
        self._dispatcher = None  # if this fails halfway, the next query loads afresh
        if dispatcher is None or outdated.everything:
            snapshot = Snapshot.load(self._reader, now, self._loop.compiled)
            dispatcher = QueryDispatcher(snapshot, self._loop.folders)
            outdated = Outdated()
        dispatcher.snapshot.catch_up(outdated, now, status)
        self._dispatcher = dispatcher
        return dispatcher
