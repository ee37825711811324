"""Says what a person should know about an entry's command, which is copied as it was written."""

import os
import pwd
import re
import shutil
from collections.abc import Iterator
from typing import NamedTuple

from engine.importers.conversion import Concern, shorten
from engine.importers.crontab.commands import DEFAULT_PATH, Command
from engine.importers.crontab.exit_codes import question_that_can_fail
from engine.importers.crontab.shell import steps_of
from engine.importers.crontab.syntax import Entry

ABOUT_MAIL = "output is kept in the job's log, and not mailed; add a [[notify]] to hear of failures"

_USUAL_USERS = ("root", "www-data", "nobody")
_PLAIN_NAME = re.compile(r"[\w.+-]+")
_LOCAL_FOLDERS = ("/usr/local/sbin", "/usr/local/bin", "/snap/bin")


class Remark(NamedTuple):
    """A note that does not know its line and unit yet."""

    message: str
    concern: Concern = Concern.CHECK


def remarks_on(
    entry: Entry, command: Command, *, has_own_path: bool, has_own_home: bool
) -> Iterator[Remark]:
    """`has_own_path` and `has_own_home` say that the crontab sets these above this entry."""
    if "n" in entry.flags:
        yield Remark(f"-n asked for mail when it fails, but {ABOUT_MAIL}", Concern.MEND)
    if "q" in entry.flags:
        yield Remark("-q is not carried over: every start is in the history", Concern.DROPPED)
    if question := question_that_can_fail(command.text):
        yield Remark(
            f'it fails whenever "{shorten(question, 50)}" says no, since any exit code but 0 is a '
            "failure here and cron ignored it; make it exit with 0 then, as `if` does",
            Concern.MEND,
        )
    if not has_own_path:
        yield from _remarks_on_programs(command)
    yield from _remarks_on_spelling(command)
    yield from _remarks_on_user(entry.user, command)
    if entry.user and not has_own_home:
        yield from _remarks_on_home(entry.user)


def _remarks_on_programs(command: Command) -> Iterator[Remark]:
    """Name the programs that this machine has only in a folder that the job will not search.

    Some crons search more folders than the usual ones, or hand down a PATH of their own.
    """
    wider_path = os.pathsep.join([*_LOCAL_FOLDERS, *os.get_exec_path()])
    programs = [layer.words[0] for step in steps_of(command.text) for layer in step.layers()]
    for name in dict.fromkeys(programs):
        if not _PLAIN_NAME.fullmatch(name) or shutil.which(name, path=DEFAULT_PATH):
            continue
        if found := shutil.which(name, path=wider_path):
            yield Remark(
                f"{name} is not on the job's PATH; add {os.path.dirname(found)} to it", Concern.MEND
            )


def _remarks_on_spelling(command: Command) -> Iterator[Remark]:
    if "\\\\" in command.text:
        yield Remark(
            "\\\\ is kept as two backslashes; some crons make one of them, so try the command"
        )
    if command.stdin:
        yield Remark(
            "as in cron, the text after % is the command's input; a % that is meant needs \\%"
        )


def _remarks_on_user(user: str, command: Command) -> Iterator[Remark]:
    first_word = command.text.split()[0]
    if user:
        yield Remark(f'user = "{shorten(user)}" needs an engine that runs as root, or as that user')
    elif first_word in _USUAL_USERS:
        yield Remark(
            f'the command begins with "{first_word}"; if that is a user, import with --system',
            Concern.MEND,
        )


def _remarks_on_home(user: str) -> Iterator[Remark]:
    """A user such as nobody has a home that does not exist, in which no job can start."""
    try:
        home = pwd.getpwnam(user).pw_dir
    except KeyError:
        yield Remark(f'this machine has no user "{shorten(user)}", so the job fails', Concern.MEND)
        return
    if not os.path.isdir(home):
        yield Remark(f"it cannot start in {home}, which is not there; change `cwd`", Concern.MEND)
