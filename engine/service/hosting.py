"""The ways to run an engine: alone, in a thread beside a console or a `run`, or detached.

Textual needs asyncio and the main thread, and the engine needs trio. They could share a thread,
with trio as a guest, but then a frozen terminal stops all jobs within seconds. So a hosted engine
has a thread of its own, never waits for its host, and never writes to the host's terminal.

`--log-level` sets the level of the "jobnet" logger before any of this runs. Where it has not, an
engine that runs alone logs all that happens, and a hosted one only what goes wrong.
"""

import logging
import os
import signal
import subprocess
import sys
import threading
from contextlib import ExitStack, closing, suppress
from logging.handlers import MemoryHandler
from pathlib import Path

import trio

from engine.api.folders import Folders
from engine.model.errors import Refusal
from engine.service.engine import Engine
from engine.service.engine_log import log_to
from engine.service.init import fork_engine_off
from engine.service.request_handler import GIVING_WAY

log = logging.getLogger("jobnet")

ENGINE_LOG = "engine.log"
_ENGINE_LOG_SIZE = 10 * 2**20
_HOST_ENDS = "its host is ending"
_STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)
_STOP_PATIENCE = 30.0


def run_headless(folders: Folders) -> None:
    """Serve in this thread, logging to standard error, until a signal or `jobnet stop`."""
    is_init = os.getpid() == 1
    if is_init:
        fork_engine_off()
    with closing(log_to(sys.stderr.fileno(), log.level or logging.INFO)):
        try:
            trio.run(_serve_until_signalled, Engine(folders, takes_jobs_along=is_init))
        finally:
            # trio has ended, so a late signal has nobody to tell.
            for number in _STOP_SIGNALS:
                signal.signal(number, signal.SIG_IGN)


async def _serve_until_signalled(engine: Engine) -> None:
    token = trio.lowlevel.current_trio_token()

    def stop(number: int, _frame: object) -> None:
        token.run_sync_soon(engine.stop, f"got {signal.Signals(number).name}")

    for number in _STOP_SIGNALS:
        signal.signal(number, stop)
    # A dropped link is not the engine's end. Its children would inherit SIG_IGN.
    signal.signal(signal.SIGHUP, lambda *_: None)
    await engine.serve()


def open_engine_log(state: Path) -> int:
    """Open the log of an engine that has no terminal of its own, and rotate it if it is large."""
    path = state / ENGINE_LOG
    try:
        if path.exists() and path.stat().st_size > _ENGINE_LOG_SIZE:
            path.replace(state / f"{ENGINE_LOG}.1")
        return os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
    except OSError:  # Even on a full disk the engine must start, to say so and to kill jobs.
        return os.open(os.devnull, os.O_WRONLY)


class _HostedLog:
    """Sends jobnet's log to engine.log, and keeps it from the host's terminal.

    The state folder may be written only when the engine has it, so lines wait in memory until
    `open` is called.
    """

    def __init__(self, state: Path) -> None:
        self._state = state
        self._early_lines = MemoryHandler(capacity=0)  # With no target, it keeps all.
        self._undo = ExitStack()
        self._undo.callback(log.setLevel, log.level)
        self._undo.callback(log.removeHandler, self._early_lines)
        log.setLevel(log.level or logging.WARNING)
        log.addHandler(self._early_lines)

    def open(self) -> None:
        handler = log_to(open_engine_log(self._state), log.level)
        self._undo.callback(handler.close)
        self._undo.callback(log.removeHandler, handler)
        log.removeHandler(self._early_lines)
        self._early_lines.setTarget(handler)
        self._early_lines.close()

    def close(self) -> None:
        self._undo.close()


class EngineThread:
    """An engine in a thread of the process that hosts it."""

    def __init__(
        self, folders: Folders, transient: bool = False, skip_missed_because: str = ""
    ) -> None:
        self.folders = folders
        self.error: BaseException | None = None  # what ended the engine, if it was not stopped
        self._engine = Engine(folders, transient, skip_missed_because)
        self._has_started_or_failed = threading.Event()
        self._token: trio.lowlevel.TrioToken | None = None
        self._thread = threading.Thread(target=self._run, daemon=True, name="engine")

    def start(self) -> None:
        """Return when the engine serves, or raise why it cannot."""
        # Without any handler, the logging module would write to the terminal.
        log.addHandler(logging.NullHandler())
        log.propagate = False
        try:
            self._thread.start()
        except RuntimeError as error:
            raise Refusal(f"the engine cannot start: {error}") from None
        self._has_started_or_failed.wait()
        if self.error:
            raise self.error

    def _run(self) -> None:
        hosted_log = _HostedLog(self.folders.state)

        def on_ready() -> None:
            self._token = trio.lowlevel.current_trio_token()
            hosted_log.open()
            self._has_started_or_failed.set()

        try:
            trio.run(self._engine.serve, on_ready)
        except BaseException as error:
            self.error = error
            log.exception("the engine has stopped")
        finally:
            hosted_log.close()
            self._has_started_or_failed.set()

    @property
    def is_alive(self) -> bool:
        return self._thread.is_alive()

    @property
    def was_stopped_by_operator(self) -> bool:
        """Whether `jobnet stop` ended it, rather than its host or another engine's start."""
        return self._engine.stopped_because not in ("", GIVING_WAY, _HOST_ENDS)

    def stop(self) -> None:
        """Stop the engine, and return when its folders are free for the next."""
        if self._token:
            with suppress(trio.RunFinishedError):
                self._token.run_sync_soon(self._engine.stop, _HOST_ENDS)
        if self._thread.is_alive():
            self._thread.join(_STOP_PATIENCE)


def start_detached(folders: Folders, command: list[str]) -> subprocess.Popen[bytes]:
    """Start an engine in the background, with `command`, which runs jobnet.

    It adopts the jobs of the hosted engine before it, which must have been stopped.
    """
    arguments = [*command, *folders.arguments(), "--no-ui"]
    if log.level:
        arguments += ["--log-level", logging.getLevelName(log.level).lower()]
    log_fd = open_engine_log(folders.state)
    try:
        return subprocess.Popen(
            arguments,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=log_fd,
            cwd="/",
            start_new_session=True,
        )
    finally:
        os.close(log_fd)
