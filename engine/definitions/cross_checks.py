"""Checks what the jobnets of a folder say of each other, through `initiates` and `wait_jobnet`.

A change to one file can make another right or wrong, so these checks are apart from the reading.
Each file leaves a list of its references, which can be checked again without reading it again.
"""

from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import assert_never

from engine.definitions.document import collecting_mistakes
from engine.definitions.held_slots import HeldSlots
from engine.definitions.references import Initiates, Reference, UnitDays, Waits
from engine.definitions.rings import Needs, Rings, show_ring, stuck_nodes
from engine.definitions.wait_rings import WaitRings
from engine.model.copies import may_be_made, with_copies
from engine.model.errors import Mistake, did_you_mean
from engine.model.events import Prerequisite
from engine.model.jobnet import Initiation, Jobnet
from engine.model.status import SUCCESSFUL
from engine.model.timing import Timing
from engine.schedules.lost_runs import initiators_miss_rare_day

_MOST_HINTS = 20  # each costs a pass over all names


class CrossChecks:
    """Checks references against one state of a folder. Make one, and use it for all the files.

    `jobnets` has every root jobnet of the folder, with None for one without a good definition.
    `pools` are the sizes that the settings give.
    """

    def __init__(self, jobnets: Mapping[str, Jobnet | None], pools: Mapping[str, int]) -> None:
        self._names = jobnets.keys()
        self._good = {name: jobnet for name, jobnet in jobnets.items() if jobnet}
        self._held_slots = HeldSlots(self._good, pools)
        self._unit_paths: dict[str, set[str]] = {}
        self._hints: dict[tuple[str, str], str] = {}

    def mistakes(self, name: str, references: Iterable[Reference]) -> list[Mistake]:
        """Check the references of the jobnet of this name."""
        mistakes: list[Mistake] = []
        for reference in references:
            with collecting_mistakes(Path(reference.file), mistakes):
                if fault := self._fault_of(name, reference):
                    mistakes.append(Mistake(reference.file, reference.line, fault))
        return list(dict.fromkeys(mistakes))

    def _fault_of(self, name: str, reference: Reference) -> str:
        match reference:
            case Initiates():
                return self._fault_of_initiation(name, reference.initiation)
            case Waits():
                return self._fault_of_wait(name, reference.unit_name, reference.wait)
            case UnitDays():
                return self._fault_of_days(name, reference)
            case _:
                assert_never(reference)

    def _no_such_jobnet(self, name: str) -> str:
        return f'there is no jobnet "{name}" in this folder{self._hint(name, self._names)}'

    def _hint(self, typed: str, known: Iterable[str], jobnet: str = "") -> str:
        """For the name of a jobnet, or for a path in one. Thousands may name one that has gone."""
        key = (jobnet, typed)
        if key not in self._hints and len(self._hints) < _MOST_HINTS:
            self._hints[key] = did_you_mean(typed, known)
        return self._hints.get(key, "")

    def _fault_of_initiation(self, name: str, initiation: Initiation) -> str:
        if initiation.jobnet not in self._names:
            return self._no_such_jobnet(initiation.jobnet)
        ring = self._rings_of_initiations.through([name], initiation.jobnet)
        if ring is None:
            return ""
        names = [ring.nodes[-1], *ring.nodes]
        return f"initiates form a ring, which would never end: {show_ring(names)}"

    @cached_property
    def _rings_of_initiations(self) -> Rings[str]:
        needs = {
            name: Needs([initiation.jobnet for initiation in jobnet.initiates])
            for name, jobnet in self._good.items()
        }
        return Rings(stuck_nodes(needs))

    def _fault_of_days(self, name: str, days: UnitDays) -> str:
        origins = self._scheduled_origins(name)
        rule = (days.rules, days.if_short, days.if_closed, days.calendar)
        if not origins or not initiators_miss_rare_day(*rule, list(origins.values())):
            return ""
        initiators = ", ".join(sorted(origins))
        missed = f"{days.unit_name}: {name} is initiated on the dates of {initiators}"
        if days.if_closed:
            return (
                f"{missed}, which can miss the nearest open day; give days that are among them, "
                'or if_closed = "skip"'
            )
        return (
            f'{missed}, which can miss these days, so add if_closed = "before" or "after" to take '
            'the nearest open day, or if_closed = "skip"'
        )

    def _scheduled_origins(self, name: str) -> dict[str, Timing]:
        """The jobnets with schedules that lead to this one, directly or through others."""
        origins = {}
        reached = {name}
        pending = [name]
        while pending:
            for initiator in self._initiators.get(pending.pop(), set()) - reached:
                reached.add(initiator)
                pending.append(initiator)
                if self._good[initiator].timing.has_rules:
                    origins[initiator] = self._good[initiator].timing
        return origins

    @cached_property
    def _initiators(self) -> dict[str, set[str]]:
        initiators: dict[str, set[str]] = {}
        for name, jobnet in self._good.items():
            for initiation in jobnet.initiates:
                # One that only follows a failure is not expected on any date.
                if not SUCCESSFUL.isdisjoint(initiation.on):
                    initiators.setdefault(initiation.jobnet, set()).add(name)
        return initiators

    def _fault_of_wait(self, name: str, unit_name: str, wait: Prerequisite) -> str:
        if wait.jobnet not in self._names:
            return self._no_such_jobnet(wait.jobnet)
        if wait.jobnet == name and not wait.unit and wait.dates != "previous":
            return (
                "a jobnet cannot wait for its own end; for that of its last date before, write "
                f'wait_jobnet = {{ target = "{name}", dates = "previous" }}'
            )
        if wait.jobnet not in self._good:
            return ""
        if wait.unit and not self._may_have(wait.jobnet, wait.unit):
            hint = self._hint(wait.unit, self._paths_of(wait.jobnet), wait.jobnet)
            return f'{wait.jobnet} has no unit "{wait.unit}"{hint}'
        if ring := self._wait_rings.ring_through(name, unit_name, wait):
            return (
                f"these wait for each other in a ring, which can never end: {show_ring(ring)}; "
                'remove a wait, or let it look back with dates = "previous"'
            )
        return self._held_slots.fault_of(name, unit_name, wait)

    def _may_have(self, name: str, path: str) -> bool:
        return path in self._paths_of(name) or may_be_made(self._good[name].units, path)

    def _paths_of(self, name: str) -> set[str]:
        if name not in self._unit_paths:
            self._unit_paths[name] = {unit.path for unit in with_copies(self._good[name].units)}
        return self._unit_paths[name]

    @cached_property
    def _wait_rings(self) -> WaitRings:
        return WaitRings(self._good)
