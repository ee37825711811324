"""Calls functions on another host, all through one session of the user's own `ssh`.

There is one session because sshd allows only ten to a connection, a new connection takes a quarter
of a second, and each session would cost a fresh Python. The arguments of a call travel on its
standard input, so no command line shows them.
"""

import math
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import trio

from engine.executors.agent import relay
from engine.executors.interface import TaskStarter
from engine.executors.ssh.child import Command
from engine.executors.ssh.errors import HostError
from engine.executors.ssh.logins import refusals_of
from engine.executors.ssh.session import Session
from engine.model.jobnet import Host

_BETWEEN_LOGINS = 1.0  # when the host could not be reached at all

# Of two values for an option, ssh takes the first. So `ssh_options` come after the fixed ones, and
# before the defaults.
_FIXED_OPTIONS = (
    "-oBatchMode=yes",
    "-oRequestTTY=no",
    "-oRemoteCommand=none",
    "-oControlMaster=no",
    "-oClearAllForwardings=yes",
)
_DEFAULT_OPTIONS = (
    "-oConnectTimeout=10",
    "-oServerAliveInterval=5",
    "-oServerAliveCountMax=3",
    "-oLogLevel=ERROR",
)
# ControlMaster=no would still go through a master of the user's, where our keep-alives are void and
# a cut link hangs. Of this flag the last counts, and it overrides any ControlPath.
_OWN_CONNECTION = ("-S", "none")

# The "login" of a link to this machine, through which Slurm's commands are run here.
_LOCAL_VARIABLES = ("HOME", "USER", "LOGNAME", "SHELL", "PATH", "SLURM_CONF", "SLURM_CONF_SERVER")


class Links:
    """A set of links, one to each host. ssh runs in `folder`, with the variables of `environ()`."""

    def __init__(
        self, nursery: TaskStarter, folder: Path, environ: Callable[[], Mapping[str, str]]
    ) -> None:
        self.nursery = nursery
        self._folder = folder
        self._environ = environ
        self._links: dict[tuple[str, ...], Link] = {}

    def to(self, name: str, host: Host | None) -> "Link":
        """The link to a host, or with None to this machine. `name` is for messages."""
        argv = _command_line(host)
        key = (name, *argv)
        if key not in self._links:
            self._links[key] = Link(name, self.nursery, lambda: self._command(argv, host))
        return self._links[key]

    def _command(self, argv: list[str], host: Host | None) -> Command:
        variables = self._environ().items()
        if host is None:
            env = {name: value for name, value in variables if name in _LOCAL_VARIABLES}
        else:  # most systems' ssh would pass the engine's locale on
            env = {name: value for name, value in variables if not name.startswith(("LANG", "LC_"))}
        return Command(argv, env, self._folder)


def _command_line(host: Host | None) -> list[str]:
    if host is None:
        return [sys.executable, *relay.PYTHON_OPTIONS]
    options = (*_FIXED_OPTIONS, *host.ssh_options, *_DEFAULT_OPTIONS, *_OWN_CONNECTION)
    return ["ssh", *options, "--", host.ssh, relay.command(host.python)]


class Link:
    """The way to one host. It connects when it is needed, and again after a loss."""

    def __init__(self, name: str, nursery: TaskStarter, command: Callable[[], Command]) -> None:
        self._name = name
        self._nursery = nursery
        self._command = command
        self._refusals = refusals_of(name, tuple(command().argv))
        self._session: Session | None = None
        self._not_before = -math.inf

    async def environ(self, for_new_work: bool = True) -> dict[str, str]:
        """Log in if need be, and return the login's environment. Raises `HostError`.

        After a refused login, new work waits briefly for a try of its own. Other callers, and
        `call`, get that refusal again until it is time for another try.
        """
        session = await self._connect(for_new_work)
        return session.login or {}

    async def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Run a function of the agent there, and return its value. Raises `HostError`.

        It runs in the home folder, in a process of its own, which is killed if this is cancelled.
        Its arguments and its value travel as JSON.
        """
        session = await self._connect(for_new_work=False)
        return await session.call(function, arguments)

    async def _connect(self, for_new_work: bool) -> Session:
        session = self._session
        if session is None or session.error:
            session = await self._next_session(for_new_work)
        await session.decided.wait()
        if session.error and session.login is None:
            raise type(session.error)(str(session.error), session.error.lasting)
        return session

    async def _next_session(self, for_new_work: bool) -> Session:
        """Start one when the time has come, unless another caller has done so meanwhile."""
        ended = self._session
        while self._session is ended:
            refusal = self._refusals.last_error
            pause = self._refusals.seconds_to_wait(for_new_work)
            if refusal and pause and not for_new_work:
                raise HostError(str(refusal), refusal.lasting)
            pause = max(pause, self._not_before - trio.current_time())
            if pause > 0:
                await trio.sleep(pause)
            else:
                self._refusals.note_try()
                self._session = Session(self._name, on_decided=self._note_outcome)
                self._nursery.start_soon(self._session.run, self._command())
        assert self._session
        return self._session

    def _note_outcome(self, session: Session) -> None:
        if session.login is not None:
            self._refusals.note_success()
        elif session.error and session.was_refused:
            self._refusals.note_refusal(session.error)
        else:
            self._not_before = trio.current_time() + _BETWEEN_LOGINS
