"""The keeper: the parent of one job at a time, which outlives the engine.

Asking a keeper for a request is idempotent. The first to lock the request's claim file and find
it empty runs the job, and writes the result into that file. Any other only waits for the result,
so to adopt a job is to ask again. If the lock comes free with no result, the keeper has died:
what is left of the job is watched to its end, and the result is lost.

The claim file is made by whoever asks, never by a keeper. A keeper that wakes late, when the
result has been taken and the file removed, therefore runs nothing.

This file stands alone and uses only the standard library of Python 3.8, so that it serves on
other hosts too. The keys of a request are those of `Request`, in `interface.py`.
"""

from __future__ import annotations

import ctypes
import fcntl
import gc
import json
import os
import resource
import select
import signal
import socket
import sys
import time
from contextlib import suppress
from typing import Any, Dict

Json = Dict[str, Any]

VERSION = 1  # of the claim file: a header, and from _HEADER on the result, each padded with spaces
_HEADER, _CLAIM = 512, 4096
_MAX_OUTPUT = 2**20
_LOOK_EVERY = 0.1
_PR_SET_CHILD_SUBREAPER = 36
_IGNORED_BY_PYTHON = (signal.SIGPIPE, signal.SIGXFSZ)


def boot_id() -> str:
    with open("/proc/sys/kernel/random/boot_id") as file:
        return file.read().strip()


def _read(path: str) -> bytes:
    """Empty if the process that the file describes has gone."""
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read() or b""
    except OSError:
        return b""


def start_time(pid: int) -> str:
    """With the pid, it names a process for good. Empty for one that is dead."""
    fields = _read(f"/proc/{pid}/stat").rpartition(b")")[2].split()
    return fields[19].decode() if fields and fields[0] != b"Z" else ""


def _pids() -> list[int]:
    return [int(name) for name in os.listdir("/proc") if name.isdigit()]


def descendants(roots: list[int]) -> list[int]:
    listed = os.path.exists(f"/proc/self/task/{os.getpid()}/children")
    by_parent: dict[int, list[int]] = {}
    for pid in () if listed else _pids():
        fields = _read(f"/proc/{pid}/stat").rpartition(b")")[2].split()
        by_parent.setdefault(int(fields[1]) if fields else 0, []).append(pid)
    found, stack = [], list(roots)
    while stack:
        pid = stack.pop()
        children = by_parent.get(pid, [])
        with suppress(OSError):
            for task in os.listdir(f"/proc/{pid}/task") if listed else ():
                children += map(int, _read(f"/proc/{pid}/task/{task}/children").split())
        found += children
        stack += children
    return found


def _send(pids: list[int], *signals: int) -> None:
    for pid in pids:
        for number in signals:
            with suppress(OSError):
                os.kill(pid, number)


def _make_private_folder(path: str) -> None:
    """With its parents. The umask cannot serve, since it is the jobs'."""
    if not os.path.isdir(path):
        _make_private_folder(os.path.dirname(path) or ".")
        with suppress(FileExistsError):
            os.mkdir(path, 0o700)


class Log:
    """Only ever appended to. Past its limit, the end is kept in memory until the job ends."""

    def __init__(self, path: str, limit: int, secrets: list[str]) -> None:
        self._path, self._fd = path, -1
        self.fault = ""
        self._tail_size = min(limit // 2, 2**20)
        self._room = limit - self._tail_size
        self._tail, self._cut = bytearray(), 0
        # A tool may print one line of a key on its own.
        parts = {part for secret in secrets for part in (secret, *(x for x in secret.splitlines() if len(x) > 7))}
        self._secrets = sorted((os.fsencode(part) for part in parts if part), key=len, reverse=True)
        self._pending = b""

    def write(self, data: bytes) -> None:
        if self._secrets:
            data = self._pending + data
            whole = len(data) - self._unfinished_secret(data)
            data, self._pending = self._masked(data[:whole]), data[whole:]
        self._keep(data)

    def _unfinished_secret(self, data: bytes) -> int:
        """How many bytes at the end could be the start of a secret, or part of a whole one before it."""
        cut = len(data)
        for secret in self._secrets:
            start = data.find(secret[:1], max(0, len(data) - len(secret) + 1))
            while start >= 0 and not secret.startswith(data[start:]):
                start = data.find(secret[:1], start + 1)
            cut = min(cut, start) if start >= 0 else cut
        for secret in self._secrets:
            start = data.find(secret, max(0, cut - len(secret) + 1))
            cut = start if 0 <= start < cut else cut
        return len(data) - cut

    def _masked(self, data: bytes) -> bytes:
        for secret in self._secrets:
            data = data.replace(secret, b"***")
        return data

    def _keep(self, data: bytes) -> None:
        head, rest = data[: self._room], data[self._room :]
        self._room -= len(head)
        if head:
            self._append(head, "the disk was full")
        self._tail += rest
        excess = len(self._tail) - self._tail_size
        if excess > 0:
            self._cut += excess
            del self._tail[:excess]

    def _append(self, data: bytes, cause_of_cut: str) -> None:
        try:
            if self._fd < 0:
                _make_private_folder(os.path.dirname(self._path))
                self._fd = os.open(self._path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
            if self._cut:
                os.write(self._fd, f"\n[jobnet: {self._cut} bytes cut here, as {cause_of_cut}]\n".encode())
                self._cut = 0
            while data:
                data = data[os.write(self._fd, data) :]
        except OSError as error:
            self.fault = f"its log is incomplete: {error.strerror}"
            self._cut += len(data)  # the job goes on: its work matters more than its log

    def flush(self) -> None:
        self._keep(self._masked(self._pending))
        self._pending = b""
        if self._tail or self._cut:
            self._append(bytes(self._tail), "the log passed max_log" if self._tail else "the disk was full")
            self._tail.clear()

    def close(self) -> None:
        self.flush()
        if self._fd >= 0:
            os.close(self._fd)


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
        self._identity = {"version": VERSION, "boot": boot_id(), "pid": os.getpid(), "start": start_time(os.getpid())}
        self._draining: tuple[int, Log] | None = None
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        self._signals, writer = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
        # Handlers, since a job would inherit SIG_IGN. A shutdown's TERM is for the job, whose end we record.
        for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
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
        watched = [self._signals, *([self.link.fileno()] if self.link else []), *([pipe] if pipe >= 0 else [])]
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
                _send([owner["pid"]], signal.SIGUSR1)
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
                if not status.st_nlink or os.pwrite(claim, json.dumps(header).encode().ljust(_CLAIM), 0) < _CLAIM:
                    raise OSError(0, "the claim could not be written")
            except OSError as error:
                os.ftruncate(claim, 0)
                return {"unclaimed": error.strerror}
            result = self._run_if_allowed(request, claim, header)
        result["ended"] = time.time()
        with suppress(OSError):
            short = {key: value[:200] if isinstance(value, str) else value for key, value in result.items()}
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
            pid = _spawn(request, writer, stages[1] if stages else None)
        except (OSError, ValueError) as error:
            for fd in (pipe, *(stages or ())[:1]):
                os.close(fd)
            return {"error": _why_not_started(request, error)}
        finally:
            for fd in (writer, *(stages or ())[1:]):
                os.close(fd)
        with suppress(OSError):
            os.pwrite(claim, json.dumps(dict(header, job=pid, job_start=start_time(pid))).encode(), 0)
        result = self._supervise(request, pid, pipe)
        if stages:
            _apply_stages(result, stages[0])
        if request["require_file"] and _fingerprint(required) in (None, before):
            result["unmet"] = f"{request['require_file']} was not {'changed' if before else 'made'} by this attempt"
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
            wait = None if due is None else min(3600, max(0.01 if stopping else 0, due - time.monotonic()))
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
                _send(descendants([os.getpid()]), signal.SIGTERM, signal.SIGCONT)
                due = time.monotonic() + request["kill_grace"]
            elif overdue:
                _send(descendants([os.getpid()]), signal.SIGKILL)
        self._finish_log(log, pipe)
        if log.fault:
            result["remark"] = log.fault
        if os.WIFSIGNALED(status):
            number = os.WTERMSIG(status)
            known = number in set(signal.Signals)
            return dict(result, code=128 + number, signal=signal.Signals(number).name if known else f"signal {number}")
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
        marker = os.fsencode(f"\0JOBNET_OUTPUT={request['output']}\0")
        due = header["began"] + request["timeout"] if request["timeout"] else None
        known: dict[int, str] = {header["job"]: header["job_start"]} if "job" in header else {}
        while True:
            alive = [pid for pid, start in known.items() if start and start_time(pid) == start]
            stopping = "killed" in result or "timed_out" in result
            if stopping or not known:  # else the job ends with its own process, as always
                alive += [pid for pid in _pids() if marker in b"\0" + _read(f"/proc/{pid}/environ")]
            if not alive:
                return result
            overdue = due is not None and time.monotonic() >= due
            if stopping or self._kill_asked or overdue:
                alive += [pid for pid in _pids() if marker in b"\0" + _read(f"/proc/{pid}/environ")]
                known = {pid: start_time(pid) for pid in alive + descendants(alive)}
                if not stopping:
                    result["killed" if self._kill_asked else "timed_out"] = True
                    _send(list(known), signal.SIGTERM, signal.SIGCONT)
                    due = time.monotonic() + request["kill_grace"]
                elif overdue:
                    _send(list(known), signal.SIGKILL)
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
        with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb", buffering=0) as file:
            size = os.fstat(file.fileno()).st_size
            return None if size > _MAX_OUTPUT else os.fsdecode(file.read(size) or b"")
    except OSError:
        return ""


def _spawn(request: Json, writer: int, stages: int | None) -> int:
    """In a session of its own, so that `kill 0` in a job cannot reach its keeper."""
    argv, env = request["argv"], dict(os.environ, **request["env"]) if request["inherit_env"] else request["env"]
    env["JOBNET_OUTPUT"] = request["output"]
    if stages is not None:
        env["JOBNET_STAGES"] = str(stages)
        os.set_inheritable(stages, True)
    stdin = os.open(os.path.join(request["cwd"], request["stdin"] or os.devnull), os.O_RDONLY | os.O_NONBLOCK)
    try:
        os.set_blocking(stdin, True)
        os.chdir(request["cwd"])
        if request["user"]:
            return _spawn_as(request["user"], argv, env, stdin, writer)
        os.putenv("PATH", env.get("PATH", os.defpath))  # which `posix_spawnp` searches
        streams = [(os.POSIX_SPAWN_DUP2, fd, number) for number, fd in enumerate((stdin, writer, writer))]
        return os.posix_spawnp(argv[0], argv, env, file_actions=streams, setsid=True, setsigdef=_IGNORED_BY_PYTHON)
    finally:
        os.close(stdin)
        os.chdir("/")


def _spawn_as(user: list[Any], argv: list[str], env: dict[str, str], stdin: int, writer: int) -> int:
    """`posix_spawn` is quicker, and cannot change the user."""
    import subprocess

    uid, gid, groups = user
    os.fchown(writer, uid, gid)  # or it could not open /dev/stderr
    streams: Json = {"stdin": stdin, "stdout": writer, "stderr": writer, "close_fds": False}
    process = subprocess.Popen(
        argv, env=env, user=uid, group=gid, extra_groups=groups, start_new_session=True, **streams
    )
    process.returncode = 0  # the keeper reaps it, so `subprocess` must not
    return process.pid


def _why_not_started(request: Json, error: Exception) -> str:
    if not isinstance(error, OSError):
        return f"could not start: {error}"
    what = "cwd " if error.filename == request["cwd"] else ""
    return f"could not start: {what}{error.filename or request['argv'][0]}: {error.strerror}"


def _apply_stages(result: Json, stages: int) -> None:
    """The wrapper around `pre`, `run` and `post` writes a line as it passes each."""
    os.set_blocking(stages, False)
    try:
        passed = os.read(stages, 4096).split()
    except BlockingIOError:
        passed = []
    os.close(stages)
    if result.get("signal") and len(passed) < 2:
        return
    if not passed:
        result["error"] = f"pre failed: exit {result['code']}"
    elif len(passed) > 1 and passed[1].isdigit():
        if result["code"]:
            result["caveat"] = f"post failed: exit {result['code']}"
        result["code"], result["signal"] = int(passed[1]), ""


def serve_forks(link: socket.socket, open_files: int) -> None:
    """Fork a keeper for each socket that arrives: a fresh Python would cost twenty times as much."""
    resource.setrlimit(resource.RLIMIT_NOFILE, (open_files, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    os.chdir("/")
    gc.freeze()  # or each keeper's collector would copy the shared pages
    while True:
        data, fds, _, _ = socket.recv_fds(link, 1, 1)
        if not data:
            return
        with suppress(OSError):  # with no process to spare, the engine sees the socket close and asks again
            if fds and os.fork() == 0:
                link.close()
                os.setsid()
                os.set_inheritable(fds[0], False)
                try:
                    Keeper(socket.socket(fileno=fds[0])).serve()
                finally:
                    os._exit(0)
        for fd in fds:
            os.close(fd)


if __name__ == "__main__":
    serve_forks(socket.socket(fileno=int(sys.argv[1])), int(sys.argv[2]))
