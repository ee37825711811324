"""The debug log: each input, and what it did to each generation.

Every line begins with a generation's target, so `grep 'payroll@7 '` gives that generation's whole
story, input by input.
"""

import logging
from collections import defaultdict

from engine.core.changes import Changes
from engine.core.flow.graph import ROOT
from engine.core.inputs import FilesRead, Input, Tick
from engine.core.lookup import Lookup
from engine.model.effects import AttemptKey, KillJob
from engine.model.text import printable
from engine.model.unit_state import UnitId, UnitState

log = logging.getLogger("jobnet")

_LONGEST_INPUT = 400
_MOST_UNITS = 20


def log_input(lookup: Lookup, input: Input, changes: Changes) -> None:
    changed: defaultdict[int, dict[UnitId, UnitState]] = defaultdict(dict)
    for generation_id, stored in changes.generations.items():
        changed[generation_id][ROOT] = stored.root
    for key, state in changes.units.items():
        changed[key.generation][key.unit] = state
    if not changed and not isinstance(input, Tick):
        log.debug("%s", _in_words(input))
    for generation_id, states in changed.items():
        if generation := lookup.generation(generation_id) or changes.generations.get(generation_id):
            steps = [
                f"{lookup.path(generation, unit) or 'itself'} {_standing(state)}"
                for unit, state in list(states.items())[:_MOST_UNITS]
            ]
            if len(states) > _MOST_UNITS:
                steps.append(f"and {len(states) - _MOST_UNITS} more")
            steps += _effects_on(generation_id, changes)[:_MOST_UNITS]
            target = f"{generation.jobnet}@{generation.number}"
            log.debug("%s", printable(f"{target} {_in_words(input)} -> {', '.join(steps)}"))


def _in_words(input: Input) -> str:
    if isinstance(input, FilesRead):  # whole definitions would fill the log
        names = ", ".join([*input.jobnets, *input.errors, *input.missing])
        return f"FilesRead({names[:_LONGEST_INPUT]})"
    return repr(input)[:_LONGEST_INPUT]


def _standing(state: UnitState) -> str:
    return f"{state.status} ({state.reason})" if state.reason else state.status.value


def _effects_on(generation_id: int, changes: Changes) -> list[str]:
    keyed = (effect for effect in changes.effects if not isinstance(effect, KillJob))
    return [
        f"asks for {type(effect).__name__}"
        for effect in keyed
        if isinstance(effect.key, AttemptKey) and effect.key.generation == generation_id
    ]
