"""`rehearse`: plays a definition, with durations from the jobnet's history where none are given."""

import os
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from datetime import date as Date
from functools import partial
from typing import NamedTuple

from engine.api.views import GenerationView, Timeline
from engine.core import rehearsal
from engine.core.commands.start import check_params
from engine.core.flow.flow import Flow
from engine.core.flow.graph import ROOT
from engine.core.triggers import prerequisites
from engine.core.triggers.registry import Registry
from engine.model.durations import DAY
from engine.model.errors import Misuse, did_you_mean
from engine.model.events import PathSpec
from engine.model.reasons import Because
from engine.model.state import Origin
from engine.model.status import Status
from engine.model.timing import PlannedStart
from engine.model.unit_state import UnitId
from engine.monitors.agent import file_probe
from engine.queries.forecast import usual_script
from engine.queries.show import with_units
from engine.queries.snapshot import Snapshot
from engine.queries.timeline import critical_path
from engine.queries.unset_names import UnsetNames
from engine.schedules.plan import starts_between


@dataclass
class Choices:
    """What the operator has chosen for the world to do, by units' paths."""

    params: dict[str, str] = field(default_factory=dict)
    date: Date | None = None
    codes: dict[str, int] = field(default_factory=dict)
    takes: dict[str, float] = field(default_factory=dict)
    writes: dict[str, dict[str, str]] = field(default_factory=dict)
    files: dict[str, bool] = field(default_factory=dict)
    never: set[str] = field(default_factory=set)


class Rehearsed(NamedTuple):
    generation: GenerationView
    timeline: Timeline
    untimed: list[str]  # the units that took no time, for want of one


def rehearse(snapshot: Snapshot, name: str, choices: Choices, folder: str) -> Rehearsed:
    """The snapshot must have the jobnet's definition in force."""
    registry = snapshot.registry
    check_params(name, registry.last_good(name).jobnet, choices.params)
    start = _start_for(registry, name, choices)
    flow = registry.sketch(name, Origin.HAND, start)
    flow.world.now = start.time
    flow.world.environ = dict(os.environ)
    _check_choices(flow, choices)

    usual = usual_script(flow, snapshot.usual.of(name))
    writes = dict(usual.writes)
    for path, chosen in choices.writes.items():
        writes[path] = writes.get(path, {}) | chosen
    script = rehearsal.Script(
        exists=partial(_exists, choices, folder),
        codes=choices.codes,
        takes=usual.takes | choices.takes,
        writes=writes,
        never=choices.never,
        why_not_start=UnsetNames(flow).why_not_start,
    )
    played = rehearsal.play(flow, script)
    stage = Snapshot(snapshot.reader, played.scheduler.registry, played.scheduler.estate.occupancy)
    view = with_units(stage, played.flow, flow.graph.inside(ROOT), {})
    view.generation = 0
    _note_prerequisites(registry, flow, view)
    timeline = Timeline(attempts=dict(played.attempts), critical=critical_path(played.flow))
    return Rehearsed(view, timeline, played.untimed)


def _start_for(registry: Registry, name: str, choices: Choices) -> PlannedStart:
    """Now; or the chosen date's planned start; or this time of day on that date."""
    start = registry.start_now(name, choices.params)
    day = choices.date
    if day is None:
        return start
    for planned in starts_between(registry.last_good(name).jobnet.timing, day, day):
        return PlannedStart(
            planned.time, day, planned.nominal_date, planned.params | choices.params
        )
    return PlannedStart(start.time + (day - start.date).days * DAY, day, day, choices.params)


def _check_choices(flow: Flow, choices: Choices) -> None:
    graph = flow.graph
    waits = [*graph.event_jobs, *graph.approvals]

    def require(paths: Iterable[str], units: Collection[UnitId], option: str, what: str) -> None:
        fitting = [graph.units[unit].path for unit in units]
        for path in set(paths).difference(fitting):
            raise Misuse(f'{option}: there is no {what} "{path}"{did_you_mean(path, fitting)}')

    require(choices.codes, graph.jobs, "--exit", "job")
    require([*choices.takes, *choices.writes], [*graph.jobs, *waits], "--takes or --set", "job")
    require(choices.files, graph.judgments, "--file", "judgment")
    require(choices.never, waits, "--never", "event job or approval")


def _exists(choices: Choices, folder: str, path: str, file: PathSpec) -> bool:
    if path in choices.files:
        return choices.files[path]
    try:
        return file_probe.exists(os.path.join(folder, file.folder), file.text)
    except OSError as error:
        raise Misuse(f"{path}: {error.strerror}; answer its test with --file") from None


def _note_prerequisites(registry: Registry, flow: Flow, view: GenerationView) -> None:
    """The rehearsal answers each `wait_jobnet` itself. Say what the ledger would answer now."""
    for unit in view.units:
        wanted = flow.graph.prerequisites.get(unit.index)
        if wanted and wanted.match == "date" and unit.attempts:
            verdict = prerequisites.judge(registry, wanted, flow.generation)
            if verdict.status is Status.RUNNING:
                unit.reason = str(Because.WOULD_WAIT(what=str(wanted), lack=verdict.reason))
            else:
                unit.reason = str(verdict.reason)
