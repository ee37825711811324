"""The control socket: a line of JSON for each request, and one for its reply.

An engine listens in its state folder, which only its owner can enter, and on an abstract address
made from the definitions folder, where others reach it. It trusts neither: it asks the kernel who
the peer is.
"""

import os
import socket
import struct
from pathlib import Path
from typing import Any

from msgspec import Struct

from engine.api.queries import AnyQuery
from engine.model.commands import AnyCommand, Caller
from engine.model.errors import Mistake

VERSION = 1
SOCKET = "socket"
MAX_REQUEST = 4 * 2**20


class GiveWay(Struct, tag=True, tag_field="do"):
    """From an engine that is starting, to that of a `jobnet run`."""


class Envelope(Struct):
    """As much of a request as every version will have."""

    version: int


class Request(Envelope, omit_defaults=True):
    body: AnyCommand | AnyQuery | GiveWay
    id: str = ""  # a command with the same id acts once
    note: str = ""
    caller: Caller | None = None
    caller_state: str = ""  # the state folder of the engine that runs the caller
    folder: str = ""  # the definitions folder, where it must be the engine's


class Reply(Struct, omit_defaults=True):
    answer: Any = None
    error: str = ""
    exit_code: int = 0
    mistakes: list[Mistake] = []


def state_address(state_fd: int) -> str:
    """Through the descriptor, since a socket's path may have only 107 bytes."""
    return f"/proc/self/fd/{state_fd}/{SOCKET}"


def folder_address(definitions: Path) -> str:
    status = os.stat(definitions)
    return f"\0jobnet/{status.st_dev}/{status.st_ino}"


def peer_of(connection: Any) -> tuple[int, int, int]:
    """Its pid, uid and gid."""
    pid, uid, gid = struct.unpack(
        "iII", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
    )
    return pid, uid, gid
