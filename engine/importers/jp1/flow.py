"""Makes the `[jobs]` of a jobnet: one unit for each of JP1's, in the same position.

It goes over the units twice. First each is converted on its own, predecessors first, since a
passing-information job adds to the job before it. Then they are written in the order of the file,
with their links, which depend on what could be converted.
"""

from dataclasses import dataclass

from engine.importers.checking import check_unit
from engine.importers.conversion import Table, one_or_many
from engine.importers.failing import failing_job
from engine.importers.jp1 import commands, events, judgments, mail, passing
from engine.importers.jp1.agents import Hosts
from engine.importers.jp1.directory import Directory, members
from engine.importers.jp1.gates import Gates, put_before_all, put_before_unit
from engine.importers.jp1.nested import nested_schedule
from engine.importers.jp1.relations import Links, links_in
from engine.importers.jp1.schedules import RootPlan
from engine.importers.jp1.stand_ins import stand_in_for, unknown_type
from engine.importers.jp1.units import (
    COMMAND_TYPES,
    EVENT_TYPES,
    JUDGMENT,
    MINUTES_IN_A_DAY,
    OR_JOB,
    NoCounterpart,
    Unit,
)
from engine.importers.jp1.values import description
from engine.importers.names import Names
from engine.importers.source import Source


@dataclass
class FlowConverter:
    """Converts all that is inside one root jobnet."""

    source: Source
    directory: Directory
    hosts: Hosts
    gates: Gates
    root_plan: RootPlan

    def start_events(self, condition: Unit) -> Table:
        """Return the `[start.events]` for a start condition."""
        names = Names()
        units = condition.children.values()
        return {names.claim(unit.name): self._start_event(unit) for unit in units}

    def root_jobs(self, root: Unit) -> Table:
        """Return the `[jobs]` of the root jobnet."""
        return self._behind_own_gates(root, self._jobs(root))

    def _start_event(self, unit: Unit) -> Table:
        try:
            return _checked(description(unit) | events.convert_event_job(unit, self.hosts))
        except NoCounterpart as error:
            return stand_in_for(unit, str(error), must_be_event=True)

    def _jobs(self, jobnet: Unit) -> Table:
        names = self.directory.names_in(jobnet)
        all_links = links_in(self.source, jobnet)
        tables: dict[Unit, Table] = {}
        for unit, links in all_links.items():
            if unit.is_jobnet:
                tables[unit] = self._nested_jobnet(unit, links)
            else:
                tables[unit] = self._job(unit, links, tables)

        jobs: Table = {}
        for unit in members(jobnet):
            jobs |= self._linked(unit, all_links[unit], tables, names)
        if not jobs:
            jobnet.note("it is empty, so it gets one job that does nothing")
            jobs[names.claim("empty")] = {"run": "true"}
        return jobs

    def _behind_own_gates(self, jobnet: Unit, jobs: Table) -> Table:
        """No unit can stand before a root or a dependent, so their gates go inside them."""
        own_gates = self.gates.for_unit(jobnet, self.directory.names_in(jobnet))
        return put_before_all(own_gates, jobs)

    def _nested_jobnet(self, jobnet: Unit, links: Links) -> Table:
        jobs = self._jobs(jobnet)
        if links.obstacle:
            jobnet.needs_mending(
                f"NOT IMPORTED as it was, so its first unit fails: {links.obstacle}"
            )
            name = self.directory.names_in(jobnet).claim("not imported")
            jobs = put_before_all({name: failing_job("JP1", links.obstacle)}, jobs)
        if links.judgment:
            jobs = self._behind_own_gates(jobnet, jobs)
        return description(jobnet) | nested_schedule(jobnet, self.root_plan) | {"jobs": jobs}

    def _job(self, unit: Unit, links: Links, earlier: dict[Unit, Table]) -> Table:
        """Convert any unit but a jobnet, or return a stand-in for it."""
        try:
            if links.obstacle:
                raise NoCounterpart(links.obstacle)
            common_keys = _hold_and_timeout(unit)
            return _checked(description(unit) | self._work(unit, links, earlier) | common_keys)
        except NoCounterpart as error:
            stand_in = stand_in_for(unit, str(error), must_be_event=links.is_in_or_job)
            if links.is_recovered:
                unit.needs_mending("until it is mended, its recovery unit runs every time")
            return stand_in

    def _work(self, unit: Unit, links: Links, earlier: dict[Unit, Table]) -> Table:
        """Return the keys that depend on the unit's type. A file may name any type at all."""
        if unit.kind in COMMAND_TYPES:
            return commands.convert_command(unit, self.hosts, is_captured=links.is_captured)
        if unit.kind in EVENT_TYPES:
            return events.convert_event_job(unit, self.hosts) | events.on_timeout(unit)
        if unit.kind == JUDGMENT:
            return self._judgment(unit, links)
        if unit.kind == OR_JOB:
            unit.refuse("eun", because="an OR job cannot wait for another unit")
            return {"any_of": self._names_of(links.any_of)}
        if unit.kind == "evsj":
            return events.send_event(unit, self.hosts)
        if unit.kind == "mlsj":
            return mail.send_mail(unit)
        if passing.passes_information(unit):
            job_before = earlier[links.subject] if links.subject else None
            return passing.convert_passing(unit, job_before)
        raise unknown_type(unit)

    def _judgment(self, unit: Unit, links: Links) -> Table:
        unit.refuse("eun", because="a judgment cannot wait for another unit")
        test = judgments.convert_test(unit)
        if len(links.dependents) != 1:
            raise NoCounterpart(
                f"a judgment needs one dependent (con), and it has {len(links.dependents)}"
            )
        if "code" in test and not links.subject:
            raise NoCounterpart("a test of a code needs exactly one predecessor")
        return {"then": self.directory.name_of(links.dependents[0]), "judge": test}

    def _linked(self, unit: Unit, links: Links, tables: dict[Unit, Table], names: Names) -> Table:
        """Return, by their names, the unit's gates and the unit with its links."""
        name = self.directory.name_of(unit)
        table = tables[unit]
        is_dependent = links.judgment is not None and "judge" in tables[links.judgment]
        link_keys = self._link_keys(links, table, is_dependent=is_dependent)

        has_gates_inside = unit.is_jobnet and links.judgment
        own_gates = {} if has_gates_inside else self.gates.for_unit(unit, names)
        if not own_gates:
            return {name: link_keys | table}
        if is_dependent:  # It can have no `after`, so it is nested together with its gates.
            return {name: {"jobs": put_before_all(own_gates, {name: table})}}
        return put_before_unit(own_gates, name, table, link_keys)

    def _link_keys(self, links: Links, table: Table, *, is_dependent: bool) -> Table:
        """Return `after` and `recovers`. For a stand-in, `after` replaces `then` and `any_of`."""
        after = list(links.after)
        if links.judgment and not is_dependent:
            after.append(links.judgment)
        if "any_of" not in table:
            after += links.any_of

        keys = {}
        if after:
            keys["after"] = one_or_many(self._names_of(after))
        if links.recovers:
            keys["recovers"] = one_or_many(self._names_of(links.recovers))
        return keys

    def _names_of(self, units: list[Unit]) -> list[str]:
        return [self.directory.name_of(unit) for unit in units]


def _hold_and_timeout(unit: Unit) -> Table:
    keys: Table = {}
    if unit.flag("ha"):
        keys["hold"] = True
    if unit.kind not in (JUDGMENT, OR_JOB) and unit.peek("etm"):
        minutes = unit.number("etm", default=0, low=1, high=MINUTES_IN_A_DAY)
        keys["timeout"] = f"{minutes}m"
    return keys


def _checked(table: Table) -> Table:
    try:
        check_unit(table)
    except ValueError as error:
        raise NoCounterpart(str(error)) from None
    return table
