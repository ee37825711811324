"""Starts a job's process.

For a job with the `user` key the keeper is root, and every path of the job is opened with that
user's rights alone. Otherwise a link as its `stdin` would let the user read any file, and its
`cwd` could lie behind a folder that is closed to it.
"""

from __future__ import annotations

import os
import signal
import stat
from contextlib import contextmanager, nullcontext
from typing import ContextManager, Iterator

from engine.executors.agent import stages
from engine.executors.agent.request import Account, Request
from engine.shortages import is_shortage

OUTPUT_VARIABLE = "JOBNET_OUTPUT"

_IGNORED_BY_PYTHON = (signal.SIGPIPE, signal.SIGXFSZ)  # a job gets their default back


class CannotStart(Exception):
    """The job is at fault, and waiting would not help. The message is its reason."""


def acting_as(account: Account | None) -> ContextManager[None]:
    """Inside this block, files are reached with that account's rights, if one is given."""
    if account is None:
        return nullcontext()
    return _with_rights_of(account)


@contextmanager
def _with_rights_of(account: Account) -> Iterator[None]:
    own = Account(os.geteuid(), os.getegid(), os.getgroups())
    try:
        os.setgroups(account.groups)
        os.setegid(account.gid)
        os.seteuid(account.uid)
        yield
    finally:
        os.seteuid(own.uid)
        os.setegid(own.gid)
        os.setgroups(own.groups)


def spawn(request: Request, output: int, stage_pipe: int | None) -> int:
    """Start the job with `output` as its stdout and stderr, and return its pid.

    Raises `CannotStart`, or `OSError` if the machine is short of something. Nothing has run then.
    """
    try:
        with acting_as(request.user):
            os.chdir(request.cwd)
            stdin = _open_stdin(request)
        try:
            return _start(request, _environment(request, stage_pipe), stdin, output)
        finally:
            os.close(stdin)
    except ValueError as error:
        raise CannotStart(f"could not start: {error}") from None
    except OSError as error:
        if is_shortage(error):
            raise
        raise CannotStart(f"could not start: {_explain(request, error)}") from None
    finally:
        os.chdir("/")  # so that an idle keeper keeps no file system busy


def _environment(request: Request, stage_pipe: int | None) -> dict[str, str]:
    env = dict(request.env)
    if request.inherit_env:
        env = {**os.environ, **env}
    env[OUTPUT_VARIABLE] = request.output
    if stage_pipe is not None:
        env[stages.PIPE_VARIABLE] = str(stage_pipe)
        os.set_inheritable(stage_pipe, True)
    return env


def _open_stdin(request: Request) -> int:
    if not request.stdin:
        return os.open(os.devnull, os.O_RDONLY)
    path = os.path.join(request.cwd, request.stdin)
    stdin = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
    if stat.S_ISFIFO(os.fstat(stdin).st_mode):  # without a writer, it would read as empty
        os.close(stdin)
        raise ValueError("stdin is a named pipe; redirect from it in `run`")
    os.set_blocking(stdin, True)
    return stdin


def _start(request: Request, env: dict[str, str], stdin: int, output: int) -> int:
    """The job gets a process group of its own, so that its `kill 0` cannot reach the keeper."""
    if request.user:
        return _start_as(request.user, request.argv, env, stdin, output)
    os.putenv("PATH", env.get("PATH", os.defpath))  # `posix_spawnp` searches the caller's
    return os.posix_spawnp(
        request.argv[0],
        request.argv,
        env,
        file_actions=[
            (os.POSIX_SPAWN_DUP2, stdin, 0),
            (os.POSIX_SPAWN_DUP2, output, 1),
            (os.POSIX_SPAWN_DUP2, output, 2),
        ],
        setpgroup=0,  # portable builds of Python lack `setsid` here
        setsigdef=_IGNORED_BY_PYTHON,
    )


def _start_as(
    account: Account, argv: tuple[str, ...], env: dict[str, str], stdin: int, output: int
) -> int:
    """`posix_spawn` is quicker, but cannot change the user."""
    import subprocess

    os.fchown(output, account.uid, account.gid)  # or the job could not open /dev/stderr
    process = subprocess.Popen(
        argv,
        env=env,
        stdin=stdin,
        stdout=output,
        stderr=output,
        close_fds=False,  # only the wrapper's pipe is inheritable
        user=account.uid,
        group=account.gid,
        extra_groups=account.groups,
        start_new_session=True,
    )
    process.returncode = 0  # the keeper reaps it, so `subprocess` must not
    return process.pid


def _explain(request: Request, error: OSError) -> str:
    name = error.filename or request.argv[0]
    if name == request.cwd:
        return f"cwd {name}: {error.strerror}"
    if isinstance(error, FileNotFoundError) and "/" in name:
        with acting_as(request.user):
            script_exists = os.path.isfile(os.path.join(request.cwd, name))
        if script_exists:
            return f"the #! line of {name} names no program, or ends in CRLF"
    return f"{name}: {error.strerror}"
