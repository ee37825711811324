"""Following an attempt on a host, once its folder is there."""

import base64
import os
import time
from typing import Any

from msgspec.structs import replace

from engine.executors.agent import files, job
from engine.executors.agent.log import make_private_folder
from engine.executors.interface import Control, Request
from engine.executors.remote.tickets import Ticket
from engine.executors.ssh.link import Link

_LONG_POLL = 30.0


def size_of(log: str) -> int:
    """The copy is only appended to, so after any crash its size says where to go on."""
    try:
        return os.stat(log).st_size
    except FileNotFoundError:
        return 0


def append(log: str, data: bytes) -> None:
    if data:
        make_private_folder(os.path.dirname(log))
        with open(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), "wb") as file:
            file.write(data)


def take_piece(log: str, piece: str) -> bool:
    """Returns whether that was all there was."""
    append(log, data := base64.b64decode(piece))
    return len(data) < files.PIECE


def as_of_now(request: Request, ticket: Ticket, control: Control) -> Request:
    left = control.expires and control.expires - time.time()
    return replace(request, killed=control.killed.is_set(), timeout=left, archive=ticket.archive)


async def follow(link: Link, ticket: Ticket, request: Request, control: Control) -> dict[str, Any]:
    """Returns the keeper's result. To be killed is to be interrupted, and called again."""
    patience = 0.0  # the first answer clears the reason, so it comes at once
    while True:
        now = as_of_now(request, ticket, control)
        answer = await link.call(
            job.attend, ticket.folder, ticket.boot, now, size_of(request.log), patience
        )
        if take_piece(request.log, answer["log"]) and answer["result"]:
            result: dict[str, Any] = answer["result"]
            return result
        await control.report("")
        patience = _LONG_POLL
