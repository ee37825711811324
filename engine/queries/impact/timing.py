"""Forecasts the generations that a walk has reached, each from the end of what it waits for.

The ordinary forecast takes a wait for another jobnet to last as long as usual. Here it lasts until
the forecast end of that jobnet. A failure is taken to be rerun now, so the times are the earliest.
"""

from engine.core.flow.deadlines import START_DEADLINE
from engine.core.flow.flow import Flow
from engine.core.flow.graph import ROOT
from engine.model.status import ENDED_WELL
from engine.model.unit_state import UnitId
from engine.queries.forecast import Forecast, Forecaster
from engine.queries.impact.walk import Walk

_MOST_FORECASTS = 50  # each plays a whole generation


class Timing:
    def __init__(self, forecaster: Forecaster, walk: Walk) -> None:
        self._forecaster = forecaster
        self._gates = walk.gates
        self._made: dict[Flow, Forecast] = {}

    def expected(self, flow: Flow, unit: UnitId, key: str = "") -> float | None:
        """When the unit will end or, for the key of a start deadline, start."""
        state = flow.states[unit]
        if state.status in ENDED_WELL:
            return state.started if key == START_DEADLINE else state.ended
        return self._forecast(flow).time_of(unit, key)

    def _forecast(self, flow: Flow) -> Forecast:
        if flow not in self._made and len(self._made) < _MOST_FORECASTS:
            self._made[flow] = Forecast()  # which is the answer if it comes to wait for itself
            self._made[flow] = self._play(flow)
        return self._made.get(flow) or Forecast()

    def _play(self, flow: Flow) -> Forecast:
        opens: dict[UnitId, float] = {}
        for gate in self._gates.get(flow, ()):
            assert gate.before
            has_passed = flow.generation.started if gate.unit == ROOT else flow.has_ended(gate.unit)
            if has_passed:
                continue
            time = self.expected(gate.before.flow, gate.before.unit)
            if time is None:
                return Forecast()
            opens[gate.unit] = max(time, opens.get(gate.unit, time))
        return self._forecaster.at_the_earliest(flow, opens)
