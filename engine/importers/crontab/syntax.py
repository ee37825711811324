"""Reads the lines of a crontab: comments, variables and entries."""

import re
from typing import NamedTuple

from engine.importers.conversion import shorten
from engine.model.limits import MAX_VARIABLE_BYTES

_TIME_FIELDS = 5
_ASSIGNMENT = re.compile(r"""(?P<name>"[^"=]*"|'[^'=]*'|[^\s=]+)\s*=(?P<value>.*)""")
# cronie has -n (mail only on failure). The BSDs add -q (do not log) and -s (never two at once).
_FLAGS = re.compile(r"^(?:-[nqs]+(?:\s+|$))+")

# After such a comment, those above it are about something else than the next entry.
_ENDS_A_DESCRIPTION = re.compile(
    r"""
      (m|min|minute)\s+(h|hour)\s  # the heads of the columns
    | ([-0-9*,/]+\s+){3} | @\w+\s  # an entry that is switched off
    | \(Cron[ ]version             # the last of the lines that `crontab` puts on top
    """,
    re.IGNORECASE | re.VERBOSE,
)


class Variable(NamedTuple):
    """A line `NAME=value`, which holds for all entries below it."""

    name: str
    value: str


class Entry(NamedTuple):
    """A line that runs a command."""

    times: list[str]  # five fields, or one such as "@daily"
    user: str  # empty, except in a system crontab
    flags: str  # the letters of the options before the command, such as "n" for -n
    command: str  # all the rest of the line, as written
    description: str  # from the comments just above it


class LineReader:
    """Reads a crontab line by line, and remembers the comments that describe the next entry."""

    def __init__(self, *, has_users: bool) -> None:
        self._has_users = has_users
        self._comments: list[str] = []

    def read(self, line: str) -> Variable | Entry | None:
        """Return what a line says, if anything. Raise ValueError where cron would refuse it."""
        line = line.lstrip()
        if line.startswith("#"):
            self._read_comment(line)
            return None
        if len(line.encode()) > MAX_VARIABLE_BYTES:
            raise ValueError(f"this passes the limit of {MAX_VARIABLE_BYTES // 1024} KB for a line")
        if assignment := _ASSIGNMENT.fullmatch(line):
            return Variable(_unquoted(assignment["name"]), _unquoted(assignment["value"].strip()))

        description = " ".join(self._comments)
        self._comments = []
        if not line:
            return None
        # A dash in front only keeps cronie from logging the start.
        return self._read_entry(line.removeprefix("-"), description)

    def _read_comment(self, line: str) -> None:
        text = line.strip().strip("#").strip()
        if _ENDS_A_DESCRIPTION.match(text):
            self._comments = []
        elif any(character.isalnum() for character in text):
            self._comments.append(text)

    def _read_entry(self, line: str, description: str) -> Entry:
        time_fields = 1 if line.startswith("@") else _TIME_FIELDS
        columns = time_fields
        expected = "five time fields"
        if self._has_users:
            columns += 1
            expected += ", a user"

        words = line.split(maxsplit=columns)
        if len(words) <= columns:
            raise ValueError(
                f'"{shorten(line)}" is neither NAME=value nor {expected} and a command'
            )
        user = words[time_fields] if self._has_users else ""
        if user.startswith("-"):
            raise ValueError(f'"{shorten(user)}" is not a user; a flag stands after the user')
        flags, command = _split_off_flags(words[columns])
        return Entry(words[:time_fields], user, flags, command, description)


def _split_off_flags(text: str) -> tuple[str, str]:
    """Return the letters of the flags with which a command begins, and the rest of it."""
    command = _FLAGS.sub("", text)
    if command.startswith("-"):
        raise ValueError(f'"{shorten(command.split()[0])}" is neither a command nor -n, -q or -s')
    flags = text.removesuffix(command)
    return "".join(filter(str.isalpha, flags)), command


def _unquoted(text: str) -> str:
    is_quoted = len(text) > 1 and text[0] in "\"'" and text[-1] == text[0]
    if is_quoted:
        return text[1:-1]
    return text
