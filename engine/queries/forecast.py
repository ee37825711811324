"""Says when a generation will end, by rehearsing the rest of it with its units' usual times.

With no history there is no forecast. A forecast has a bounded number of steps, and is made again
only when its generation has changed, or when the clock may have made it wrong.
"""

from contextlib import suppress
from dataclasses import dataclass
from math import inf
from typing import NamedTuple

from cachetools import LRUCache

from engine.core import rehearsal
from engine.core.flow import rerun
from engine.core.flow.deadlines import START_DEADLINE, deadlines
from engine.core.flow.flow import Flow
from engine.core.flow.graph import ROOT
from engine.core.flow.judgments import file_test
from engine.core.flow.rerun_modes import choose
from engine.core.inputs import DeadlineAtRisk, FilesListed
from engine.core.triggers.usual import LARGEST_WITH_UNITS, Usual
from engine.model.commands import Rerun
from engine.model.copies import as_defined
from engine.model.effects import ListFiles
from engine.model.errors import Refusal
from engine.model.events import PathSpec
from engine.model.reasons import Because
from engine.model.unit_state import UnitId, UnitState
from engine.model.units import Judgment
from engine.queries.snapshot import Snapshot
from engine.schedules.clock import brief

_FORECASTS_KEPT = 64
_GOOD_FOR = 5.0  # seconds, for a generation that has not changed: an overdue job moves the end on
_UNITS_PER_SECOND = (
    500  # a large jobnet changes all the time, and is not played again at each change
)
_STEPS_PER_UNIT = 20  # enough for a chain that goes round a few times
_GENERATIONS_WATCHED = 200


@dataclass
class Forecast:
    end: float | None = None
    played: rehearsal.Played | None = None
    note: str = ""  # why there is none

    def time_of(self, unit: UnitId, key: str) -> float | None:
        """When a unit will end or, for the key of a start deadline, start."""
        if self.played:
            future = self.played.flow.states[unit]
            return future.started if key == START_DEADLINE else future.ended
        return self.end if unit == ROOT and key != START_DEADLINE else None


class _Made(NamedTuple):
    time: float
    revision: int
    forecast: Forecast


class _Slack(NamedTuple):
    """While a generation does not change, its end moves no faster than the clock."""

    revision: int
    basis: object  # the usual times and the freezes
    safe_until: float


def usual_script(flow: Flow, usual: Usual) -> rehearsal.Script:
    """Each unit takes as long as usual, and ends as it did when it last ended well."""
    defined = {unit.path: unit for unit in flow.graph.jobnet.units}

    def last_state(path: str) -> UnitState:
        return usual.last.get(path) or usual.last.get(as_defined(path, defined)) or UnitState()

    def exists(path: str, _: PathSpec) -> bool:
        kind = defined[as_defined(path, defined)].kind
        assert isinstance(kind, Judgment)
        return bool(last_state(path).verdict) == file_test(kind).present

    def list_files(path: str, asked: ListFiles) -> FilesListed:
        listing = last_state(path).listing
        return FilesListed(asked.key, listing.values if listing else ())

    codes = {path: state.code or 0 for path, state in usual.last.items()}
    writes = {path: state.writes for path, state in usual.last.items()}
    takes = dict(usual.takes)
    return rehearsal.Script(exists, codes, takes, writes, lift_holds=True, list_files=list_files)


class Forecaster:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._made: LRUCache[object, _Made] = LRUCache(_FORECASTS_KEPT)
        self._slack: dict[int, _Slack] = {}  # by generation id

    def forecast(self, flow: Flow) -> Forecast:
        generation = flow.generation
        if flow.ended or generation.monitor or generation.set_aside or flow.root.steering.preset:
            return Forecast()
        key = (generation.jobnet, generation.number, generation.planned)
        made = self._made.get(key)
        if made is None or not self._is_still_good(made, flow):
            made = self._made[key] = _Made(self._snapshot.now, flow.revision, self._play(flow))
        return made.forecast

    def at_the_earliest(self, flow: Flow, opens: dict[UnitId, float]) -> Forecast:
        """Forecast it as if its failures were rerun now, and some waits ended at given times.

        A time for `ROOT` is the one at which the generation may start.
        """
        trial = flow.scratch_copy()
        with suppress(Refusal):  # Nothing has failed.
            rerun.apply(trial, choose(trial, ROOT, Rerun(target="", unknown=True)))
        if trial.ended or trial.generation.set_aside:
            return Forecast()
        trial.world.now = max(self._snapshot.now, opens.get(ROOT, 0.0))
        return self._play(trial, {flow.graph.units[unit].path: end for unit, end in opens.items()})

    def _is_still_good(self, made: _Made, flow: Flow) -> bool:
        age = self._snapshot.now - made.time
        if made.revision == flow.revision:
            return 0 <= age < _GOOD_FOR
        return 0 <= age < len(flow.graph.units) / _UNITS_PER_SECOND

    def _play(self, flow: Flow, ends: dict[str, float] | None = None) -> Forecast:
        usual = self._snapshot.usual.of(flow.generation.jobnet)
        size = max(len(flow.graph.units), len(usual.takes))  # it may have copies to come
        if not usual.takes:
            return Forecast(note="no history yet, so no forecast")
        if size > LARGEST_WITH_UNITS:
            return self._forecast_as_a_whole(flow, usual)
        script = usual_script(flow, usual)
        script.keeps_freezes = True
        script.ends = ends or {}
        try:
            played = rehearsal.play(flow, script, _STEPS_PER_UNIT * size + 100)
        except Refusal:
            return Forecast(note="it would go on for too long to forecast")
        if played.untimed:
            return Forecast(note=f"{played.untimed[0]} has no history, so no forecast")
        return Forecast(played.flow.root.ended, played)

    def _forecast_as_a_whole(self, flow: Flow, usual: Usual) -> Forecast:
        if "" not in usual.takes:
            return Forecast()
        now = flow.world.now
        start = flow.generation.started or max(now, flow.generation.planned)
        return Forecast(max(now, start + usual.takes[""]))

    def all_risks(self) -> list[DeadlineAtRisk]:
        """Of the first generations that have a deadline, and whose time has come."""
        flows = self._snapshot.registry.flows
        due = [flow for flow in flows.values() if flow.graph.with_deadline and flow.generation.due]
        due.sort(key=lambda flow: (not flow.generation.admitted, flow.generation.id))
        self._slack = {key: slack for key, slack in self._slack.items() if key in flows}
        engine = self._snapshot.registry.engine
        freezes = (engine.frozen_until, engine.planned_freezes)
        bases = {}
        found = []
        for flow in due[:_GENERATIONS_WATCHED]:
            name = flow.generation.jobnet
            if name not in bases:
                bases[name] = (self._snapshot.usual.of(name).basis, freezes)
            slack = self._slack.get(flow.generation.id)
            is_unchanged = slack and slack.revision == flow.revision and slack.basis == bases[name]
            if not (slack and is_unchanged and self._snapshot.now < slack.safe_until):
                risks, spare = self._risks(flow)
                safe_until = self._snapshot.now + spare
                self._slack[flow.generation.id] = _Slack(flow.revision, bases[name], safe_until)
                found += risks
        return found

    def _risks(self, flow: Flow) -> tuple[list[DeadlineAtRisk], float]:
        """The deadlines ahead that will be missed, and for how long surely no other will be."""
        risks = []
        least_spare = inf
        for unit in flow.graph.with_deadline:
            punctuality = flow.states[unit].punctuality
            if punctuality.at_risk or punctuality.late or flow.has_ended(unit):
                continue
            for key, deadline in deadlines(flow, unit).items():
                expected = self.forecast(flow).time_of(unit, key)
                if expected is None or deadline <= self._snapshot.now:
                    continue
                if deadline < expected:
                    risks.append(_risk(flow, unit, key, expected, deadline))
                # The forecast that was used may be a few seconds old.
                least_spare = min(least_spare, deadline - expected - _GOOD_FOR)
        made = self._made.get(
            (flow.generation.jobnet, flow.generation.number, flow.generation.planned)
        )
        is_behind = made is not None and made.revision != flow.revision
        return risks, 0.0 if is_behind else least_spare


def _risk(flow: Flow, unit: UnitId, key: str, expected: float, deadline: float) -> DeadlineAtRisk:
    now = flow.world.now
    timezone = flow.generation.timezone
    reason = Because.WILL_BE_LATE(
        verb="start" if key == START_DEADLINE else "end",
        expected=brief(expected, now, timezone),
        key=key,
        limit=brief(deadline, now, timezone),
    )
    return DeadlineAtRisk(flow.generation.id, unit, reason)
