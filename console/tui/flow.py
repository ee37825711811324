"""The Flow pane: the cursor's generation as a graph. Its cursor is the tree's."""

from functools import partial

from rich.cells import cell_len
from rich.text import Text

from console import wording
from console.tui import lanes
from console.tui.bars import Hint
from console.tui.canvas import highlighted, paragraphs
from console.tui.columns import unit_why
from console.tui.feed import Feed
from console.tui.ink import Ink
from console.tui.pane import Pane
from console.tui.rows import Key, Selection
from console.tui.tree import Tree
from engine.api.queries import GetEdges
from engine.api.views import Edge, GenerationView, UnitView
from engine.model.status import Status


def _label(unit: UnitView | None) -> str:
    return "  " * unit.path.count("/") + unit.path.rpartition("/")[2] if unit else "(start)"


class FlowPane(Pane):
    TITLE = "Flow"
    HINTS = [Hint("j k", "move", "j"), Hint("Enter", "its log"), Hint("a", "actions")]
    HEAD = 0  # lines above the graph

    def __init__(self, feed: Feed, ink: Ink, tree: Tree) -> None:
        super().__init__(feed, ink)
        self._tree = tree
        self._key: Key | None = None
        self._definition = ""  # that of the drawing, or of the one being made
        self._drawing: lanes.Drawing | None = None
        self._names = self._top = 0
        self._followed: object = None

    @property
    def room(self) -> int:
        return max(1, self.size.height - self.HEAD)

    @property
    def generation(self) -> GenerationView | None:
        view = self._tree.outline.detailed(self._key) if self._key else None
        return view if view and view.units and view.definition == self._definition else None

    @property
    def in_view(self) -> list[lanes.Line]:
        return self._drawing.lines[self._top : self._top + self.room] if self._drawing else []

    def show(self, selection: Selection | None) -> None:
        outline = self._tree.outline
        self.selection, self._key = (
            selection,
            outline.generation_meant(selection.key) if selection else None,
        )
        view = outline.detailed(self._key) if self._key else None
        if self._key and view and view.units and view.definition != self._definition:
            self._definition, self._drawing, self._top = view.definition, None, 0
            self.feed.ask(
                self.TITLE, GetEdges(self._key.target), partial(self._lay_out, view), self._forget
            )

    def _forget(self, _: str) -> None:
        self._definition = ""

    def _lay_out(self, view: GenerationView, edges: list[Edge]) -> None:
        def lay_out() -> tuple[lanes.Drawing, int]:
            names = max(cell_len(_label(unit)) for unit in (None, *view.units))
            return lanes.draw(["", *(unit.path for unit in view.units)], edges), names

        def take(result: tuple[lanes.Drawing, int]) -> None:
            if view.definition == self._definition:
                (self._drawing, self._names), self._followed = result, None

        if all(max(edge.source, edge.target) <= view.size for edge in edges):
            self.feed.work(lay_out, take)
        else:  # `@next` has had a new definition since
            self._forget("")

    def wanted(self) -> dict[str, list[int]]:
        return (
            {self._key.target: [0, *(line.unit for line in self.in_view if line.unit)]}
            if self._key
            else {}
        )

    @property
    def _cursor(self) -> int | None:
        unit = self.selection.unit if self.selection else None
        return self._drawing.line_of.get(unit.index) if unit and self._drawing else None

    def lines(self) -> list[Text]:
        view, drawing, ink, width = self.generation, self._drawing, self.ink, self.size.width
        if view is None or drawing is None:
            shown = self.selection.generation if self.selection else None
            is_void = self.selection and (self._key is None or (shown and shown.monitor))
            return paragraphs(
                "There is no generation to draw yet. S starts one." * bool(is_void), width, ink.dim
            )
        cursor = self._cursor
        if cursor is not None and self._followed != (cursor, self.room):
            margin = min(2, (self.room - 1) // 2)
            self._top = max(cursor - self.room + 1 + margin, min(self._top, cursor - margin))
        self._top, self._followed = (
            max(0, min(self._top, len(drawing.lines) - self.room)),
            (cursor, self.room),
        )
        gutter = min(drawing.width, width // 3) + 1
        names = min(self._names, max(8, (width - gutter) * 2 // 5))
        rest, lines = width - gutter - names - 1, []
        for at, line in enumerate(self.in_view, self._top):
            unit = view.units[line.unit - 1] if line.unit else None
            text = self._lanes(line, (unit or view).status, gutter)
            if line.unit is not None:
                faint = unit is None or unit.status in (Status.BYPASSED, Status.BLOCKED)
                text.append(ink.fit(_label(unit), names) + " ", ink.dim if faint else ink.plain)
                text += self.beside(view, unit, rest)
            style = ink.resting_cursor if self._tree.has_keys else ink.cursor
            lines.append(highlighted(text, width, style) if at == cursor else text)
        return [*(Text(" " * (width - rest)) + line for line in self.head(view, rest)), *lines]

    def _lanes(self, line: lanes.Line, status: Status, width: int) -> Text:
        ink, text = self.ink, Text()
        styles = {lanes.PLAIN: ink.dim, lanes.CHOICE: ink.choice, lanes.RECOVERY: ink.caution}
        for character, look in line.cells[: width - 1]:
            if character == lanes.NODE:
                text.append(ink.symbol(status), ink.of(status) + ink.bold)
            else:
                text.append(ink.draw(character), styles[look])
        return text + " " * (width - len(text))

    def head(self, view: GenerationView, width: int) -> list[Text]:
        return []

    def beside(self, view: GenerationView, unit: UnitView | None, width: int) -> Text:
        ink, status = self.ink, (unit or view).status
        assert self._drawing and self._tree.outline.board
        text = Text.assemble((f"{status:<10} ", ink.of(status)))
        for note, look in self._drawing.notes.get(unit.index, ()) if unit else ():
            text.append(
                f"[{ink.clip(note, width)}] ", ink.caution if look == lanes.RECOVERY else ink.choice
            )
        why = (
            unit_why(unit)
            if unit
            else wording.generation_remark(view, self._tree.outline.board.now)
        )
        text.append(ink.clip(why, width - text.cell_len), ink.dim)
        return text

    def move(self, lines: int) -> None:
        """From unit to unit."""
        if self._drawing:
            every, cursor = self._drawing.lines, self._cursor
            at = max(
                0,
                min(
                    self._top if cursor is None and abs(lines) == 1 else (cursor or 0) + lines,
                    len(every) - 1,
                ),
            )
            onward = (
                [*range(at, len(every))]
                if lines > 0
                else [*range(at, -1, -1), *range(at, len(every))]
            )
            self._choose(next((every[one].unit for one in onward if every[one].unit), None))

    def scroll_by(self, lines: int) -> None:
        self._top += lines

    def point(self, y: int) -> None:
        if 0 <= y - self.HEAD < len(self.in_view):
            self._choose(self.in_view[y - self.HEAD].unit)

    def _choose(self, unit: int | None) -> None:
        if unit and self._key and (view := self.generation):
            self._tree.reveal(self._key._replace(unit=view.units[unit - 1].path))
            self.selection = self._tree.selection
