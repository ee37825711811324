"""The server that forks this machine's keepers. It runs as a script, with `python -I -S`, to stay small."""

import gc
import os
import resource
import signal
import socket
import sys
from contextlib import suppress


def serve_forks(link: socket.socket, open_files: int) -> None:
    """Fork a keeper for each socket that arrives: a fresh Python would cost twenty times as much."""
    sys.path.append(os.path.abspath(f"{__file__}/../../../.."))
    from engine.executors.agent.keeper import Keeper

    resource.setrlimit(
        resource.RLIMIT_NOFILE, (open_files, resource.getrlimit(resource.RLIMIT_NOFILE)[1])
    )
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    os.chdir("/")
    gc.freeze()  # or each keeper's collector would copy the shared pages
    while True:
        data, fds, _, _ = socket.recv_fds(link, 1, 1)
        if not data:
            return
        with suppress(
            OSError
        ):  # with no process to spare, the engine sees the socket close and asks again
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
