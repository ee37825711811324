"""Speaks to another engine on this host, by its socket, so `jobnet` need not be on the PATH."""

from __future__ import annotations

import os
import socket
import struct

_PATIENCE = 60.0
_CREDENTIALS = struct.Struct("iII")  # pid, uid and gid


def connect(definitions: str, profile: str = "") -> socket.socket | None:
    """Connect to the engine that serves this folder, or return None if none does.

    The address is the one that `engine.api.protocol` gives a definitions folder.
    """
    status = os.stat(definitions)
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(_PATIENCE)
    try:
        connection.connect(f"\0jobnet/{status.st_dev}/{status.st_ino}/{profile}".rstrip("/"))
    except ConnectionRefusedError:
        connection.close()
        return None
    return connection


def tell(definitions: str, line: str, profile: str = "") -> dict[str, str]:
    """Send one line to the engine of that folder, or of the login's default folder.

    The answer has one key: `reply`, `absent` if it is worth trying again, or `refused`.
    """
    definitions = os.path.expanduser(definitions or _default_folder())
    try:
        connection = connect(definitions, profile)
    except (FileNotFoundError, PermissionError, NotADirectoryError) as error:
        hint = "dir must name the definitions folder of its engine"
        return {"refused": f"{definitions}: {error.strerror}; {hint}"}
    if connection is None:
        under = f" under the profile {profile}" if profile else ""
        return {"absent": f"no engine is serving {definitions}{under}"}

    with connection, connection.makefile("r") as replies:
        uid = _peer_uid(connection)
        if uid not in (0, os.getuid(), os.stat(definitions).st_uid):  # anyone can bind the address
            return {"refused": f"user {uid} answers for {definitions} and does not own it"}
        connection.sendall(line.encode() + b"\n")
        reply = replies.readline()
    if not reply.endswith("\n"):
        return {"absent": "its engine went away before it answered"}
    return {"reply": reply}


def _default_folder() -> str:
    config = os.environ.get("XDG_CONFIG_HOME") or "~/.config"
    return os.environ.get("JOBNET_DIR") or os.path.join(config, "jobnet")


def _peer_uid(connection: socket.socket) -> int:
    credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
    _, uid, _ = _CREDENTIALS.unpack(credentials)
    return int(uid)
