"""What the Flow and Timeline panes share: the cursor's generation as a graph, one unit a line.

A line has the lanes, the unit's name, and then whatever the subclass puts beside it. The pane has
no cursor of its own: moving in it moves the tree's, so every action works here as it does there.

The lanes depend only on which units there are. They are laid out once, and again when a fan-out has
read its list, off the screen's thread. The statuses are filled in at each paint.
"""

from functools import partial
from typing import NamedTuple

from rich.cells import cell_len
from rich.style import Style
from rich.text import Text

from console.tui.data.feed import Feed
from console.tui.data.rows import ROOT, RowKey, Selection, shown_name, unit_at
from console.tui.panes import lanes
from console.tui.panes.base import Pane
from console.tui.panes.causes import group_lines
from console.tui.panes.lane_plan import Stroke
from console.tui.theme import Theme
from console.tui.widgets.canvas import clamp, highlighted
from console.tui.widgets.columns import FAINT_STATUSES
from console.tui.widgets.hints import Hint
from console.tui.widgets.tree import Tree
from engine.api.queries import GetEdges
from engine.api.views import Edge, GenerationView, UnitView
from engine.model.status import Status

_MARGIN = 2  # lines that stay in view beyond the cursor
_MIN_NAME_WIDTH = 8


class _Layout(NamedTuple):
    drawing: lanes.Drawing
    name_width: int  # of the longest name


class _Shape(NamedTuple):
    """A layout holds for as long as this stays the same."""

    generation_id: int
    units: str

    @classmethod
    def of(cls, view: GenerationView) -> "_Shape":
        return cls(view.id, view.shape)


class _Widths(NamedTuple):
    lanes: int
    name: int
    beside: int


def _indented_name(unit: UnitView | None) -> str:
    if unit is None:
        return "(start)"
    return "  " * unit.path.count("/") + shown_name(unit)


def _lay_out(generation: GenerationView, edges: list[Edge]) -> _Layout:
    paths = ["", *(unit.path for unit in generation.units)]
    name_width = max(cell_len(_indented_name(unit)) for unit in (None, *generation.units))
    return _Layout(lanes.draw(paths, edges), name_width)


class GraphPane(Pane):
    SHARES_CURSOR = True
    HEADING_LINES = 0

    def __init__(self, feed: Feed, theme: Theme, tree: Tree) -> None:
        super().__init__(feed, theme, tree)
        self.generation_key: RowKey | None = None
        self._shape: _Shape | None = None  # that of the layout, or of the one that is being made
        self._graph: _Layout | None = None
        self._top = 0
        # The cursor's line and the height when the pane last scrolled to it. Until either changes,
        # the wheel may scroll the cursor out of view.
        self._scrolled_for: tuple[int | None, int] | None = None

    def draw_heading(self, generation: GenerationView, width_beside: int) -> list[Text]:
        """The HEADING_LINES lines above the graph."""
        return []

    def draw_beside(self, generation: GenerationView, unit: UnitView | None, width: int) -> Text:
        """What stands beside a unit's name. Without a unit, the line is the root's."""
        raise NotImplementedError

    @property
    def page_height(self) -> int:
        return max(1, self.size.height - self.HEADING_LINES)

    @property
    def generation(self) -> GenerationView | None:
        """The generation to draw, once its units have come."""
        view = self._tracked_generation()
        if view and _Shape.of(view) == self._shape:
            return view
        return None

    @property
    def drawing(self) -> lanes.Drawing | None:
        return self._graph.drawing if self._graph else None

    @property
    def now(self) -> float:
        assert self.mirror.board
        return self.mirror.board.now

    def hints(self) -> list[Hint]:
        return [Hint("j k", "move", "j"), Hint("Enter", "its log"), Hint("a", "actions")]

    # Fetching.

    def show(self, selection: Selection | None) -> None:
        self.selection = selection
        self.generation_key = self.mirror.generation_meant(selection.key) if selection else None
        view = self._tracked_generation()
        if self.generation_key and view and _Shape.of(view) != self._shape:
            if self._shape is None or self._shape.generation_id != view.id:
                self._top = 0
            self._shape = _Shape.of(view)
            self._graph = None
            self.feed.ask(
                self.TITLE,
                GetEdges(self.generation_key.target),
                on_answer=partial(
                    self._take_edges, view, self.mirror.positions(self.generation_key)
                ),
                on_error=lambda _: self._ask_again(),
            )

    def _tracked_generation(self) -> GenerationView | None:
        view = self.mirror.with_units(self.generation_key) if self.generation_key else None
        return view if view and view.units else None

    def _ask_again(self) -> None:
        self._shape = None

    def _take_edges(
        self, view: GenerationView, positions: dict[int, int], edges: list[Edge]
    ) -> None:
        if not all(edge.source in positions and edge.target in positions for edge in edges):
            self._ask_again()  # the generation has other units by now
            return
        by_position = [
            Edge(positions[edge.source], positions[edge.target], edge.kind, edge.label)
            for edge in edges
        ]
        on_done = partial(self._take_layout, _Shape.of(view))
        self.feed.compute(partial(_lay_out, view, by_position), on_done)

    def _take_layout(self, shape: _Shape, layout: _Layout) -> None:
        if shape == self._shape:
            self._graph = layout
            self._scrolled_for = None

    def generations_to_track(self) -> dict[RowKey, list[int]]:
        if self.generation_key is None:
            return {}
        return {self.generation_key: self.units_in_view()}

    def units_in_view(self) -> list[int]:
        """Their indexes, by which the engine knows them."""
        generation = self.generation
        if generation is None:
            return [ROOT]
        positions = (line.unit for line in self._lines_in_view() if line.unit)
        return [ROOT, *(unit_at(generation, position).index for position in positions)]

    def position_of(self, unit: UnitView) -> int:
        """The drawing knows a unit by this."""
        assert self.generation_key
        return self.mirror.positions(self.generation_key)[unit.index]

    def _lines_in_view(self) -> list[lanes.Line]:
        if self.drawing is None:
            return []
        return self.drawing.lines[self._top : self._top + self.page_height]

    # What the operator does.

    def move(self, lines: int) -> None:
        """Move the cursor, and on past any lines that have no unit."""
        if self.drawing is None:
            return
        all_lines = self.drawing.lines
        cursor = self._cursor_line()
        if cursor is not None:
            aim = cursor + lines
        elif abs(lines) == 1:
            aim = self._top
        else:
            aim = lines
        aim = clamp(aim, 0, len(all_lines) - 1)

        candidates = all_lines[aim:]
        if lines <= 0:
            candidates = [*reversed(all_lines[: aim + 1]), *candidates]
        for line in candidates:
            if line.unit:
                self._go_to(line.unit)
                return

    def turn_wheel(self, lines: int) -> None:
        self._top += lines

    def click_at(self, x: int, y: int) -> None:
        in_view = self._lines_in_view()
        y -= self.HEADING_LINES
        if 0 <= y < len(in_view):
            self._go_to(in_view[y].unit)

    def _go_to(self, unit: int | None) -> None:
        generation = self.generation
        if unit and generation and self.generation_key:
            self.tree_view.go_to(self.generation_key.with_path(unit_at(generation, unit).path))
            self.selection = self.tree_view.selection

    def _cursor_line(self) -> int | None:
        if self.drawing and self.selection and self.selection.unit:
            return self.drawing.line_of.get(self.position_of(self.selection.unit))
        return None

    # Drawing.

    def lines(self) -> list[Text]:
        generation = self.generation
        if generation is None or self._graph is None:
            if self.selection and self.selection.members:
                return group_lines(self.selection, self.size.width, self.theme)
            if self._has_nothing_to_draw():
                return self.placeholder("There is no generation to draw yet. S starts one.")
            return []
        cursor = self._cursor_line()
        self._scroll_to_cursor(cursor, len(self._graph.drawing.lines))
        widths = self._share_width(self._graph)
        cursor_style = self.theme.resting_cursor if self.tree_view.has_keys else self.theme.cursor

        lines = self.draw_heading(generation, widths.beside)
        for y, line in enumerate(self._lines_in_view(), start=self._top):
            text = self._draw_line(line, generation, widths)
            if y == cursor:
                text = highlighted(text, self.size.width, cursor_style)
            lines.append(text)
        return lines

    def _has_nothing_to_draw(self) -> bool:
        """Whether no graph will come, as opposed to one being on its way."""
        if self.selection is None:
            return False
        selected = self.selection.generation
        return self.generation_key is None or (selected is not None and selected.monitor)

    def _scroll_to_cursor(self, cursor: int | None, line_count: int) -> None:
        height = self.page_height
        if cursor is not None and self._scrolled_for != (cursor, height):
            margin = min(_MARGIN, (height - 1) // 2)
            self._top = clamp(self._top, cursor + margin - height + 1, cursor - margin)
        self._top = clamp(self._top, 0, line_count - height)
        self._scrolled_for = (cursor, height)

    def _share_width(self, layout: _Layout) -> _Widths:
        """The lanes get at most a third of the width, and the names two fifths of the rest."""
        width = self.size.width
        lanes_width = min(layout.drawing.width, width // 3) + 1
        name_width = min(layout.name_width, max(_MIN_NAME_WIDTH, (width - lanes_width) * 2 // 5))
        return _Widths(lanes_width, name_width, beside=width - lanes_width - name_width - 1)

    def _draw_line(self, line: lanes.Line, generation: GenerationView, widths: _Widths) -> Text:
        theme = self.theme
        unit = unit_at(generation, line.unit) if line.unit else None
        text = self._draw_lanes(line, (unit or generation).status, widths.lanes)
        if line.unit is None:
            return text
        is_faint = unit is None or unit.status in FAINT_STATUSES
        name = theme.fit(_indented_name(unit), widths.name)
        text.append(name + " ", theme.dim if is_faint else theme.plain)
        return text + self.draw_beside(generation, unit, widths.beside)

    def _draw_lanes(self, line: lanes.Line, status: Status, width: int) -> Text:
        theme = self.theme
        text = Text()
        for cell in line.cells[: width - 1]:
            if cell.character == lanes.NODE:
                text.append(theme.status_symbol(status), theme.status_style(status) + theme.bold)
            else:
                text.append(theme.glyphs(cell.character), self._stroke_style(cell.stroke))
        text.pad_right(width - len(text))
        return text

    def _stroke_style(self, stroke: Stroke) -> Style:
        match stroke:
            case Stroke.PLAIN:
                return self.theme.dim
            case Stroke.BRANCH:
                return self.theme.branch
            case Stroke.RECOVERY:
                return self.theme.caution
