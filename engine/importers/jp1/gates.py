"""Converts a unit's wait conditions (`eun`), by which it waits for units in any jobnet.

In jobnet such a wait is a unit of its own, `wait_jobnet`. The units that are added in front of the
one that waits are called gates here. The last gate ends when the conditions are met.
"""

from typing import NamedTuple

from engine.importers.checking import TrialOfWaits
from engine.importers.conversion import Table, one_or_many
from engine.importers.failing import failing_event_job, failing_job
from engine.importers.jp1.directory import Directory
from engine.importers.jp1.units import NoCounterpart, Param, Unit
from engine.importers.names import Names

_LINK_KEYS = {"after", "recovers", "any_of"}


class _Wait(NamedTuple):
    """A gate that waits for one target."""

    unit: Unit  # whose gate it is
    jobnet: str  # the root jobnet that it is in
    name: str
    table: Table

    @property
    def awaited_jobnet(self) -> str:
        return _root_of(self.table["wait_jobnet"])


class Gates:
    """Makes the gates of a whole file, and remembers them, since rings can span its jobnets."""

    def __init__(self, directory: Directory) -> None:
        self._directory = directory
        self._waits: list[_Wait] = []

    def for_unit(self, unit: Unit, names: Names) -> Table:
        """Return a unit's gates, by names that are claimed from `names`. Most units have none."""
        if not unit.peek("eun"):
            return {}
        label = f"{self._directory.name_of(unit)} waits"
        try:
            one_is_enough = unit.word("mm", "and", "or") == "or"
            targets = [self._target(unit, param) for param in unit.take_all("eun")]
        except NoCounterpart as error:
            _report_not_imported(unit, str(error))
            return {names.claim(label): failing_job("JP1", str(error))}

        unit.note(
            "it waits for every start of the other jobnet on the same business date, "
            "or on that jobnet's last date before if it has no plan for this one"
        )
        gates: Table = {}
        jobnet = _root_of(self._directory.target_of(unit))
        for target in dict.fromkeys(targets):
            name = names.claim(label)
            gates[name] = {"wait_jobnet": target}
            self._waits.append(_Wait(unit, jobnet, name, gates[name]))
        *others, last = gates
        if others and one_is_enough:
            gates[names.claim(label)] = {"any_of": [*others, last]}
        elif others:
            gates[last]["after"] = one_or_many(others)
        return gates

    def break_rings(self, jobnets: dict[str, Table], settings: Table) -> None:
        """Make the gates fail that could never end, for which `check` would refuse the import."""
        waiting = {wait.jobnet for wait in self._waits}
        awaited = {wait.awaited_jobnet for wait in self._waits}
        suspects = {name: jobnets[name] for name in waiting & awaited}
        if not suspects:
            return
        trial = TrialOfWaits(suspects, settings)
        for wait in self._waits:
            if ring := trial.ring_through(wait.jobnet, wait.name, wait.table["wait_jobnet"]):
                cause = f"these wait for each other in a ring: {ring}"
                _report_not_imported(wait.unit, cause)
                del wait.table["wait_jobnet"]
                wait.table["description"] = f"NOT IMPORTED: {cause}"
                # It stays an event job, since an OR job may be waiting for it.
                wait.table.update(failing_event_job("JP1", "eun"))

    def _target(self, unit: Unit, param: Param) -> str:
        awaited = self._directory.find(param.text, named_by=unit)
        if awaited is None or not self._directory.target_of(awaited):
            raise NoCounterpart(f"{param} is no job or jobnet in this file")
        if awaited in unit.lineage() or unit in awaited.lineage():
            raise NoCounterpart(f"{param} cannot end before this unit starts")
        return self._directory.target_of(awaited)


def put_before_unit(gates: Table, name: str, unit: Table, links: Table) -> Table:
    """Return the gates and the unit. The gates take over the unit's links to its predecessors."""
    for gate in gates.values():
        if _is_first(gate):
            gate.update(links)
    return gates | {name: {"after": _last(gates)} | unit}


def put_before_all(gates: Table, units: Table) -> Table:
    """Return the gates and a jobnet's units, of which none can start before the last gate."""
    if not gates:
        return units
    dependents = {unit["then"] for unit in units.values() if "then" in unit}
    for name, unit in units.items():
        if _is_first(unit) and name not in dependents:
            unit["after"] = _last(gates)
    return gates | units


def _report_not_imported(unit: Unit, cause: str) -> None:
    message = f"its wait condition is NOT IMPORTED, so a unit before it fails: {cause}"
    unit.needs_mending(message, unit.peek("eun"))


def _root_of(target: str) -> str:
    return target.partition("/")[0]


def _is_first(unit: Table) -> bool:
    return _LINK_KEYS.isdisjoint(unit)


def _last(gates: Table) -> str:
    return next(reversed(gates))
