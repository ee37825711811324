"""Draws the parts of the Grid pane: its cells, and the bars and labels above its columns."""

from statistics import median
from typing import NamedTuple

from rich.cells import cell_len
from rich.text import Text

from console.tui.data.rows import unit_name
from console.tui.theme import Theme
from console.tui.widgets.canvas import clamp, styled
from engine.api.past_views import Cell
from engine.api.views import GenerationView
from engine.model.durations import DAY, HOUR, MINUTE
from engine.model.status import SUCCESSFUL, Status

CELL_WIDTH = 7  # a symbol, a duration, and a gap behind each

_DURATION_WIDTH = 4
_BAR_WIDTH = 5
_EIGHTHS = " ▁▂▃▄▅▆▇█"
_UNITS = {"s": 1, "m": MINUTE, "h": HOUR, "d": DAY}
_MOST_IN_A_UNIT = 99.5
_WHOLE_NUMBERS_FROM = 9.95
_MIN_RUNS_FOR_USUAL = 3
# A run is slow if it takes so many times as long as usual, and at least so many seconds more.
_SLOW_FACTOR = 1.5
_SLOW_MARGIN = 1.0


class GridLine(NamedTuple):
    """One unit, or the whole jobnet, across the generations."""

    path: str
    cells: list[Cell | None]
    usual: float | None  # the median of the runs that ended well

    @classmethod
    def of(cls, path: str, cells: list[Cell | None]) -> "GridLine":
        good = (cell for cell in cells if cell and cell.status in SUCCESSFUL)
        durations = [cell.took for cell in good if cell.took is not None]
        usual = median(durations) if len(durations) >= _MIN_RUNS_FOR_USUAL else None
        return cls(path, cells, usual)

    @classmethod
    def of_generations(cls, views: list[GenerationView]) -> "GridLine":
        return cls.of(
            "", [Cell(status=view.status, took=view.took, late=view.late) for view in views]
        )

    @property
    def name(self) -> str:
        if not self.path:
            return "(all)"
        return "  " * self.path.count("/") + unit_name(self.path)

    @property
    def name_width(self) -> int:
        return cell_len(self.name)

    def draw_cell(self, column: int, theme: Theme) -> Text:
        """A duration stands out if the run was slow or late, or needed several attempts."""
        cell = self.cells[column]
        if cell is None:
            return Text(" " * CELL_WIDTH)
        duration = ""
        if cell.took is not None and cell.status is not Status.BYPASSED:
            duration = short_duration(cell.took)
        stands_out = cell.late or cell.attempts > 1 or self._is_slow(cell)
        text = styled(f"{theme.status_symbol(cell.status)} ", theme.status_style(cell.status))
        style = theme.caution + theme.bold if stands_out else theme.dim
        text.append(duration.ljust(_DURATION_WIDTH) + " ", style)
        return text

    def _is_slow(self, cell: Cell) -> bool:
        if cell.took is None or self.usual is None:
            return False
        return cell.took > max(self.usual * _SLOW_FACTOR, self.usual + _SLOW_MARGIN)


def short_duration(seconds: float) -> str:
    """In at most four characters: "0.3s", "42s", "4.5m", "75m", "2.1h"."""
    fitting = (name for name, size in _UNITS.items() if seconds / size < _MOST_IN_A_UNIT)
    unit = next(fitting, "d")
    amount = seconds / _UNITS[unit]
    if amount < _WHOLE_NUMBERS_FROM:
        return f"{amount:.1f}{unit}"
    return f"{amount:.0f}{unit}"[-_DURATION_WIDTH:]


def draw_bars(views: list[GenerationView], height: int, theme: Theme) -> list[Text]:
    """The generations' durations as upright bars, of which the longest fills the height."""
    longest = max(view.took or 0.0 for view in views) or 1.0
    per_line = len(_EIGHTHS) - 1
    lines = []
    for level in reversed(range(height)):
        line = Text()
        for view in views:
            eighths = 0
            if view.took is not None:
                eighths = max(1, round(view.took / longest * height * per_line))
            block = theme.glyphs(_EIGHTHS[clamp(eighths - level * per_line, 0, per_line)])
            line.append((block * _BAR_WIDTH).ljust(CELL_WIDTH), theme.status_style(view.status))
        lines.append(line)
    return lines


def draw_labels(views: list[GenerationView], theme: Theme) -> Text:
    """The business dates; or, if most of those are the same, the generations' numbers."""
    labels = [f"{view.date:%m-%d}" for view in views]
    if len(set(labels)) * 2 <= len(labels):
        labels = [f"@{view.generation}"[-(CELL_WIDTH - 1) :] for view in views]
    return styled("".join(label.ljust(CELL_WIDTH) for label in labels), theme.dim)
