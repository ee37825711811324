"""Carries out an import, and tells the user what was written and what needs a person.

The report is the same for every importer. What must be mended comes first. The counts and the
next steps come last, where even a long report leaves them on the screen.
"""

import os
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from engine.definitions.folder import load_settings
from engine.importers import destination
from engine.importers.conversion import Concern, Conversion, Note, general_note
from engine.importers.source import Source
from engine.model.profiles import SETTINGS_FILE

_HEADINGS = {
    Concern.MEND: "Does not run as it did until you mend it",
    Concern.CHECK: "Differs, or was assumed",
    Concern.DROPPED: "Not carried over",
}


@dataclass
class Report:
    """What an import did."""

    source: Source
    folder: Path
    jobnets: list[str]
    files: list[Path]
    notes: list[Note]
    warning: str  # One of the notes, so grave that the text repeats it at its end; or empty.

    def as_json(self) -> dict[str, Any]:
        return {
            "encoding": self.source.encoding,
            "jobnets": self.jobnets,
            "files": [str(file) for file in self.files],
            "notes": [note._asdict() for note in self.notes],
            "try": self._trial_commands(),
        }

    def as_lines(self) -> Iterator[str]:
        """Yield the text. It quotes the input, so the caller must make it safe for a terminal."""
        yield f"Read {self.source.path} as {self.source.encoding}, and wrote to {self.folder}:"
        for file in self.files:
            yield f"  {file.relative_to(self.folder)}"
        yield from self._lines_of_notes()
        yield "Schedules and start conditions fire as soon as an engine serves these files."
        if self.warning:
            yield self.warning
        yield "Try them first. This runs no job, and takes each one to succeed, mended or not:"
        for command in self._trial_commands():
            yield f"  {command}"
        yield (
            "Then switch each one off in the old scheduler as you hand it over, "
            "or its work runs twice."
        )

    def _lines_of_notes(self) -> Iterator[str]:
        counts = {}
        for concern, heading in _HEADINGS.items():
            notes = [note for note in self.notes if note.concern == concern]
            counts[concern] = len(notes)
            if notes:
                yield ""
                yield f"{heading}:"
            for note in notes:
                yield f"  {_in_words(note)}"
        yield ""
        yield (
            f"{counts[Concern.MEND]:,} to mend, {counts[Concern.CHECK]:,} to check, "
            f"{counts[Concern.DROPPED]:,} not carried over."
        )

    def _trial_commands(self) -> list[str]:
        commands = [shlex.join(["jobnet", "plan", "-C", str(self.folder)])]
        if self.jobnets:
            first_jobnet = next(file for file in self.files if file.name != SETTINGS_FILE)
            commands.append(shlex.join(["jobnet", "rehearse", str(first_jobnet)]))
        return commands


def write_and_report(
    source: Source, conversion: Conversion, folder: Path, *, definitions_folder: Path
) -> Report:
    """Write a conversion into `folder`. `definitions_folder` is the one that `jobnet` serves."""
    notes = sorted(dict.fromkeys(conversion.notes), key=lambda note: (note.file, note.line))
    if source.is_recoded:
        notes.append(_about_recoding(source))
    if destination.has_settings(folder):
        notes.append(_about_settings(folder))
    if conversion.max_jobs:
        notes += _about_max_jobs(conversion.max_jobs, folder)

    warning = ""
    if Path(os.path.realpath(folder)) == definitions_folder:
        warning = (
            f"WARNING: {folder} is your definitions folder, "
            "so the next `jobnet` starts these on their schedules"
        )
        notes.append(general_note(warning, Concern.MEND))

    mode = destination.mode_like([Path(source.path), *source.parts])
    files = destination.write(conversion, folder, mode)
    return Report(source, folder, list(conversion.jobnets), files, notes, warning)


def _about_recoding(source: Source) -> Note:
    return general_note(
        f"read as {source.encoding}; if that garbles names, give the right --encoding. "
        "Commands, paths and patterns are now in UTF-8, so they do not fit files that are still "
        "named or written in the old encoding"
    )


def _about_settings(folder: Path) -> Note:
    return general_note(
        f"the defaults, calendar and time zone in {folder}/{SETTINGS_FILE} apply to these too"
    )


def _about_max_jobs(needed: int, folder: Path) -> Iterator[Note]:
    """The limit belongs to the settings, so it does not move with a jobnet's file."""
    risk = "or one jobnet that hangs can take every slot, and stop the others"
    if not destination.has_settings(folder):
        yield general_note(
            f"max_jobs = {needed} in {SETTINGS_FILE} lets as many jobs run at once as before; "
            f"copy it into your own settings, {risk}"
        )
    elif load_settings(folder).settings.max_jobs < needed:
        message = f"set max_jobs = {needed} in {folder}/{SETTINGS_FILE}, {risk}"
        yield general_note(message, Concern.MEND)


def _in_words(note: Note) -> str:
    parts = []
    if note.file and note.line:
        parts.append(f"{note.file}:{note.line}")
    elif note.file:
        parts.append(note.file)
    elif note.line:
        parts.append(f"line {note.line}")
    if note.unit:
        parts.append(note.unit)
    return ": ".join([*parts, note.message])
