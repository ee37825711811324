"""Gives one notice to one receiver: by running its command, or through Apprise.

A receiver's command or URL may hold a password, so no message that others can read shows either.
"""

import copy
import logging
import os
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import trio

from engine.model.errors import missing_extra
from engine.model.jobnet import Receiver
from engine.model.problems import About, Notice
from engine.model.text import printable
from engine.model.variables import UnusableValue, expand
from engine.store.database import log_path

log = logging.getLogger("jobnet")

_SHELL = ("bash", "-e", "-o", "pipefail", "-c")
_COMPLAINT_KEPT = 200  # bytes of a failing command's standard error
_LAST_WORDS = 0.1  # seconds to wait for them, as a child may keep the pipe open
_TRIES_OF_A_GROUP = 2
_APPRISE_TYPES = {
    "succeeded": "success",
    "recovered": "success",
    "failed": "failure",
    "unknown": "failure",
    "error": "failure",
}


@dataclass
class Progress:
    """How far one notice has come, where a receiver has several addressees."""

    reached: set[str] = field(default_factory=set)
    tries: dict[str, list[float]] = field(default_factory=dict)  # of groups that cannot be split


def variables_of(notice: Notice, state: Path) -> dict[str, str]:
    """What a command is told. Each variable is always set, and is empty where it does not apply."""
    about = notice.about
    return {
        "JOBNET_NOTICE": notice.word,
        "JOBNET_TARGET": notice.target,
        "JOBNET_REASON": notice.reason,
        "JOBNET_DATE": str(about.date or ""),
        "JOBNET_OWNER": about.owner,
        "JOBNET_RUNBOOK": about.runbook,
        "JOBNET_LOG": _log_of(about, state),
    }


def _log_of(about: About, state: Path) -> str:
    """A job that has printed nothing has no log, and an old one may have been pruned."""
    if about.log is None:
        return ""
    path = log_path(state, *about.log)
    return path if os.path.exists(path) else ""


async def run_command(receiver: Receiver, folder: Path, environ: dict[str, str]) -> str:
    """Returns what went wrong, if anything did."""
    try:
        if isinstance(receiver.run, str):
            argv = [*_SHELL, receiver.run]
        else:
            argv = [expand(word, environ) for word in receiver.run]
        process = await trio.lowlevel.open_process(
            argv,
            cwd=folder,
            env=environ,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,  # and not a file, since the disk may be full
            start_new_session=True,
        )
    except UnusableValue as error:
        return f"its command cannot start: {error}"
    except OSError as error:
        return f"its command cannot start: {error.strerror}"
    code, complaint = await _wait_for(process)
    if code == 0:
        return ""
    log.warning("a receiver's command exited with %d: %s", code, complaint)
    return f"its command exited with {code}; the engine's log has what it said"


async def _wait_for(process: trio.Process) -> tuple[int, str]:
    """Returns its exit code, and the last line of its standard error."""
    tail = bytearray()

    async def drain() -> None:
        assert process.stderr
        async with process.stderr:
            async for data in process.stderr:
                tail.extend(data)
                del tail[:-_COMPLAINT_KEPT]

    try:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(drain)
            code = await process.wait()
            nursery.cancel_scope.deadline = trio.current_time() + _LAST_WORDS
    finally:
        if process.returncode is None:
            with suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL)
    return code, tail.decode(errors="replace").strip().rpartition("\n")[2]


def send_by_apprise(receiver: Receiver, notice: Notice, progress: Progress) -> str:
    """Returns what went wrong, if anything did. It blocks, and belongs in a thread."""
    try:
        import apprise
    except ImportError:
        return missing_extra("url_env", "notify")
    logging.getLogger("apprise").disabled = True
    title = printable(f"{notice.target} {notice.word}")  # it becomes a mail header
    body = _message(title, notice)
    kind = _APPRISE_TYPES.get(notice.word, "warning")
    try:
        services = apprise.Apprise()
        if not services.add(os.environ.get(receiver.url_env, "")):
            return f"the engine's {receiver.url_env} is not set to a URL that Apprise knows"
        addressees = dict(pair for service in services for pair in _addressees_of(service))
        for key, service in addressees.items():
            if key not in progress.reached and _may_try(key, service, receiver, progress):
                single = apprise.Apprise(service)
                if single.notify(body, title, kind, body_format=apprise.NotifyFormat.TEXT):
                    progress.reached.add(key)
    except Exception as error:  # of any of a hundred plug-ins, whose words may hold the URL
        return f"Apprise cannot use {receiver.url_env}: {type(error).__name__}"
    if addressees.keys() <= progress.reached:
        return ""
    return f"the service at {receiver.url_env} did not take it"


def _message(title: str, notice: Notice) -> str:
    """One line says what has happened, and one follows for each thing that helps to act on it."""
    about = notice.about
    lines = [f"{title}: {notice.reason}" if notice.reason else title]
    helps = {"Business date": about.date, "Owner": about.owner, "Runbook": about.runbook}
    lines += [f"{label}: {value}" for label, value in helps.items() if value]
    return "\n".join(lines)


def _addressees_of(service: Any) -> Iterator[tuple[str, Any]]:
    """A service for each addressee. Apprise only says whether *all* of them took a notice."""
    targets = getattr(service, "targets", None)
    if not isinstance(targets, list) or len(targets) < 2:
        yield service.url(), service
        return
    for position, target in enumerate(targets):
        single = copy.copy(service)
        single.targets = [target]
        yield f"{position} {service.url()}", single


def _may_try(key: str, service: Any, receiver: Receiver, progress: Progress) -> bool:
    """Some of a group that cannot be split may have the notice already, and must not be flooded."""
    if len(service) < 2:
        return True
    tries = progress.tries.setdefault(key, [])
    if len(tries) >= _TRIES_OF_A_GROUP and time.monotonic() < tries[-1] + receiver.repeat:
        return False
    tries.append(time.monotonic())
    return True
