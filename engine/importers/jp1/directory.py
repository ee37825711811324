"""Which units of a file are carried over, and under what names."""

from collections import Counter
from collections.abc import Iterator

from engine.importers.conversion import Names
from engine.importers.jp1.units import Unit


def members(jobnet: Unit) -> list[Unit]:
    """All in it but its start condition."""
    return [unit for unit in jobnet.children.values() if unit.kind != "rc"]


def start_condition(root: Unit) -> Unit | None:
    return next(
        (unit for unit in root.children.values() if unit.kind == "rc" and unit.children), None
    )


def _roots(units: list[Unit]) -> Iterator[Unit]:
    for unit in units:
        if unit.is_jobnet:
            yield unit
        elif unit.kind == "g":
            yield from _roots(list(unit.children.values()))
        else:
            unit.needs_mending(
                "NOT IMPORTED: it is neither a group nor a jobnet, and lies in no jobnet"
            )


class Directory:
    def __init__(self, tops: list[Unit]) -> None:
        self.roots = list(_roots(tops))
        self._is_root = set(self.roots)
        self._by_path = {unit.path: unit for top in tops for unit in top.walk()}
        self._names: dict[Unit, str] = {}
        self._inside: dict[Unit, Names] = {}
        files, namesakes = Names(for_files=True), Counter(root.name for root in self.roots)
        for root in self.roots:
            self._name(
                root,
                files.claim(
                    root.name if namesakes[root.name] == 1 else root.path[1:].replace("/", ".")
                ),
            )

    def _name(self, unit: Unit, name: str) -> None:
        self._names[unit] = name
        if name != unit.name:
            unit.note(f"it is now named {name}")
        if unit.is_jobnet:
            self._inside[unit] = names = Names()
            for member in members(unit):
                self._name(member, names.claim(member.name))
        usable = start_condition(unit) if unit in self._is_root else None
        for child in unit.children.values():
            if not unit.is_jobnet:
                child.needs_mending("NOT IMPORTED: the unit around it is no jobnet")
            elif child.kind == "rc" and child.children and child is not usable:
                child.needs_mending(
                    "NOT IMPORTED: only a root jobnet has a start condition, and only one"
                )

    def name_of(self, unit: Unit) -> str:
        return self._names[unit]

    def names_in(self, jobnet: Unit) -> Names:
        """For the units that have to be added to it."""
        return self._inside[jobnet]

    def target_of(self, unit: Unit) -> str:
        """Empty for one that is not carried over."""
        if unit not in self._names:
            return ""
        return "/".join(
            reversed([self._names[one] for one in unit.lineage() if one in self._names])
        )

    def find(self, path: str, beside: Unit) -> Unit | None:
        """A full name starts at JP1's root, which may lie above all that was exported."""
        path = path.strip().rstrip("/")
        if ":/" in path:  # in a scheduler service, and the file does not say which is its own
            path = path.partition(":")[2]
        if not path.startswith("/"):
            return self._by_path.get(f"{beside.path.rpartition('/')[0]}/{path}")
        parts = path.split("/")[:100]
        tails = ("/" + "/".join(parts[skipped:]) for skipped in range(1, len(parts)))
        tail = next((tail for tail in tails if tail in self._by_path), "")
        if tail and tail != path:
            beside.note(f"{path} is taken to be this file's {tail}")
        return self._by_path.get(tail)
