"""What the engine calls on another host for one attempt there.

A connection may break at any moment, and a call may then arrive late or twice. None does harm:

1. `prepare` makes the attempt's folder under ~/.jobnet, with a fresh claim in it. It runs nothing.
2. `attend` launches, adopts or kills the job, and brings back its log and result. It must name
   that folder, which the engine notes before it calls.
3. `clean_up` removes the folder. Part of its path is random, so no late `prepare` can make the same
   one again, and a late `attend` finds nothing to launch.
"""

from __future__ import annotations

import base64
import glob
import json
import os
import select
import signal
import socket
import time
from contextlib import suppress
from typing import Any, TypedDict

from engine.executors.agent import claim, files, orphans, processes, transcript
from engine.executors.agent.inbox import Inbox, as_line
from engine.executors.agent.keeper import Keeper
from engine.executors.agent.output import with_output
from engine.executors.agent.request import Request, Result

GONE = "its scratch files on the host are gone, so its result is lost"

_GATHER_OUTPUT = 0.1  # so that a talkative job does not cost a call for each line
_SHORTEST_LOOK = 0.02
_LONGEST_LOOK = 0.25


class Prepared(TypedDict):
    folder: str
    boot: str


class News(TypedDict):
    """The answer of `attend`."""

    result: Result | None
    log: str  # the next piece, in base64
    stuck: str  # why the job cannot be stopped


def prepare(name: str) -> Prepared:
    """Make the folder ~/.jobnet/NAME/RANDOM, unless an earlier call has."""
    parent = _parent_folder(name)
    os.makedirs(os.path.dirname(parent), 0o700, exist_ok=True)
    unique = os.urandom(8).hex()
    draft = f"{parent}~{unique}"
    os.mkdir(draft, 0o700)
    os.mkdir(f"{draft}/{unique}", 0o700)
    claim.create(f"{draft}/{unique}/claim")
    files.write_private(f"{draft}/{unique}/output", "")
    files.write_private(f"{draft}/{unique}/log", "")
    try:
        os.rename(draft, parent)
    except OSError:
        files.remove(draft)
        unique = os.listdir(parent)[0]
    return {"folder": f"{parent}/{unique}", "boot": processes.boot_id()}


def attend(
    folder: str, boot: str, fields: dict[str, Any], offset: int, patience: float, stuck: str = ""
) -> News:
    """Launch, adopt or kill the job, and answer when there is news or `patience` has run out.

    `fields` are those of the request. `offset` and `stuck` are what the engine has so far.
    """
    called = time.time()
    request = from_home(localize(fields, folder, boot))
    began = time.monotonic()
    keeper = None
    while not _has_ended(request):
        needs_keeper = request.killed or not claim.is_locked(request.claim)
        if keeper is None and needs_keeper and os.path.exists(request.claim):
            keeper = _ask_new_keeper(request)

        waited = time.monotonic() - began
        unsent = log_size(folder) - offset
        has_news = unsent > 0 or claim.read_stuck(request.claim) != stuck
        if unsent >= files.PIECE or (waited > _GATHER_OUTPUT and (has_news or waited > patience)):
            break
        if _has_answered(keeper, seconds=min(_LONGEST_LOOK, _SHORTEST_LOOK + waited / 4)):
            break

    # The result is read before the log, which is then whole.
    result = result_in(folder, called) if _has_ended(request) else None
    log = read_log(folder, offset)
    return {"result": result, "log": log, "stuck": claim.read_stuck(request.claim)}


def clean_up(name: str) -> bool:
    """Remove an attempt's folder, and return whether it is gone.

    It stays while a keeper has the job: an engine with a restored state may not know that it runs.
    """
    parent = _parent_folder(name)
    for path in glob.glob(f"{glob.escape(parent)}/*/claim"):
        if claim.is_locked(path) and not claim.read_result(path):
            return False
    with suppress(FileNotFoundError):
        os.rename(parent, f"{parent}~{os.urandom(8).hex()}")
    remains = f"{glob.escape(parent)}~*"
    for path in glob.glob(remains):
        files.remove(path)
    return not glob.glob(remains)


def localize(fields: dict[str, Any], folder: str, boot: str) -> Request:
    """Put a request from the engine into this host's files and clock."""
    request = Request.from_json(fields)._replace(
        claim=f"{folder}/claim",
        output=f"{folder}/output",
        log=f"{folder}/log",
        transcript=f"{folder}/transcript",
    )
    if request.timeout is not None:
        request = request._replace(due=time.time() + request.timeout)
    if request.may_start and boot != processes.boot_id():  # the claim may not have reached the disk
        lost = "its host restarted while it was being launched"
        request = request._replace(may_start=False, lost=lost)
    return request


def from_home(request: Request) -> Request:
    """On another host, `cwd` starts from the home folder, and `~` stands for it."""
    cwd = os.path.abspath(os.path.join(os.path.expanduser("~"), os.path.expanduser(request.cwd)))
    return request._replace(
        cwd=cwd,
        env={**request.env, "PWD": cwd},
        stdin=os.path.expanduser(request.stdin),
        require_file=os.path.expanduser(request.require_file),
    )


def result_in(folder: str, called: float) -> Result | None:
    """The job's result. Its `ended` counts from `called`, since the two clocks may differ."""
    try:
        result = claim.read_result(f"{folder}/claim")
    except FileNotFoundError:
        return {"lost": GONE, "ended": time.time() - called}
    if result is None:
        return None
    result["ended"] -= called
    return with_output(result, f"{folder}/output")


def log_size(folder: str) -> int:
    # Over NFS, only to open a file brings its size up to date.
    with suppress(FileNotFoundError), open(f"{folder}/log", "rb") as log:
        return os.fstat(log.fileno()).st_size
    return 0


def read_log(folder: str, offset: int) -> str:
    """The next piece of the log, in base64."""
    with suppress(FileNotFoundError), open(f"{folder}/log", "rb") as log:
        log.seek(offset)
        return base64.b64encode(log.read(files.PIECE)).decode()
    return ""


def read_transcript(folder: str, capacity: int, start: int, end: int) -> str:
    """A part of the transcript, in base64."""
    return base64.b64encode(transcript.read(f"{folder}/transcript", capacity, start, end)).decode()


def _parent_folder(name: str) -> str:
    return os.path.join(os.path.expanduser("~/.jobnet"), name)


def _has_ended(request: Request) -> bool:
    """A job whose claim has been removed may still run. With no keeper to ask, a kill is KILL."""
    try:
        return claim.read_result(request.claim) is not None
    except FileNotFoundError:
        pids = orphans.search(request)
    if request.killed:
        processes.send(pids + processes.descendants(pids), signal.SIGKILL)
    return not pids


def _ask_new_keeper(request: Request) -> socket.socket:
    ours, theirs = socket.socketpair()
    if os.fork() == 0:
        try:
            os.setsid()
            os.chdir("/")
            ours.close()
            _close_all_but(theirs.fileno())
            Keeper(Inbox(theirs)).serve()
        finally:
            os._exit(0)
    theirs.close()
    ours.sendall(as_line(request._asdict()))
    return ours


def _close_all_but(kept: int) -> None:
    """A keeper outlives the call that forked it, and must not hold the relay's pipes open."""
    highest = max(map(int, os.listdir("/proc/self/fd")))
    os.closerange(3, kept)
    os.closerange(kept + 1, highest + 1)


def _has_answered(keeper: socket.socket | None, seconds: float) -> bool:
    """Wait so long for a keeper's answer. Raises `OSError` if that is a refusal."""
    if keeper is None:
        time.sleep(seconds)
        return False
    poll = select.poll()
    poll.register(keeper, select.POLLIN)
    if not poll.poll(seconds * 1000):
        return False
    with keeper.makefile("rb") as answers:
        answer = json.loads(answers.readline() or b"{}")
    if "errno" in answer:
        raise OSError(answer["errno"], f"cannot launch the job: {answer['cause']}")
    return True
