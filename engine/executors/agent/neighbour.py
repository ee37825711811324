"""Another engine on this host. It is reached by its socket, so `jobnet` need not be on the PATH."""

from __future__ import annotations

import os
import socket
import struct


def connect(definitions: str) -> socket.socket | None:
    """None if no engine serves that folder. The address is `api.protocol.folder_address`."""
    status = os.stat(definitions)
    link = socket.socket(socket.AF_UNIX)
    link.settimeout(60)
    try:
        link.connect(f"\0jobnet/{status.st_dev}/{status.st_ino}")
    except ConnectionRefusedError:
        link.close()
        return None
    return link


def tell(definitions: str, line: str) -> dict[str, str]:
    """Has one of `reply`, `absent` (for now) and `refused`."""
    default = os.path.join(os.environ.get("XDG_CONFIG_HOME") or "~/.config", "jobnet")
    definitions = os.path.expanduser(definitions or os.environ.get("JOBNET_DIR") or default)
    try:
        link = connect(definitions)
    except (FileNotFoundError, PermissionError, NotADirectoryError) as error:
        return {
            "refused": f"{definitions}: {error.strerror}; dir must name the definitions folder of its engine"
        }
    if link is None:
        return {"absent": f"no engine is serving {definitions}"}
    with link, link.makefile("r") as replies:
        uid = struct.unpack("iII", link.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[1]
        if uid not in (
            0,
            os.getuid(),
            os.stat(definitions).st_uid,
        ):  # anyone can bind such an address
            return {"refused": f"user {uid} answers for {definitions} and does not own it"}
        link.sendall(line.encode() + b"\n")
        reply = replies.readline()
    return (
        {"reply": reply}
        if reply.endswith("\n")
        else {"absent": "its engine went away before it answered"}
    )
