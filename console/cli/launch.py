"""Opens the console: attaches to the engine that serves the folder, or else hosts one.

A hosted engine runs on a thread of its own, so that a frozen terminal stops no job. It must also
outlive the console. When the terminal hangs up, the console crashes, or the operator leaves it
running, the engine is handed over: its thread stops, and a detached engine adopts the jobs.

Textual and the engine each take long to import, so they are imported only where they are needed.
"""

import os
import signal
import sys
import threading
import time
from contextlib import closing, suppress
from typing import TYPE_CHECKING, NamedTuple

import click

from console.cli.lifetime import loading_for_good
from console.cli.output import say
from console.connection import JOBNET
from console.tui.signals import answer_signals
from engine.api.client import Client
from engine.api.folders import Folders
from engine.api.queries import GetBoard
from engine.model.errors import Misuse, Refusal

if TYPE_CHECKING:
    from engine.core.inputs import FilesRead
    from engine.service.hosting import EngineThread

# In seconds.
_ATTACH_TIMEOUT = 5.0
_HANDOVER_TIMEOUT = 30.0
_HANDOVER_POLL = 0.05
_TIME_TO_RESTORE_TERMINAL = 2.0


def require_terminal() -> None:
    streams = (sys.stdin, sys.stdout, sys.stderr)
    if not all(stream and stream.isatty() for stream in streams):
        raise Misuse(
            "the console needs a terminal; `jobnet --no-ui` runs the engine alone, "
            "and `jobnet status` looks"
        )


def open_console(folders: Folders, read_only: bool, ascii_only: bool) -> None:
    require_terminal()
    with loading_for_good():
        engine, read_only, files = _prepare(folders, read_only)
        from console.tui.app import Console
        from console.tui.data.feed import Answered

    def hosts_engine() -> bool:
        return engine is not None and engine.is_alive

    app = Console(folders, read_only, ascii_only, hosts_engine, files)
    ending = threading.Lock()  # whoever takes it first decides what becomes of the engine

    def on_hang_up() -> None:
        # Textual may be stuck writing to the terminal that has gone, so nothing waits for the app.
        ending.acquire()
        try:
            if engine and engine.is_alive:
                _hand_over(engine)
        finally:
            os._exit(0)

    def on_terminate() -> None:
        with ending:
            if engine:
                engine.stop()
        try:
            app.post_message(Answered(app.exit))
            time.sleep(_TIME_TO_RESTORE_TERMINAL)
        finally:
            os._exit(0)

    answer_signals({signal.SIGHUP: on_hang_up, signal.SIGTERM: on_terminate})
    stop_engine = False  # a console that crashes must not take the schedule with it
    try:
        stop_engine = bool(app.run())
    finally:
        ending.acquire()
        if engine and engine.is_alive:
            _leave(engine, stop=stop_engine)
    if engine and engine.error:
        raise engine.error
    click.get_current_context().exit(app.return_code or 0)


class _Setting(NamedTuple):
    """What the console opens on."""

    engine: "EngineThread | None"  # the one that it hosts
    read_only: bool
    files: "FilesRead | None" = None  # to show in place of a state that no engine has had


def _prepare(folders: Folders, read_only: bool) -> _Setting:
    """Start an engine, if none serves and the operator agrees."""
    if _is_served(folders, read_only):
        return _Setting(None, read_only)

    from console.cli import consent

    if read_only:
        files = None
        with suppress(Refusal):  # The state cannot be read, which the console will say.
            files = consent.files_never_served(folders)
        return _Setting(None, read_only, files)
    files = consent.files_never_served(folders)
    agreed = consent.ask_before_starting(folders, files)
    if agreed.only_look:
        return _Setting(None, read_only=True, files=files)
    return _Setting(_host_engine(folders, agreed.skip_missed_because), read_only=False)


def _is_served(folders: Folders, read_only: bool) -> bool:
    """The engine of a `jobnet run` counts only for looking, as it gives way to a lasting one."""
    with closing(Client(folders, timeout=_ATTACH_TIMEOUT)) as client:
        if not client.is_served():
            return False
        return read_only or not client.ask(GetBoard(glance=True)).transient


def _host_engine(folders: Folders, skip_missed_because: str) -> "EngineThread":
    from engine.service.hosting import EngineThread

    engine = EngineThread(folders, skip_missed_because=skip_missed_because)
    engine.start()
    return engine


def _leave(engine: "EngineThread", *, stop: bool) -> None:
    """Stop the hosted engine, or hand it over and tell the operator where it is now."""
    from engine.service.hosting import ENGINE_LOG

    if stop:
        engine.stop()
        return
    pid = _hand_over(engine)
    if pid is None:
        log = engine.folders.state / ENGINE_LOG
        raise Refusal(f"the engine did not come up in the background; see {log}")
    with suppress(OSError):  # the terminal may have gone meanwhile
        say(f"The engine goes on in the background (pid {pid}).")
        command = engine.folders.command
        say(f"`{command}` attaches to it, and `{command} stop` ends it.")


def _hand_over(engine: "EngineThread") -> int | None:
    """Replace the hosted engine by a detached one. Returns that one's pid, once it serves."""
    from engine.service.hosting import start_detached

    engine.stop()
    process = start_detached(engine.folders, JOBNET)
    deadline = time.monotonic() + _HANDOVER_TIMEOUT
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(Refusal), closing(Client(engine.folders)) as client:
            return client.connect()
        time.sleep(_HANDOVER_POLL)
    return None
