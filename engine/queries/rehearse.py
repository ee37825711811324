"""A rehearsal of a definition, with durations from the jobnet's history where none are given."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date as Date
from typing import NamedTuple

from engine.api.views import GenerationView, Timeline
from engine.core import orders, rehearsal
from engine.core.flow import Flow
from engine.model.durations import DAY
from engine.model.errors import Misuse, did_you_mean
from engine.model.events import PathSpec
from engine.model.state import Origin
from engine.model.timing import PlannedStart
from engine.model.units import Approval, EventJob, Job, Judgment
from engine.monitors.agent import file_probe
from engine.queries.dispatcher import QueryDispatcher
from engine.queries.foresight import critical_path
from engine.queries.show import with_units
from engine.schedules.plan import starts_between


@dataclass
class Choices:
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
    untimed: list[str]


def rehearse(desk: QueryDispatcher, name: str, choices: Choices, folder: str) -> Rehearsed:
    """`desk` is one from the state, whose scheduler has been given the definition."""
    roster = desk.roster
    jobnet = roster.in_force(name)
    assert jobnet
    orders.check_params(name, jobnet, choices.params)
    start = roster.start_now(name, choices.params)
    if day := choices.date:
        planned = next(starts_between(jobnet.timing, day, day), None)
        same_time = start.time + (day - start.date).days * DAY
        nominal, params = (planned.nominal_date, planned.params) if planned else (day, {})
        start = PlannedStart(
            planned.time if planned else same_time, day, nominal, params | choices.params
        )
    roster.world.now, roster.world.environ = start.time, dict(os.environ)
    flow = roster.sketch(name, Origin.HAND, start, roster.world)
    _require(flow, choices.codes, (Job,), "--exit", "job")
    _require(
        flow,
        (*choices.takes, *choices.writes),
        (Job, EventJob, Approval),
        "--takes or --set",
        "job",
    )
    _require(flow, choices.files, (Judgment,), "--file", "judgment")
    _require(flow, choices.never, (EventJob, Approval), "--never", "event job or approval")

    def exists(path: str, place: PathSpec) -> bool:
        if path in choices.files:
            return choices.files[path]
        try:
            return file_probe.exists(os.path.join(folder, place.folder), place.text)
        except OSError as error:
            raise Misuse(f"{path}: {error.strerror}; answer its test with --file") from None

    usual = desk.foresight.script(flow)
    writes = usual.writes | {
        path: usual.writes.get(path, {}) | own for path, own in choices.writes.items()
    }
    played = rehearsal.play(
        flow,
        rehearsal.Script(exists, choices.codes, usual.takes | choices.takes, writes, choices.never),
    )
    view = with_units(played.scheduler, played.flow, range(1, len(flow.states)), {})
    return Rehearsed(
        view,
        Timeline(attempts=dict(played.attempts), critical=critical_path(played.flow)),
        played.untimed,
    )


def _require(
    flow: Flow, paths: Iterable[str], kinds: tuple[type, ...], option: str, what: str
) -> None:
    fitting = [unit.path for unit in flow.graph.units if isinstance(unit.kind, kinds)]
    for path in set(paths).difference(fitting):
        raise Misuse(f'{option}: there is no {what} "{path}"{did_you_mean(path, fitting)}')
