"""One file as a root jobnet."""

from dataclasses import dataclass, field
from pathlib import Path

from engine.definitions import kinds
from engine.definitions.document import Document, read_text
from engine.definitions.keys import DefaultKeys, JobnetKeys, StartKeys
from engine.definitions.schedules import read_timing
from engine.definitions.settings import LoadedSettings, read_notify
from engine.definitions.tables import given, read_table
from engine.definitions.units import Builder, Reference, require_units
from engine.model.errors import BadDefinition, Mistake
from engine.model.events import Interval
from engine.model.jobnet import Initiation, Jobnet, StartCondition
from engine.model.status import Status
from engine.model.target import check_name
from engine.model.units import Nest, Unit

_SHORTEST_REPEAT = 0.1


@dataclass
class LoadedJobnet:
    path: Path
    jobnet: Jobnet | None = None  # None if there are mistakes
    mistakes: list[Mistake] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)  # all that were read, or tried
    references: list[Reference] = field(default_factory=list)


def read_jobnet(path: Path, common: LoadedSettings) -> LoadedJobnet:
    loaded = LoadedJobnet(path, files=[path])
    try:
        check_name(path.stem)
    except ValueError as error:
        loaded.mistakes.append(
            Mistake(str(path), 0, f"the file's name is the jobnet's, and {error}")
        )
    try:
        jobnet = _build(Document(path, read_text(path), loaded.mistakes), common, loaded)
        loaded.jobnet = None if loaded.mistakes or common.mistakes else jobnet
    except BadDefinition as error:
        loaded.mistakes += error.mistakes
    loaded.mistakes = sorted(
        dict.fromkeys(loaded.mistakes), key=lambda one: (one.file != str(path), one.file, one.line)
    )
    return loaded


def _build(document: Document, common: LoadedSettings, loaded: LoadedJobnet) -> Jobnet:
    keys = read_table(document, (), document.data, JobnetKeys)
    require_units(document)
    start = _start_condition(document, keys["start"], common) if "start" in keys else None
    passed = [name for job in start.events.values() for name in job.passes] if start else []
    params = dict.fromkeys(passed, "") | keys.get("params", {})
    timing = read_timing(document, keys, common, params)
    builder = Builder(
        document.path.parent,
        common,
        timing.calendar,
        loaded.mistakes,
        loaded.files,
        loaded.references,
    )
    defaults = kinds.overlay(
        DefaultKeys(**given(common.keys, "max_log")),  # type: ignore[typeddict-item]
        common.keys.get("defaults", {}),
    )
    if "max_log" in keys:
        defaults["max_log"] = keys["max_log"]
    root_keys = given(keys, "description", "hold", "timeout", "deadline", "start_deadline")
    root = Unit("", Nest(keys.get("chain", False)), **root_keys)
    initiates: list[Initiation] = []
    for position, entry in enumerate(keys.get("initiates", ())):
        loaded.references.append(
            Reference(document, ("initiates", position), entry["jobnet"], initiates=True)
        )
        on = {"on": tuple(map(Status, entry["on"]))} if "on" in entry else {}
        new = Initiation(entry["jobnet"], **on)
        if any(one.jobnet == new.jobnet and set(one.on) & set(new.on) for one in initiates):
            document.complain(
                ("initiates", position),
                f"initiates lists {new.jobnet} twice, so it would run twice",
            )
        initiates.append(new)
    rules = given(
        keys,
        "max_running",
        "overlap",
        "catch_up",
        "startup_window",
        "hold_after_failure",
        "tag",
        "stall_after",
    )
    return Jobnet(
        (root, *builder.contents(document, (), keys, defaults, "")),
        params,
        timing,
        start,
        initiates=tuple(initiates),
        written=tuple(given(keys, "catch_up", "overlap", "startup_window")),
        notify=read_notify(document, keys.get("notify", ())),
        **given(common.keys, "keep") | given(keys, "keep", "execution_window") | rules,
    )


def _start_condition(document: Document, keys: StartKeys, common: LoadedSettings) -> StartCondition:
    events = {}
    if not keys["events"]:
        document.complain(("start",), "a start condition needs an event: add [start.events.NAME]")
    for name, event in keys["events"].items():
        where = ("start", "events", name)
        if sum(key in event for key in kinds.WAITS) != 1:
            document.complain(where, f"{name} needs exactly one of {', '.join(kinds.WAITS[:-1])}")
            continue
        events[name] = job = kinds.build_event_job(document, where, event, common)
        if isinstance(job.source, Interval) and job.source.seconds < _SHORTEST_REPEAT:
            document.complain((*where, "wait"), 'a wait that repeats must be at least "100ms"')
    return StartCondition(events, **given(keys, "when", "count", "period", "cooldown", "max_age"))
