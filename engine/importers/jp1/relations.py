"""The relations (`ar`) among a jobnet's units, as `after`, `recovers`, `then` and `any_of`."""

import re
from collections import Counter
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter

from engine.importers.jp1.commands import COMMAND_TYPES, passes_information
from engine.importers.jp1.events import EVENT_TYPES
from engine.importers.jp1.units import Param, Unit
from engine.importers.source import Source

_RELATION = re.compile(r"\(?\s*f=([^,]+),\s*t=([^,]+?)\s*(?:,\s*(seq|con)\s*)?\)", re.IGNORECASE)


@dataclass
class Links:
    after: list[Unit] = field(default_factory=list)
    recovers: list[Unit] = field(default_factory=list)
    any_of: list[Unit] = field(default_factory=list)
    dependents: list[Unit] = field(default_factory=list)
    judgment: Unit | None = None  # whose dependent it is
    subject: Unit | None = (
        None  # whose code a judgment tests, or whose output a passing-information job reads
    )
    is_read: bool = False  # by a passing-information job
    in_or_job: bool = False
    recovery: bool = False  # by jobnet's rule: it has `recovers`, or follows a unit that does
    obstacle: str = ""  # why it must not run in this place


def wire(source: Source, jobnet: Unit, units: list[Unit]) -> dict[Unit, Links]:
    """In an order in which each unit comes after all that lead to it."""
    links = {unit: Links() for unit in units}
    before: dict[Unit, dict[Unit, Param]] = {unit: {} for unit in units}
    for param in jobnet.take_all("ar"):
        first, second, conditional = _relation(source, jobnet, param, links)
        before[second][first] = param
        if conditional and first.kind != "jdj":
            jobnet.note(
                f"{param} is read as a plain relation, since {first.name} is no judgment", param
            )
        elif conditional and links[second].judgment is not first:
            links[first].dependents.append(second)
            links[second].judgment = first
    for unit in units:
        _keep_dependents_apart(source, unit, before[unit], links)
    try:
        order = list(TopologicalSorter(before).static_order())
    except CycleError as error:
        ring = error.args[1]
        names = " -> ".join(unit.name for unit in ring[:10])
        raise source.fault(
            before[ring[1]][ring[0]].line, f"these relations form a ring: {names}"
        ) from None
    successors = Counter(other for others in before.values() for other in others)
    for unit in order:
        _link(unit, list(before[unit]), links, successors)
        _find_subject(unit, links)
    return {unit: links[unit] for unit in order}


def _relation(
    source: Source, jobnet: Unit, param: Param, links: dict[Unit, Links]
) -> tuple[Unit, Unit, bool]:
    if not (found := _RELATION.fullmatch(param.text[:600])):
        raise source.fault(
            param.line, f"{param} is not ar=(f=UNIT,t=UNIT) with an optional seq or con"
        )
    ends = []
    for name in (found[1].strip(), found[2].strip()):
        if (unit := jobnet.children.get(name)) is None or unit not in links:
            raise source.fault(
                param.line, f"{param} names {name}, which is no job or jobnet in {jobnet.name}"
            )
        ends.append(unit)
    return ends[0], ends[1], (found[3] or "").lower() == "con"


def _keep_dependents_apart(
    source: Source, unit: Unit, before: dict[Unit, Param], links: dict[Unit, Links]
) -> None:
    judgment = links[unit].judgment
    for other, param in list(before.items()):
        if judgment and (other is not judgment or unit.kind in ("jdj", "orj")):
            raise source.fault(
                param.line, f"{unit.name} must be a job or jobnet that follows only its judgment"
            )
        if (chooser := links[other].judgment) and not (unit.is_recovery and not other.is_recovery):
            unit.note(
                f"it follows {chooser.name}, which includes waiting for its dependent {other.name}",
                param,
            )
            before[chooser] = before.pop(other)


def _link(
    unit: Unit, before: list[Unit], links: dict[Unit, Links], successors: Counter[Unit]
) -> None:
    own = links[unit]
    if own.judgment:
        own.recovery = links[own.judgment].recovery
        return
    for other in before:
        is_ordinary = not (
            other.is_recovery or (links[other].recovery and not links[other].judgment)
        )
        (own.recovers if unit.is_recovery and is_ordinary else own.after).append(other)
    if len(own.recovers) > 1:
        unit.note(
            "it runs as soon as one of its predecessors fails; JP1 may have waited for all of them to"
        )
    if unit.is_recovery and not before:
        own.obstacle = "it is a recovery unit that follows nothing"
    kinds = {links[other].recovery for other in own.after} | ({True} if own.recovers else set())
    if len(kinds) > 1:
        own.obstacle = "it follows both recovery units and ordinary ones"
        own.after, own.recovers = [other for other in own.after if not links[other].recovery], []
    own.recovery = kinds == {True}
    if unit.kind == "orj" and not own.obstacle:
        if (
            not before
            or own.recovers
            or any(one.kind not in EVENT_TYPES or successors[one] > 1 for one in before)
        ):
            own.obstacle = "an OR job must follow event jobs that have no other successor"
        else:
            own.any_of, own.after = before, []
            for member in before:
                links[member].in_or_job = True


def _find_subject(unit: Unit, links: dict[Unit, Links]) -> None:
    """Several judgments in a row look at the unit before the first, and so do passing-information jobs."""
    own = links[unit]
    if len(before := own.after + own.recovers) != 1:
        return
    if unit.kind == "jdj":
        own.subject = links[before[0]].subject if before[0].kind == "jdj" else before[0]
    elif passes_information(unit):
        source = links[before[0]].subject if passes_information(before[0]) else before[0]
        if source and source.kind in COMMAND_TYPES:
            own.subject, links[source].is_read = source, True
