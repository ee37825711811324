"""Builds a jobnet's tree of `[jobs]` tables into one flat list of units.

The list is in the file's order, with each jobnet before its contents. Includes are read in, and a
unit with `for_each` becomes a nested jobnet around it. The units of one jobnet are built first and
wired afterwards, since a unit may name a sibling that is written below it.
"""

from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from engine.definitions.document import Location, bad_file
from engine.definitions.fan_out import build_fan_out, check_keys_without_list
from engine.definitions.includes import Includes, JobnetFile
from engine.definitions.jobs import merged_job_keys, overlay
from engine.definitions.keys import DefaultKeys, NestKeys, UnitKeys
from engine.definitions.kinds import Draft, build_kind, find_kind_key
from engine.definitions.references import Reference, UnitDays, Waits
from engine.definitions.schedules import check_unit_days
from engine.definitions.settings import LoadedSettings, check_job_keys, check_pools
from engine.definitions.tables import given, read_table
from engine.definitions.wiring.chain import wire_chain
from engine.definitions.wiring.flow import wire_flow
from engine.model.errors import BadDefinition, did_you_mean
from engine.model.limits import MAX_DEPTH
from engine.model.target import check_name
from engine.model.timing import IfShort, Timing
from engine.model.units import ALL, Job, Nest, Unit, pools_of, prerequisite_of
from engine.model.variables import UnusableValue, check_template, literal

_ENOUGH_MISTAKES = 500

# With `for_each`, these go to the jobnet around the copies. `timeout` goes to each copy.
_KEYS_OF_THE_WHOLE = (
    *("description", "hold", "deadline", "start_deadline"),
    *("days", "if_closed", "if_short"),
    *("priority", "owner", "runbook"),
)
_KEYS_FROM_AN_INCLUDED_FILE = ("description", "priority", "owner", "runbook")


@dataclass
class UnitBuilder:
    """Builds the units of one root jobnet.

    What can be checked only against other files, such as a `wait_jobnet`, goes into `references`.
    """

    shared: LoadedSettings  # `_settings.toml`, which all files share
    timing: Timing
    includes: Includes
    references: list[Reference]
    including: list[Path] = field(default_factory=list)  # from the root's file to the current one

    def build_file(self, file: JobnetFile, defaults: DefaultKeys, prefix: str = "") -> list[Unit]:
        """Build the units of a file. `prefix` is the path of the unit around them, with a slash."""
        self.including.append(file.document.path)
        units = self._contents(file.document.at(), file.keys, defaults, prefix)
        self.including.pop()
        return units

    def _contents(
        self, location: Location, keys: NestKeys, defaults: DefaultKeys, prefix: str
    ) -> list[Unit]:
        """Build and wire the units inside one jobnet, and all that is inside those."""
        _check_depth(location, prefix)
        check_job_keys(location.at("defaults"), keys.get("defaults", {}), self.shared)
        defaults = overlay(defaults, keys.get("defaults", {}))

        drafts: dict[str, Draft] = {}
        subtrees: dict[str, list[Unit]] = {}
        for name, raw in keys.get("jobs", {}).items():
            draft = _read_draft(location.at("jobs", name), raw)
            drafts[name] = draft
            if isinstance(raw, dict):
                subtrees[name] = self._subtree(draft, defaults, prefix + name)
            if len(location.document.mistakes) > _ENOUGH_MISTAKES:
                raise bad_file(
                    location.document.path, "there may be more mistakes; mend these first"
                )

        if keys.get("chain") and drafts:
            wire_chain(location, drafts, set() if prefix else self.timing.entry_nodes)
        else:
            wire_flow(drafts)
        units = []
        for name, subtree in subtrees.items():
            if subtree:
                top, *inside = subtree
                units += [_completed(top, drafts[name]), *inside]
        return units

    def _subtree(self, draft: Draft, defaults: DefaultKeys, path: str) -> list[Unit]:
        """Build a unit, followed by all inside it. After a mistake this may be empty."""
        self._check_days(draft)
        kind_key = find_kind_key(draft, defaults, self.shared)
        if kind_key is None:
            return []
        kind = build_kind(kind_key, draft, defaults, self.shared)
        if kind is None:
            return []

        unit = Unit(path, kind, timeout=draft.keys.get("timeout"))
        if kind_key == "jobs":
            subtree = self._nested(unit, draft, defaults)
        elif kind_key == "include":
            subtree = self._included(unit, draft, defaults)
        elif kind_key == "run":  # only a job takes its timeout from defaults and templates
            timeout = merged_job_keys(draft.keys, defaults, self.shared).get("timeout")
            subtree = [replace(unit, timeout=timeout)]
        else:
            subtree = [unit]
        if prerequisite := prerequisite_of(unit):
            file, line = draft.location.at("wait_jobnet").file_and_line()
            self.references.append(Waits(file, line, draft.location.name, prerequisite))

        if subtree and "for_each" in draft.keys:
            subtree = build_fan_out(draft, subtree)
            for copied in subtree[1:]:
                _check_depth(draft.location.at("for_each"), copied.path)
        check_keys_without_list(draft)
        if subtree:
            _check_priority(draft, subtree)
            draft.kind = subtree[0].kind
        return subtree

    def _check_days(self, draft: Draft) -> None:
        if "days" in draft.keys:
            check_unit_days(draft.location, draft.keys, self.timing)
            self._leave_days_to_initiators(draft)
        elif "days" not in draft.raw:  # or it is written, and its mistake has been reported
            for key in given(draft.keys, "if_closed", "if_short"):
                draft.location.at(key).complain(
                    f'{draft.location.name}: "{key}" needs "days"; '
                    "that of a schedule belongs in its [[schedule]]"
                )

    def _leave_days_to_initiators(self, draft: Draft) -> None:
        """Have a unit's `days` checked against the jobnets that initiate this one.

        Without schedules of its own, a jobnet runs on their dates, and may miss those days. With
        `if_closed = "skip"` the file has accepted that.
        """
        if_closed = draft.keys.get("if_closed")
        if self.timing.has_rules or if_closed == "skip":
            return
        if_short: IfShort = draft.keys.get("if_short") or "skip"
        days = UnitDays(
            *draft.location.at("days").file_and_line(),
            unit_name=draft.location.name,
            rules=draft.keys["days"],
            if_short=if_short,
            if_closed=if_closed,
            calendar=self.timing.calendar,
        )
        self.references.append(days)

    def _nested(self, unit: Unit, draft: Draft, defaults: DefaultKeys) -> list[Unit]:
        if not draft.keys["jobs"]:
            draft.location.complain(f"{unit.name} is a jobnet without units")
        inside = self._contents(draft.location, draft.keys, defaults, f"{unit.path}/")
        top = replace(unit, params=_given_params(draft))
        return [_with_pools(top, draft, inside, self.shared), *inside]

    def _included(self, unit: Unit, draft: Draft, defaults: DefaultKeys) -> list[Unit]:
        location = draft.location
        keys = draft.keys
        file = self.includes.open(location.at("include"), keys["include"])
        if file is None:
            return []
        path = file.document.path
        if any(path.samefile(outer) for outer in self.including):
            names = " -> ".join(member.name for member in (*self.including, path))
            location.at("include").complain(f"the includes form a ring: {names}")
            return []

        declared = file.keys.get("params", {})
        known = declared | self.shared.keys.get("params", {})
        for name in sorted(keys.get("params", {}).keys() - known.keys()):
            hint = did_you_mean(name, known) or f"; declare it under [params] in {path.name}"
            location.at("params", name).complain(f'{path.name} has no parameter "{name}"{hint}')
        check_job_keys(location.at("defaults"), keys.get("defaults", {}), self.shared)

        is_chain = keys.get("chain", file.keys.get("chain", False))
        inside = self.build_file(
            JobnetFile(file.document, file.keys | {"chain": is_chain}),
            overlay(defaults, keys.get("defaults", {})),
            prefix=f"{unit.path}/",
        )
        # The values that the unit gives may hold `${NAME}`. The file's defaults are plain text.
        params = {name: literal(value) for name, value in declared.items()} | _given_params(draft)
        top = replace(unit, kind=Nest(is_chain), params=params)
        # The unit's own keys win, though under `for_each` they go to the jobnet around this one.
        left_to_the_file = [key for key in _KEYS_FROM_AN_INCLUDED_FILE if key not in keys]
        top = replace(top, **given(file.keys, *left_to_the_file))
        return [_with_pools(top, draft, inside, self.shared), *inside]


def _read_draft(location: Location, raw: object) -> Draft:
    name = location.name
    _check_name(location, name)
    if not isinstance(raw, dict):
        location.complain(f'{name} must be a table: write [jobs.{name}], and run = "…" below it')
        return Draft(location, raw={}, keys={})
    return Draft(location, raw, read_table(location.document, location.keys, raw, UnitKeys))


def _check_name(location: Location, name: str) -> None:
    try:
        check_name(name)
    except ValueError as error:
        location.complain(f"{name[:40]!r}: {error}")


def _check_depth(location: Location, path: str) -> None:
    if path.count("/") > MAX_DEPTH:
        message = f"this passes the limit of nesting {MAX_DEPTH} deep"
        raise BadDefinition([location.mistake(message)])


def _check_priority(draft: Draft, subtree: list[Unit]) -> None:
    """A priority orders the queue for slots, in which only jobs and jobnets with `pools` stand."""
    if "priority" not in draft.keys or any(_may_queue(unit) for unit in subtree):
        return
    is_incomplete = bool(draft.location.document.mistakes) and isinstance(subtree[0].kind, Nest)
    if not is_incomplete:
        draft.location.at("priority").complain(
            f"{draft.location.name} never waits for a slot, so a priority would do nothing; "
            "give it to a job, or to a jobnet with jobs"
        )


def _may_queue(unit: Unit) -> bool:
    return isinstance(unit.kind, Job) or bool(pools_of(unit))


def _given_params(draft: Draft) -> dict[str, str]:
    """Check the parameters that a nested jobnet is given, which may hold `${NAME}`."""
    params = draft.keys.get("params", {})
    for name, value in params.items():
        try:
            check_template(value)
        except UnusableValue as error:
            draft.location.at("params", name).complain(f"params.{name}: {error}")
    return params


def _with_pools(jobnet: Unit, draft: Draft, inside: list[Unit], shared: LoadedSettings) -> Unit:
    """A jobnet takes at once all that anything in it will need, so it never waits for more."""
    pools = dict(draft.keys.get("pools", {}))
    if not pools:
        return jobnet
    check_pools(draft.location, pools, shared)
    for unit in inside:
        for name, weight in pools_of(unit).items():
            own = pools.get(name, 0)
            pools[name] = ALL if own == ALL or weight == ALL else max(own, weight)
    assert isinstance(jobnet.kind, Nest)
    return replace(jobnet, kind=replace(jobnet.kind, pools=dict(sorted(pools.items()))))


def _completed(unit: Unit, draft: Draft) -> Unit:
    """Give a unit its links to its siblings, and what the wiring has found out."""
    return replace(
        unit,
        kind=draft.kind,
        after=tuple(dict.fromkeys(draft.keys.get("after", ()))),
        recovers=tuple(dict.fromkeys(draft.keys.get("recovers", ()))),
        recovery=draft.recovery,
        route=draft.route,
        **given(draft.keys, *_KEYS_OF_THE_WHOLE),
    )
