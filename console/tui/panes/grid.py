"""The Grid pane: one jobnet's units by its last generations, each with its result and duration.

Above each column stands a bar for the generation's own duration, so that a trend shows at a glance.
The engine is asked only for the rows around those in view, and only when the jobnet has changed.
"""

from functools import partial

from rich.text import Text

from console import wording
from console.tui.data.feed import Feed
from console.tui.data.rows import ENGINE, RowKey, Selection
from console.tui.panes import grid_cells
from console.tui.panes.base import SurveyPane, Throttle
from console.tui.panes.grid_cells import CELL_WIDTH, GridLine
from console.tui.theme import Theme
from console.tui.widgets.canvas import clamp, styled
from console.tui.widgets.hints import Hint
from console.tui.widgets.tree import Tree
from engine.api.past_queries import GetGrid
from engine.api.past_views import Grid
from engine.api.views import JobnetView
from engine.model.durations import format_duration
from engine.model.errors import JobnetError

_COLUMNS_AT_A_TIME = 34
_ROWS_AT_A_TIME = 50
_MAX_NAME_WIDTH = 24
_MIN_HEIGHT_FOR_TALL_BARS = 18
_TALL_BARS = 3  # lines
_LARGE = 500  # units
# In seconds.
_REFRESH = 1.0
_REFRESH_WHEN_LARGE = 5.0

_WHOLE = 0  # the position of the line for whole generations; the units' count from 1


class GridPane(SurveyPane):
    TITLE = "Grid"

    def __init__(self, feed: Feed, theme: Theme, tree: Tree) -> None:
        super().__init__(feed, theme, tree)
        self._open(ENGINE)

    def _open(self, jobnet: str) -> None:
        self._jobnet = jobnet
        self._grid: Grid | None = None
        self._error = ""
        self._lines: dict[int, GridLine] = {}  # by position; only those that were asked for
        self._asked: GetGrid | None = None
        self._asked_about: JobnetView | None = None
        self._count = _COLUMNS_AT_A_TIME
        # The cursor. Without a generation, it stays with the newest.
        self._position = _WHOLE
        self._generation: int | None = None
        self._wanted_path = ""  # it goes there when the lines have come
        self._top = 0  # how many units are above the view
        self._hidden_on_right = 0
        self._drawn: list[Text] = []
        self._drawn_from: object = None

    @property
    def _bar_height(self) -> int:
        return _TALL_BARS if self.size.height >= _MIN_HEIGHT_FOR_TALL_BARS else 1

    @property
    def _heading_height(self) -> int:
        """The title, the bars, the dates, and the line for whole generations."""
        return self._bar_height + 3

    @property
    def page_height(self) -> int:
        return max(1, self.size.height - self._heading_height)

    def hints(self) -> list[Hint]:
        return [Hint("Enter", "its log"), Hint("h j k l", "move", "j"), Hint("c", "copy")]

    # Fetching.

    def show(self, selection: Selection | None) -> None:
        if selection and (self.selection is None or selection.key != self.selection.key):
            self._follow(selection.key)
        self.selection = selection
        if selection is None or self._jobnet == ENGINE:
            return
        self._scroll()
        first_row = max(0, self._top // _ROWS_AT_A_TIME - 1) * _ROWS_AT_A_TIME
        rows = 2 * _ROWS_AT_A_TIME + self.page_height
        query = GetGrid(self._jobnet, self._count, first_row=first_row, rows=rows)
        if query == self._asked and selection.jobnet is self._asked_about:
            return  # the engine sends a jobnet's view anew whenever it may have changed
        is_large = self._grid is not None and self._grid.size >= _LARGE
        if self.throttle.is_due(query, every=_REFRESH_WHEN_LARGE if is_large else _REFRESH):
            self._asked = query
            self._asked_about = selection.jobnet
            self.feed.ask(
                "grid", query, partial(self._take_grid, query), partial(self._take_error, query)
            )

    def _follow(self, key: RowKey) -> None:
        """Put the cursor where the tree's has gone."""
        if key.jobnet != self._jobnet:
            self._open(key.jobnet)
            self.throttle = Throttle()
        self._generation = key.generation or None
        self._position = _WHOLE
        self._wanted_path = key.path
        self._find_wanted_path()

    def _take_grid(self, query: GetGrid, grid: Grid) -> None:
        if query.jobnet != self._jobnet:
            return
        line = self._lines.get(self._position)
        self._wanted_path = self._wanted_path or (line.path if line else "")
        self._grid = grid
        self._error = ""
        rows = enumerate(grid.rows, start=query.first_row + 1)
        self._lines = {position: GridLine.of(row.path, row.cells) for position, row in rows}
        self._lines[_WHOLE] = GridLine.of_generations(grid.generations)
        self._find_wanted_path()
        self._wanted_path = ""

    def _find_wanted_path(self) -> None:
        for position, line in self._lines.items():
            if self._wanted_path and line.path == self._wanted_path:
                self._position = position
                self._wanted_path = ""

    def _take_error(self, query: GetGrid, error: JobnetError) -> None:
        if query.jobnet == self._jobnet:
            self._error = str(error)
            self._asked = None  # so that it is asked again

    # The cursor.

    @property
    def _numbers(self) -> list[int]:
        return [view.generation for view in self._grid.generations] if self._grid else []

    @property
    def _column(self) -> int:
        numbers = self._numbers
        return numbers.index(self._generation) if self._generation in numbers else len(numbers) - 1

    def move(self, lines: int) -> None:
        if self._grid:
            self._position = clamp(self._position + lines, _WHOLE, self._grid.size)

    def move_sideways(self, step: int) -> None:
        self._choose_column(self._column + step)

    def _choose_column(self, column: int) -> None:
        numbers = self._numbers
        if not (self._grid and numbers):
            return
        self._generation = None if column >= len(numbers) - 1 else numbers[max(0, column)]
        if column <= 0 and self._grid.more and len(numbers) == self._count:
            self._count += _COLUMNS_AT_A_TIME

    def click_at(self, x: int, y: int) -> None:
        if not self._numbers:
            return
        below_heading = y - self._heading_height
        self._position = self._top + below_heading + 1 if below_heading >= 0 else _WHOLE
        self.move(0)
        if x > self._name_width:
            self._choose_column(self._columns().start + (x - self._name_width) // CELL_WIDTH)

    def destination(self) -> RowKey | None:
        line = self._lines.get(self._position)
        if line is None or not self._numbers:
            return None
        has_unit = line.cells[self._column] is not None
        return RowKey(self._jobnet, self._numbers[self._column], line.path if has_unit else "")

    def _scroll(self) -> None:
        if self._grid is None:
            return
        self.move(0)
        height = self.page_height
        self._top = clamp(self._top, self._position - height, self._position - 1)
        self._top = clamp(self._top, 0, self._grid.size - height)
        from_right = len(self._numbers) - 1 - self._column
        room = self._room_for_columns
        self._hidden_on_right = clamp(self._hidden_on_right, from_right - room + 1, from_right)
        self._hidden_on_right = clamp(self._hidden_on_right, 0, len(self._numbers) - room)

    @property
    def _name_width(self) -> int:
        longest = max(line.name_width for line in self._lines.values())
        return min(longest, _MAX_NAME_WIDTH, self.size.width // 3) + 1

    @property
    def _room_for_columns(self) -> int:
        return max(1, (self.size.width - self._name_width) // CELL_WIDTH)

    def _columns(self) -> range:
        end = len(self._numbers) - self._hidden_on_right
        return range(max(0, end - self._room_for_columns), end)

    # Drawing.

    def lines(self) -> list[Text]:
        if self.selection and self._jobnet == ENGINE:
            return self.placeholder("The grid is of one jobnet. Choose one in the tree first.")
        grid = self._grid
        if grid is None:
            return self.placeholder(self._error)
        if not grid.generations:
            return self.placeholder(f"{self._jobnet} has not run yet.")
        self._scroll()
        cursor = (self._position, self._column)
        looks = (self.size, self.has_keys, self.theme.dark)
        inputs = (self._lines, self._top, self._columns(), cursor, looks)
        if inputs != self._drawn_from:
            self._drawn = self._draw(grid)
            self._drawn_from = inputs
        return self._drawn

    def _draw(self, grid: Grid) -> list[Text]:
        theme = self.theme
        columns = self._columns()
        indent = Text(" " * self._name_width)
        shown = [grid.generations[column] for column in columns]
        lines = [self._draw_title(grid)]
        lines += (indent + bars for bars in grid_cells.draw_bars(shown, self._bar_height, theme))
        lines.append(self._draw_edge(grid, columns) + grid_cells.draw_labels(shown, theme))

        last = min(grid.size, self._top + self.page_height)
        for position in (_WHOLE, *range(self._top + 1, last + 1)):
            line = self._lines.get(position)
            lines.append(self._draw_line(line, position, columns) if line else Text())
        return lines

    def _draw_edge(self, grid: Grid, columns: range) -> Text:
        """Says beside the dates that there are older ones."""
        sign = "< older " if columns.start > 0 or grid.more else ""
        return styled(sign.rjust(self._name_width)[: self._name_width], self.theme.dim)

    def _draw_line(self, line: GridLine, position: int, columns: range) -> Text:
        theme = self.theme
        has_cursor = position == self._position
        name = theme.fit(line.name, self._name_width - 1) + " "
        text = styled(name, theme.key if has_cursor else theme.plain)
        for column in columns:
            cell = line.draw_cell(column, theme)
            if has_cursor and column == self._column:
                cell.stylize(self.cursor_style)
            text += cell
        return text

    def _draw_title(self, grid: Grid) -> Text:
        """All that is known of the cursor's cell."""
        theme = self.theme
        width = self.size.width
        generation = grid.generations[self._column]
        line = self._lines.get(self._position) or self._lines[_WHOLE]
        cell = line.cells[self._column]
        title = styled(theme.clip(generation.target(line.path), width // 2) + " ", theme.accent)
        if cell is None:
            return title + styled("has no such unit", theme.dim)
        title.append(theme.status_label(cell.status), theme.status_style(cell.status))

        facts = []
        if cell.took is not None:
            facts.append(f"took {format_duration(cell.took)}")
        if line.usual is not None:
            facts.append(f"usually {format_duration(line.usual)}")
        if cell.attempts > 1:
            facts.append(wording.counted(cell.attempts, "attempt"))
        if cell.late:
            facts.append("LATE")
        if not line.path and generation.reruns:
            facts.append(wording.counted(generation.reruns, "rerun"))
        title.append(theme.clip(f"  {'; '.join(facts)}", width - title.cell_len))
        return title
