"""Whether some process has a file open for writing."""

import fcntl
import os
import signal


def lease_says_written(path: str) -> bool | None:
    """None where a lease cannot tell: on another user's file, or a file system without leases."""
    try:
        fd = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    except OSError:
        return None
    try:
        fcntl.fcntl(fd, fcntl.F_SETSIG, signal.SIGURG)  # a broken lease sends SIGIO, which would kill us
        fcntl.fcntl(fd, fcntl.F_SETLEASE, fcntl.F_RDLCK)
    except BlockingIOError:
        return True
    except OSError:
        return None
    finally:
        os.close(fd)
    return False
