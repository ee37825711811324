"""The list of panes.

To add one, subclass `Pane`, `ListPane` or `SurveyPane` and name it here. Its tab, its number key
and its entry in the palette all come from this list.
"""

from console.tui.panes.base import Pane
from console.tui.panes.events import EventsPane
from console.tui.panes.flow import FlowPane
from console.tui.panes.grid import GridPane
from console.tui.panes.info import InfoPane
from console.tui.panes.log import LogPane
from console.tui.panes.night import NightPane
from console.tui.panes.plan import PlanPane
from console.tui.panes.timeline import TimelinePane

PANES: tuple[type[Pane], ...] = (
    LogPane,
    FlowPane,
    TimelinePane,
    InfoPane,
    EventsPane,
    PlanPane,
    NightPane,
    GridPane,
)
