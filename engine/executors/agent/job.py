"""One attempt on this host. Every call may be repeated, or arrive late, without harm.

`prepare` makes the attempt's folder, with the keeper's claim in it, and runs nothing. Only a call
that names that folder can launch. Its name is random, so once it is cleaned up no late call can
bring it back.
"""

from __future__ import annotations

import base64
import fcntl
import glob
import json
import os
import select
import shutil
import socket
import time
from contextlib import suppress
from typing import Any

from engine.executors.agent import files, keeper, processes

GONE = "its scratch files on the host are gone, so its result is lost"


def _place(name: str) -> str:
    return os.path.join(os.path.expanduser("~/.jobnet"), name)


def prepare(name: str) -> dict[str, Any]:
    place = _place(name)
    os.makedirs(os.path.dirname(place), 0o700, exist_ok=True)
    unique = os.urandom(8).hex()
    draft = f"{place}~{unique}"
    os.mkdir(draft, 0o700)
    os.mkdir(f"{draft}/{unique}", 0o700)
    for file in ("claim", "output", "log"):
        os.close(os.open(f"{draft}/{unique}/{file}", os.O_CREAT, 0o600))
    try:
        os.rename(draft, place)
    except OSError:  # it was made before
        shutil.rmtree(draft)
        unique = os.listdir(place)[0]
    return {"folder": f"{place}/{unique}", "boot": processes.boot_id()}


def clean_up(name: str) -> bool:
    """False while a keeper has it: an engine with a restored state may not know of a job that runs."""
    place = _place(name)
    for claim in glob.glob(f"{glob.escape(place)}/*/claim"):
        if _is_kept(claim) and not result_in(os.path.dirname(claim)):
            return False
    with suppress(FileNotFoundError):
        os.rename(place, f"{place}~{os.urandom(8).hex()}")
    for remains in glob.glob(f"{glob.escape(place)}~*"):
        shutil.rmtree(remains, ignore_errors=True)
    return not glob.glob(f"{glob.escape(place)}~*")


def _is_kept(claim: str) -> bool:
    with open(claim, "rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def localize(request: keeper.Json, folder: str, boot: str) -> None:
    """Into this host's paths and clock. A host that has restarted may have forgotten a claim."""
    request.update(claim=f"{folder}/claim", output=f"{folder}/output", log=f"{folder}/log")
    request["due"] = None if request["timeout"] is None else time.time() + request["timeout"]
    if request["may_start"] and boot != processes.boot_id():
        request.update(may_start=False, lost="its host restarted while it was being launched")


class Guest(keeper.Keeper):
    """A keeper away from the engine."""

    def keep(self, request: keeper.Json) -> keeper.Json:
        for key in ("cwd", "stdin", "require_file"):
            request[key] = os.path.expanduser(request[key])
        request["cwd"] = request["env"]["PWD"] = os.path.abspath(
            os.path.join(os.path.expanduser("~"), request["cwd"])
        )
        try:
            # By its descriptor, or the output of a daemon that outlives the job would make the folder again.
            self._log = os.open(request["log"], os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        except OSError as error:
            return {"unclaimed": error.strerror}
        return super().keep(dict(request, log=f"/proc/self/fd/{self._log}"))

    def _run_if_allowed(self, request: keeper.Json, claim: int, header: keeper.Json) -> keeper.Json:
        if request["may_start"] and not self._kill_asked and not request["error"]:
            if request["archive"] and os.path.isdir(request["cwd"]):
                try:
                    files.unpack(request["archive"], request["cwd"])
                except OSError as error:
                    return {"error": f"files: cannot write {error.filename}: {error.strerror}"}
            if request["due"] is not None:
                request["timeout"] = request["due"] - time.time()
                if request["timeout"] <= 0:
                    return {"timed_out": True}
        result = super()._run_if_allowed(request, claim, header)
        if not self.link:  # the result is about to be synced, and must not outlast the log
            with suppress(OSError):
                os.fsync(self._log)
        return result

    def _watch_orphans(self, request: keeper.Json, claim: int) -> keeper.Json:
        if request["due"] is not None:
            run_for = time.monotonic() - keeper.read_header(claim).get("began", 0)
            request["timeout"] = run_for + request["due"] - time.time()
        return super()._watch_orphans(request, claim)


def _ask_keeper(request: keeper.Json) -> socket.socket:
    ours, theirs = socket.socketpair()
    if os.fork() == 0:
        try:
            os.setsid()
            os.chdir("/")
            ours.close()
            os.closerange(3, theirs.fileno())
            os.closerange(theirs.fileno() + 1, max(map(int, os.listdir("/proc/self/fd"))) + 1)
            Guest(theirs).serve()
        finally:
            os._exit(0)
    theirs.close()
    ours.sendall(json.dumps(request).encode() + b"\n")
    return ours


def result_in(folder: str) -> keeper.Json | None:
    try:
        with open(f"{folder}/claim", "rb") as claim:
            result = keeper.read_result(claim.fileno())
    except FileNotFoundError:
        result = {"lost": GONE, "ended": time.time()}
    return result and dict(
        result, output=keeper.read_output(f"{folder}/output"), age=time.time() - result["ended"]
    )


def log_size(folder: str) -> int:
    try:
        with open(
            f"{folder}/log", "rb"
        ) as log:  # over NFS, only an open brings the size up to date
            return os.fstat(log.fileno()).st_size
    except FileNotFoundError:
        return 0


def read_log(folder: str, offset: int) -> str:
    with suppress(FileNotFoundError), open(f"{folder}/log", "rb") as log:
        log.seek(offset)
        return base64.b64encode(log.read(files.PIECE)).decode()
    return ""


def attend(
    folder: str, boot: str, request: keeper.Json, offset: int, patience: float
) -> dict[str, Any]:
    """Launch, adopt or kill. Answers once there is a result or more of the log, or `patience` has run out."""
    localize(request, folder, boot)
    began, link = time.monotonic(), None
    while not result_in(folder):
        if link is None and (request["killed"] or not _is_kept(request["claim"])):
            link = _ask_keeper(request)
        waited, unsent = time.monotonic() - began, log_size(folder) - offset
        if unsent >= files.PIECE or (waited > 0.1 and (unsent > 0 or waited > patience)):
            break
        if select.select([link] if link else [], [], [], min(0.25, 0.02 + waited / 4))[0]:
            assert link
            with link.makefile("rb") as replies:
                cause = json.loads(replies.readline() or b"{}").get("unclaimed")
            if cause:
                raise OSError(0, f"cannot launch the job: {cause}")
            break
    result = result_in(folder)  # before the log, which is then whole
    return {"result": result, "log": read_log(folder, offset)}
