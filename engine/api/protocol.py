"""The messages and addresses of the control socket.

A request is one line of JSON, and so is its reply. An engine listens at two addresses: in its
state folder, which only its owner can enter, and at an abstract address made from the definitions
folder and the profile, where other users reach it. It trusts neither, and asks the kernel who each
peer is.
"""

import os
import socket
import struct
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from msgspec import Struct

from engine.api.queries import AnyQuery
from engine.model.commands import AnyCommand, Caller
from engine.model.errors import BadDefinition, JobnetError, Mistake, Misuse, NeedsForce, Refusal

VERSION = 1
SOCKET = "socket"  # its name in the state folder
MAX_REQUEST = 4 * 2**20

_CREDENTIALS = struct.Struct("iII")  # the kernel's `struct ucred`


class GiveWay(Struct, tag=True, tag_field="do"):
    """Asks the transient engine of a `jobnet run` to stop, because a real one is starting."""


class Envelope(Struct):
    """As much of a request as every version will have."""

    version: int


class Request(Envelope, omit_defaults=True):
    """A command or a query, and where it comes from."""

    body: AnyCommand | AnyQuery | GiveWay
    id: str = ""  # a command that is sent again with the same id acts only once
    note: str = ""  # for the audit trail
    caller: Caller | None = None  # the job that sends it
    caller_state: str = ""  # the state folder of the engine that runs that job
    folder: str = ""  # the definitions folder that it is meant for, if one was named
    sent: float | None = None  # a stopped engine reads it only later
    state: str = ""  # the state that it is meant for, if one was named


class Reply(Struct, omit_defaults=True):
    """An answer, or else an exit code with an error or with mistakes."""

    answer: Any = None
    error: str = ""
    exit_code: int = 0
    mistakes: list[Mistake] = []
    needs_force: bool = False


def reply_for(error: JobnetError) -> Reply:
    if isinstance(error, BadDefinition):
        return Reply(exit_code=error.exit_code, mistakes=error.mistakes)
    needs_force = isinstance(error, NeedsForce)
    return Reply(exit_code=error.exit_code, error=str(error), needs_force=needs_force)


def answer_of(reply: Reply) -> Any:
    """Return the answer, or raise the error that the reply stands for."""
    if reply.mistakes:
        raise BadDefinition(reply.mistakes)
    if reply.exit_code == Misuse.exit_code:
        raise Misuse(reply.error)
    if reply.needs_force:
        raise NeedsForce(reply.error)
    if reply.exit_code:
        raise Refusal(reply.error)
    return reply.answer


class Peer(NamedTuple):
    """The process at the other end of a connection."""

    pid: int
    uid: int
    gid: int


class _Socket(Protocol):
    """The standard library's or trio's."""

    def getsockopt(self, level: int, option: int, size: int, /) -> bytes: ...


def peer_of(connection: _Socket) -> Peer:
    raw = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
    return Peer(*_CREDENTIALS.unpack(raw))


def state_address(state_fd: int) -> str:
    """Go through a descriptor of the folder, since a socket's path may have only 107 bytes."""
    return f"/proc/self/fd/{state_fd}/{SOCKET}"


def folder_address(definitions: Path, profile: str) -> str:
    """Name the folder by its inode, so that every path to it gives the same address."""
    status = os.stat(definitions)
    return f"\0jobnet/{status.st_dev}/{status.st_ino}/{profile}".removesuffix("/")
