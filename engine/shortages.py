"""Tells whether an error means only that the machine is short of something.

A machine that has no process, thread, descriptor, lock or memory to spare says nothing of the job,
the file or the request that met the error. And a shortage passes. So whoever meets one waits and
tries again, and takes it neither for a failure nor for a bug.

A full disk is not among them, since it often needs a person. Keepers and probes take this module
to other hosts, so it needs only the standard library of Python 3.8.
"""

from __future__ import annotations

import errno

# Each error number, with the words for what is lacking.
SHORTAGES = {
    errno.EAGAIN: "no process or thread can be started (see ulimit -u)",
    errno.EMFILE: "no more files can be opened (see ulimit -n)",
    errno.ENFILE: "the system can open no more files",
    errno.ENOLCK: "no file can be locked",
    errno.ENOMEM: "the machine is out of memory",
    errno.ENOBUFS: "the machine is out of memory",
}

_NO_THREAD = ("can't start new thread",)  # Python has no type of error for this


def is_shortage(error: BaseException) -> bool:
    if isinstance(error, OSError):
        return error.errno in SHORTAGES
    return isinstance(error, RuntimeError) and error.args == _NO_THREAD
