"""The process that forks this machine's keepers.

A fresh Python for each keeper would cost about 18 ms, and to fork the engine would copy its threads
and its secrets. So this small server runs as a script, with `python -I -S`. The engine sends it
one end of a socket pair, and it forks a keeper that serves that socket.
"""

import gc
import os
import resource
import signal
import socket
import sys
from contextlib import suppress

if __name__ == "__main__":
    sys.path.append(os.path.abspath(f"{__file__}/../../../.."))

from engine.executors.agent.inbox import Inbox, as_line, refusal
from engine.executors.agent.keeper import Keeper


def serve_forks(engine: socket.socket, open_files: int) -> None:
    """Serve until the engine goes. `open_files` is the soft limit that jobs are to have."""
    _, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(open_files, hard_limit), hard_limit))
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    os.chdir("/")
    gc.freeze()  # or each keeper's collector would copy the shared pages
    while True:
        data, fds, _, _ = socket.recv_fds(engine, 1, 1)
        if not data:
            return
        for fd in fds:
            with socket.socket(fileno=fd) as asker:
                _fork_keeper(engine, asker)


def _fork_keeper(engine: socket.socket, asker: socket.socket) -> None:
    try:
        pid = os.fork()
    except OSError as error:
        with suppress(OSError):
            asker.sendall(as_line(refusal(error)))
        return
    if pid == 0:
        try:
            engine.close()
            os.setsid()
            asker.set_inheritable(False)
            Keeper(Inbox(asker)).serve()
        finally:
            os._exit(0)


if __name__ == "__main__":
    serve_forks(socket.socket(fileno=int(sys.argv[1])), open_files=int(sys.argv[2]))
