"""Opening the console: attach to the engine that serves, or host one and hand it over at the end."""

import os
import signal
import sys
import threading
import time
from contextlib import closing, suppress
from typing import TYPE_CHECKING

import click

from console.cli.output import print_plan, say
from console.connection import JOBNET
from console.tui.signals import answer_signals
from engine.api.client import Client
from engine.api.folders import Folders
from engine.api.queries import GetBoard, GetMissed
from engine.model.errors import Misuse, Refusal

if TYPE_CHECKING:
    from engine.service.hosting import EngineThread

_LISTED = 10
_HANDOVER = 30.0


def require_terminal() -> None:
    if not (sys.stdin and sys.stdin.isatty() and sys.stdout.isatty() and sys.stderr.isatty()):
        raise Misuse(
            "the console needs a terminal; `jobnet --no-ui` runs the engine alone, and `jobnet status` looks"
        )


def open_console(folders: Folders, read_only: bool, ascii_only: bool) -> None:
    require_terminal()
    engine = None if read_only or _is_served(folders) else _host(folders)
    from console.tui.app import Console
    from console.tui.feed import Answered

    app = Console(
        folders, read_only, ascii_only, hosts_engine=lambda: engine is not None and engine.is_alive
    )

    ending = threading.Lock()  # whoever has it decides what becomes of the engine

    def hang_up() -> None:
        # The terminal has gone, and Textual may be stuck writing to it, so nothing waits for the app.
        ending.acquire()
        try:
            if engine and engine.is_alive:
                _hand_over(engine)
        finally:
            os._exit(0)

    def terminate() -> None:
        with ending:
            if engine:
                engine.stop()
        try:
            app.post_message(Answered(app.exit))
            time.sleep(2)  # for the app to put the terminal right, if it can
        finally:
            os._exit(0)

    answer_signals({signal.SIGHUP: hang_up, signal.SIGTERM: terminate})
    stop_engine = None
    try:
        stop_engine = app.run()
    finally:
        ending.acquire()
        if (
            engine and engine.is_alive
        ):  # a console that has crashed must not take the schedule with it
            engine.stop() if stop_engine else _keep_running(engine)
    if engine and engine.error:
        raise engine.error
    click.get_current_context().exit(app.return_code or 0)


def _is_served(folders: Folders) -> bool:
    """The engine of a `jobnet run` does not count: it gives way."""
    with closing(Client(folders, timeout=5)) as client:
        return client.is_served() and not client.ask(GetBoard(glance=True)).transient


def _host(folders: Folders) -> "EngineThread":
    from engine.service.hosting import EngineThread

    engine = EngineThread(folders, skip_missed_because=_ask_about_missed(folders))
    engine.start()
    return engine


def _ask_about_missed(folders: Folders) -> str:
    """Opening a console to have a look must not fire last night's payroll unasked."""
    from engine.queries.dispatcher import QueryDispatcher
    from engine.service.server import user_name

    missed = QueryDispatcher.from_state(folders).ask(GetMissed())
    if not missed:
        return ""
    say(
        f"While no engine ran, these starts were missed{f' (the last {_LISTED} are shown)' * (len(missed) > _LISTED)}:"
    )
    print_plan(missed[-_LISTED:])
    say("y  start the engine, and catch up as each jobnet's catch_up says")
    say("s  start the engine, and skip them")
    say("n  do not start it (`jobnet --read-only` only looks)")
    while (key := click.getchar().lower()) not in ("y", "s", "n", "q", "\x1b"):
        pass
    if key not in ("y", "s"):
        raise Refusal("the engine was not started")
    return f"missed, and skipped by {user_name(os.getuid())}" if key == "s" else ""


def _hand_over(engine: "EngineThread") -> int | None:
    """Returns the pid of the detached engine, once it serves."""
    from engine.service.hosting import start_detached

    engine.stop()
    process, give_up = start_detached(engine.folders, JOBNET), time.monotonic() + _HANDOVER
    while process.poll() is None and time.monotonic() < give_up:
        with suppress(Refusal), closing(Client(engine.folders)) as client:
            return client.connect()
        time.sleep(0.05)
    return None


def _keep_running(engine: "EngineThread") -> None:
    from engine.service.hosting import ENGINE_LOG

    pid = _hand_over(engine)
    if pid is None:
        raise Refusal(
            f"the engine did not come up in the background; see {engine.folders.state / ENGINE_LOG}"
        )
    with suppress(OSError):
        say(f"The engine goes on in the background (pid {pid}).")
        say("`jobnet` attaches to it, and `jobnet stop` ends it.")
