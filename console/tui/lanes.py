"""A flow drawn in lanes, one unit a row, as `git log --graph` draws commits.

A lane carries edges from the rows above to the units that it leads to. A few successors each get a lane.
Many share one, from which each is tapped, and many predecessors join one, so that width does not grow
with a fan-out.
"""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from engine.api.views import Edge

PLAIN, CHOICE, RECOVERY = "plain", "choice", "recovery"
NODE = "@"  # stands for the unit's symbol

_FEW = 3
_MAX_LANES = 12
_LOOKS = {
    "then": CHOICE,
    "else": CHOICE,
    "on_code": CHOICE,
    "recovers": RECOVERY,
    "on_error": RECOVERY,
}
_WORDS = {
    "then": "if true",
    "else": "if false",
    "on_code": "on code",
    "on_error": "on error",
    "recovers": "on failure",
}
_UP, _DOWN, _LEFT, _RIGHT = 1, 2, 4, 8
_JOINTS = dict(zip((5, 6, 7, 9, 10, 11, 13, 14, 15), "╯╮┤╰╭├┴┬┼", strict=True))
_VERTICAL, _HORIZONTAL = (
    {PLAIN: "│", CHOICE: "┆", RECOVERY: "║"},
    {PLAIN: "─", CHOICE: "╌", RECOVERY: "═"},
)

Group = tuple[str, frozenset[int]]  # a look, and the units that are led to


class Line(NamedTuple):
    cells: tuple[tuple[str, str], ...]  # characters with their looks
    unit: int | None = None  # None where lanes only fork or meet; 0 is the generation


class Drawing(NamedTuple):
    lines: list[Line]
    line_of: dict[int, int]
    notes: dict[int, list[tuple[str, str]]]  # what lanes cannot say, with looks
    width: int


@dataclass
class _Lane:
    group: Group
    left: int  # of its units, those still to come


def draw(paths: list[str], edges: list[Edge]) -> Drawing:
    """`paths` are by index, with the root's first."""
    index = {path: i for i, path in enumerate(paths)}
    children, notes = (
        defaultdict[int, list[int]](list),
        defaultdict[int, list[tuple[str, str]]](list),
    )
    for i, path in enumerate(paths[1:], 1):
        children[index[path.rpartition("/")[0]]].append(i)
    forward = defaultdict[int, dict[int, str]](dict)
    for edge in edges:
        look, words = (
            _LOOKS.get(edge.kind, PLAIN),
            f"{_WORDS.get(edge.kind, '')} {edge.label}".strip(),
        )
        source, target = (paths[i].rpartition("/")[2] for i in (edge.source, edge.target))
        if edge.kind in ("next", "on_error", "on_code") and edge.target <= edge.source:
            notes[edge.source].append((f"{words or 'then'} back to {target}", look))
            continue
        forward[edge.source].setdefault(edge.target, look)
        if words and len(notes[edge.target]) < _FEW:
            notes[edge.target].append(
                (words if edge.kind in ("then", "else") else f"{words} of {source}", look)
            )
    order: list[tuple[int, list[Group]]] = []
    _flatten(
        0, [], children, forward, {edge.target for edge in edges if edge.kind == "recovers"}, order
    )
    pen = _Pen(order)
    has_one_start = sum(len(units) for _, units in order[0][1]) == 1
    for unit, groups in order[has_one_start:]:
        pen.put(unit, groups)
    for unit in pen.cut_off:
        notes[unit].append(("not all its edges are drawn; see Info", PLAIN))
    line_of = {line.unit: at for at, line in enumerate(pen.lines) if line.unit is not None}
    return Drawing(pen.lines, line_of, dict(notes), max(len(line.cells) for line in pen.lines))


def _grouped(looks: dict[int, str]) -> list[Group]:
    groups: list[Group] = []
    for look in (PLAIN, CHOICE, RECOVERY):
        units = [unit for unit, own in looks.items() if own == look]
        groups += (
            [(look, frozenset(units))]
            if len(units) > _FEW
            else [(look, frozenset([unit])) for unit in units]
        )
    return groups


def _flatten(
    unit: int,
    leads_to: list[Group],
    children: dict[int, list[int]],
    forward: dict[int, dict[int, str]],
    recovering: set[int],
    order: list[tuple[int, list[Group]]],
) -> None:
    """A nested jobnet's row leads to its first units, and its last units to what follows it."""
    if unit not in children:
        order.append((unit, leads_to))
        return
    awaited = dict.fromkeys(children[unit], 0)
    for child in children[unit]:
        for target in forward[child]:
            awaited[target] += 1
    ready = [child for child in reversed(children[unit]) if not awaited[child]]
    order.append((unit, _grouped(dict.fromkeys(reversed(ready), PLAIN))))
    while ready:  # depth first, which keeps a branch together and the lanes few
        child = ready.pop()
        onward = forward[child]
        recovering.update(onward if child in recovering else ())
        is_last = child not in recovering and all(look == RECOVERY for look in onward.values())
        _flatten(child, leads_to * is_last + _grouped(onward), children, forward, recovering, order)
        for target in sorted(onward, reverse=True):
            awaited[target] -= 1
            ready += [target] * (not awaited[target])


class _Pen:
    def __init__(self, order: list[tuple[int, list[Group]]]) -> None:
        self.lines: list[Line] = []
        self.cut_off: set[int] = set()
        self._lanes: dict[int, _Lane] = {}
        self._rank = {unit: at for at, (unit, _) in enumerate(order)}
        self._sources = defaultdict[Group, int](int)
        for _, groups in order:
            for group in groups:
                self._sources[group] += 1
        self._dropped: set[Group] = set()

    def _free(self, first: int) -> int:
        return next(
            column
            for column in range(first, first + len(self._lanes) + 1)
            if column not in self._lanes
        )

    def put(self, unit: int, groups: list[Group]) -> None:
        lanes = self._lanes
        coming = sorted(column for column, lane in lanes.items() if unit in lane.group[1])
        own = [column for column in coming if len(lanes[column].group[1]) == 1]
        column = own[0] if own else self._free(coming[0] if coming else 0)
        taps = [one for one in coming if one not in own]
        if own[1:]:
            above = dict(lanes)
            for other in own[1:]:
                del lanes[other]
            self._line(above, column, own[1:])
        above = dict(lanes)
        lanes.pop(column, None)
        for tap in taps:
            lanes[tap].left -= 1
            if not lanes[tap].left:
                del lanes[tap]
        forks = self._leave(column, groups, bool(taps), set(above))
        if (
            len(forks) == 1
            and self._is_shared(lanes[forks[0][0]].group)
            and all(tap < column < forks[0][0] for tap in taps)
        ):
            self._line(above, column, [*taps, forks[0][0]], unit)
            return
        fresh = {one: lanes.pop(one) for one, is_new in forks if is_new}
        is_spur = bool(forks) and column not in lanes  # it goes down only as far as the next line
        if is_spur:
            lanes[column] = _Lane((PLAIN, frozenset()), 0)
        self._line(above, column, taps, unit)
        if forks:
            above = dict(lanes)
            lanes.update(fresh)
            if is_spur:
                del lanes[column]
            self._line(above, column, [one for one, _ in forks])

    def _is_shared(self, group: Group) -> bool:
        return self._sources[group] > (_FEW if len(group[1]) == 1 else 1)

    def _leave(
        self, column: int, groups: list[Group], is_tapped: bool, busy: set[int]
    ) -> list[tuple[int, bool]]:
        """Opens the lanes that leave a unit. Returns the other columns that it links to, and whether each is new."""
        lanes, forks = self._lanes, []
        for group in sorted(
            groups, key=lambda group: (group[0] != PLAIN, self._rank[next(iter(group[1]))])
        ):
            is_shared = self._is_shared(group)
            same = (
                [one for one, lane in lanes.items() if lane.group == group]
                if is_shared or is_tapped
                else []
            )
            if same:
                forks.append((same[0], False))
            elif len(lanes) >= _MAX_LANES:
                self.cut_off.update(() if group in self._dropped else group[1])
                self._dropped.add(group)
            else:
                one = column + (column in lanes or (is_shared and is_tapped) or group[0] != PLAIN)
                while one != column and (one in lanes or one in busy):
                    one += 1
                lanes[one] = _Lane(group, len(group[1]))
                forks += [(one, True)] * (one != column)
        return forks

    def _line(
        self, above: dict[int, _Lane], column: int, links: list[int], unit: int | None = None
    ) -> None:
        """From the lanes above to those below, with `column` linked sideways to others."""
        below, cells = self._lanes, []
        first, last = min([column, *links]), max([column, *links])

        def look_of(one: int) -> str:
            return (below.get(one) or above[one]).group[0]

        for one in range(max([last, *above, *below]) + 1):
            outward = [link for link in links if (link > one if one >= column else link <= one)]
            across = look_of(min(outward, key=lambda link: abs(link - one))) if outward else ""
            ways = _UP * (one in above) + _DOWN * (one in below)
            if one == column and unit is not None:
                cells.append((NODE, PLAIN))
            elif one == column or one in links:
                ways += _LEFT * (one > first) + _RIGHT * (one < last)
                cells.append((_JOINTS[ways], look_of(one)))
            elif ways:
                cells.append((_VERTICAL[look_of(one)], look_of(one)))
            else:
                cells.append((_HORIZONTAL[across], across) if across else (" ", PLAIN))
            cells.append((_HORIZONTAL[across], across) if across else (" ", PLAIN))
        self.lines.append(Line(tuple(cells), unit))
