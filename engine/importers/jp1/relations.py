"""Sorts the relations among a jobnet's units into `after`, `recovers`, `then` and `any_of`.

JP1 has one kind of arrow, `ar=(f=FROM,t=TO)`, whose meaning depends on the units at its ends:

- With `con`, from a judgment, it leads to the dependent that the judgment may choose.
- From an ordinary unit to a recovery unit, it means "if that fails".
- To an OR job, it means "whichever comes first".
- Otherwise it means "after".

Where jobnet cannot express a unit's arrows, the unit gets an obstacle, and `flow` makes it fail.
Only what JP1 itself would refuse, such as a ring, refuses the whole import.
"""

import re
from collections import Counter
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter

from engine.importers.jp1.directory import members
from engine.importers.jp1.passing import passes_information
from engine.importers.jp1.units import COMMAND_TYPES, EVENT_TYPES, JUDGMENT, OR_JOB, Param, Unit
from engine.importers.source import Source

_RELATION = re.compile(
    r"\(?\s*f=(?P<from>[^,]+),\s*t=(?P<to>[^,]+?)\s*(?:,\s*(?P<kind>seq|con)\s*)?\)", re.IGNORECASE
)
_MAX_RELATION_LENGTH = 600  # Two of the longest names fit, and a failing match stays quick.
_MAX_RING_SHOWN = 10


@dataclass
class Links:
    """How one unit is tied to its siblings."""

    after: list[Unit] = field(default_factory=list)
    recovers: list[Unit] = field(default_factory=list)
    any_of: list[Unit] = field(default_factory=list)
    dependents: list[Unit] = field(default_factory=list)

    # The judgment whose dependent it is.
    judgment: Unit | None = None
    # The unit whose code it tests, or whose output it reads.
    subject: Unit | None = None
    # A passing-information job reads its output.
    is_captured: bool = False
    # A recovery unit runs if it fails.
    is_recovered: bool = False
    # It is one of the event jobs that an OR job waits for.
    is_in_or_job: bool = False
    # jobnet takes it for a recovery unit: it has `recovers`, or follows a unit that does.
    is_in_recovery: bool = False
    # Why it must not run with the links that it has got.
    obstacle: str = ""


def links_in(source: Source, jobnet: Unit) -> dict[Unit, Links]:
    """Return the links of a jobnet's units. Each unit comes after all that lead to it."""
    return _Linker(source, jobnet).link_all()


class _Linker:
    def __init__(self, source: Source, jobnet: Unit) -> None:
        self._source = source
        self._jobnet = jobnet
        self._links = {unit: Links() for unit in members(jobnet)}
        # For each unit, the units that lead to it, with the parameter that says so.
        self._predecessors: dict[Unit, dict[Unit, Param]] = {unit: {} for unit in self._links}
        self._successor_counts: Counter[Unit] = Counter()

    def link_all(self) -> dict[Unit, Links]:
        for param in self._jobnet.take_all("ar"):
            self._add_relation(param)
        for unit in self._links:
            self._keep_dependents_apart(unit)
        for predecessors in self._predecessors.values():
            self._successor_counts.update(predecessors.keys())

        ordered_units = self._in_order()
        for unit in ordered_units:
            self._link(unit)
            self._find_subject(unit)
        return {unit: self._links[unit] for unit in ordered_units}

    def _add_relation(self, param: Param) -> None:
        relation = _RELATION.fullmatch(param.text[:_MAX_RELATION_LENGTH])
        if relation is None:
            cause = f"{param} is not ar=(f=UNIT,t=UNIT) with an optional seq or con"
            raise self._source.error_at(param.line, cause)
        first = self._member(relation["from"].strip(), param)
        second = self._member(relation["to"].strip(), param)
        self._predecessors[second][first] = param

        is_conditional = (relation["kind"] or "").lower() == "con"
        if not is_conditional:
            return
        if first.kind != JUDGMENT:
            message = f"{param} is read as a plain relation, since {first.name} is no judgment"
            self._jobnet.note(message, param)
        elif self._links[second].judgment is not first:
            self._links[first].dependents.append(second)
            self._links[second].judgment = first

    def _member(self, name: str, param: Param) -> Unit:
        unit = self._jobnet.children.get(name)
        if unit is None or unit not in self._links:
            cause = f"{param} names {name}, which is no job or jobnet in {self._jobnet.name}"
            raise self._source.error_at(param.line, cause)
        return unit

    def _keep_dependents_apart(self, unit: Unit) -> None:
        """In jobnet a dependent has no `after`, and none names it: others follow its judgment."""
        own_judgment = self._links[unit].judgment
        can_be_dependent = unit.kind not in (JUDGMENT, OR_JOB)
        predecessors = self._predecessors[unit]
        for predecessor, param in list(predecessors.items()):
            if own_judgment and (predecessor is not own_judgment or not can_be_dependent):
                cause = f"{unit.name} must be a job or jobnet that follows only its judgment"
                raise self._source.error_at(param.line, cause)

            judgment = self._links[predecessor].judgment
            recovers_it = unit.is_recovery and not predecessor.is_recovery
            if judgment and not recovers_it:
                unit.note(
                    f"it follows {judgment.name}, "
                    f"which includes waiting for its dependent {predecessor.name}",
                    param,
                )
                predecessors[judgment] = predecessors.pop(predecessor)

    def _in_order(self) -> list[Unit]:
        try:
            return list(TopologicalSorter(self._predecessors).static_order())
        except CycleError as error:
            _, ring = error.args
            first, second, *_ = ring
            names = " -> ".join(unit.name for unit in ring[:_MAX_RING_SHOWN])
            line = self._predecessors[second][first].line
            raise self._source.error_at(line, f"these relations form a ring: {names}") from None

    def _link(self, unit: Unit) -> None:
        """Fill in the links of a unit whose predecessors have theirs."""
        links = self._links[unit]
        if links.judgment:
            links.is_in_recovery = self._links[links.judgment].is_in_recovery
            return

        for predecessor in self._predecessors[unit]:
            if unit.is_recovery and self._is_ordinary(predecessor):
                links.recovers.append(predecessor)
            else:
                links.after.append(predecessor)
        if len(links.recovers) > 1:
            unit.note(
                "it runs as soon as one of its predecessors fails; "
                "JP1 may have waited for all of them to"
            )
        if unit.is_recovery and not self._predecessors[unit]:
            links.obstacle = "it is a recovery unit that follows nothing"
        self._decide_if_in_recovery(links)
        for recovered in links.recovers:
            self._links[recovered].is_recovered = True
        if unit.kind == OR_JOB and not links.obstacle:
            self._link_or_job(links)

    def _is_ordinary(self, unit: Unit) -> bool:
        """Whether a recovery unit behind this one recovers it, and does not just follow it."""
        links = self._links[unit]
        follows_recovery = links.is_in_recovery and not links.judgment
        return not unit.is_recovery and not follows_recovery

    def _decide_if_in_recovery(self, links: Links) -> None:
        ordinary = [unit for unit in links.after if not self._links[unit].is_in_recovery]
        follows_recovery = bool(links.recovers) or len(ordinary) < len(links.after)
        if ordinary and follows_recovery:
            links.obstacle = "it follows both recovery units and ordinary ones"
            links.after = ordinary
            links.recovers = []
        else:
            links.is_in_recovery = follows_recovery

    def _link_or_job(self, links: Links) -> None:
        """The events that lose are bypassed, so nothing else may depend on them."""
        are_its_own_events = all(
            unit.kind in EVENT_TYPES and self._successor_counts[unit] == 1 for unit in links.after
        )
        if not links.after or links.recovers or not are_its_own_events:
            links.obstacle = "an OR job must follow event jobs that have no other successor"
            return
        links.any_of = links.after
        links.after = []
        for event_job in links.any_of:
            self._links[event_job].is_in_or_job = True

    def _find_subject(self, unit: Unit) -> None:
        """Judgments in a row all look at the unit before the first. So do passing jobs."""
        links = self._links[unit]
        predecessors = links.after + links.recovers
        if len(predecessors) != 1:
            return
        predecessor = predecessors[0]
        inherited = self._links[predecessor].subject
        if unit.kind == JUDGMENT:
            links.subject = inherited if predecessor.kind == JUDGMENT else predecessor
        elif passes_information(unit):
            subject = inherited if passes_information(predecessor) else predecessor
            if subject and subject.kind in COMMAND_TYPES:
                links.subject = subject
                self._links[subject].is_captured = True
