"""Reads one file as a root jobnet. What it says of other jobnets is left to `cross_checks`."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import cast

from msgspec.structs import replace

from engine.definitions.document import WHOLE_FILE, Document, collecting_mistakes, read_text
from engine.definitions.event_jobs import WAIT_KEYS, build_event_job
from engine.definitions.includes import Includes, read_top
from engine.definitions.jobs import overlay
from engine.definitions.keys import DefaultKeys, EventKeys, JobnetKeys, StartKeys, UnitKeys
from engine.definitions.references import Initiates, Reference
from engine.definitions.root_files import SUFFIX, RootFile
from engine.definitions.schedules import read_timing
from engine.definitions.settings import LoadedSettings, build_receivers
from engine.definitions.tables import given
from engine.definitions.units import UnitBuilder
from engine.model.errors import Mistake
from engine.model.events import Interval
from engine.model.jobnet import Initiation, Jobnet, StartCondition
from engine.model.status import Status
from engine.model.target import check_name
from engine.model.units import Nest, Unit

_SHORTEST_REPEAT = 0.1
_KEYS_OF_THE_ROOT_UNIT = (
    *("description", "hold", "timeout", "deadline", "start_deadline"),
    *("priority", "owner", "runbook"),
)
_KEYS_THAT_DROP_STARTS = ("catch_up", "overlap", "startup_window")
_KEYS_NAMED_AS_FIELDS = (
    *_KEYS_THAT_DROP_STARTS,
    *("max_running", "hold_after_failure", "stall_after", "keep", "tag", "execution_window"),
)


@dataclass
class LoadedJobnet:
    """What reading one file gave."""

    file: RootFile
    jobnet: Jobnet | None = None  # None if it or the settings have mistakes
    mistakes: list[Mistake] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)  # all that were read, or tried
    references: list[Reference] = field(default_factory=list)
    texts: dict[Path, str] = field(default_factory=dict)  # of its file, and then of the included

    @property
    def path(self) -> Path:
        return self.file.path


def read_jobnet(file: RootFile, shared: LoadedSettings) -> LoadedJobnet:
    """Read a file and all that it includes. Nothing is raised: see the result's `mistakes`."""
    path = file.path
    loaded = LoadedJobnet(file, files=[path, *file.namesakes])
    if file.objection:
        loaded.mistakes.append(Mistake(str(path), WHOLE_FILE, file.objection))
    with collecting_mistakes(path, loaded.mistakes):
        _check_file_name(loaded)
        document = Document(path, read_text(path), loaded.mistakes, file.group)
        jobnet = _build(document, shared, loaded)
        if not loaded.mistakes and not shared.mistakes:
            loaded.jobnet = jobnet

    def own_file_first(mistake: Mistake) -> tuple[bool, str, int]:
        return mistake.file != str(path), mistake.file, mistake.line

    # A file that is included twice has had its mistakes reported twice.
    loaded.mistakes = sorted(dict.fromkeys(loaded.mistakes), key=own_file_first)
    return loaded


def _check_file_name(loaded: LoadedJobnet) -> None:
    path = loaded.path
    try:
        check_name(path.stem)
    except ValueError as error:
        message = f"the file's name is the jobnet's, and {error}"
        loaded.mistakes.append(Mistake(str(path), WHOLE_FILE, message))

    # `up.TOML` is the jobnet "up" too, and one of two such files must not be ignored in silence.
    twin = path.with_name(path.stem + SUFFIX)
    has_odd_case = path.suffix != SUFFIX and path.suffix.lower() == SUFFIX
    if not has_odd_case:
        return
    loaded.files.append(twin)  # so that it is noticed if it comes later
    if os.path.exists(twin) and not twin.samefile(path):
        message = f"{twin.name} is the jobnet {path.stem} too; remove or rename one of them"
        loaded.mistakes.append(Mistake(str(path), WHOLE_FILE, message))


def _build(document: Document, shared: LoadedSettings, loaded: LoadedJobnet) -> Jobnet:
    file = read_top(document)
    keys = file.keys
    start = None
    if "start" in keys:
        start = _build_start_condition(document, keys["start"], shared)
    params = _passed_params(start) | shared.keys.get("params", {}) | keys.get("params", {})
    timing = read_timing(document, keys, shared, params)

    includes = Includes(document, loaded.files, shared.settings.groups)
    includes.check_size()
    builder = UnitBuilder(shared, timing, includes, loaded.references)
    root = Unit("", Nest(keys.get("chain", False)), **given(keys, *_KEYS_OF_THE_ROOT_UNIT))
    units = builder.build_file(file, _inherited_defaults(keys, shared))
    loaded.texts = includes.texts()

    initiations = _build_initiations(document, keys, shared, loaded.references)
    fields = given(shared.keys, "keep") | given(keys, *_KEYS_NAMED_AS_FIELDS)
    return Jobnet(
        units=(root, *units),
        params=params,
        timing=timing,
        start=start,
        initiates=tuple(entry for entry in initiations if not entry.host),
        initiates_elsewhere=tuple(entry for entry in initiations if entry.host),
        notify=build_receivers(document, keys.get("notify", ())),
        written=tuple(given(keys, *_KEYS_THAT_DROP_STARTS)),
        **fields,
    )


def _passed_params(start: StartCondition | None) -> dict[str, str]:
    """What a start condition passes are parameters, even if `[params]` does not declare them."""
    if start is None:
        return {}
    return {name: "" for event in start.events.values() for name in event.passes}


def _inherited_defaults(keys: JobnetKeys, shared: LoadedSettings) -> DefaultKeys:
    """`max_log` is a job's key that may also stand at the top of the settings or of a jobnet."""
    top_of_settings = cast(DefaultKeys, given(shared.keys, "max_log"))
    top_of_jobnet = cast(DefaultKeys, given(keys, "max_log"))
    return overlay(overlay(top_of_settings, shared.keys.get("defaults", {})), top_of_jobnet)


def _build_initiations(
    document: Document, keys: JobnetKeys, shared: LoadedSettings, references: list[Reference]
) -> tuple[Initiation, ...]:
    initiations = []
    taken: set[tuple[str, Status]] = set()
    for position, entry in enumerate(keys.get("initiates", ())):
        location = document.at("initiates", position)
        initiation = Initiation(**given(entry, "jobnet", "host"))
        if "on" in entry:
            initiation = replace(initiation, on=tuple(map(Status, entry["on"])))
        cases = {(str(initiation), status) for status in initiation.on}
        if cases & taken:
            location.complain(f"initiates lists {initiation} twice, so it would run twice")
        taken |= cases
        initiations.append(initiation)
        if initiation.host:
            shared.require(location.at("host"), initiation.host, "hosts")
        else:
            references.append(Initiates(*location.file_and_line(), initiation))
    return tuple(initiations)


def _build_start_condition(
    document: Document, keys: StartKeys, shared: LoadedSettings
) -> StartCondition:
    if not keys["events"]:
        document.at("start").complain("a start condition needs an event: add [start.events.NAME]")
    allowed = [key for key in WAIT_KEYS if key in EventKeys.__annotations__]
    events = {}
    for name, event_keys in keys["events"].items():
        location = document.at("start", "events", name)
        written = [key for key in allowed if key in event_keys]
        if len(written) != 1:
            location.complain(f"{name} needs exactly one of {', '.join(allowed)}")
            continue
        event = build_event_job(location, written[0], cast(UnitKeys, event_keys), shared)
        if isinstance(event.source, Interval) and event.source.seconds < _SHORTEST_REPEAT:
            location.at("wait").complain('a wait that repeats must be at least "100ms"')
        events[name] = event
    return StartCondition(events, **given(keys, "when", "count", "period", "cooldown", "max_age"))
