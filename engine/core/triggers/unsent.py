"""Keeps the initiations for other hosts that have not been answered, each under its request id.

A link that stays cut lets thousands pile up. So each is a row of its own, and is filed under what
it waits for: the start of its set while it is joining, and then the line for its jobnet.
"""

from collections import deque

from engine.core.history import History
from engine.core.world import World
from engine.model.state import Outgoing


class Unsent:
    def __init__(self, history: History, world: World) -> None:
        self._world = world
        self.entries: dict[str, Outgoing] = {}
        self._joining: dict[int, list[str]] = {}  # by the start of their set
        self._lines: dict[str, deque[str]] = {}  # by the jobnet, with its host
        self._last_turn = 0
        stored = history.outgoing()
        for key in sorted(stored, key=lambda key: stored[key].turn):
            self._file(key, stored[key])

    def _file(self, key: str, entry: Outgoing) -> None:
        self.entries[key] = entry
        if entry.joining:
            self._joining.setdefault(entry.set_start, []).append(key)
        else:
            self._lines.setdefault(entry.member, deque()).append(key)
            self._last_turn = entry.turn

    def joining(self, set_start: int) -> list[str]:
        return list(self._joining.get(set_start, ()))

    def first_for(self, member: str) -> str | None:
        """The one whose turn it is, of those for one jobnet."""
        return self._lines[member][0] if member in self._lines else None

    def firsts(self) -> list[str]:
        return [line[0] for line in self._lines.values()]

    def add(self, key: str, entry: Outgoing) -> None:
        self._file(key, entry)
        self.edit(key)

    def edit(self, key: str) -> Outgoing:
        """The only way to an entry that may be changed: it has that entry stored."""
        entry = self._world.changes.outgoing[key] = self.entries[key]
        return entry

    def put_in_line(self, key: str) -> None:
        """It is joining no more."""
        entry = self.remove(key)
        entry.joining = False
        entry.turn = self._last_turn + 1
        self.add(key, entry)

    def remove(self, key: str) -> Outgoing:
        entry = self.entries.pop(key)
        self._world.changes.outgoing[key] = None
        if entry.joining:
            self._joining[entry.set_start].remove(key)
            if not self._joining[entry.set_start]:
                del self._joining[entry.set_start]
        else:
            self._lines[entry.member].remove(key)
            if not self._lines[entry.member]:
                del self._lines[entry.member]
        return entry
