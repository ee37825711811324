"""Converts a unit's wait conditions (`eun`), by which it waits for units in any jobnet.

In jobnet such a wait is a unit of its own, `wait_jobnet`. The units that are added in front of the
one that waits are called gates here. The last gate ends when the conditions are met.
"""

from engine.importers.conversion import Table, one_or_many
from engine.importers.jp1.directory import Directory
from engine.importers.jp1.stand_ins import failing_job
from engine.importers.jp1.units import NoCounterpart, Param, Unit
from engine.importers.names import Names

_LINK_KEYS = {"after", "recovers", "any_of"}


def gates_for(unit: Unit, directory: Directory, names: Names) -> Table:
    """Return a unit's gates, by names that are claimed from `names`. Most units have none."""
    if not unit.peek("eun"):
        return {}
    label = f"{directory.name_of(unit)} waits"
    try:
        one_is_enough = unit.word("mm", "and", "or") == "or"
        targets = [_target(unit, param, directory) for param in unit.take_all("eun")]
    except NoCounterpart as error:
        message = f"its wait condition is NOT IMPORTED, so a unit before it fails: {error}"
        unit.needs_mending(message, unit.peek("eun"))
        return {names.claim(label): failing_job(str(error))}

    unit.note(
        "it waits for every start of the other jobnet on the same business date, "
        "or on that jobnet's last date before if it has no plan for this one"
    )
    gates: Table = {}
    for target in dict.fromkeys(targets):
        gates[names.claim(label)] = {"wait_jobnet": target}
    *others, last = gates
    if others and one_is_enough:
        gates[names.claim(label)] = {"any_of": [*others, last]}
    elif others:
        gates[last]["after"] = one_or_many(others)
    return gates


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


def _target(unit: Unit, param: Param, directory: Directory) -> str:
    awaited = directory.find(param.text, named_by=unit)
    if awaited is None or not directory.target_of(awaited):
        raise NoCounterpart(f"{param} is no job or jobnet in this file")
    if awaited in unit.lineage() or unit in awaited.lineage():
        raise NoCounterpart(f"{param} cannot end before this unit starts")
    return directory.target_of(awaited)


def _is_first(unit: Table) -> bool:
    return _LINK_KEYS.isdisjoint(unit)


def _last(gates: Table) -> str:
    return next(reversed(gates))
