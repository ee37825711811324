"""What the tree shows: the rows that the views and the folds add up to. It knows nothing of widgets."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from engine.api.views import Board, GenerationView, JobnetView, UnitView
from engine.model.target import Target

NEXT = 0  # in place of a generation's number


class Key(NamedTuple):
    """Names a row for good, wherever it moves."""

    jobnet: str
    generation: int | None = None
    unit: str = ""
    is_error: bool = False

    @property
    def target(self) -> str:
        return str(Target(self.jobnet, "next" if self.generation == NEXT else self.generation, self.unit))

    @property
    def whole(self) -> "Key":
        return Key(self.jobnet, self.generation)

    @property
    def parent(self) -> "Key | None":
        if self.unit:
            return self._replace(unit=self.unit.rpartition("/")[0])
        return Key(self.jobnet) if self.generation is not None or self.is_error else None


class Row(NamedTuple):
    key: Key
    depth: int
    is_open: bool | None  # None if there is nothing to unfold
    unit: int = 0  # its index


@dataclass(frozen=True)
class Selection:
    """A row with its views. On a jobnet's row, the generation is the one that its bare name means."""

    key: Key
    jobnet: JobnetView
    generation: GenerationView | None
    unit: UnitView | None

    @property
    def is_jobnet(self) -> bool:
        return self.key.generation is None

    @property
    def target(self) -> str:
        """Always with an @, so that it stays the same whatever starts meanwhile."""
        if self.generation is None:
            return self.key.jobnet
        return str(Target(self.key.jobnet, self.generation.generation or "next", self.key.unit))

    @property
    def subject(self) -> UnitView | GenerationView | None:
        return self.unit or self.generation


class Outline:
    def __init__(self) -> None:
        self.board: Board | None = None
        self.jobnets: dict[str, JobnetView] = {}
        self.rows: list[Row] = []
        self.position: dict[Key, int] = {}
        self._generations: dict[Key, GenerationView] = {}
        self._detailed: dict[Key, GenerationView] = {}  # of the unfolded ones, with all units
        self._listed: dict[str, list[Key]] = {}
        self._chosen: dict[Key, bool] = {}  # the operator's folds
        self._offered: dict[str, Key] = {}  # the generation that was unfolded for the operator

    def apply(self, board: Board, generations: dict[str, GenerationView], cursor: Key | None) -> None:
        self.board, reshaped = board, False
        for view in board.jobnets:
            reshaped |= self._take_jobnet(view, cursor)
        if board.names is not None and board.names != list(self.jobnets):
            self.jobnets = {name: self.jobnets[name] for name in board.names if name in self.jobnets}
            reshaped = True
        for target, fresh in generations.items():
            name, _, which = target.partition("@")
            key = Key(name, NEXT if which == "next" else int(which))
            known = self._detailed.get(key)
            if len(fresh.units) == fresh.size:
                reshaped |= known is None or known.definition != fresh.definition
            elif known is None:
                continue
            else:
                for unit in fresh.units:
                    known.units[unit.index - 1] = unit
                fresh.units = known.units
            self._detailed[key] = fresh
            if key in self._generations:
                self._generations[key] = fresh
        if reshaped:
            self.reshape()

    def _take_jobnet(self, view: JobnetView, cursor: Key | None) -> bool:
        name, coming, old = view.name, view.coming, self.jobnets.get(view.name)
        assert self.board
        ahead = {NEXT: coming} if coming and coming.scheduled and coming.planned > self.board.now else {}
        listed = ahead | {
            one.generation: one for one in view.generations if not (ahead and coming and one.id == coming.id)
        }
        before, self._listed[name] = self._listed.get(name, []), [Key(name, number) for number in listed]
        for key in before:
            del self._generations[key]
        self._generations.update(zip(self._listed[name], listed.values(), strict=True))
        self.jobnets[name] = view
        latest, offered = view.latest, self._offered.get(name)
        if latest and (latest.problem or (not latest.has_ended and latest.generation in listed)):
            if offered and cursor and cursor.whole == offered:
                self._chosen.setdefault(offered, True)  # it must not fold away under the cursor
            self._offered[name] = Key(name, latest.generation)
        return (
            old is None
            or before != self._listed[name]
            or offered != self._offered.get(name)
            or bool(old.error) != bool(view.error)
        )

    def is_open(self, key: Key) -> bool:
        if key in self._chosen:
            return self._chosen[key]
        if key.generation is None:
            return key.jobnet in self._offered or bool(self.jobnets[key.jobnet].error)
        return bool(key.unit) or self._offered.get(key.jobnet) == key

    def fold(self, key: Key, is_open: bool) -> None:
        self._chosen[key] = is_open
        self.reshape()

    def reshape(self) -> None:
        self.rows = [row for name in self.jobnets for row in self._rows_of(name)]
        self.position = {row.key: position for position, row in enumerate(self.rows)}
        self._detailed = {
            key: view for key, view in self._detailed.items() if key in self.position and self.is_open(key)
        }

    def _rows_of(self, name: str) -> Iterator[Row]:
        key, error = Key(name), self.jobnets[name].error
        is_open = self.is_open(key) if self._listed[name] or error else None
        yield Row(key, 0, is_open)
        if not is_open:
            return
        if error:
            yield Row(Key(name, is_error=True), 1, None)
        for key in self._listed[name]:
            is_open = None if self._generations[key].monitor else self.is_open(key)
            yield Row(key, 1, is_open)
            if is_open and key in self._detailed:
                yield from self._units_of(key)

    def _units_of(self, generation: Key) -> Iterator[Row]:
        hidden = "\0"
        for unit in self._detailed[generation].units:
            if not unit.path.startswith(hidden):
                key = Key(generation.jobnet, generation.generation, unit.path)
                is_open = self.is_open(key) if unit.kind in ("jobnet", "chain") else None
                hidden = f"{unit.path}/" if is_open is False else hidden
                yield Row(key, 2 + unit.path.count("/"), is_open, unit.index)

    def select(self, row: Row) -> Selection:
        key, jobnet = row.key, self.jobnets[row.key.jobnet]
        if key.generation is None:
            return Selection(key, jobnet, jobnet.latest or jobnet.monitor, None)
        unit = self._detailed[key.whole].units[row.unit - 1] if row.unit else None
        return Selection(key, jobnet, self._generations[key.whole], unit)

    def wanted(self, visible: list[Row]) -> dict[str, tuple[int, ...]]:
        """What the feed must keep current."""
        wanted: dict[Key, list[int]] = {
            key: []
            for name, keys in self._listed.items()
            if Key(name) in self.position and self.is_open(Key(name))
            for key in keys
            if self.is_open(key)
        }
        for row in visible:
            if row.key.whole in wanted:
                wanted[row.key.whole].append(row.unit)
        return {key.target: tuple(units) for key, units in wanted.items()}
