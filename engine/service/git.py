"""Asks git, in one call, which commit last changed each of some files, and to what.

A repository's own configuration can name programs. So git is asked only for its history, which
touches neither the index nor the work tree and so runs no hook, filter or monitor, and the few
ways in which `git log` starts a program are shut. Whether a file is as it was committed is told
here, from its blob's id. An engine that runs as root asks as the folder's owner. Git's own refusal
of another user's repository stands, and there is then no answer.
"""

import hashlib
import logging
import os
import re
import subprocess
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import trio

log = logging.getLogger("jobnet")

_PATIENCE = 30.0
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"
_SHA1_LENGTH = 40
_NO_GROUP = 65534

_LOG = (
    *("git", "--no-pager", "--literal-pathspecs"),
    *("-c", "core.fsmonitor=false", "-c", "log.showSignature=false", "-c", "log.follow=false"),
    *("log", "--no-ext-diff", "--no-textconv", "--no-notes", "--no-color", "--encoding=UTF-8"),
    # A merge shows the files that differ from all its parents.
    *("--raw", "-c", "--root", "--no-renames", "--no-abbrev", "-z"),
    *("--format=commit %H %D%x00%an", "HEAD", "--"),
)
# A partial clone would fetch what it lacks, by a program that it may name.
_ENVIRONMENT = {"GIT_ALLOW_PROTOCOL": "", "GIT_NO_LAZY_FETCH": "1", "GIT_TERMINAL_PROMPT": "0"}
_COMMIT = re.compile(r"commit (?P<id>[0-9a-f]+) (?P<is_cut_off>grafted)?.*")
_CHANGE = re.compile(r":.* (?P<blob>[0-9a-f]+) [A-Z]+")


class LastChange(NamedTuple):
    """The newest commit that has changed a file."""

    position: int  # in the history, from the newest commit
    commit: str
    author: str  # empty where a shallow clone's history ends, as that commit seems to add all
    blob: str

    def has_text(self, text: str) -> bool:
        """Reading drops a byte order mark, and a checkout may have added carriage returns."""
        algorithm = "sha1" if len(self.blob) == _SHA1_LENGTH else "sha256"
        read = text.encode(errors="surrogateescape")
        for body in (read, read.replace(b"\r\n", b"\n")):
            for content in (body, _BYTE_ORDER_MARK + body):
                blob = b"blob %d\0" % len(content) + content
                if hashlib.new(algorithm, blob, usedforsecurity=False).hexdigest() == self.blob:
                    return True
        return False


def work_tree_of(folder: Path) -> Path | None:
    """Find the top of the work tree that a folder, given as a real path, lies in."""
    return next((top for top in (folder, *folder.parents) if os.path.lexists(top / ".git")), None)


async def last_changes(
    top: Path, paths: Collection[str], owner: int
) -> dict[str, LastChange] | None:
    """By these paths from the top, less those that were never committed. None if git fails."""
    if not paths:
        return {}
    try:
        with trio.fail_after(_PATIENCE):
            done = await trio.run_process(
                [*_LOG, *paths],
                cwd=top,
                stdin=subprocess.DEVNULL,
                capture_stdout=True,
                capture_stderr=True,
                start_new_session=True,
                **_as_user(owner),
            )
    except subprocess.CalledProcessError as error:
        log.info("git names no commit: %s", os.fsdecode(error.stderr).strip().partition("\n")[0])
    except (OSError, trio.TooSlowError) as error:
        log.info("git names no commit: %r", error)
    else:
        return await trio.to_thread.run_sync(_parse, os.fsdecode(done.stdout))
    return None


def _as_user(owner: int) -> dict[str, Any]:
    environ = _ENVIRONMENT | {"PATH": os.environ.get("PATH", os.defpath)}
    if os.geteuid() == 0 and owner != 0:
        return {"env": environ, "user": owner, "group": _NO_GROUP, "extra_groups": ()}
    if "HOME" in os.environ:  # where this user may have declared the repository safe
        environ["HOME"] = os.environ["HOME"]
    return {"env": environ}


def _parse(output: str) -> dict[str, LastChange]:
    """The fields come in pairs: a commit and its author, or a change and its path."""
    found: dict[str, LastChange] = {}
    commit = ""
    author = ""
    position = 0
    fields: Iterator[str] = iter(output.split("\0"))
    for field in fields:
        if header := _COMMIT.fullmatch(field.lstrip("\n")):
            position += 1
            commit = header["id"]
            author = next(fields, "")
            if header["is_cut_off"]:
                author = ""
        elif change := _CHANGE.fullmatch(field.lstrip("\n")):
            found.setdefault(next(fields, ""), LastChange(position, commit, author, change["blob"]))
    return found
