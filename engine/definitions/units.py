"""A jobnet's `[jobs]`, with includes and `for_each` expanded, as one flat list of units."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from engine.definitions import kinds
from engine.definitions.document import Document, read_text
from engine.definitions.keys import DefaultKeys, JobnetKeys, NestKeys, UnitKeys
from engine.definitions.lines import KeyPath
from engine.definitions.schedules import check_days
from engine.definitions.settings import LoadedSettings, check_job_keys
from engine.definitions.tables import given, read_table
from engine.definitions.wiring import Sibling, wire_chain, wire_flow
from engine.model.errors import BadDefinition, Mistake, did_you_mean
from engine.model.events import Prerequisite
from engine.model.limits import MAX_DEPTH, MAX_UNITS
from engine.model.target import check_name
from engine.model.timing import Calendar
from engine.model.units import EventJob, Job, Kind, Nest, Unit
from engine.model.variables import UnusableValue, check_template, literal, names_in

_ANY_UNIT = {
    *("description", "after", "recovers", "hold", "timeout", "deadline", "start_deadline", "days"),
    *("for_each", "next", "on_error", "on_code", "if_closed", "if_short"),
}
_INCLUDED = {"description", "params", "defaults", "chain", "jobs"}
_ENOUGH_MISTAKES = 500


@dataclass
class Reference:
    """A name of another jobnet, which only the folder as a whole can check."""

    document: Document
    where: KeyPath
    jobnet: str
    unit: str = ""
    initiates: bool = False
    earlier: bool = False


@dataclass
class Builder:
    folder: Path
    common: LoadedSettings
    calendar: Calendar
    mistakes: list[Mistake]
    files: list[Path]
    references: list[Reference]
    _count: int = 0
    _included: dict[Path, tuple[Document, JobnetKeys]] = field(default_factory=dict)
    _including: list[Path] = field(default_factory=list)

    def contents(
        self, document: Document, where: KeyPath, keys: NestKeys, defaults: DefaultKeys, prefix: str
    ) -> list[Unit]:
        """The units inside one jobnet. `prefix` is its path with a slash, or empty for the root."""
        tables = keys.get("jobs", {})
        self._spend(document, where, len(tables), prefix.count("/"))
        check_job_keys(document, (*where, "defaults"), keys.get("defaults", {}), self.common)
        defaults = kinds.overlay(defaults, keys.get("defaults", {}))
        siblings: dict[str, Sibling] = {}
        built: dict[str, list[Unit]] = {}
        for name, raw in tables.items():
            place = (*where, "jobs", name)
            self._check_name(document, place, name)
            if not isinstance(raw, dict):
                document.complain(
                    place, f'{name} must be a table: write [jobs.{name}], and run = "…" below it'
                )
                siblings[name] = Sibling(place, {}, {}, None)
                continue
            sibling = siblings[name] = Sibling(
                place, raw, read_table(document, place, raw, UnitKeys), None
            )
            built[name] = self._unit(document, sibling, defaults, prefix + name)
            if len(self.mistakes) > _ENOUGH_MISTAKES:
                raise BadDefinition(
                    [Mistake(str(document.path), 0, "there may be more mistakes; mend these first")]
                )
        if keys.get("chain") and siblings:
            wire_chain(document, where, siblings)
        else:
            wire_flow(document, siblings)
        return [unit for name, units in built.items() for unit in _wired(units, siblings[name])]

    def _spend(self, document: Document, where: KeyPath, units: int, depth: int) -> None:
        self._count += units
        if self._count > MAX_UNITS:
            raise BadDefinition(
                [
                    document.locate(
                        where, f"this passes the limit of {MAX_UNITS:,} units in a jobnet"
                    )
                ]
            )
        if depth > MAX_DEPTH:
            raise BadDefinition(
                [document.locate(where, f"this passes the limit of nesting {MAX_DEPTH} deep")]
            )

    def _check_name(self, document: Document, where: KeyPath, name: str) -> None:
        try:
            check_name(name)
        except ValueError as error:
            document.complain(where, f"{name[:40]!r}: {error}")

    def _kind_key(self, document: Document, sibling: Sibling, defaults: DefaultKeys) -> str | None:
        name, raw = sibling.where[-1], sibling.raw
        found = [key for key in raw if key in kinds.OWN_KEYS]
        if not found and "run" in kinds.job_keys(sibling.keys, defaults, self.common):
            found = ["run"]
        if len(found) > 1:
            both = f'"{found[0]}" and "{found[1]}"'
            document.complain(
                (*sibling.where, found[1]), f"{name} has both {both}; a unit is of one kind"
            )
        elif (
            not found
            and sibling.keys.keys() == raw.keys()
            and not ("use" in raw and self.common.mistakes)
        ):
            document.complain(
                sibling.where, f"{name} does nothing; give it one of {', '.join(kinds.OWN_KEYS)}"
            )
        if len(found) != 1:
            return None
        for key in sorted(sibling.keys.keys() - _ANY_UNIT - kinds.OWN_KEYS[found[0]] - {found[0]}):
            hint = "; to give it to the jobs inside, put it in this unit's defaults" * (
                found[0] in ("jobs", "include") and key in DefaultKeys.__annotations__
            )
            document.complain(
                (*sibling.where, key), f'{name}: "{key}" does not go with "{found[0]}"{hint}'
            )
        return found[0] if found[0] in sibling.keys or found[0] not in raw else None

    def _unit(
        self, document: Document, sibling: Sibling, defaults: DefaultKeys, path: str
    ) -> list[Unit]:
        """The unit and all inside it, not yet wired to its siblings; nothing after a mistake."""
        keys, where = sibling.keys, sibling.where
        check_days(document, where, keys.get("days", ()), self.calendar)
        kind_key, before = self._kind_key(document, sibling, defaults), self._count
        if kind_key is None:
            return []
        kind: Kind | None
        timeout, inside, extra = keys.get("timeout"), [], dict[str, Any]()
        if kind_key == "run":
            check_job_keys(document, where, keys, self.common)
            merged = kinds.job_keys(keys, defaults, self.common)
            kind, timeout = kinds.build_job(document, where, merged), merged.get("timeout")
        elif kind_key == "jobs":
            if not keys["jobs"]:
                document.complain(where, f"{where[-1]} is a jobnet without units")
            kind, extra = (
                Nest(keys.get("chain", False)),
                {"params": _templates(document, where, keys)},
            )
            inside = self.contents(document, where, keys, defaults, f"{path}/")
        elif kind_key == "include":
            kind, extra, inside = self._include(document, where, keys, defaults, path)
        elif kind_key == "judge":
            kind = kinds.build_judgment(document, where, keys)
        elif kind_key in kinds.WAITS:
            kind = kinds.build_event_job(document, where, keys, self.common)
        else:
            kind = kinds.build_other(document, where, keys, self.common)
        if isinstance(kind, EventJob) and isinstance(kind.source, Prerequisite):
            self.references.append(
                Reference(
                    document,
                    (*where, kind_key),
                    kind.source.jobnet,
                    kind.source.unit,
                    earlier=kind.source.dates == "previous",
                )
            )
        sibling.kind = kind
        if kind is None:
            return []
        units = [Unit(path, kind, timeout=timeout, **extra), *inside]
        return (
            self._for_each(document, sibling, units, self._count - before)
            if "for_each" in keys
            else units
        )

    def _for_each(
        self, document: Document, sibling: Sibling, body: list[Unit], spent: int
    ) -> list[Unit]:
        where, path, lists = (*sibling.where, "for_each"), body[0].path, sibling.keys["for_each"]
        if len(lists) != 1 or sibling.keys.keys() & {"judge", "any_of", "end"}:
            document.complain(
                where,
                'for_each takes one variable, as in { STORE = ["001", "002"] }, on a unit that works',
            )
            return body
        ((variable, values),) = lists.items()
        depth = max(unit.path.count("/") for unit in body) + 1
        self._spend(document, where, len(values) * len(body) - spent, depth)
        if len(set(values)) < len(values):
            document.complain(where, "for_each lists a value twice, and each names a copy")
        if any("${" in value for value in values):
            document.complain(
                where, "for_each makes its copies when the file is read, so it takes no ${NAME}"
            )
        for unit in body:
            if isinstance(job := unit.kind, Job) and variable in job.env.keys() - names_in(
                job.env.get(variable, "")
            ):
                document.complain(
                    where,
                    f"the env of {unit.path} sets {variable}, so all copies would do the same",
                )
        sibling.kind = Nest()
        units = [Unit(path, sibling.kind)]
        for value in values:
            self._check_name(document, where, value)
            units.append(replace(body[0], path=f"{path}/{value}", each={variable: value}))
            units += (
                replace(unit, path=f"{path}/{value}{unit.path[len(path) :]}") for unit in body[1:]
            )
        return units

    def _include(
        self, document: Document, where: KeyPath, keys: UnitKeys, defaults: DefaultKeys, path: str
    ) -> tuple[Nest | None, dict[str, Any], list[Unit]]:
        file = Path(os.path.normpath(document.path.parent / Path(keys["include"]).expanduser()))
        ring = [self.files[0], *self._including]
        if not file.is_file():
            self.files.append(file)
            document.complain((*where, "include"), f'include: there is no file "{keys["include"]}"')
            return None, {}, []
        if any(map(file.samefile, ring)):
            names = " -> ".join(one.name for one in (*ring, file))
            document.complain((*where, "include"), f"the includes form a ring: {names}")
            return None, {}, []
        try:
            included, its = self._read_included(file)
        except BadDefinition as error:
            self.mistakes += error.mistakes
            return None, {}, []
        params = its.get("params", {})
        for name in keys.get("params", {}).keys() - params.keys():
            hint = did_you_mean(name, params) or f"; declare it under [params] in {file.name}"
            document.complain(
                (*where, "params", name), f'{file.name} has no parameter "{name}"{hint}'
            )
        check_job_keys(document, (*where, "defaults"), keys.get("defaults", {}), self.common)
        chain = keys.get("chain", its.get("chain", False))
        self._including.append(file)
        outer = kinds.overlay(defaults, keys.get("defaults", {}))
        inside = self.contents(included, (), its | {"chain": chain}, outer, f"{path}/")
        self._including.pop()
        params = {name: literal(value) for name, value in params.items()} | _templates(
            document, where, keys
        )
        return Nest(chain), given(its, "description") | {"params": params}, inside

    def _read_included(self, file: Path) -> tuple[Document, JobnetKeys]:
        if file not in self._included:
            self.files.append(file)
            folder = os.path.relpath(file.parent, self.folder)
            document = Document(
                file, read_text(file), self.mistakes, "" if folder == "." else folder
            )
            keys = read_table(document, (), document.data, JobnetKeys)
            if folder != "." or file.name.startswith(
                ("_", ".")
            ):  # else it is a root jobnet as well
                for key in sorted(keys.keys() - _INCLUDED):
                    document.complain((key,), f'"{key}" has no effect in an included file')
            require_units(document)
            self._included[file] = document, keys
        return self._included[file]


def _templates(document: Document, where: KeyPath, keys: NestKeys) -> dict[str, str]:
    """The parameters that a nested jobnet is given."""
    for name, value in keys.get("params", {}).items():
        try:
            check_template(value)
        except UnusableValue as error:
            document.complain((*where, "params", name), f"params.{name}: {error}")
    return keys.get("params", {})


def require_units(document: Document) -> None:
    if not document.data.get("jobs") and document.data.keys() <= JobnetKeys.__annotations__.keys():
        document.complain(
            ("jobs",), 'this jobnet has no units; add [jobs.NAME] with run = "…" below it'
        )


def _wired(units: list[Unit], sibling: Sibling) -> list[Unit]:
    if units and sibling.kind:
        keys = sibling.keys
        links = {
            key: tuple(dict.fromkeys(names))
            for key, names in given(keys, "after", "recovers").items()
        }
        own = given(
            keys,
            "description",
            "hold",
            "deadline",
            "start_deadline",
            "days",
            "if_closed",
            "if_short",
        )
        units[0] = replace(
            units[0],
            kind=sibling.kind,
            recovery=sibling.recovery,
            route=sibling.route,
            **links,
            **own,
        )
    return units
