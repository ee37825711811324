"""The keeper: the parent of one job at a time, which outlives the engine.

Asking a keeper for a request is idempotent. The first to lock the request's claim file and find
it empty runs the job, and writes the result into that file. Any other only waits for the result,
so to adopt a job is to ask again. If the lock comes free with no result, the keeper has died:
what is left of the job is watched to its end, and the result is lost.

The claim file is made by whoever asks, never by a keeper. A keeper that wakes late, when the
result has been taken and the file removed, therefore runs nothing.

The keys of a request are those of `Request`, in `interface.py`.
"""

from __future__ import annotations

import ctypes
import fcntl
import json
import os
import select
import signal
import socket
import time
from contextlib import suppress
from typing import Any, Dict

from engine.executors.agent.log import Log
from engine.executors.agent.processes import (
    boot_id,
    descendants,
    send,
    signal_name,
    start_time,
    with_variable,
)
from engine.executors.agent.spawning import apply_stages, spawn, why_not_started

Json = Dict[str, Any]

VERSION = 1  # of the claim file: a header, and from _HEADER on the result, each padded with spaces
_HEADER, _CLAIM = 512, 4096
_MAX_OUTPUT = 2**20
_LOOK_EVERY = 0.1
_PR_SET_CHILD_SUBREAPER = 36


def read_result(claim: int) -> Json | None:
    try:
        result: Json = json.loads(os.pread(claim, _CLAIM, _HEADER))
    except ValueError:
        return None
    return result


def read_header(claim: int) -> Json:
    try:
        header: Json = json.loads(os.pread(claim, _HEADER, 0))
    except ValueError:
        return {}  # cut short by a power loss, or still being written
    return header


def _fingerprint(path: str) -> tuple[int, ...] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


class Keeper:
    """`link` carries lines of JSON from whoever asks: a request, or `{"kill": token}`."""

    def __init__(self, link: socket.socket | None) -> None:
        self.link, self._unread = link, b""
        self._token, self._kill_asked = "", False
        self._identity = {
            "version": VERSION,
            "boot": boot_id(),
            "pid": os.getpid(),
            "start": start_time(os.getpid()),
        }
        self._draining: tuple[int, Log] | None = None
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        self._signals, writer = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
        # Handlers, since a job would inherit SIG_IGN. A shutdown's TERM is for the job, whose end we record.
        for number in (
            signal.SIGCHLD,
            signal.SIGTERM,
            signal.SIGHUP,
            signal.SIGINT,
            signal.SIGQUIT,
        ):
            signal.signal(number, lambda *_: None)
        signal.signal(signal.SIGUSR1, lambda *_: setattr(self, "_kill_asked", True))
        signal.pthread_sigmask(signal.SIG_SETMASK, [])

    def _receive(self) -> Json | None:
        while b"\n" not in self._unread and self.link:
            try:
                data = self.link.recv(65536)
            except OSError:
                data = b""
            self._unread += data
            self.link = self.link if data else None
        line, newline, self._unread = self._unread.partition(b"\n")
        message: Json | None = json.loads(line) if newline else None
        return message

    def _wait(self, seconds: float | None, pipe: int = -1) -> bool:
        """Until a signal, a message or output comes. Returns whether the pipe can be read."""
        watched = [
            self._signals,
            *([self.link.fileno()] if self.link else []),
            *([pipe] if pipe >= 0 else []),
        ]
        ready = select.select(watched, [], [], 0 if self._unread else seconds)[0]
        if self._signals in ready:
            os.read(self._signals, 4096)
        if self._unread or (self.link and self.link.fileno() in ready):
            self._kill_asked |= (self._receive() or {}).get("kill") == self._token
        return pipe in ready

    def serve(self) -> None:
        while True:
            request = self._receive()
            if request is None:
                return
            if "token" not in request:
                continue  # a kill that came after its job had ended
            result = self.keep(request)
            reusable = self._draining is None and not self._reap(0)[1]
            if self.link:
                with suppress(OSError):
                    self.link.sendall(json.dumps(dict(result, reusable=reusable)).encode() + b"\n")
            if not reusable:
                self.drain()
                return

    def drain(self) -> None:
        """A daemon that the job left behind may write for as long as it likes."""
        if self.link:
            self.link.close()
        if self._draining:
            pipe, log = self._draining
            signal.signal(signal.SIGCHLD, signal.SIG_IGN)
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            for data in iter(lambda: os.read(pipe, 65536), b""):
                log.write(data)
            log.close()

    def keep(self, request: Json) -> Json:
        """The result, or `{"unclaimed": cause}` if nothing has run and the request may be made again."""
        self._token, self._kill_asked = request["token"], request["killed"]
        try:
            claim = os.open(request["claim"], os.O_RDWR)
        except OSError as error:
            return {"unclaimed": error.strerror}
        try:
            result = self._claim_or_await(request, claim)
        finally:
            os.close(claim)
        return dict(result, output=read_output(request["output"]))

    def _claim_or_await(self, request: Json, claim: int) -> Json:
        while not _try_lock(claim):
            if not self.link and request["attended"]:
                return {"unclaimed": "nobody waits for the result"}
            owner = read_header(claim)
            if self._kill_asked and owner and start_time(owner["pid"]) == owner["start"]:
                send([owner["pid"]], signal.SIGUSR1)
            self._wait(_LOOK_EVERY)
        status = os.fstat(claim)
        if status.st_size:
            known = read_result(claim)
            if known is not None:
                return known
            result = self._watch_orphans(request, claim)
        else:
            header = dict(self._identity, began=time.monotonic())
            try:
                # The whole file is written now, so that a full disk cannot refuse the result later.
                if (
                    not status.st_nlink
                    or os.pwrite(claim, json.dumps(header).encode().ljust(_CLAIM), 0) < _CLAIM
                ):
                    raise OSError(0, "the claim could not be written")
            except OSError as error:
                os.ftruncate(claim, 0)
                return {"unclaimed": error.strerror}
            result = self._run_if_allowed(request, claim, header)
        result["ended"] = time.time()
        with suppress(OSError):
            short = {
                key: value[:200] if isinstance(value, str) else value
                for key, value in result.items()
            }
            os.pwrite(claim, json.dumps(short).encode(), _HEADER)
            if not self.link:  # no engine is about to commit it
                os.fsync(claim)
        return result

    def _run_if_allowed(self, request: Json, claim: int, header: Json) -> Json:
        if not request["may_start"]:
            return {"lost": request["lost"]}
        if self._kill_asked:
            return {"killed": True}
        if request["error"]:
            return {"error": request["error"]}
        required = os.path.join(request["cwd"], request["require_file"])
        before = _fingerprint(required) if request["require_file"] else None
        stages = os.pipe() if request["staged"] else None
        pipe, writer = os.pipe()
        try:
            pid = spawn(request, writer, stages[1] if stages else None)
        except (OSError, ValueError) as error:
            for fd in (pipe, *(stages or ())[:1]):
                os.close(fd)
            return {"error": why_not_started(request, error)}
        finally:
            for fd in (writer, *(stages or ())[1:]):
                os.close(fd)
        with suppress(OSError):
            os.pwrite(
                claim, json.dumps(dict(header, job=pid, job_start=start_time(pid))).encode(), 0
            )
        result = self._supervise(request, pid, pipe)
        if stages:
            apply_stages(result, stages[0])
        if request["require_file"] and _fingerprint(required) in (None, before):
            result["unmet"] = (
                f"{request['require_file']} was not {'changed' if before else 'made'} by this attempt"
            )
        return result

    def _reap(self, job: int) -> tuple[int | None, bool]:
        """The job's wait status if it has just ended, and whether any child is left."""
        found = None
        try:
            for pid, status in iter(lambda: os.waitpid(-1, os.WNOHANG), (0, 0)):
                found = status if pid == job else found
        except ChildProcessError:
            return found, False
        return found, True

    def _supervise(self, request: Json, job: int, pipe: int) -> Json:
        log = Log(request["log"], request["max_log"], request["secrets"])
        result: Json = {}
        due = time.monotonic() + request["timeout"] if request["timeout"] else None
        status, stopping = None, False
        while True:
            wait = (
                None
                if due is None
                else min(3600, max(0.01 if stopping else 0, due - time.monotonic()))
            )
            if self._wait(wait, pipe):
                data = os.read(pipe, 65536)
                log.write(data)
                if not data:
                    os.close(pipe)
                    pipe = -1
            ended, has_children = self._reap(job)
            status = status if ended is None else ended
            if status is not None and not (stopping and has_children):
                break
            overdue = due is not None and time.monotonic() >= due
            if not stopping and (self._kill_asked or overdue):
                result["killed" if self._kill_asked else "timed_out"] = stopping = True
                send(descendants([os.getpid()]), signal.SIGTERM, signal.SIGCONT)
                due = time.monotonic() + request["kill_grace"]
            elif overdue:
                send(descendants([os.getpid()]), signal.SIGKILL)
        self._finish_log(log, pipe)
        if log.fault:
            result["remark"] = log.fault
        if os.WIFSIGNALED(status):
            return dict(
                result, code=128 + os.WTERMSIG(status), signal=signal_name(os.WTERMSIG(status))
            )
        return dict(result, code=os.WEXITSTATUS(status))

    def _finish_log(self, log: Log, pipe: int) -> None:
        for _ in range(17):  # what a pipe can hold at most; a daemon might never let it run dry
            if pipe < 0 or not select.select([pipe], [], [], 0)[0]:
                break
            data = os.read(pipe, 65536)
            log.write(data)
            if not data:
                os.close(pipe)
                pipe = -1
        if pipe < 0:
            log.close()
        else:
            log.flush()
            self._draining = pipe, log

    def _watch_orphans(self, request: Json, claim: int) -> Json:
        header = read_header(claim)
        if header.get("boot") != self._identity["boot"]:
            return {"lost": "its host restarted while it ran"}
        result: Json = {"lost": "its keeper was killed, so its exit code is lost"}
        os.pwrite(claim, json.dumps(dict(header, **self._identity)).encode().ljust(_HEADER), 0)
        due = header["began"] + request["timeout"] if request["timeout"] else None
        known: dict[int, str] = {header["job"]: header["job_start"]} if "job" in header else {}
        while True:
            alive = [pid for pid, start in known.items() if start and start_time(pid) == start]
            stopping = "killed" in result or "timed_out" in result
            if stopping or not known:  # else the job ends with its own process, as always
                alive += with_variable("JOBNET_OUTPUT", request["output"])
            if not alive:
                return result
            overdue = due is not None and time.monotonic() >= due
            if stopping or self._kill_asked or overdue:
                alive += with_variable("JOBNET_OUTPUT", request["output"])
                known = {pid: start_time(pid) for pid in alive + descendants(alive)}
                if not stopping:
                    result["killed" if self._kill_asked else "timed_out"] = True
                    send(list(known), signal.SIGTERM, signal.SIGCONT)
                    due = time.monotonic() + request["kill_grace"]
                elif overdue:
                    send(list(known), signal.SIGKILL)
            self._wait(_LOOK_EVERY)


def _try_lock(claim: int) -> bool:
    try:
        fcntl.flock(claim, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def read_output(path: str) -> str | None:
    """None if it is past the limit."""
    try:
        if not os.lstat(path).st_size:  # as for most jobs
            return ""
        with open(
            os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb", buffering=0
        ) as file:
            size = os.fstat(file.fileno()).st_size
            return None if size > _MAX_OUTPUT else os.fsdecode(file.read(size) or b"")
    except OSError:
        return ""
