"""Converts the command of an entry into a job, with cron's shell, folder and variables."""

import re
import shlex
from collections.abc import Mapping
from itertools import count
from pathlib import PurePosixPath
from typing import NamedTuple

from engine.importers.conversion import Table
from engine.model.variables import literal

DEFAULT_SHELL = "/bin/sh"
# This is cronie's. Debian's cron searches only the first two, so what it found is found here too.
DEFAULT_PATH = "/usr/bin:/bin:/usr/sbin:/sbin"

_BOURNE_SHELLS = {"sh", "bash", "dash", "ash", "ksh", "mksh", "zsh"}
_ESCAPE_OR_PERCENT = re.compile(r"\\.|%")
_PERCENT_MEANINGS = {"%": "\n", "\\%": "%"}


class Command(NamedTuple):
    """What cron gives to the shell, and what it sends to the shell's standard input."""

    text: str
    stdin: str


def split_off_input(written: str) -> Command:
    """Read a command as cron does. Raise ValueError if there is none.

    The first % without a backslash ends the command, and each later one ends a line of its input.
    """
    lines = _ESCAPE_OR_PERCENT.sub(lambda found: _PERCENT_MEANINGS.get(found[0], found[0]), written)
    text, _, stdin = lines.partition("\n")
    if not text.strip():
        raise ValueError("this entry has no command")
    trimmed = text.rstrip(" \t")
    if trimmed.endswith("\\"):  # The blank after it is escaped, and so is part of a word.
        return Command(text, stdin)
    return Command(trimmed, stdin)


def job_for(command: Command, user: str, variables: Mapping[str, str]) -> Table:
    """Make the job that runs a command as cron would under these variables."""
    shell = variables["SHELL"] or DEFAULT_SHELL
    if not command.stdin:
        run = command.text
    elif PurePosixPath(shell).name in _BOURNE_SHELLS:
        run = f"exec {_here_document(command.stdin)}\n{command.text}"
    else:
        # This shell may know no here-documents, so one that does starts it.
        run = f"exec {shlex.join([shell, '-c', command.text])} {_here_document(command.stdin)}"
        shell = DEFAULT_SHELL

    home = variables.get("HOME", "").strip() or f"~{user}"
    job: Table = {"run": run, "shell": _shell_key(shell), "cwd": literal(home)}
    if user:
        job["user"] = user
    job["env"] = {name: literal(value) for name, value in variables.items()}
    return job


def _shell_key(shell: str) -> str | list[str]:
    """cron takes SHELL for one path, blanks and all, while jobnet splits a string into words."""
    if shell.split() == [shell]:
        return f"{shell} -c"
    return [shell, "-c"]


def _here_document(text: str) -> str:
    lines = text.removesuffix("\n").split("\n")
    taken = set(lines)
    delimiters = (f"END{number or ''}" for number in count())
    delimiter = next(word for word in delimiters if word not in taken)
    return "\n".join([f"<<'{delimiter}'", *lines, delimiter])
