"""`rehearse`: plays a definition, with durations from the jobnet's history where none are given."""

import os
from functools import partial
from typing import NamedTuple

from engine.api.views import GenerationView, Timeline
from engine.core import rehearsal
from engine.core.commands.start import check_params
from engine.core.flow.graph import ROOT, Graph
from engine.core.inputs import FilesListed
from engine.core.triggers import prerequisites
from engine.core.triggers.registry import Registry
from engine.core.triggers.usual import Usual
from engine.model.copies import as_defined
from engine.model.durations import DAY
from engine.model.effects import ListFiles
from engine.model.errors import Misuse
from engine.model.events import PathSpec
from engine.model.reasons import Because
from engine.model.state import Generation, Origin
from engine.model.status import Status
from engine.model.timing import PlannedStart
from engine.monitors.agent import file_probe
from engine.monitors.files.finished import finished_files
from engine.queries.choices import Choices, Writes, check_copies, checked, make_up_lists
from engine.queries.forecast import usual_script
from engine.queries.show import with_units
from engine.queries.snapshot import Snapshot
from engine.queries.timeline import critical_path
from engine.queries.unset_names import UnsetNames
from engine.schedules.plan import starts_between


class Rehearsed(NamedTuple):
    generation: GenerationView
    timeline: Timeline
    untimed: list[str]  # the units that took no time, for want of one
    made_up: list[str]  # the variables that were given a list, for want of one


def rehearse(snapshot: Snapshot, name: str, choices: Choices, folder: str) -> Rehearsed:
    """The snapshot must have the jobnet's definition in force."""
    registry = snapshot.registry
    check_params(name, registry.last_good(name).jobnet, choices.params)
    start = _start_for(registry, name, choices)
    flow = registry.sketch(name, Origin.HAND, start)
    flow.world.now = start.time
    flow.world.environ = dict(os.environ)
    choices = checked(flow.graph.jobnet, choices)

    usual = usual_script(flow, snapshot.usual.of(name))
    script = rehearsal.Script(
        exists=partial(_exists, flow.graph, choices, folder),
        codes=choices.codes,
        takes=_takes(flow.graph, usual.takes, choices),
        writes=_writes(flow.graph, usual.writes, choices),
        never=choices.never,
        list_files=partial(_list_files, flow.graph, choices, folder, usual),
        why_not_start=UnsetNames(flow).why_not_start,
    )
    made_up = make_up_lists(flow.graph.jobnet, choices, script.writes)
    played = rehearsal.play(flow, script)
    check_copies(played.flow, choices)
    stage = Snapshot(snapshot.reader, played.scheduler.registry, played.scheduler.estate.occupancy)
    view = with_units(stage, played.flow, played.flow.graph.inside(ROOT), Usual())
    view.generation = 0
    _note_prerequisites(registry, played.flow.graph, flow.generation, view)
    timeline = Timeline(attempts=dict(played.attempts), critical=critical_path(played.flow))
    return Rehearsed(view, timeline, played.untimed, made_up)


def _takes(graph: Graph, usual: dict[str, float], choices: Choices) -> dict[str, float]:
    """What is chosen for all copies beats what is usual for one."""
    kept = {
        path: seconds
        for path, seconds in usual.items()
        if as_defined(path, graph.defined_paths) not in choices.takes
    }
    return kept | choices.takes


def _writes(graph: Graph, usual: Writes, choices: Choices) -> Writes:
    writes = {}
    for path in {*usual, *choices.writes}:
        original = as_defined(path, graph.defined_paths)
        last_time = usual.get(path, usual.get(original, {}))
        writes[path] = last_time | choices.writes.get(original, {}) | choices.writes.get(path, {})
    return writes


def _start_for(registry: Registry, name: str, choices: Choices) -> PlannedStart:
    """Now; or the chosen date's planned start; or this time of day on that date."""
    start = registry.start_now(name, choices.params)
    day = choices.date
    if day is None:
        return start
    for planned in starts_between(registry.outline(name).timing, day, day):
        return PlannedStart(
            planned.time, day, planned.nominal_date, planned.params | choices.params
        )
    return PlannedStart(start.time + (day - start.date).days * DAY, day, day, choices.params)


def _list_files(
    graph: Graph,
    choices: Choices,
    folder: str,
    usual: rehearsal.Script,
    path: str,
    asked: ListFiles,
) -> FilesListed:
    """The chosen files; else those that are there now; else those of the last run."""
    for key in (path, as_defined(path, graph.defined_paths)):
        if key in choices.lists:
            return FilesListed(asked.key, choices.lists[key])
    paths, error = finished_files(os.path.join(folder, asked.pattern.folder), asked.pattern.text)
    if paths or error:
        return FilesListed(asked.key, paths, error)
    return usual.list_files(path, asked)


def _exists(graph: Graph, choices: Choices, folder: str, path: str, file: PathSpec) -> bool:
    for key in (path, as_defined(path, graph.defined_paths)):
        if key in choices.files:
            return choices.files[key]
    try:
        return file_probe.exists(os.path.join(folder, file.folder), file.text)
    except OSError as error:
        raise Misuse(f"{path}: {error.strerror}; answer its test with --file") from None


def _note_prerequisites(
    registry: Registry, graph: Graph, generation: Generation, view: GenerationView
) -> None:
    """The rehearsal answers each `wait_jobnet` itself. Say what the ledger would answer now."""
    for unit in view.units:
        wanted = graph.prerequisites.get(unit.index)
        if wanted and wanted.match == "date" and unit.attempts:
            verdict = prerequisites.judge(registry, wanted, generation)
            if verdict.status is Status.RUNNING:
                unit.reason = str(Because.WOULD_WAIT(what=str(wanted), lack=verdict.reason))
            else:
                unit.reason = str(verdict.reason)
