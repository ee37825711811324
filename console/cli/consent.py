"""What the console asks on the bare terminal, before it starts an engine.

Opening a console to have a look must fire neither last night's payroll, nor the schedules of a
folder that was only cloned. Nothing here writes to the state, so a refusal leaves no trace.

Each reading of the state is closed before the engine starts. One that was left open would keep
SQLite from ever emptying its log of writes.
"""

import os
import sys
import termios
import tty
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import NamedTuple

from console.cli.output import print_plan, print_table, say
from console.connection import read_files
from engine.api.folders import Folders
from engine.api.queries import GetMissed
from engine.api.views import PlanRow
from engine.core.inputs import FilesRead
from engine.model.errors import BadDefinition, Refusal
from engine.model.jobnet import Jobnet
from engine.queries import offline
from engine.service.server import user_name

_MAX_LISTED = 10
_DECLINING_KEYS = ("n", "q", "\x1b", "\x04", "")  # the last three: Esc, Ctrl-D, and a hang-up
_LONGEST_READ = 1024


class Consent(NamedTuple):
    """What the operator has agreed to."""

    only_look: bool = False
    skip_missed_because: str = ""  # without a reason, missed starts are caught up


class _Choice(NamedTuple):
    meaning: str
    consent: Consent


class _Marks(NamedTuple):
    """What earlier engines have left in the state."""

    has_had_triggers: bool
    has_schedules: bool


def _stored_marks(folders: Folders) -> _Marks:
    reader = offline.stored_state(folders)
    with closing(reader.connection):
        states = list(reader.jobnet_states())
        has_served = reader.engine_state().has_served
    has_schedules = any(state.planned_by for state in states)
    has_monitors = any(state.monitors for state in states)
    # An older release kept no such flag, but its triggers have left their marks.
    return _Marks(has_served or has_schedules or has_monitors, has_schedules)


def files_never_served(folders: Folders) -> FilesRead | None:
    """The folder's files, if no engine that fires triggers has ever had this state."""
    if _stored_marks(folders).has_had_triggers:
        return None
    try:
        files, _ = read_files(folders)
    except BadDefinition:  # The folder cannot be read, which the engine will report.
        return None
    return files


def ask_before_starting(folders: Folders, never_served: FilesRead | None) -> Consent:
    """Raises Refusal if the operator wants no console at all."""
    if others := offline.engines_elsewhere(folders):
        return _ask_about_standby(others)
    if never_served:
        return _ask_about_first_engine(folders, never_served)
    if missed := _missed_starts(folders):
        return _ask_about_missed_starts(missed)
    return Consent()


def _missed_starts(folders: Folders) -> list[PlanRow]:
    """To load all that is under way takes long, and is not needed where nothing has a schedule."""
    if not _stored_marks(folders).has_schedules:
        return []
    dispatcher = offline.from_state(folders)
    with closing(dispatcher.snapshot.reader.connection):
        return dispatcher.ask(GetMissed())


def _ask_about_standby(others: list[str]) -> Consent:
    """No start is being missed. But a standby may come to run the jobs on this machine."""
    say(f"No engine runs here, and the database is served by {', '.join(others)}.")
    standby = _Choice("start a standby, which takes over if no other engine is active", Consent())
    return _choose({"y": standby})


def _ask_about_first_engine(folders: Folders, files: FilesRead) -> Consent:
    triggers = [(name, _triggers_in_words(jobnet)) for name, jobnet in files.jobnets.items()]
    triggered = sorted((f"  {name}", words) for name, words in triggers if words)
    has_triggers = files.settings is None or files.settings.triggers
    if not triggered or not has_triggers:
        return Consent()
    say(f"No engine has served {folders.definitions} yet.")
    say("With one, these jobnets will start by themselves:")
    print_table(triggered[:_MAX_LISTED])
    if len(triggered) > _MAX_LISTED:
        say(f"  and {len(triggered) - _MAX_LISTED} more")
    return _choose({"y": _Choice("start the engine", Consent())})


def _triggers_in_words(jobnet: Jobnet) -> str:
    if jobnet.start:
        sources = (str(event.source) for event in jobnet.start.events.values())
        return f"on {', '.join(sources)}"
    if jobnet.timing.has_rules:
        return "on a schedule"
    return ""


def _ask_about_missed_starts(missed: list[PlanRow]) -> Consent:
    heading = "While no engine ran, these starts were missed"
    if len(missed) > _MAX_LISTED:
        heading += f" (the last {_MAX_LISTED} are shown)"
    say(f"{heading}:")
    print_plan(missed[-_MAX_LISTED:])
    catch_up = _Choice("start the engine, and catch up as each jobnet's catch_up says", Consent())
    because = f"missed, and skipped by {user_name(os.getuid())}"
    skip = _Choice("start the engine, and skip them", Consent(skip_missed_because=because))
    return _choose({"y": catch_up, "s": skip})


def _choose(ways_to_start: dict[str, _Choice]) -> Consent:
    by_key = ways_to_start | {"l": _Choice("only look, with no engine", Consent(only_look=True))}
    with _single_keys():
        for key, choice in by_key.items():
            say(f"{key}  {choice.meaning}")
        say("n  do not start it, and leave")
        while (key := _next_key()) not in by_key:
            if key in _DECLINING_KEYS:
                raise Refusal("the engine was not started, and nothing has run")
    return by_key[key].consent


@contextmanager
def _single_keys() -> Iterator[None]:
    """Drop what was typed before the question, and lose nothing that is typed after it."""
    terminal = sys.stdin.fileno()
    usual = termios.tcgetattr(terminal)
    tty.setcbreak(terminal, termios.TCSAFLUSH)
    try:
        yield
    finally:
        with suppress(termios.error):  # the terminal may have gone
            termios.tcsetattr(terminal, termios.TCSADRAIN, usual)


def _next_key() -> str:
    """Empty at the end of the input. An arrow, or a paste, comes as one and matches no choice."""
    typed = os.read(sys.stdin.fileno(), _LONGEST_READ).decode(errors="replace").lower()
    return typed.rstrip("\r\n") or typed  # over a slow link, a key and Enter arrive together
