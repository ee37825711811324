"""Wires a jobnet whose units wait for each other through `after`, `recovers`, `judge` and `any_of`.

Two things follow from the wiring, and are filled into the drafts: which units are recovery units,
and whose exit code each judgment tests.
"""

from collections import Counter
from graphlib import CycleError, TopologicalSorter

from msgspec.structs import replace

from engine.definitions.kinds import Draft, traits
from engine.definitions.rings import show_ring
from engine.definitions.wiring.siblings import Siblings
from engine.model.units import CodeTest, Judgment

_Links = dict[str, list[str]]  # for each unit, the siblings that one of its keys names


def wire_flow(drafts: dict[str, Draft]) -> None:
    siblings = Siblings(drafts)
    after = {name: siblings.named_by(name, "after") for name in drafts}
    recovers = {name: siblings.named_by(name, "recovers") for name in drafts}
    members = {name: siblings.named_by(name, "any_of") for name in drafts}
    judgment_of = _find_dependents(siblings)
    _check_none_follows_a_dependent(siblings, after, judgment_of)
    _check_or_jobs(siblings, after, members)
    for name in drafts:
        for key in siblings.keys_among(name, "next", "on_error", "on_code", "end"):
            siblings.complain(
                name, key, f'"{key}" belongs in a chain; add chain = true to the jobnet around it'
            )

    predecessors = {name: after[name] + members[name] for name in drafts}
    for dependent, judgment in judgment_of.items():
        predecessors[dependent].append(judgment)
    subjects: dict[str, str] = {}
    for name in _predecessors_first(siblings, predecessors, recovers):
        _mark_recovery(siblings, name, predecessors[name], has_recovers=bool(recovers[name]))
        _find_subject(siblings, name, after[name] + recovers[name], subjects)


def _find_dependents(siblings: Siblings) -> dict[str, str]:
    """Map each unit that a `then` or an `else` names to its judgment."""
    judgment_of: dict[str, str] = {}
    for name, draft in siblings.drafts.items():
        if "judge" in draft.raw and "then" not in draft.raw:
            siblings.complain(
                name, "judge", 'a judgment needs "then", the unit to run if it is true'
            )
        for key in siblings.keys_among(name, "then", "else"):
            for dependent in siblings.named_by(name, key):
                if other := judgment_of.get(dependent):
                    siblings.complain(name, key, f"{dependent} is already a dependent of {other}")
                judgment_of[dependent] = name
                _check_dependent(siblings, name, key, dependent)
    return judgment_of


def _check_dependent(siblings: Siblings, judgment: str, key: str, dependent: str) -> None:
    for own_key in siblings.keys_among(dependent, "after", "recovers"):
        siblings.complain(
            dependent,
            own_key,
            f'a dependent runs when {judgment} chooses it, so it has no "{own_key}"',
        )
    kind = siblings.drafts[dependent].kind
    if kind and not traits(kind).can_be_dependent:
        siblings.complain(
            judgment, key, f"{dependent} cannot be a dependent; put it in a nested jobnet"
        )


def _check_none_follows_a_dependent(
    siblings: Siblings, after: _Links, judgment_of: dict[str, str]
) -> None:
    for name, predecessors in after.items():
        for predecessor in predecessors:
            if judgment := judgment_of.get(predecessor):
                siblings.complain(
                    name,
                    "after",
                    f'{predecessor} is a dependent; write after = "{judgment}" to follow it',
                )


def _check_or_jobs(siblings: Siblings, after: _Links, members: _Links) -> None:
    """The losers of an OR job are called off, so nothing else may wait for them."""
    if not any(members.values()):
        return
    successors: Counter[str] = Counter()
    for name in siblings.drafts:
        successors.update(after[name] + members[name])
    for name, own_members in members.items():
        for member in own_members:
            kind = siblings.drafts[member].kind
            if kind and not traits(kind).can_be_in_any_of:
                siblings.complain(
                    name, "any_of", f"any_of takes event jobs, and {member} is not one"
                )
            elif successors[member] > 1:
                siblings.complain(
                    name, "any_of", f"{member} can have no other successor than {name}"
                )


def _predecessors_first(siblings: Siblings, predecessors: _Links, recovers: _Links) -> list[str]:
    """Sort the units. If they form a ring, report that, and give none."""
    graph = {name: predecessors[name] + recovers[name] for name in predecessors}
    try:
        return list(TopologicalSorter(graph).static_order())
    except CycleError as error:
        ring = error.args[1]
        siblings.complain(
            ring[0], "after", f"these units form a ring, so none can start: {show_ring(ring)}"
        )
        return []


def _mark_recovery(
    siblings: Siblings, name: str, predecessors: list[str], has_recovers: bool
) -> None:
    """A unit is a recovery unit if it has `recovers`, or follows a recovery unit."""
    are_recovery = [siblings.drafts[other].recovery for other in predecessors]
    draft = siblings.drafts[name]
    draft.recovery = has_recovers or any(are_recovery)
    if draft.recovery and not all(are_recovery):
        siblings.complain(name, "after", "a unit cannot follow both recovery and ordinary units")


def _find_subject(
    siblings: Siblings, name: str, predecessors: list[str], subjects: dict[str, str]
) -> None:
    """Tell a judgment whose code it tests. Judgments in a row all test the unit before the first.

    `subjects` holds the answer for each judgment so far: empty if it has no single predecessor.
    """
    draft = siblings.drafts[name]
    if not isinstance(draft.kind, Judgment):
        return
    subjects[name] = ""
    if len(predecessors) == 1:
        (predecessor,) = predecessors
        subjects[name] = subjects.get(predecessor, predecessor)
    if not isinstance(draft.kind.test, CodeTest):
        return

    written = [*draft.keys.get("after", ()), *draft.keys.get("recovers", ())]
    is_misspelt = len(written) == 1 and not predecessors  # which has been reported
    if not subjects[name] and not is_misspelt:
        siblings.complain(
            name, "judge", "a code test needs exactly one predecessor, whose code it tests"
        )
    draft.kind = replace(draft.kind, test=replace(draft.kind.test, subject=subjects[name]))
