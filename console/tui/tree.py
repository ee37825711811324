"""The tree: its cursor and marks, and the rows in view, which are the only ones ever drawn."""

from collections.abc import Callable
from itertools import takewhile

from rich.text import Text
from textual.geometry import Region
from textual.strip import Strip

from console.tui.canvas import Canvas, highlighted
from console.tui.columns import Columns, cells_of, name_width
from console.tui.ink import Ink
from console.tui.outline import Outline
from console.tui.rows import Key, Row, Selection, Sieve
from engine.model.errors import Refusal

_MARGIN = 1  # rows that stay in view beyond the cursor


class Tree(Canvas):
    def __init__(self, outline: Outline, ink: Ink, if_empty: Callable[[int], list[Text]]) -> None:
        super().__init__(draw=if_empty)
        self.outline, self.ink = outline, ink
        self.cursor: Key | None = None
        self.marks: set[Key] = set()
        self.has_keys = True
        self.sought: Key | None = None  # where the cursor goes once that row has come
        self._seeks_problem = 0  # or to that generation's first problem, or with -1 to its last
        self._seeks_match = False  # or to the filter's first match
        self._at = self._top = 0
        self._under: tuple[Key | None, int] = (None, 0)
        self._drawn: dict[object, Text] = {}  # the lines in view, by all that they are made from
        self._names = 0  # the widest so far: a column that shrank again would make the rows jump

    @property
    def row(self) -> Row | None:
        return self.outline.rows[self._at] if self.outline.rows else None

    @property
    def selection(self) -> Selection | None:
        return self.outline.select(self.row) if self.row else None

    @property
    def chosen(self) -> list[Selection]:
        """What an action is for: the marked rows, else the cursor's."""
        outline = self.outline
        marked = [
            outline.select(outline.rows[at])
            for at in sorted(map(outline.position.__getitem__, self.marks))
        ]
        return marked or list(filter(None, [self.selection]))

    @property
    def room(self) -> int:
        return max(1, self.size.height - 1)

    @property
    def in_view(self) -> list[Row]:
        return self.outline.rows[self._top : self._top + self.room]

    def follow_cursor(self) -> None:
        """The cursor stays with its unit, on the same line of the screen; if that has gone, with what held it."""
        position = self.outline.position
        self.marks = {
            key for key in self.marks if key in position
        }  # nothing unseen is ever acted on
        if self.sought and self._seeks_problem and (units := self.outline.units(self.sought)):
            paths = [unit.path for unit in units if unit.problem][:: self._seeks_problem]
            self.reveal(self.sought._replace(unit=paths[0]) if paths else self.sought)
            return
        if (
            self._seeks_match
            and (found := next(filter(self._matches, range(len(position))), None)) is not None
        ):
            self._seeks_match, self.cursor = False, self.outline.rows[found].key
        key = self.sought or self.cursor
        if key in position and not self._seeks_problem:
            self.sought = None
        while key and key not in position:
            key = key.parent
        at = position[key] if key else self._at
        self._top += (at - self._at) * (self._top > 0)
        self._go(at)

    def _go(self, at: int) -> None:
        self._at = max(0, min(at, len(self.outline.rows) - 1))
        self.cursor = self.row.key if self.row else None

    def open_at(self, key: Key) -> None:
        """Before there are rows: this one is to have the cursor, at the top."""
        self.sought, self._top = key, 1
        self._at = self._top

    def reveal(self, key: Key, problem: int = 0) -> None:
        """Go to a row, unfolding what hides it."""
        self.outline.unfold_to(key._replace(unit=key.unit or "?") if problem else key)
        self.sought, self._seeks_problem, top = key, problem, self._top
        self.follow_cursor()
        self._top = top if top <= self._at < top + self.room else max(0, self._at - self.room // 2)

    def lines(self) -> list[Text]:
        outline, ink, width = self.outline, self.ink, self.size.width
        if not outline.rows or not outline.board:
            return super().lines()
        margin = min(_MARGIN, (self.room - 1) // 2)
        top = min(
            max(self._top, self._at + max(margin, self._unfolded()) - self.room + 1),
            self._at - margin,
        )
        self._top = max(0, min(top, len(outline.rows) - self.room))
        self._names = max(self._names, *map(name_width, self.in_view))
        columns = Columns(width, self._names, ink)
        heads = columns.heads()
        if (
            len(outline.rows) > self.room
            and heads.cell_len + len(place := f"{self._at + 1}/{len(outline.rows)}") < width
        ):
            heads.append(place.rjust(width - heads.cell_len - 1), ink.dim)
        lines, known, self._drawn = [heads] * (self.size.height > 1), self._drawn, {}
        for position, row in enumerate(self.in_view, self._top):
            gutter = "*" if row.key in self.marks else ">" if position == self._at else " "
            cells = cells_of(outline.select(row), outline.board, bool(row.is_open))
            cursor = (
                (ink.cursor if self.has_keys else ink.resting_cursor)
                if position == self._at
                else None
            )
            basis = (row, cells, gutter, cursor, width, self._names, ink.dark)
            if (line := known.get(basis)) is None:
                line = columns.row(row, cells, gutter)
                line = highlighted(line, width, cursor) if cursor else line
            self._drawn[basis] = line
            lines.append(line)
        return lines

    def render_lines(self, crop: Region) -> list[Strip]:
        """It has no border or padding, and Textual's pass for those would be a third of a scroll's cost."""
        return [self.render_line(y).crop(crop.x, crop.right) for y in crop.line_range]

    def _unfolded(self) -> int:
        """How many rows the cursor's has under it, if they have just grown: they are to come into view."""
        row, *below = self.outline.rows[self._at : self._at + self.room]
        count = len(list(takewhile(lambda one: one.depth > row.depth, below)))
        (key, before), self._under = self._under, (row.key, count)
        return count if key == row.key and count > before else 0

    def move(self, rows: int) -> None:
        self.sought, self._seeks_problem, self._seeks_match = None, 0, False
        self._top += rows * (abs(rows) >= self.room)
        self._go(self._at + rows)

    def set_open(self, is_open: bool) -> None:
        if self.cursor:
            self.move(0)
            self.outline.fold(self.cursor, is_open)
            self.follow_cursor()

    def step_aside(self, step: int) -> None:
        """Right unfolds, and then goes in. Left folds, and then goes out."""
        if self.row and self.row.is_open is (step < 0):
            self.set_open(step > 0)
        elif self.row and step > 0:
            self.move(bool(self.row.is_open))
        elif self.cursor and (parent := self.cursor.parent):
            self.move(self.outline.position[parent] - self._at)

    def point(self, x: int, y: int) -> bool:
        """Goes to the row there. Returns whether that is its fold's arrow."""
        if not (y and self._top + y - 1 < len(self.outline.rows)):
            return False
        self.move(self._top + y - 1 - self._at)
        assert self.row
        indent = Columns(self.size.width, self._names, self.ink).indent(self.row)
        return self.row.is_open is not None and 0 <= x - indent <= 2

    def toggle_mark(self) -> None:
        if self.cursor and not self.cursor.extra:
            self.marks ^= {self.cursor}

    def sift(self, sieve: Sieve) -> None:
        """Without a sieve, the cursor stays on what it had found."""
        self.move(0)
        self.outline.sift(sieve)
        for key in (*self.marks, self.cursor) if not sieve else ():
            if key:
                self.outline.unfold_to(key)
        self.follow_cursor()

    def seek_match(self) -> None:
        self._seeks_match = True
        self.follow_cursor()

    def find_next(self, step: int) -> None:
        """The filter's next match, else the next problem; round the end if need be."""
        outline, sieve = self.outline, self.outline.sieve
        if sieve.text:
            order = [
                *range(self._at + 1, len(outline.rows)),
                *range(min(self._at + 1, len(outline.rows))),
            ]
            at = next(
                (
                    at
                    for at in (order if step > 0 else [*order[-2::-1], *order[-1:]])
                    if self._matches(at)
                ),
                None,
            )
            if at is None:
                raise Refusal(f'nothing matches "{sieve.text}"')
            self.move(at - self._at)
            return
        stops = list(outline.problems())[::step]
        if not stops or not self.row:
            raise Refusal("there are no problems")
        here = outline.place(self.row)
        key = next(
            (key for place, key in stops if (place > here if step > 0 else place < here)),
            stops[0][1],
        )
        self.reveal(key, step * (not key.unit and not key.extra))

    def _matches(self, at: int) -> bool:
        """In itself, and not just by what is in or around it."""
        selection, sieve = self.outline.select(self.outline.rows[at]), self.outline.sieve
        key, subject = selection.key, selection.subject
        if selection.is_jobnet or subject is None:
            return not key.extra and sieve.names(key.jobnet)
        is_named = key.unit and sieve.names(f"{key.jobnet}/{key.unit}")
        return subject.status == sieve.text.lower() or bool(
            is_named and not sieve.names(f"{key.jobnet}/{key.unit}".rpartition("/")[0])
        )
