"""The `[jobs]` of a jobnet: one unit for each of JP1's, in the same place."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from engine.definitions.document import Document
from engine.definitions.keys import UnitKeys
from engine.definitions.tables import read_table
from engine.importers.conversion import Names, Table, one_or_many, shorten
from engine.importers.jp1 import commands, events
from engine.importers.jp1.agents import Agents
from engine.importers.jp1.directory import Directory, members
from engine.importers.jp1.judgments import judge
from engine.importers.jp1.relations import Links, wire
from engine.importers.jp1.schedules import Planner
from engine.importers.jp1.units import NoCounterpart, Unit
from engine.importers.source import Source
from engine.model.variables import literal

_WITHOUT_COUNTERPART = {
    "ntwj": "a Windows event log watch",
    "htpj": "an HTTP connection job",
    "cmsj": "a status report job",
    "nc": "a jobnet connector",
    **dict.fromkeys(("cj", "cpj"), "a custom job"),
    **dict.fromkeys(("pwlj", "pwrj"), "power control"),
    **dict.fromkeys(("mqwj", "mswj", "mqsj", "mssj"), "a message queue job"),
}


def _failing(cause: str) -> Table:
    return {
        "run": ["sh", "-c", 'echo "$0" >&2; exit 1', literal(f"not imported from JP1: {cause}")]
    }


def _stand_in(unit: Unit, cause: str, as_event: bool) -> Table:
    """Where only an event job may stand, it is one that fails for want of a variable."""
    unit.forget()
    outcome = "never occurs" if unit.parent and unit.parent.kind == "rc" else "fails in its turn"
    unit.needs_mending(f"NOT IMPORTED, so it {outcome}: {cause}")
    variable = "NOT_IMPORTED_FROM_JP1_" + re.sub(r"[^a-z]", "", unit.type)[:10]
    description = "; ".join(filter(None, [f"NOT IMPORTED: {cause}", unit.text("cm")]))
    return {"description": description} | (
        {"wait_event": f"${{{variable}}}"} if as_event else _failing(cause)
    )


def _checked(table: Table) -> Table:
    document = Document(Path(), "", [])
    read_table(document, (), table, UnitKeys)
    if document.mistakes:
        raise NoCounterpart(document.mistakes[0].message)
    return table


def description(unit: Unit) -> Table:
    return {"description": text} if (text := unit.text("cm")) else {}


def _lacks_counterpart(unit: Unit) -> NoCounterpart:
    what = _WITHOUT_COUNTERPART.get(unit.kind, "this type of unit")
    return NoCounterpart(f"{what} (ty={shorten(unit.type)}) has no counterpart")


def _put_first(gates: Table, jobs: Table) -> Table:
    """The last of the gates comes before every unit that nothing else leads to."""
    if gates:
        dependents = {job["then"] for job in jobs.values() if "then" in job}
        for name, job in jobs.items():
            if name not in dependents and not job.keys() & {"after", "recovers", "any_of"}:
                job["after"] = list(gates)[-1]
    return gates | jobs


@dataclass
class Flows:
    source: Source
    directory: Directory
    agents: Agents
    planner: Planner

    def contents(self, jobnet: Unit, obstacle: str = "", gated: bool = True) -> Table:
        """`gated`: its wait conditions go inside it, since no unit can stand before it."""
        names, units = self.directory.names_in(jobnet), members(jobnet)
        wiring = wire(self.source, jobnet, units)
        tables: dict[Unit, Table] = {}
        for unit, links in wiring.items():
            tables[unit] = self._unit(unit, links, tables)
        jobs: Table = {}
        for unit in units:
            jobs |= self._placed(unit, tables, wiring[unit], names)
        if not jobs:
            jobnet.note("it is empty, so it gets one job that does nothing")
            jobs[names.claim("empty")] = {"run": "true"}
        if obstacle:
            jobnet.needs_mending(f"NOT IMPORTED as it was, so its first unit fails: {obstacle}")
            jobs = _put_first({names.claim("not imported"): _failing(obstacle)}, jobs)
        return _put_first(self._gates(jobnet, names) if gated else {}, jobs)

    def start_event(self, unit: Unit) -> Table:
        try:
            if unit.kind not in events.WAITS:
                raise _lacks_counterpart(unit)
            return _checked(description(unit) | events.event_job(unit, self.agents))
        except NoCounterpart as error:
            return _stand_in(unit, str(error), as_event=True)

    def _unit(self, unit: Unit, links: Links, tables: dict[Unit, Table]) -> Table:
        if unit.is_jobnet:
            inside = {"jobs": self.contents(unit, links.obstacle, gated=bool(links.judgment))}
            return description(unit) | self.planner.nested(unit) | inside
        try:
            if links.obstacle:
                raise NoCounterpart(links.obstacle)
            own: Table = {"hold": True} if unit.flag("ha") else {}
            if unit.kind not in ("jdj", "orj") and unit.peek("etm"):
                own["timeout"] = f"{unit.number('etm', 0, 1, 1440)}m"
            return _checked(description(unit) | self._work(unit, links, tables) | own)
        except NoCounterpart as error:
            return _stand_in(unit, str(error), links.in_or_job)

    def _work(self, unit: Unit, links: Links, tables: dict[Unit, Table]) -> Table:
        name = self.directory.name_of
        if unit.kind in commands.COMMAND_TYPES:
            return commands.command(unit, self.agents, links.is_read)
        if unit.kind in events.WAITS:
            return events.event_job(unit, self.agents) | events.on_timeout(unit)
        if commands.passes_information(unit):
            return commands.pass_information(unit, tables[links.subject] if links.subject else None)
        match unit.kind:
            case "evsj":
                return events.send_event(unit, self.agents)
            case "mlsj":
                return commands.send_mail(unit)
            case "orj":
                unit.refuse("an OR job cannot wait for another unit", "eun")
                return {"any_of": [name(member) for member in links.any_of]}
            case "jdj":
                unit.refuse("a judgment cannot wait for another unit", "eun")
                test = judge(unit)
                if len(dependents := links.dependents) != 1:
                    raise NoCounterpart(
                        f"a judgment needs one dependent (con), and it has {len(dependents)}"
                    )
                if "code" in test and not links.subject:
                    raise NoCounterpart("a test of a code needs exactly one predecessor")
                return {"then": name(dependents[0]), "judge": test}
        raise _lacks_counterpart(unit)

    def _placed(self, unit: Unit, tables: dict[Unit, Table], links: Links, names: Names) -> Table:
        """The unit with its links, after the units that its wait conditions have become."""
        name, table = self.directory.name_of(unit), tables[unit]
        chosen = links.judgment is not None and "judge" in tables[links.judgment]
        after = [links.judgment] if links.judgment and not chosen else links.after
        keys = {
            "after": [*after, *(() if "any_of" in table else links.any_of)],
            "recovers": links.recovers,
        }
        linked = {
            key: one_or_many(list(map(self.directory.name_of, units)))
            for key, units in keys.items()
            if units
        }
        gates = {} if unit.is_jobnet and links.judgment else self._gates(unit, names)
        if not gates:
            return {name: linked | table}
        if chosen:
            return {name: {"jobs": _put_first(gates, {name: table})}}
        for gate in gates.values():
            if not gate.keys() & {"after", "any_of"}:
                gate |= linked
        return gates | {name: {"after": list(gates)[-1]} | table}

    def _gates(self, unit: Unit, names: Names) -> Table:
        """Its wait conditions, as units of which the last ends when they are met."""
        if not unit.peek("eun"):
            return {}
        label = f"{self.directory.name_of(unit)} waits"
        try:
            either = unit.choice("mm", {"and": False, "or": True})
            targets = list(dict.fromkeys(self._targets(unit)))
        except NoCounterpart as error:
            message = f"its wait condition is NOT IMPORTED, so a unit before it fails: {error}"
            unit.needs_mending(message, unit.peek("eun"))
            return {names.claim(label): _failing(str(error))}
        unit.note(
            "it waits for the same business date, and not at all on a date when the other jobnet has no plan"
        )
        gates: Table = {names.claim(label): {"wait_jobnet": target} for target in targets}
        if either and len(gates) > 1:
            return gates | {names.claim(label): {"any_of": list(gates)}}
        if len(gates) > 1:
            *others, last = gates
            gates[last]["after"] = one_or_many(others)
        return gates

    def _targets(self, unit: Unit) -> Iterator[str]:
        for param in unit.take_all("eun"):
            other = self.directory.find(param.text, unit)
            if other is None or not (target := self.directory.target_of(other)):
                raise NoCounterpart(f"{param} is no job or jobnet in this file")
            if other in unit.lineage() or unit in other.lineage():
                raise NoCounterpart(f"{param} cannot end before this unit starts")
            yield target
