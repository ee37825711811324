"""The ways to run an engine: alone, in a thread beside a console or a `run`, or detached."""

import logging
import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

import trio

from engine.api.folders import Folders
from engine.service.counter import GIVING_WAY
from engine.service.engine import Engine
from engine.service.narration import log_to

log = logging.getLogger("jobnet")

ENGINE_LOG = "engine.log"
_HOST_ENDS = "its host is ending"
_ENGINE_LOG_SIZE = 10 * 2**20


def run_headless(folders: Folders) -> None:
    handler, engine = log_to(sys.stderr.fileno()), Engine(folders)

    async def main() -> None:
        task = trio.lowlevel.current_trio_token()
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(
                number,
                lambda got, _: task.run_sync_soon(engine.stop, f"got {signal.Signals(got).name}"),
            )
        signal.signal(signal.SIGHUP, lambda *_: None)  # a dropped link is not the engine's end
        await engine.serve()

    try:
        trio.run(main)
    finally:
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, signal.SIG_IGN)
        handler.close()


def open_engine_log(state: Path) -> int:
    """Where an engine logs when the terminal is not its own."""
    path = state / ENGINE_LOG
    try:
        if path.exists() and path.stat().st_size > _ENGINE_LOG_SIZE:
            path.replace(state / f"{ENGINE_LOG}.1")
        return os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
    except OSError:
        return os.open(os.devnull, os.O_WRONLY)


class EngineThread:
    """The engine never waits for the thread that hosts it, and never writes to its terminal."""

    def __init__(
        self, folders: Folders, transient: bool = False, skip_missed_because: str = ""
    ) -> None:
        self.folders = folders
        self._engine = Engine(folders, transient, skip_missed_because)
        self._ready = threading.Event()
        self._token: trio.lowlevel.TrioToken | None = None
        self._thread = threading.Thread(target=self._run, daemon=True, name="engine")
        self.error: BaseException | None = None

    def start(self) -> None:
        """Returns when it serves, or raises why it cannot."""
        log.addHandler(logging.NullHandler())
        log.propagate = False
        self._thread.start()
        self._ready.wait()
        if self.error:
            raise self.error

    def _run(self) -> None:
        handlers = []

        def ready() -> None:
            self._token = trio.lowlevel.current_trio_token()
            handlers.append(log_to(open_engine_log(self.folders.state), logging.WARNING))
            self._ready.set()

        try:
            trio.run(self._engine.serve, ready)
        except BaseException as error:
            self.error = error
            log.exception("the engine has stopped")
        finally:
            for handler in handlers:
                log.removeHandler(handler)
                handler.close()
            self._ready.set()

    @property
    def is_alive(self) -> bool:
        return self._thread.is_alive()

    @property
    def was_stopped_by_operator(self) -> bool:
        """Rather than by its host, or to make way for another engine."""
        return self._engine.stopped_because not in ("", GIVING_WAY, _HOST_ENDS)

    def stop(self) -> None:
        """Returns when the folders are free."""
        if self._token:
            with suppress(trio.RunFinishedError):
                self._token.run_sync_soon(self._engine.stop, _HOST_ENDS)
        if self._thread.is_alive():
            self._thread.join(30)


def start_detached(folders: Folders, command: list[str]) -> subprocess.Popen[bytes]:
    """`command` runs jobnet. The engine that it starts adopts the jobs of the one before."""
    log_fd = open_engine_log(folders.state)
    try:
        return subprocess.Popen(
            [*command, *folders.arguments(), "--no-ui"],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=log_fd,
            cwd="/",
            start_new_session=True,
        )
    finally:
        os.close(log_fd)
