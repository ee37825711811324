"""Converts a whole crontab, from top to bottom: a variable holds for the entries below it."""

import os
import re
from typing import assert_never

from engine.importers.conversion import (
    UNLIMITED_GENERATIONS,
    UNLIMITED_JOBS,
    Concern,
    Conversion,
    Note,
    general_note,
    shorten,
    without_empty,
)
from engine.importers.crontab.advice import ABOUT_MAIL, Remark, remarks_on
from engine.importers.crontab.commands import DEFAULT_PATH, DEFAULT_SHELL, job_for, split_off_input
from engine.importers.crontab.naming import name_for
from engine.importers.crontab.syntax import Entry, LineReader, Variable
from engine.importers.crontab.times import convert_times
from engine.importers.names import Names
from engine.importers.scripts import keep_inverted_test
from engine.importers.source import WHOLE_FILE, Source
from engine.importers.twins import Twins
from engine.model.errors import BadDefinition, Mistake
from engine.model.limits import MAX_FILE_BYTES
from engine.model.variables import BUILT_INS, check_variable

MAX_ENTRIES = 10_000
_MAX_MISTAKES_SHOWN = 50

# cron lets an entry's starts overlap, unless it has -s. It never makes up for a missed start.
_SIDE_BY_SIDE = {"max_running": UNLIMITED_GENERATIONS}
_ONE_AT_A_TIME = {"overlap": "skip"}
_NO_CATCHING_UP = {"catch_up": "latest", "startup_window": "1m"}

_CRONS_OWN_VARIABLES = {"SHELL": DEFAULT_SHELL, "PATH": DEFAULT_PATH}
_SYSTEM_CRONTAB = re.compile(r"/etc/(crontab|cron\.d/[^/]+)$")

_ABOUT_PATH = (
    f"entries without a PATH above them get cronie's, {DEFAULT_PATH}; "
    "if your cron handed down a wider one, as with `cron -P`, set PATH and import again"
)
_VARIABLES_WITHOUT_EFFECT = {
    "MAILTO": ABOUT_MAIL,
    "MAILFROM": ABOUT_MAIL,
    "CONTENT_TYPE": ABOUT_MAIL,
    "CONTENT_TRANSFER_ENCODING": ABOUT_MAIL,
    "RANDOM_DELAY": "jobs start on time",
}
_ABOUT_EVERY_CRONTAB = (
    "jobs get the engine's environment beneath the crontab's variables, "
    "where cron gave them next to none",
    "times without CRON_TZ are read in the settings' `timezone`, "
    "else in that of the engine's machine",
)


def convert(source: Source, *, system: bool = False) -> Conversion:
    """Convert a crontab, or refuse it with all of its bad lines.

    With `system`, a user's name stands between the times and the command.
    """
    if not system and _SYSTEM_CRONTAB.search(os.path.abspath(source.path)):
        raise source.error_at(
            WHOLE_FILE,
            "cron reads a user's name before each command of this file; import it with --system",
        )
    lines = source.text.split("\n")
    if sum(map(_is_entry_or_variable, lines)) > MAX_ENTRIES:
        cause = f"this passes the limit of {MAX_ENTRIES:,} entries and variables"
        raise source.error_at(WHOLE_FILE, cause)

    converter = _Converter(system=system)
    mistakes = []
    for line_number, line in enumerate(lines, start=1):
        try:
            converter.add_line(line_number, line)
        except ValueError as error:
            mistakes.append(Mistake(source.path, line_number, str(error)))
        if len(mistakes) >= _MAX_MISTAKES_SHOWN:
            break
    if mistakes:
        raise BadDefinition(mistakes)

    conversion = converter.conversion
    if not conversion.jobnets:
        raise source.error_at(WHOLE_FILE, "there is no crontab entry in this file")
    conversion.notes += map(general_note, _ABOUT_EVERY_CRONTAB)
    return conversion


def _is_entry_or_variable(line: str) -> bool:
    text = line.lstrip()
    return bool(text) and not text.startswith("#")


class _Converter:
    """Builds the conversion, and keeps the variables that are set so far."""

    def __init__(self, *, system: bool) -> None:
        # cron runs any number of jobs at once. Under jobnet's usual limit, the copies of one entry
        # that hangs would take every slot, and stop all the other entries.
        self.conversion = Conversion(max_jobs=UNLIMITED_JOBS)
        self._reader = LineReader(has_users=system)
        self._names = Names(for_files=True)
        self._twins = Twins()
        self._variables = dict(_CRONS_OWN_VARIABLES)
        self._has_own_path = False
        self._size_of_copies = 0

    def add_line(self, line_number: int, line: str) -> None:
        """Take the next line. Raise ValueError for one that cron would refuse."""
        content = self._reader.read(line)
        match content:
            case Variable():
                self._add_variable(line_number, content)
            case Entry():
                self._add_entry(line_number, content)
            case None:
                pass
            case _:
                assert_never(content)

    def _add_variable(self, line_number: int, variable: Variable) -> None:
        name, value = variable
        notes = self.conversion.notes
        if objection := _objection_to(variable):
            message = f"{shorten(name)} is not carried over: {objection}"
            notes.append(Note(line_number, "", message, Concern.DROPPED))
            return
        self._variables[name] = value
        if name == "PATH":
            self._has_own_path = True
        if value and name in _VARIABLES_WITHOUT_EFFECT:
            message = f"{name}={shorten(value)} has no effect: {_VARIABLES_WITHOUT_EFFECT[name]}"
            notes.append(Note(line_number, "", message))
        elif value and name == "CRON_TZ":
            message = "CRON_TZ is obeyed, as by cronie; Debian's cron ignores it"
            notes.append(Note(line_number, "", message))

    def _add_entry(self, line_number: int, entry: Entry) -> None:
        self._count_copy_of_variables()
        times = convert_times(entry.times, self._variables.get("CRON_TZ", ""))
        command = split_off_input(entry.command)
        name = self._names.claim(name_for(entry.command))
        job = job_for(command, entry.user, self._variables)
        jobnet = {
            **without_empty({"description": entry.description}),
            **(_ONE_AT_A_TIME if "s" in entry.flags else _SIDE_BY_SIDE),
            **_NO_CATCHING_UP,
            **times.keys,
            "jobs": {"command": job},
        }
        self.conversion.jobnets[name] = jobnet

        has_own_home = "HOME" in self._variables
        remarks = list(
            remarks_on(entry, command, has_own_path=self._has_own_path, has_own_home=has_own_home)
        )
        if times.left_off_because:
            message = (
                f'the schedule "{shorten(" ".join(entry.times))}" is left off, '
                f"so it never starts: {times.left_off_because}"
            )
            remarks.append(Remark(message, Concern.MEND))
        if message := keep_inverted_test(job):
            remarks.append(Remark(message))
        if message := self._twins.tell_apart(name, jobnet):
            remarks.append(Remark(message))

        notes = self.conversion.notes
        notes += (Note(line_number, name, remark.message, remark.concern) for remark in remarks)
        if "MAILTO" not in self._variables:  # cron then mailed the crontab's owner.
            notes.append(general_note(ABOUT_MAIL))
        if not self._has_own_path:
            notes.append(general_note(_ABOUT_PATH))

    def _count_copy_of_variables(self) -> None:
        """Each file repeats the variables, so a small crontab could otherwise fill a disk."""
        for name, value in self._variables.items():
            self._size_of_copies += len(f'{name} = ""\n') + len(value)
        if self._size_of_copies > MAX_FILE_BYTES:
            megabytes = MAX_FILE_BYTES // 1024**2
            raise ValueError(
                f"the variables, copied to each entry, pass the limit of {megabytes} MB"
            )


def _objection_to(variable: Variable) -> str:
    try:
        check_variable(variable.name, variable.value)
    except ValueError as error:
        return str(error)
    if variable.name in BUILT_INS:
        return "the engine sets it"
    return ""
