"""A whole file: one jobnet for each root jobnet, the settings, and the report."""

from datetime import date

from engine.importers.conversion import Concern, Conversion, Names, Note, Table
from engine.importers.jp1 import commands, macros
from engine.importers.jp1.agents import Agents
from engine.importers.jp1.directory import Directory, start_condition
from engine.importers.jp1.flow import Flows, description
from engine.importers.jp1.schedules import Planner
from engine.importers.jp1.syntax import parse
from engine.importers.jp1.units import NoCounterpart, Unit
from engine.importers.source import Source

_SIDE_BY_SIDE = 1000
_LAYOUT = ("el", "sz")
_ALWAYS = (
    "icon positions (el, sz) and units' owners and permissions are not carried over; [access] says who may operate",
    "assumed: a job without wkp starts in its user's home, and one without ex uses its jobnet's agent",
    "jobs get the engine's environment, without a login profile or JP1's own variables (AJSNETNAME and the like)",
)
_WITH_SCHEDULES = (
    "the file does not say which jobnets were registered for execution, so each one with a schedule fires here",
    "a calendar on the scheduler service or on a group above the export, the time zone and the 24 or 48-hour mode "
    "are not in the file: compare `jobnet plan` with JP1's plan",
)
_REASONS = {
    **dict.fromkeys(("pr", "ni"), "jobs have no priority"),
    **dict.fromkeys(("qu", "qm", "req", "jty"), "there are no queues; see `on` and `pools`"),
    **{f"{key}{n}": "see `files`" for key in ("ts", "td", "top") for n in range(1, 5)},
    **dict.fromkeys(
        ("sy", "ey"), "a unit has one `deadline` and one `start_deadline`, whatever the rule"
    ),
    **dict.fromkeys(
        ("nmg", "uem", "ega"),
        "a wait goes on until the other has ended well on the same business date",
    ),
    "fd": "a `deadline` counts from the generation's planned start",
    "rg": "history is kept by age; see `keep`",
    "cd": "see `startup_window` and `catch_up`",
    "eu": "a job runs as `user`, else as the engine's user",
    "mcs": "a new monitoring generation takes over from the old one",
    "etn": "the first occurrence comes after the first interval",
}


def convert(source: Source, today: date) -> Conversion:
    tops = parse(source)
    directory, agents = Directory(tops), Agents()
    if not directory.roots:
        raise source.fault(0, "there is no jobnet in this file; export one with `ajsprint -a`")
    flows = Flows(source, directory, agents, Planner(directory, today))
    jobnets = {directory.name_of(root): _root(root, flows) for root in directory.roots}
    notes = [Note(0, "", text) for text in _ALWAYS]
    if any("schedule" in jobnet for jobnet in jobnets.values()):
        notes += (Note(0, "", text) for text in _WITH_SCHEDULES)
    for unit in (unit for top in tops for unit in top.walk()):
        _note_what_is_left(unit)
        notes += unit.notes
    settings = {
        "hosts": agents.hosts,
        "calendars": flows.planner.calendars.worth_keeping(jobnets.values()),
    }
    return Conversion(
        jobnets, {key: tables for key, tables in settings.items() if tables}, notes + agents.notes
    )


def _root(root: Unit, flows: Flows) -> Table:
    condition = start_condition(root)
    plan = flows.planner.root(root, condition is not None)
    if condition and plan.monitoring is None:
        condition.needs_mending(
            "NOT IMPORTED, so the jobnet starts without it: no schedule rule uses this start condition (wc and wt)"
        )
        condition = None
    start: Table = {}
    try:
        policies = _policies(root, condition)
        if condition:
            start = {
                "when": condition.choice("cond", {"and": "all", "or": "any"}),
                **(plan.monitoring or {}),
            }
    except NoCounterpart as error:
        raise flows.source.fault(root.line, f"{root.name}: {error}") from None
    if condition:
        names = Names()
        start["events"] = {
            names.claim(unit.name): flows.start_event(unit) for unit in condition.children.values()
        }
    elif (
        "deadline" not in plan.keys
        and (late := root.peek("fd"))
        and late.text.isascii()
        and late.text.isdecimal()
    ):
        if len(late.text) < 5 and int(late.text):
            policies["deadline"], late.carried = f"{int(late.text)}m", True
            root.note(f"{late} now counts from the planned start, not from the actual one", late)
    _note_unset_macros(root)
    table = description(root) | policies | plan.keys | ({"start": start} if start else {})
    return table | {"defaults": {"shell": commands.SHELL}, "jobs": flows.contents(root)}


def _policies(root: Unit, condition: Unit | None) -> Table:
    table: Table = {"max_running": _SIDE_BY_SIDE} if root.flag("mp") else {}
    keeps_all = root.choice("ms", {"sch": False, "mlt": True})
    queues = condition.choice("cgs", {"y": True, "n": False}) if condition else keeps_all
    table |= {
        "overlap": "queue" if queues else "skip",
        "catch_up": "all" if keeps_all else "latest",
    }
    hold = root.choice("ha", {word: word for word in ("n", "y", "a", "w")})
    after_failure = (
        condition.choice("ab", {word: word for word in ("exec", "hold", "stop")})
        if condition
        else "exec"
    )
    if hold == "w":
        root.note(
            "ha=w now holds the next generation after a failure, but not after a warning",
            root.peek("ha"),
        )
    if condition and after_failure == "stop":
        condition.note(
            "ab=stop now holds the next generation after a failure, and goes on watching"
        )
    if hold in ("a", "w") or after_failure != "exec":
        table["hold_after_failure"] = True
    return table | ({"hold": True} if hold == "y" else {})


def _note_unset_macros(root: Unit) -> None:
    known: set[str] = set()
    for unit in root.walk():
        known.update(
            name
            for param in unit.params.get("jpoif", ())
            for name in macros.variables_in(param.raw)
        )
        if commands.passes_information(unit):
            known.update(macros.variable(f"?AJS2{name}?") for name in commands.passed_names(unit))
    for unit in root.walk():
        for param in (
            param for key, params in unit.params.items() if key != "cm" for param in params
        ):
            for name in macros.variables_in(param.raw) if "?AJS2" in param.raw else ():
                if name not in known:
                    known.add(name)
                    message = f"no unit sets {name}, so {unit.name} and others that use it fail: add it under [params]"
                    root.needs_mending(message, param)


def _note_what_is_left(unit: Unit) -> None:
    for key, params in unit.params.items():
        for param in params:
            if not param.carried and key not in _LAYOUT:
                reason = f": {_REASONS[key]}" if key in _REASONS else ""
                unit.note(f"{param} is not carried over{reason}", param, Concern.DROPPED)
