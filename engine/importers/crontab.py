"""A crontab: one jobnet for each entry, which behaves as it did under cron."""

import os
import re
import shlex
from itertools import count
from pathlib import PurePosixPath

from pydantic import TypeAdapter, ValidationError

from engine.definitions.day_values import Zone, parse_cron
from engine.importers.conversion import Concern, Conversion, Names, Note, Table, shorten
from engine.importers.source import Source
from engine.model.errors import BadDefinition, Mistake
from engine.model.limits import MAX_FILE_BYTES, MAX_VARIABLE_BYTES
from engine.model.variables import BUILT_INS, check_variable, literal

MAX_ENTRIES = 10_000
_ENOUGH_MISTAKES = 50
_AS_CRON_DOES = {
    "max_running": 1000,
    "catch_up": "latest",
    "startup_window": "1m",
}  # overlap; no catching up
_CRONS_OWN = {"SHELL": "/bin/sh", "PATH": "/usr/bin:/bin"}
_ABOUT_MAIL = (
    "output is kept in the job's log, and not mailed; add a [[notify]] to hear of failures"
)
_NOT_CARRIED = {
    **dict.fromkeys(
        ("MAILTO", "MAILFROM", "CONTENT_TYPE", "CONTENT_TRANSFER_ENCODING"), _ABOUT_MAIL
    ),
    "RANDOM_DELAY": "jobs start on time",
}
_ABOUT_ALL = (
    "jobs get the engine's environment beneath the crontab's variables, where cron gave them next to none",
    "times without CRON_TZ are read in the settings' `timezone`, else in that of the engine's machine",
)
_BOURNE_SHELLS = {"sh", "bash", "dash", "ash", "ksh", "mksh", "zsh"}
_FIELDS = ("a minute", "an hour", "a day of the month", "a month", "a weekday")
_PLAIN_ITEM = re.compile(r"(\*|\w+-\w+)(/[0-9]+)?|[0-9]+|[a-z]{3}")  # not 5/10, L or 1#2
_ZONE = TypeAdapter[str](Zone)

_VARIABLE = re.compile(r"""("[^"=]*"|'[^'=]*'|[^\s=]+)\s*=(.*)""")
# The heads of the columns, an entry that is switched off, and the last line that `crontab` puts on top.
_ENDS_A_COMMENT = re.compile(
    r"(m|min|minute)\s+(h|hour)\s|([-0-9*,/]+\s+){3}|@\w+\s|\(Cron version", re.IGNORECASE
)
_PREPARES = {
    "cd",
    "source",
    ".",
    "[",
    "[[",
    "test",
    "export",
    "set",
    "sleep",
    "umask",
    "command",
    "if",
    "for",
}
_RUNS_ANOTHER = re.compile(
    r"(ba|da|k|z)?sh|(python|php|perl|ruby)[0-9.]*|node|java|env|nice|ionice|nohup|flock|timeout|chronic|sudo|exec"
    r"|run-parts|then|do"
)


def convert(source: Source, system: bool = False) -> Conversion:
    """With `system`, a user's name stands between the times and the command."""
    if not system and re.search(r"/etc/(crontab|cron\.d/[^/]+)$", os.path.abspath(source.path)):
        raise source.fault(
            0, "cron reads a user's name before each command of this file; import it with --system"
        )
    crontab, mistakes = _Crontab(system), []
    lines = source.text.split("\n")
    if sum(line.lstrip()[:1] not in "#" for line in lines) > MAX_ENTRIES:
        raise source.fault(0, f"this passes the limit of {MAX_ENTRIES:,} entries and variables")
    for number, line in enumerate(lines, 1):
        try:
            crontab.read(number, line.lstrip())
        except ValueError as error:
            mistakes.append(Mistake(source.path, number, str(error)))
            if len(mistakes) >= _ENOUGH_MISTAKES:
                break
    if mistakes:
        raise BadDefinition(mistakes)
    if not crontab.result.jobnets:
        raise source.fault(0, "there is no crontab entry in this file")
    crontab.result.notes += (Note(0, "", text) for text in _ABOUT_ALL)
    return crontab.result


class _Crontab:
    def __init__(self, system: bool) -> None:
        self.result = Conversion()
        self._system = system
        self._names = Names(for_files=True)
        self._variables = dict(_CRONS_OWN)
        self._comment: list[str] = []
        self._copied = 0

    def read(self, number: int, line: str) -> None:
        """Raises ValueError for a line that cron would refuse."""
        if line.startswith("#"):
            if _ENDS_A_COMMENT.match(text := line.strip().strip("#").strip()):
                self._comment = []
            elif any(map(str.isalnum, text)):
                self._comment.append(text)
            return
        if len(line.encode()) > MAX_VARIABLE_BYTES:
            raise ValueError(f"this passes the limit of {MAX_VARIABLE_BYTES >> 10} KB for a line")
        if found := _VARIABLE.fullmatch(line):
            self._variable(number, _unquoted(found[1]), _unquoted(found[2].strip()))
            return
        if line:
            self._entry(
                number, line.removeprefix("-")
            )  # the dash only keeps cronie from logging the start
        self._comment = []

    def _variable(self, number: int, name: str, value: str) -> None:
        try:
            check_variable(name, value)
            if name in BUILT_INS:
                raise ValueError("the engine sets it")
        except ValueError as error:
            self.result.notes.append(
                Note(number, "", f"{shorten(name)} is not carried over: {error}", Concern.DROPPED)
            )
            return
        self._variables[name] = value
        if name in _NOT_CARRIED and value:
            self.result.notes.append(
                Note(number, "", f"{name}={shorten(value)} has no effect: {_NOT_CARRIED[name]}")
            )
        elif name == "CRON_TZ" and value:
            self.result.notes.append(
                Note(number, "", "CRON_TZ is obeyed, as by cronie; Debian's cron ignores it")
            )

    def _entry(self, number: int, line: str) -> None:
        width = 1 if line.startswith("@") else 5
        *head, rest = line.split(None, width + self._system) or [""]
        if len(head) < width + self._system:
            user = ", a user" * self._system
            raise ValueError(
                f'"{shorten(line)}" is neither NAME=value nor five time fields{user} and a command'
            )
        self._copied += sum(
            len(name) + len(value) + len(' = ""\n') for name, value in self._variables.items()
        )
        if self._copied > MAX_FILE_BYTES:
            raise ValueError(
                f"the variables, copied to each entry, pass the limit of {MAX_FILE_BYTES >> 20} MB"
            )
        remarks: list[str] = []
        timing, left_off = self._timing(head[:width])
        job = self._job(rest, head[width] if self._system else "", remarks)
        name = self._names.claim(_name_for(rest))
        description = {"description": " ".join(self._comment)} if self._comment else {}
        self.result.jobnets[name] = (
            description | _AS_CRON_DOES | timing | {"jobs": {"command": job}}
        )
        self.result.notes += (Note(number, name, remark) for remark in remarks)
        if left_off:
            self.result.notes.append(Note(number, name, left_off, Concern.MEND))
        if "MAILTO" not in self._variables:
            self.result.notes.append(Note(0, "", _ABOUT_MAIL))

    def _timing(self, fields: list[str]) -> tuple[Table, str]:
        """Its keys, and what to say if the schedule is not among them."""
        cron, cause = _expression(fields)
        zone = {}
        if name := self._variables.get("CRON_TZ"):
            try:
                zone["timezone"] = _ZONE.validate_python(name.removeprefix(":"))
            except ValidationError:
                cause = cause or f"CRON_TZ={shorten(name)} is not a time zone"
        if cause:
            return (
                zone,
                f'the schedule "{shorten(" ".join(fields))}" is left off, so it never starts: {cause}',
            )
        return zone | {"schedule": [{"cron": cron}]}, ""

    def _job(self, text: str, user: str, remarks: list[str]) -> Table:
        variables = self._variables
        if text.startswith("-n "):
            remarks.append(f"-n has no effect: {_ABOUT_MAIL}")
            text = text[3:].lstrip()
        command, stdin = _split_input(text)
        if not command.strip():
            raise ValueError("this entry has no command")
        if "\\\\" in command:
            remarks.append(
                "\\\\ is kept as two backslashes; some crons make one of them, so try the command"
            )
        if not user and command.split()[0] in ("root", "www-data", "nobody"):
            remarks.append(
                f'the command begins with "{command.split()[0]}"; if that is a user, import with --system'
            )
        shell = variables["SHELL"] or _CRONS_OWN["SHELL"]
        if stdin:
            remarks.append(
                "as in cron, the text after % is the command's input; a % that is meant needs \\%"
            )
            command, shell = _with_input(command, stdin, shell)
        job: Table = {
            "run": command,
            "shell": f"{shell} -c" if shell.split() == [shell] else [shell, "-c"],
        }
        job["cwd"] = literal(variables.get("HOME", "").strip() or f"~{user}")
        if user:
            job["user"] = user
            remarks.append(
                f'user = "{shorten(user)}" needs an engine that runs as root, or as that user'
            )
        return job | {"env": {name: literal(value) for name, value in variables.items()}}


def _unquoted(text: str) -> str:
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "\"'" else text


def _expression(fields: list[str]) -> tuple[str, str]:
    """The value for `cron`, or why there is none. Raises ValueError for what no cron takes."""
    if len(fields) == 1:
        if (nickname := fields[0].lower()) == "@reboot":
            return "", "jobnet has no start at boot; let a systemd unit call `jobnet start` for it"
        parse_cron(shorten(nickname))
        return nickname, ""
    fields = [re.sub(r"([a-z]{3})[a-z]+", r"\1", field.lower()) for field in fields]
    cause = ""
    for position, field in enumerate(fields):
        if _is_field(field, position):
            if not all(map(_PLAIN_ITEM.fullmatch, field.split(","))):
                cause = f'crons differ on "{shorten(field)}", and some refuse it'
            continue
        ends = re.split(r"[-~,]", re.sub(r"/[1-9][0-9]?$", "", field))
        if not all(_is_field(end, position) if end else "~" in field for end in ends):
            raise ValueError(f'"{shorten(field)}" is not {_FIELDS[position]} that cron takes')
        cause = (
            "it has a random time"
            if "~" in field
            else "crons differ on a range that runs backwards"
        )
    if not cause and not _can_fire(" ".join(fields)):
        cause = "no date fits it"
    return " ".join(fields), cause


def _is_field(field: str, position: int) -> bool:
    return _can_fire(" ".join(field if other == position else "*" for other in range(5)))


def _can_fire(expression: str) -> bool:
    try:
        return bool(parse_cron(expression))
    except ValueError:
        return False


def _split_input(text: str) -> tuple[str, str]:
    """The first % without a backslash ends the command, and each later one ends a line of its input."""
    marked = re.sub(r"\\.|%", lambda found: {"%": "\n", "\\%": "%"}.get(found[0], found[0]), text)
    command, _, stdin = marked.partition("\n")
    return command if command.rstrip(" \t").endswith("\\") else command.rstrip(" \t"), stdin


def _with_input(command: str, stdin: str, shell: str) -> tuple[str, str]:
    lines = stdin.removesuffix("\n").split("\n")
    taken = set(lines)
    end = next(word for n in count() if (word := f"END{n or ''}") not in taken)
    here = "\n".join([f"<<'{end}'", *lines, end])
    if PurePosixPath(shell).name in _BOURNE_SHELLS:
        return f"exec {here}\n{command}", shell
    return f"exec {shlex.join([shell, '-c', command])} {here}", _CRONS_OWN["SHELL"]


def _name_for(command: str) -> str:
    """After the first program that does the work, not one that prepares for it or merely runs it."""
    for step in re.split(r"&&|\|\||[;|]", command[:2000]):
        words = re.sub(r"""[(){}"']""", " ", re.split(r"[0-9&]?[<>]", step)[0]).split()
        if words and words[0] not in _PREPARES:
            for word in words:
                name = PurePosixPath(word).name
                skipped = (
                    re.match(r"-|[0-9]+[smh]?$", word)
                    or "=" in word
                    or name.endswith((".lock", ".lockfile"))
                )
                if not skipped and not _RUNS_ANOTHER.fullmatch(name):
                    stem = re.sub(r"\.(sh|bash|py|pl|rb|php|js|jar)$", "", name)
                    if stem := re.sub(r"[^\w.]+", "-", stem).strip("-_.")[:40]:
                        return stem
    return "entry"
