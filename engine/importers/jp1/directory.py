"""Decides which units of a file are carried over and under what names, and finds them by path.

All names are given before any unit is converted, since a unit may wait for one further down.
"""

from collections import Counter
from collections.abc import Iterable, Iterator

from engine.importers.jp1.units import GROUP, START_CONDITION, Unit
from engine.importers.names import Names

_MAX_PATH_PARTS = 100  # Far more than units can nest; it bounds the search in `find`.


def members(jobnet: Unit) -> list[Unit]:
    """Return the units in a jobnet, less its start condition."""
    return [unit for unit in jobnet.children.values() if unit.kind != START_CONDITION]


def start_condition(root: Unit) -> Unit | None:
    """Return the start condition of a root jobnet, unless it has none or an empty one."""
    conditions = _start_conditions(root)
    return conditions[0] if conditions else None


def _start_conditions(jobnet: Unit) -> list[Unit]:
    children = jobnet.children.values()
    return [unit for unit in children if unit.kind == START_CONDITION and unit.children]


def _root_jobnets(units: Iterable[Unit]) -> Iterator[Unit]:
    for unit in units:
        if unit.is_jobnet:
            yield unit
        elif unit.kind == GROUP:
            yield from _root_jobnets(unit.children.values())
        else:
            unit.needs_mending(
                "NOT IMPORTED: it is neither a group nor a jobnet, and lies in no jobnet"
            )


class Directory:
    """The units of one file, by their paths in JP1 and by their names in jobnet."""

    def __init__(self, outermost: list[Unit]) -> None:
        self.roots = list(_root_jobnets(outermost))
        self._by_path: dict[str, Unit] = {}
        self._names: dict[Unit, str] = {}
        self._names_inside: dict[Unit, Names] = {}
        for top in outermost:
            self._by_path.update((unit.path, unit) for unit in top.walk())

        file_names = Names(for_files=True)
        namesakes = Counter(root.name for root in self.roots)
        for root in self.roots:
            wanted = root.name
            if namesakes[root.name] > 1:
                wanted = root.path.removeprefix("/").replace("/", ".")
            self._give_name(root, file_names.claim(wanted), start_condition(root))

    def _give_name(self, unit: Unit, name: str, usable_condition: Unit | None = None) -> None:
        """Name a unit and all that is inside it, and report the children that get no name."""
        self._names[unit] = name
        if name != unit.name:
            unit.note(f"it is now named {name}")
        if not unit.is_jobnet:
            for child in unit.children.values():
                child.needs_mending("NOT IMPORTED: the unit around it is no jobnet")
            return

        names = Names()
        self._names_inside[unit] = names
        for member in members(unit):
            self._give_name(member, names.claim(member.name))
        for condition in _start_conditions(unit):
            if condition is not usable_condition:
                condition.needs_mending(
                    "NOT IMPORTED: only a root jobnet has a start condition, and only one"
                )

    def name_of(self, unit: Unit) -> str:
        return self._names[unit]

    def names_in(self, jobnet: Unit) -> Names:
        """Return the names in a jobnet, to claim more for the units that the import adds."""
        return self._names_inside[jobnet]

    def target_of(self, unit: Unit) -> str:
        """Return the unit as `wait_jobnet` names it, or nothing if it is not carried over."""
        if unit not in self._names:
            return ""
        names = [self._names[level] for level in unit.lineage() if level in self._names]
        return "/".join(reversed(names))

    def find(self, path: str, *, named_by: Unit) -> Unit | None:
        """Find the unit that a parameter of another one names."""
        path = path.strip().rstrip("/")
        if ":/" in path:  # A scheduler service is named, but the file does not name its own.
            path = path.partition(":")[2]
        if not path.startswith("/"):
            parent_path = named_by.path.rpartition("/")[0]
            return self._by_path.get(f"{parent_path}/{path}")

        # A full path starts at JP1's root, which may lie above all that was exported.
        parts = path.split("/")[:_MAX_PATH_PARTS]
        for skipped in range(1, len(parts)):
            tail = "/" + "/".join(parts[skipped:])
            if tail in self._by_path:
                if tail != path:
                    named_by.note(f"{path} is taken to be this file's {tail}")
                return self._by_path[tail]
        return None
