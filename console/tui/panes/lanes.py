"""Draws a flow in lanes, one unit a line, as `git log --graph` draws commits.

A lane is a column that carries edges from the lines above down to the units that they lead to. A
few successors each get a lane. Many share one, from which each is tapped, and many predecessors
join one. So the drawing does not grow wider with a fan-out:

    @       load          the lane on the left is tapped by each part,
    ├─@─╮   load/0        and each part joins the lane on the right
    ├─@─┤   load/1
    ╰─@─┤   load/2
        @   merge

The pen goes down the units once, and knows only the lanes that are open where it is. For a unit it
draws up to three lines: one where the lanes that end at the unit meet, the unit's own, and one
where the lanes that leave it fork.
"""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from console.tui.panes.lane_plan import FEW, Bundle, EdgeNote, LanePlan, Stop, Stroke
from engine.api.views import Edge

NODE = "@"  # stands for the symbol of the unit's status, which changes while the drawing does not

_MAX_LANES = 12
_VERTICAL = {Stroke.PLAIN: "│", Stroke.BRANCH: "┆", Stroke.RECOVERY: "║"}
_HORIZONTAL = {Stroke.PLAIN: "─", Stroke.BRANCH: "╌", Stroke.RECOVERY: "═"}


class _Arms(NamedTuple):
    up: bool = False
    down: bool = False
    left: bool = False
    right: bool = False


_JOINTS = {
    _Arms(up=True, left=True): "╯",
    _Arms(up=True, right=True): "╰",
    _Arms(down=True, left=True): "╮",
    _Arms(down=True, right=True): "╭",
    _Arms(up=True, down=True, left=True): "┤",
    _Arms(up=True, down=True, right=True): "├",
    _Arms(up=True, left=True, right=True): "┴",
    _Arms(down=True, left=True, right=True): "┬",
    _Arms(up=True, down=True, left=True, right=True): "┼",
}


class Cell(NamedTuple):
    character: str
    stroke: Stroke = Stroke.PLAIN


class Line(NamedTuple):
    cells: tuple[Cell, ...]
    unit: int | None = None  # its position; None where lanes only fork or meet


class Drawing(NamedTuple):
    lines: list[Line]
    line_of: dict[int, int]  # by unit
    notes: dict[int, list[EdgeNote]]  # by unit
    width: int


def draw(paths: list[str], edges: list[Edge]) -> Drawing:
    """Draw a generation. `paths` are its units' paths by position, with the root's first."""
    plan = LanePlan(paths, edges)
    root, *stops = plan.stops
    # The root gets a line only to show where several units start from.
    if sum(len(bundle.targets) for bundle in root.bundles) != 1:
        stops.insert(0, root)

    pen = _Pen(plan.stops)
    for stop in stops:
        pen.draw_stop(stop)
    for unit in pen.cut_off:
        plan.notes[unit].append(EdgeNote("not all its edges are drawn; see Info", Stroke.PLAIN))

    line_of = {line.unit: y for y, line in enumerate(pen.lines) if line.unit is not None}
    width = max(len(line.cells) for line in pen.lines)
    return Drawing(pen.lines, line_of, dict(plan.notes), width)


@dataclass
class _Lane:
    bundle: Bundle
    remaining: int  # how many of its targets are still to come


_Lanes = dict[int, _Lane]  # by column


class _Fork(NamedTuple):
    """A sideways link from a unit to a lane that carries its edges on."""

    column: int
    is_new: bool  # the lane begins here; otherwise the unit joins it


class _Pen:
    def __init__(self, stops: list[Stop]) -> None:
        self.lines: list[Line] = []
        self.cut_off: set[int] = set()  # the units for whose edges there was no lane left
        self._lanes: _Lanes = {}
        self._dropped: set[Bundle] = set()
        self._rank = {stop.unit: rank for rank, stop in enumerate(stops)}
        self._source_counts: Counter[Bundle] = Counter()
        for stop in stops:
            self._source_counts.update(stop.bundles)

    def draw_stop(self, stop: Stop) -> None:
        own, taps = self._arriving(stop.unit)
        if own:
            column = own[0]
            self._draw_meeting(column, others=own[1:])
        else:
            column = self._free_column(start=min(taps, default=0))

        above = dict(self._lanes)
        self._close_arrived(column, taps)
        forks = self._open_leaving(stop.bundles, column, is_tapped=bool(taps), above=above)
        if self._can_fork_on_own_line(column, taps, forks):
            self._add_line(above, column, [*taps, forks[0].column], stop.unit)
        elif forks:
            self._draw_unit_then_forks(above, column, taps, forks, stop.unit)
        else:
            self._add_line(above, column, taps, stop.unit)

    def _arriving(self, unit: int) -> tuple[list[int], list[int]]:
        """The columns of the lanes that lead to this unit alone, and of those that it taps."""
        own = []
        taps = []
        for column in sorted(self._lanes):
            targets = self._lanes[column].bundle.targets
            if unit not in targets:
                continue
            if len(targets) == 1:
                own.append(column)
            else:
                taps.append(column)
        return own, taps

    def _free_column(self, start: int) -> int:
        column = start
        while column in self._lanes:
            column += 1
        return column

    def _draw_meeting(self, column: int, others: list[int]) -> None:
        if not others:
            return
        above = dict(self._lanes)
        for other in others:
            del self._lanes[other]
        self._add_line(above, column, others)

    def _close_arrived(self, column: int, taps: list[int]) -> None:
        self._lanes.pop(column, None)
        for tap in taps:
            self._lanes[tap].remaining -= 1
            if not self._lanes[tap].remaining:
                del self._lanes[tap]

    def _is_shared(self, bundle: Bundle) -> bool:
        """Whether the units that this bundle leaves all join one lane."""
        if len(bundle.targets) == 1:
            return self._source_counts[bundle] > FEW
        return self._source_counts[bundle] > 1

    def _precedence(self, bundle: Bundle) -> tuple[bool, int]:
        """Plain edges get the columns on the left, and among them the one that ends first."""
        any_target = next(iter(bundle.targets))
        return bundle.stroke is not Stroke.PLAIN, self._rank[any_target]

    def _open_leaving(
        self, bundles: list[Bundle], column: int, *, is_tapped: bool, above: _Lanes
    ) -> list[_Fork]:
        """Find or open a lane for each bundle that leaves a unit. Straight down is no fork."""
        forks = []
        for bundle in sorted(bundles, key=self._precedence):
            is_shared = self._is_shared(bundle)
            existing = self._column_of(bundle) if is_shared or is_tapped else None
            if existing is not None:
                forks.append(_Fork(existing, is_new=False))
                continue
            if len(self._lanes) >= _MAX_LANES:
                self._drop(bundle)
                continue

            # The next unit of a fan-out will want this column, so a shared lane keeps out of it.
            must_go_aside = bundle.stroke is not Stroke.PLAIN or (is_shared and is_tapped)
            lane_column = column
            if must_go_aside or column in self._lanes:
                lane_column += 1
                while lane_column in self._lanes or lane_column in above:
                    lane_column += 1
                forks.append(_Fork(lane_column, is_new=True))
            self._lanes[lane_column] = _Lane(bundle, remaining=len(bundle.targets))
        return forks

    def _column_of(self, bundle: Bundle) -> int | None:
        for column, lane in self._lanes.items():
            if lane.bundle == bundle:
                return column
        return None

    def _drop(self, bundle: Bundle) -> None:
        if bundle not in self._dropped:  # its targets may be thousands, and so may its sources
            self._dropped.add(bundle)
            self.cut_off.update(bundle.targets)

    def _can_fork_on_own_line(self, column: int, taps: list[int], forks: list[_Fork]) -> bool:
        """Whether edges come in on the left, and leave for one shared lane on the right."""
        if len(forks) != 1:
            return False
        [fork] = forks
        is_left_to_right = all(tap < column < fork.column for tap in taps)
        return is_left_to_right and self._is_shared(self._lanes[fork.column].bundle)

    def _draw_unit_then_forks(
        self, above: _Lanes, column: int, taps: list[int], forks: list[_Fork], unit: int
    ) -> None:
        new_columns = {fork.column for fork in forks if fork.is_new}
        between = {x: lane for x, lane in self._lanes.items() if x not in new_columns}
        # If no lane goes straight down from the unit, a stub leads to the line of the forks.
        between.setdefault(column, _Lane(Bundle(Stroke.PLAIN, frozenset()), remaining=0))
        self.lines.append(_draw_line(above, between, column, taps, unit))
        self._add_line(between, column, [fork.column for fork in forks])

    def _add_line(
        self, above: _Lanes, column: int, links: list[int], unit: int | None = None
    ) -> None:
        self.lines.append(_draw_line(above, self._lanes, column, links, unit))


def _draw_line(
    above: _Lanes, below: _Lanes, column: int, links: list[int], unit: int | None
) -> Line:
    """One line between two sets of lanes, on which `column` is linked sideways to `links`.

    Each column takes two cells: the lane itself, and the gap on its right.
    """
    strokes = {x: lane.bundle.stroke for x, lane in (above | below).items()}
    joined = [column, *links]
    leftmost = min(joined)
    rightmost = max(joined)

    cells = []
    for x in range(max([rightmost, *strokes]) + 1):
        gap = Cell(" ")
        link = _link_across_gap(x, column, links)
        if link is not None:
            gap = Cell(_HORIZONTAL[strokes[link]], strokes[link])

        if x == column and unit is not None:
            cells.append(Cell(NODE))
        elif x in joined:
            arms = _Arms(up=x in above, down=x in below, left=x > leftmost, right=x < rightmost)
            cells.append(Cell(_JOINTS[arms], strokes[x]))
        elif x in strokes:
            cells.append(Cell(_VERTICAL[strokes[x]], strokes[x]))
        else:
            cells.append(gap)
        cells.append(gap)
    return Line(tuple(cells), unit)


def _link_across_gap(x: int, column: int, links: list[int]) -> int | None:
    """The nearest of the links whose way from `column` crosses the gap on the right of `x`."""
    if x >= column:
        return min((link for link in links if link > x), default=None)
    return max((link for link in links if link <= x), default=None)
