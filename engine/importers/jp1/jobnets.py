"""Converts a whole file: one jobnet for each root jobnet, the settings, and the notes."""

import re
from datetime import date

from engine.importers.conversion import (
    UNLIMITED_GENERATIONS,
    Concern,
    Conversion,
    Note,
    Table,
    general_note,
    without_empty,
)
from engine.importers.jp1 import commands, macros, passing
from engine.importers.jp1.agents import Hosts
from engine.importers.jp1.calendars import Calendars
from engine.importers.jp1.directory import Directory, start_condition
from engine.importers.jp1.flow import FlowConverter
from engine.importers.jp1.gates import Gates
from engine.importers.jp1.schedules import RootPlan, plan_root
from engine.importers.jp1.syntax import parse
from engine.importers.jp1.units import NoCounterpart, Unit
from engine.importers.jp1.values import description
from engine.importers.source import WHOLE_FILE, Source
from engine.importers.twins import Twins

_ABOUT_EVERY_FILE = (
    "icon positions (el, sz) and units' owners and permissions are not carried over; "
    "[access] says who may operate",
    "assumed: a job without wkp starts in its user's home, "
    "and one without ex uses its jobnet's agent",
    "jobs get the engine's environment, "
    "without a login profile or JP1's own variables (AJSNETNAME and the like)",
)
_ABOUT_SCHEDULES = (
    "the file does not say which jobnets were registered for execution, "
    "so each one with a schedule fires here",
    "a calendar on the scheduler service or on a group above the export, the time zone and the "
    "24 or 48-hour mode are not in the file: compare `jobnet plan` with JP1's plan",
)

_LAYOUT_KEYS = ("el", "sz")  # One note covers them all.
_WHY_NOT_CARRIED_OVER = {
    **dict.fromkeys(
        ("pr", "ni"), "it sets the priority of a process; `priority` only orders the queue"
    ),
    **dict.fromkeys(("qu", "qm", "req", "jty"), "there are no queues; see `on` and `pools`"),
    **dict.fromkeys(("ts1", "ts2", "ts3", "ts4", "td1", "td2", "td3", "td4"), "see `files`"),
    **dict.fromkeys(("top1", "top2", "top3", "top4"), "see `files`"),
    **dict.fromkeys(
        ("sy", "ey"), "a unit has one `deadline` and one `start_deadline`, whatever the rule"
    ),
    **dict.fromkeys(("uem", "ega"), "a wait goes on until the other has ended well"),
    "nmg": "on a date for which the other has no plan, a wait is for its last date before",
    "fd": "a `deadline` counts from the generation's planned start",
    "rg": "history is kept by age; see `keep`",
    "cd": "see `startup_window` and `catch_up`",
    "eu": "a job runs as `user`, else as the engine's user",
    "mcs": "a new monitoring generation takes over from the old one",
    "etn": "the first occurrence comes after the first interval",
}


def convert(source: Source, today: date) -> Conversion:
    """Convert the output of `ajsprint -a`. `today` tells which of its dates are past."""
    outermost = parse(source)
    directory = Directory(outermost)
    if not directory.roots:
        cause = "there is no jobnet in this file; export one with `ajsprint -a`"
        raise source.error_at(WHOLE_FILE, cause)

    hosts = Hosts()
    calendars = Calendars()
    gates = Gates(directory)
    jobnets = {}
    for root in directory.roots:
        plan = plan_root(root, directory, calendars, today)
        flows = FlowConverter(source, directory, hosts, gates, plan)
        jobnets[directory.name_of(root)] = _convert_root(source, root, plan, flows)
    settings = without_empty(
        {"hosts": hosts.tables, "calendars": calendars.worth_keeping(jobnets.values())}
    )
    gates.break_rings(jobnets, settings)
    _tell_twins_apart(jobnets, directory)

    notes = [general_note(text) for text in _ABOUT_EVERY_FILE]
    if any("schedule" in jobnet for jobnet in jobnets.values()):
        notes += map(general_note, _ABOUT_SCHEDULES)
    notes += _notes_of_units(outermost)
    notes += hosts.notes
    return Conversion(jobnets, settings, notes)


def _tell_twins_apart(jobnets: dict[str, Table], directory: Directory) -> None:
    twins = Twins()
    for root in directory.roots:
        name = directory.name_of(root)
        if message := twins.tell_apart(name, jobnets[name]):
            root.note(message)


def _convert_root(source: Source, root: Unit, plan: RootPlan, flows: FlowConverter) -> Table:
    condition = _condition_in_use(root, plan)
    table = description(root)
    start: Table = {}
    try:
        table |= _overlap_keys(root, condition)
        table |= _hold_keys(root, condition)
        if condition:
            start["when"] = condition.choice("cond", {"and": "all", "or": "any"})
    except NoCounterpart as error:  # There is no stand-in for a whole file.
        raise source.error_at(root.line, f"{root.name}: {error}") from None

    if condition:
        start |= plan.monitoring_limits or {}
        start["events"] = flows.start_events(condition)
    elif "deadline" not in plan.keys:
        table |= _deadline_by_duration(root)
    jobs = flows.root_jobs(root)
    _report_unset_macros(root)
    return {
        **table,
        **plan.keys,
        **without_empty({"start": start}),
        "defaults": {"shell": commands.SHELL},
        "jobs": jobs,
    }


def _condition_in_use(root: Unit, plan: RootPlan) -> Unit | None:
    condition = start_condition(root)
    if condition and plan.monitoring_limits is None:
        condition.needs_mending(
            "NOT IMPORTED, so the jobnet starts without it: "
            "no schedule rule uses this start condition (wc and wt)"
        )
        return None
    return condition


def _overlap_keys(root: Unit, condition: Unit | None) -> Table:
    """Return the keys that say what becomes of a start while an earlier one has not ended."""
    keys: Table = {}
    if root.flag("mp"):
        keys["max_running"] = UNLIMITED_GENERATIONS
        root.note(
            "its generations may pile up and take every slot; JP1's limit on jobs at once is not "
            "in the file, so see that `max_jobs` is no lower",
            root.peek("mp"),
        )
    keeps_every_start = root.word("ms", "sch", "mlt") == "mlt"
    queues_starts = keeps_every_start
    if condition:
        queues_starts = condition.word("cgs", "y", "n") == "y"
    keys["overlap"] = "queue" if queues_starts else "skip"
    keys["catch_up"] = "all" if keeps_every_start else "latest"
    return keys


def _hold_keys(root: Unit, condition: Unit | None) -> Table:
    # Never, always, after an abnormal end, or after a warning too.
    hold = root.word("ha", "n", "y", "a", "w")
    holds_after_failure = hold in ("a", "w")
    if hold == "w":
        message = "ha=w now holds the next generation after a failure, but not after a warning"
        root.note(message, root.peek("ha"))
    if condition:
        after_failure = condition.word("ab", "exec", "hold", "stop")
        if after_failure != "exec":
            holds_after_failure = True
        if after_failure == "stop":
            condition.note(
                "ab=stop now holds the next generation after a failure, and goes on watching"
            )
    return without_empty({"hold_after_failure": holds_after_failure, "hold": hold == "y"})


def _deadline_by_duration(root: Unit) -> Table:
    """Convert `fd`, the minutes for which a jobnet may run before it is late."""
    duration = root.peek("fd")
    if duration is None or not re.fullmatch(r"[0-9]{1,4}", duration.text):
        return {}
    minutes = int(duration.text)
    if not minutes:
        return {}
    duration.carried = True
    root.note(f"{duration} now counts from the planned start, not from the actual one", duration)
    return {"deadline": f"{minutes}m"}


def _report_unset_macros(root: Unit) -> None:
    """Report each macro that no unit sets. JP1 got its value when the jobnet was registered."""
    known = _variables_set_in(root)
    for unit in root.walk():
        for param in unit.all_params():
            if param.key in ("cm", "jpoif") or "?AJS2" not in param.raw:
                continue
            for name in macros.variables_in(param.raw):
                if name not in known:
                    known.add(name)
                    root.needs_mending(
                        f"no unit sets {name}, so {unit.name} and others that use it fail: "
                        "add it under [params]",
                        param,
                    )


def _variables_set_in(root: Unit) -> set[str]:
    variables: set[str] = set()
    for unit in root.walk():
        for param in unit.peek_all("jpoif"):
            if param.carried:
                variables.update(macros.variables_in(param.raw))
        if passing.passes_information(unit):
            variables.update(passing.variables_set_by(unit))
    return variables


def _notes_of_units(outermost: list[Unit]) -> list[Note]:
    """Collect the notes of all units, with one for each parameter that nobody has taken."""
    notes = []
    for top in outermost:
        for unit in top.walk():
            _report_parameters_left(unit)
            notes += unit.notes
    return notes


def _report_parameters_left(unit: Unit) -> None:
    for param in unit.all_params():
        if param.carried or param.key in _LAYOUT_KEYS:
            continue
        message = f"{param} is not carried over"
        if param.key in _WHY_NOT_CARRIED_OVER:
            message += f": {_WHY_NOT_CARRIED_OVER[param.key]}"
        unit.note(message, param, Concern.DROPPED)
