"""The Flow pane: the graph, with each unit's status, its edges' conditions, and its remark."""

from rich.text import Text

from console import wording
from console.tui.panes.graph import GraphPane
from console.tui.panes.lane_plan import Stroke
from console.tui.widgets.canvas import styled
from console.tui.widgets.cells import unit_why
from engine.api.views import GenerationView, UnitView

_STATUS_WIDTH = 10


class FlowPane(GraphPane):
    TITLE = "Flow"

    def draw_beside(self, generation: GenerationView, unit: UnitView | None, width: int) -> Text:
        theme = self.theme
        status = (unit or generation).status
        text = styled(f"{status:<{_STATUS_WIDTH}} ", theme.status_style(status))
        if unit is None:
            remark = wording.generation_remark(generation, self.now)
        else:
            remark = wording.joined(unit_why(unit))
            assert self.drawing
            for note in self.drawing.notes.get(self.position_of(unit), ()):
                style = theme.caution if note.stroke is Stroke.RECOVERY else theme.branch
                text.append(f"[{theme.clip(note.text, width)}] ", style)
        text.append(theme.clip(remark, width - text.cell_len), theme.dim)
        return text
