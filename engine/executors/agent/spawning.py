"""Starting a job's process, and what is to be said of how that went."""

from __future__ import annotations

import os
import signal
import stat
from typing import Any

from engine.executors.agent.processes import signal_name

_IGNORED_BY_PYTHON = (signal.SIGPIPE, signal.SIGXFSZ)


def spawn(request: dict[str, Any], writer: int, stages: int | None) -> int:
    """In a group of its own, so that its `kill 0` cannot reach the keeper. Portable Pythons lack `setsid` here."""
    argv, env = (
        request["argv"],
        dict(os.environ, **request["env"]) if request["inherit_env"] else request["env"],
    )
    env["JOBNET_OUTPUT"] = request["output"]
    if stages is not None:
        env["JOBNET_STAGES"] = str(stages)
        os.set_inheritable(stages, True)
    stdin = os.open(
        os.path.join(request["cwd"], request["stdin"] or os.devnull), os.O_RDONLY | os.O_NONBLOCK
    )
    try:
        if stat.S_ISFIFO(os.fstat(stdin).st_mode):  # without a writer, it would read as empty
            raise ValueError("stdin is a named pipe; redirect from it in `run`")
        os.set_blocking(stdin, True)
        os.chdir(request["cwd"])
        if request["user"]:
            return _spawn_as(request["user"], argv, env, stdin, writer)
        os.putenv("PATH", env.get("PATH", os.defpath))  # which `posix_spawnp` searches
        streams = [
            (os.POSIX_SPAWN_DUP2, fd, number) for number, fd in enumerate((stdin, writer, writer))
        ]
        return os.posix_spawnp(
            argv[0], argv, env, file_actions=streams, setpgroup=0, setsigdef=_IGNORED_BY_PYTHON
        )
    finally:
        os.close(stdin)
        os.chdir("/")


def _spawn_as(
    user: list[Any], argv: list[str], env: dict[str, str], stdin: int, writer: int
) -> int:
    """`posix_spawn` is quicker, and cannot change the user."""
    import subprocess

    uid, gid, groups = user
    os.fchown(writer, uid, gid)  # or it could not open /dev/stderr
    streams: dict[str, Any] = {
        "stdin": stdin,
        "stdout": writer,
        "stderr": writer,
        "close_fds": False,
    }
    process = subprocess.Popen(
        argv, env=env, user=uid, group=gid, extra_groups=groups, start_new_session=True, **streams
    )
    process.returncode = 0  # the keeper reaps it, so `subprocess` must not
    return process.pid


def why_not_started(request: dict[str, Any], error: Exception) -> str:
    if not isinstance(error, OSError):
        return f"could not start: {error}"
    what = "cwd " if error.filename == request["cwd"] else ""
    name = error.filename or request["argv"][0]
    if (
        isinstance(error, FileNotFoundError)
        and "/" in name
        and os.path.isfile(os.path.join(request["cwd"], name))
    ):
        return f"could not start: the #! line of {name} names no program, or ends in CRLF"
    return f"could not start: {what}{name}: {error.strerror}"


def apply_stages(result: dict[str, Any], stages: int) -> None:
    """The wrapper around `pre`, `run` and `post` writes a line as it passes each."""
    os.set_blocking(stages, False)
    try:
        passed = os.read(stages, 4096).splitlines()
    except BlockingIOError:
        passed = []
    os.close(stages)
    if result.get("signal") and len(passed) < 2:
        return
    if not passed:
        result["error"] = f"pre failed: exit {result['code']}"
    elif passed[-1].isdigit():
        if result["code"]:
            result["caveat"] = f"post failed: exit {result['code']}"
        code = result["code"] = int(passed[-1])
        # Bash has one code for both. It tells of a death by a line before it, except for these two signals.
        died = code > 128 and (len(passed) > 2 or code - 128 in (signal.SIGINT, signal.SIGPIPE))
        result["signal"] = signal_name(code - 128) if died else ""
