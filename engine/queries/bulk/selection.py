"""Chooses a command's targets, and tries it on them by the real rules, to no effect."""

from contextlib import suppress
from typing import NamedTuple

from engine.api.queries import SelectTargets
from engine.api.views import Selected, Selection
from engine.core.changes import UnitKey
from engine.core.commands import dispatch, rerun, targets
from engine.core.flow.flow import Flow
from engine.core.flow.rerun_preview import paths_that_follow, paths_to_run
from engine.core.inputs import CommandGiven
from engine.core.triggers.estate import Estate
from engine.core.triggers.registry import Registry
from engine.core.world import World
from engine.model.commands import BulkCommand, Operator, Rerun, Targeted, aimed_at
from engine.model.errors import JobnetError, Misuse, NeedsForce, Refusal
from engine.model.limits import MAX_TARGETS
from engine.queries.bulk import problems, wildcards
from engine.queries.snapshot import Snapshot


class _Rerun(NamedTuple):
    entry: Selected
    flow: Flow
    units: set[UnitKey]  # those that it resets


def select(snapshot: Snapshot, query: SelectTargets, operator: Operator) -> Selection:
    if query.problems:
        return _of_problems(snapshot, query, operator)
    chosen = _as_typed(snapshot.registry, query, operator)
    to_hold = []
    if isinstance(query.command, Rerun):
        to_hold = _spare_repeats(snapshot.registry, query.command, chosen, operator)
    if query.preview:
        trial = _Trial(snapshot, query, operator)
        for entry in chosen:
            if entry.is_to_send:
                trial.run(entry)
    return Selection(targets=chosen, to_hold=to_hold)


def _as_typed(registry: Registry, query: SelectTargets, operator: Operator) -> list[Selected]:
    """In the order of the command line, and each target once."""
    chosen: dict[str, Selected] = {}
    for text in query.targets:
        try:
            if isinstance(query.command, Targeted):
                found = wildcards.expand(registry, text, operator.caller)
            else:
                found = wildcards.jobnet_names(registry, text)
        except Misuse as error:
            chosen[text] = Selected(target=text, message=str(error), code=error.exit_code)
            continue
        chosen |= {target: Selected(target=target) for target in found}
        if len(chosen) > MAX_TARGETS:
            raise Misuse(f"that is over the limit of {MAX_TARGETS:,} targets for one command")
    return list(chosen.values())


def _spare_repeats(
    registry: Registry, command: Rerun, chosen: list[Selected], operator: Operator
) -> list[str]:
    """See that no unit runs twice because two targets lead to it.

    A target that another's rerun takes in whole is marked as covered. Where two only share what
    follows them, the first could get that far before the second is sent. The generations in which
    that is so are returned, to be held meanwhile.
    """
    reruns = []
    refused: list[tuple[Selected, UnitKey]] = []
    for entry in chosen:
        aimed = aimed_at(command, entry.target)
        with suppress(JobnetError):  # The rerun itself will say so.
            flow, unit = targets.find_to_change(registry, aimed, operator.caller)
            try:
                reset = rerun.prepare(registry, aimed, operator).reset
            except Refusal:
                refused.append((entry, UnitKey(flow.generation.id, unit)))
                continue
            units = {UnitKey(flow.generation.id, unit) for unit in reset.units}
            reruns.append(_Rerun(entry, flow, units))
    reruns.sort(key=lambda prepared: len(prepared.units), reverse=True)
    taken_by: dict[UnitKey, str] = {}
    to_hold: set[str] = set()
    for entry, flow, units in reruns:
        shared = {unit for unit in units if unit in taken_by}
        if units and shared == units:
            _cover(entry, taken_by[min(units)])
            continue
        if shared and not flow.root.steering.hold:
            to_hold.add(flow.target())
        taken_by |= dict.fromkeys(units, entry.target)
    # A blocked unit cannot be rerun now, but by the time that it was sent it might have run.
    for entry, key in refused:
        if key in taken_by:
            _cover(entry, taken_by[key])
    return sorted(to_hold)


def _cover(entry: Selected, other_target: str) -> None:
    entry.message = f"{entry.target} runs again with {other_target}"
    entry.is_covered = True


def _of_problems(snapshot: Snapshot, query: SelectTargets, operator: Operator) -> Selection:
    """What a rule refuses is no problem for this command, unless it only lacks --force."""
    names: dict[str, None] = {}
    for pattern in query.targets:
        names |= dict.fromkeys(wildcards.jobnet_names(snapshot.registry, pattern))
    trial = _Trial(snapshot, query, operator)
    selection = Selection()
    seen: set[str] = set()
    for problem, fitting in problems.candidates(snapshot, query.command, list(names)):
        if not fitting:
            selection.left.append(Selected(target=problem))
        for target in fitting:
            if target in seen:
                continue
            seen.add(target)
            entry = Selected(target=target)
            error = trial.run(entry)
            is_out_of_reach = isinstance(error, Refusal) and not isinstance(error, NeedsForce)
            (selection.left if is_out_of_reach else selection.targets).append(entry)
    return selection


class _Trial:
    """A scheduler's memory of its own, whose changes are never stored. Each try sees the last."""

    def __init__(self, snapshot: Snapshot, query: SelectTargets, operator: Operator) -> None:
        self._registry = Registry(snapshot.reader, World(snapshot.now), snapshot.registry.compiled)
        self._estate = Estate(self._registry, triggers=False)
        self._command: BulkCommand = query.command
        self._lists_units = query.preview
        self._operator = operator

    def run(self, entry: Selected) -> JobnetError | None:
        """Note in the entry what would come of the command, and return any refusal."""
        command = aimed_at(self._command, entry.target)
        prepared = None
        try:
            if isinstance(command, Rerun) and self._lists_units:
                prepared = rerun.prepare(self._registry, command, self._operator)
            result = dispatch.execute(self._estate, CommandGiven(command, self._operator))
        except JobnetError as error:
            entry.message = str(error)
            entry.code = error.exit_code
            return error
        entry.message = result.message
        if prepared and prepared.is_deferred:
            entry.units = paths_to_run(prepared.flow, prepared.reset)
        elif prepared:  # A copy of the flow for each of thousands of targets would be too dear.
            entry.units = paths_that_follow(prepared.flow, prepared.reset)
        return None
