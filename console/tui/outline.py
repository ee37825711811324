"""What the tree shows: the rows that the views, the folds and the filter add up to. It knows nothing of widgets."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby

from console.tui.feed import Update
from console.tui.rows import ERROR, NESTS, NEXT, OLDER, Key, Row, Selection, Sieve
from engine.api.views import Board, GenerationView, JobnetView, UnitView

_LINGER = 5.0  # a generation that has ended well stays unfolded for so long


class Outline:
    def __init__(self) -> None:
        self.board: Board | None = None
        self.jobnets: dict[str, JobnetView] = {}
        self.rows: list[Row] = []
        self.position: dict[Key, int] = {}
        self.sieve = Sieve()
        self._listed: dict[str, dict[Key, GenerationView]] = {}
        self._detailed: dict[
            Key, GenerationView
        ] = {}  # those that the feed keeps current, with all their units
        self._folds: dict[Key, bool] = {}  # the operator's
        self._sifted_folds: dict[Key, bool] = {}  # the same, which last only as long as the sieve
        self._offered: set[Key] = (
            set()
        )  # the generations that were unfolded for the operator, and their jobnets
        self._unit_rows: dict[Key, list[Row]] = {}

    def apply(self, update: Update, cursor: Key | None, is_calm: bool) -> None:
        """`is_calm` if no key has been pressed lately, so that rows can fold without moving under the operator."""
        board, offered, reshaped = update.board, set(self._offered), False
        self.board = board
        for view in board.jobnets:
            reshaped |= self._take_jobnet(view, cursor)
        if board.names is not None and board.names != list(self.jobnets):
            self.jobnets = {
                name: self.jobnets[name] for name in board.names if name in self.jobnets
            }
            reshaped = True
        for key in [key for key in self._detailed if key.target not in update.kept]:
            del self._detailed[key]
            reshaped |= self._unit_rows.pop(key, None) is not None
        for target, fresh in update.generations.items():
            name, _, which = target.partition("@")
            reshaped |= self._take_units(Key(name, NEXT if which == "next" else int(which)), fresh)
        self._withdraw(cursor, is_calm)
        if (
            reshaped
            or offered != self._offered
            or (self.sieve and board.jobnets and board.names is not None)
        ):
            self._reshape()

    def _take_jobnet(self, view: JobnetView, cursor: Key | None) -> bool:
        name, coming, old = view.name, view.coming, self.jobnets.get(view.name)
        assert self.board
        ahead = (
            {Key(name, NEXT): coming}
            if coming and coming.scheduled and coming.planned > self.board.now
            else {}
        )
        rest = [one for one in view.generations if not (ahead and coming and one.id == coming.id)]
        before, self.jobnets[name] = list(self._listed.get(name, ())), view
        self._listed[name] = ahead | {Key(name, one.generation): one for one in rest}
        if (latest := view.latest) and (key := Key(name, latest.generation)) in self._listed[name]:
            is_new = (
                old is not None
                and key not in before
                and cursor is not None
                and cursor.jobnet == name
            )
            if latest.problem or not latest.has_ended or is_new:
                self._offered |= {key, Key(name)}
        return (
            old is None
            or before != list(self._listed[name])
            or (old.error, old.more) != (view.error, view.more)
        )

    def _take_units(self, key: Key, fresh: GenerationView) -> bool:
        known, is_new = self._detailed.get(key), False
        if len(fresh.units) == fresh.size:
            is_new = known is None or known.definition != fresh.definition
        elif known is None:
            return False
        else:
            for unit in fresh.units:
                known.units[unit.index - 1] = unit
            fresh.units = known.units
        self._detailed[key] = fresh
        if key in self._listed.get(key.jobnet, ()):
            self._listed[key.jobnet][key] = fresh
        if is_new or self.sieve:
            self._unit_rows.pop(key, None)
        return is_new or bool(self.sieve)

    def _withdraw(self, cursor: Key | None, is_calm: bool) -> None:
        """Fold what no longer needs a look, but never under the cursor."""
        assert self.board
        for key in [key for key in self._offered if key.generation is not None]:
            latest = self.jobnets[key.jobnet].latest if key.jobnet in self.jobnets else None
            is_near = cursor is not None and cursor.jobnet == key.jobnet
            if latest and latest.generation == key.generation:
                is_over = (
                    not latest.problem
                    and self.board.now - (latest.ended or self.board.now) > _LINGER
                )
                if is_over and is_calm and not is_near:
                    self._offered -= {key, Key(key.jobnet)}
            elif not (cursor and cursor.whole == key):
                self._offered.remove(key)

    def is_open(self, key: Key) -> bool:
        if (chosen := (self._sifted_folds if self.sieve else self._folds).get(key)) is not None:
            return chosen
        if key.unit or (self.sieve and self._is_sought(key)):
            return True
        usual = key in self._offered or (
            key.generation is None and bool(self.jobnets[key.jobnet].error)
        )
        return self._folds.get(key, usual)

    def _is_sought(self, key: Key) -> bool:
        """Whether the sieve unfolds it."""
        sieve, listed = self.sieve, self._listed[key.jobnet]
        if key.generation is None:
            return sieve.problems_only or not sieve.names(key.jobnet)
        if sieve.problems_only:
            return key == next(
                (one for one, view in listed.items() if view.problem or view.at_risk), None
            )
        return not sieve.names(key.jobnet) and key == self.generation_meant(Key(key.jobnet))

    def generation_meant(self, key: Key) -> Key | None:
        """The row's own; for a jobnet, its latest, else its coming one."""
        listed, latest = self._listed[key.jobnet], self.jobnets[key.jobnet].latest
        options = (
            key.whole,
            Key(key.jobnet, latest.generation if latest else NEXT),
            Key(key.jobnet, NEXT),
        )
        return next((one for one in options if one in listed), None)

    def fold(self, key: Key, is_open: bool) -> None:
        (self._sifted_folds if self.sieve else self._folds)[key] = is_open
        if key.unit:
            self._unit_rows.pop(key.whole, None)
        self._reshape()

    def unfold_to(self, key: Key) -> None:
        while key.parent and key.jobnet in self.jobnets:
            if not self.is_open(key := key.parent):
                self.fold(key, True)

    def sift(self, sieve: Sieve) -> None:
        self.sieve, self._sifted_folds, self._unit_rows = sieve, {}, {}
        self._reshape()

    def _reshape(self) -> None:
        self.rows = []
        for name in self.jobnets:
            self.rows += self._rows_of(name)
        self.position = {row.key: position for position, row in enumerate(self.rows)}

    def _rows_of(self, name: str) -> list[Row]:
        key, view, sieve = Key(name), self.jobnets[name], self.sieve
        shows_error = bool(view.error) and sieve.names(name)
        inner = [Row(Key(name, extra=ERROR), 1, None)] * shows_error
        is_open = self.is_open(key) if self._listed[name] or view.error else None
        for one, generation in self._listed[name].items() if is_open or sieve else ():
            unfolded = None if generation.monitor else self.is_open(one)
            units = self._units_of(one) if unfolded and one in self._detailed else []
            may_match = (
                name in sieve.with_unit and one not in self._detailed and self._is_sought(one)
            )
            if units or may_match or sieve.passes(name, generation):
                inner += [Row(one, 1, unfolded), *units]
        is_named = not sieve.problems_only and (sieve.names(name) or name in sieve.with_unit)
        if view.more and is_named and sieve.names(name):
            inner.append(Row(Key(name, extra=OLDER), 1, None))
        return [Row(key, 0, is_open), *(inner if is_open else ())] if inner or is_named else []

    def _units_of(self, generation: Key) -> list[Row]:
        if generation not in self._unit_rows:
            self._unit_rows[generation] = list(self._unfold_units(generation))
        return self._unit_rows[generation]

    def _unfold_units(self, generation: Key) -> Iterator[Row]:
        name, number, units, hidden = (
            generation.jobnet,
            generation.generation,
            self.units(generation),
            "\0",
        )
        if self.sieve:
            kept = {unit.path for unit in units if self.sieve.passes(f"{name}/{unit.path}", unit)}
            for unit in reversed(units):  # with what holds them
                if unit.path in kept:
                    kept.add(unit.path.rpartition("/")[0])
            units = [unit for unit in units if unit.path in kept]
        for unit in units:
            if not unit.path.startswith(hidden):
                key = Key(name, number, unit.path)
                is_open = self.is_open(key) if unit.kind in NESTS else None
                hidden = f"{unit.path}/" if is_open is False else hidden
                yield Row(key, 2 + unit.path.count("/"), is_open, unit.index)

    def detailed(self, generation: Key) -> GenerationView | None:
        return self._detailed.get(generation)

    def units(self, generation: Key) -> list[UnitView]:
        return view.units if (view := self._detailed.get(generation)) else []

    def select(self, row: Row) -> Selection:
        key, jobnet = row.key, self.jobnets[row.key.jobnet]
        if key.generation is None:
            return Selection(key, jobnet, None if key.extra else jobnet.latest or jobnet.monitor)
        unit = self._detailed[key.whole].units[row.unit - 1] if row.unit else None
        return Selection(key, jobnet, self._listed[key.jobnet][key.whole], unit)

    def problems(self) -> Iterator[tuple[tuple[int, int, int], Key]]:
        """Folded or not, each with its `place`. A generation stands for its units until those are known."""
        for at, (name, view) in enumerate(self.jobnets.items()):
            if view.error:
                yield (at, 1, 0), Key(name, extra=ERROR)
            for nth, (key, generation) in enumerate(self._listed[name].items(), 2):
                if generation.problem or generation.at_risk:
                    units = [unit for unit in self.units(key) if unit.problem]
                    yield from (
                        ((at, nth, unit.index), key._replace(unit=unit.path)) for unit in units
                    )
                    yield from [((at, nth, 0), key)] * (not units)

    def place(self, row: Row) -> tuple[int, int, int]:
        """Its order in the tree."""
        key, listed = row.key, list(self._listed[row.key.jobnet])
        extras = {"": 0, ERROR: 1, OLDER: len(listed) + 2}
        nth = extras[key.extra] if key.generation is None else listed.index(key.whole) + 2
        return list(self.jobnets).index(key.jobnet), nth, row.unit

    def wanted(self, visible: list[Row]) -> defaultdict[str, list[int]]:
        """What the feed must keep current: generations by target, with the units that are in view."""
        wanted = defaultdict[str, list[int]](list)
        for name in self.jobnets:
            if self.is_open(Key(name)) and (
                Key(name) in self.position or Key(name) in self._offered
            ):
                wanted |= {key.target: [] for key in self._listed[name] if self.is_open(key)}
        for generation, rows in groupby(visible, lambda row: row.key.whole):
            if generation.generation is not None and generation.target in wanted:
                wanted[generation.target] += (row.unit for row in rows)
        return wanted
