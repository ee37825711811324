"""The single lines of the screen: the header, the panes' tabs and the footer."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from rich.cells import cell_len
from rich.text import Text

from console.tui.ink import Ink, clicks
from engine.api.views import Board, JobnetView
from engine.model.durations import format_duration
from engine.model.status import PROBLEMS, Status
from engine.schedules.clock import local

_KEY_NAMES = {"Esc": "escape", "Enter": "enter", "Tab": "tab", "Space": " "}


class Hint(NamedTuple):
    shown: str
    label: str
    key: str = ""  # for a click, where it is not what is shown


def _counts(jobnets: Iterable[JobnetView], ink: Ink) -> list[tuple[str, str, Status]]:
    """A symbol with its count, a word, and the status whose colour they take."""
    counts: Counter[str] = Counter()
    for view in jobnets:
        listed = view.generations
        late = sum(
            one.problem and one.late and not one.failing and one.status not in PROBLEMS
            for one in listed
        )
        counts.update(
            failed=view.problems - late, late=late, broken=bool(view.error), queued=view.queued
        )
        counts.update({"held": view.held, "to approve": view.to_approve})
        counts.update({"at risk": sum(one.at_risk and not one.late for one in listed)})
        counts.update(running=sum(one.status is Status.RUNNING for one in listed))
    looks = {
        "failed": Status.FAILED,
        "broken": Status.FAILED,
        "late": Status.WARNING,
        "at risk": Status.WARNING,
    }
    looks |= {
        "to approve": Status.HELD,
        "running": Status.RUNNING,
        "held": Status.HELD,
        "queued": Status.QUEUED,
    }
    return [
        (f"{ink.symbol(status)}{counts[word]}", word, status)
        for word, status in looks.items()
        if counts[word] > 0
    ]


def header(
    board: Board,
    jobnets: Iterable[JobnetView],
    now: float,
    age: float,
    mode: str,
    width: int,
    ink: Ink,
) -> Text:
    """`age` is that of the data, if they are stale."""
    if age:
        state = (f"STALE: {format_duration(int(age))} old", ink.bad + ink.bold)
    else:
        state = (mode, ink.of(Status.SUCCEEDED)) if board.pid else ("no engine", ink.caution)
    counts, clock = _counts(jobnets, ink), f"{local(now, board.timezone):%H:%M %Z}"
    clock = clock * (width >= 50)
    spare = width - len(state[0]) - len(clock) - 9
    right = Text()
    for count, word, status in counts:  # the gravest first, for as long as they fit
        spare -= len(f"{count} {word}  ")
        style = ink.of(status) + (
            clicks("!") if status in (Status.FAILED, Status.WARNING) else None
        )
        right.append(f"{count} {word}  " if spare >= 0 else f"{count}  " * (not right), style)
    right.append(clock, ink.dim)
    room = max(0, width - right.cell_len - len(state[0]) - 5)
    name = ink.clip(Path(board.folder).name, room)
    return Text.assemble(
        " ", (name, ink.bold), "  ", state, " " * (room - cell_len(name) + 1), right
    )


def tabs(titles: list[str], chosen: int, focused: bool, width: int, ink: Ink) -> Text:
    rule, named = (
        ink.accent if focused else ink.dim,
        width >= sum(len(title) + 3 for title in titles) + 3,
    )
    line = Text.assemble((ink.draw("─"), rule))
    for number, title in enumerate(titles, 1):
        line.append(" ")
        if number == chosen + 1:
            line.append(
                f"[{number} {title}]",
                (ink.key + ink.reverse if focused else ink.bold) + clicks(str(number)),
            )
        else:
            line.append(str(number), ink.accent + clicks(str(number)))
            line.append(f" {title}" * named, ink.dim + clicks(str(number)))
    line.append(" " + ink.draw("─") * max(0, width - line.cell_len - 1), rule)
    return line


def keys(hints: list[Hint], width: int, ink: Ink) -> Text:
    """As many as fit. The last, which leads to all the others, always stays."""
    shown, line = list(hints), Text()
    while (
        len(shown) > 1 and sum(len(hint.shown) + len(hint.label) + 3 for hint in shown) - 1 > width
    ):
        del shown[-2]
    for hint in shown:
        click = clicks(hint.key or _KEY_NAMES.get(hint.shown, hint.shown))
        line.append_tokens(
            [(" ", None), (hint.shown, ink.key + click), (f" {hint.label}", click), (" ", None)]
        )
    return line
