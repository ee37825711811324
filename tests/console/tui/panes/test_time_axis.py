"""The labels above a timeline."""

import pytest

from console.tui.panes.time_axis import TimeAxis
from console.tui.theme import Theme
from tests.sim import at

THEME = Theme(dark=True, ascii_only=False, colourless=False)


@pytest.mark.parametrize(
    ("start", "end", "labels"),
    [
        ("2026-10-24 00:00+02:00", "2026-10-27 18:00+01:00", "10-24 10-25 10-26 10-27"),
        ("2026-03-28 18:00+01:00", "2026-03-29 18:00+02:00", "18:00 00:00 06:00 12:00"),
        ("2026-10-25 01:00+02:00", "2026-10-25 04:00+01:00", "01:00 02:00 02:00 03:00"),
    ],
)
def test_labels_follow_the_wall_clock_through_a_clock_change(start, end, labels):
    axis = TimeAxis(at(start), at(end), width=40)
    assert axis.draw("Europe/Berlin", None, THEME).plain.split() == labels.split()
