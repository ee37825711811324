"""Draws the engine's answer to "why?", problems, impact, and what is in a group."""

import time
from collections.abc import Iterable

from rich.text import Text

from console import wording
from console.tui.data.rows import Selection
from console.tui.theme import Theme
from console.tui.widgets.canvas import paragraphs, styled, wrapped
from engine.api.folders import Folders
from engine.api.views import Advice, Impact, ProblemView, Tie, Why
from engine.model.status import Status
from engine.model.text import printable

_MAX_REASON_WIDTH = 500
_MAX_LISTED = 100
_MAX_DEPENDENTS = 8
_INDENT = "  "


def cause_lines(why: Why, width: int, theme: Theme) -> list[Text]:
    """Each cause, indented under what it holds up."""
    generation = why.causes[0].target.partition("/")[0]
    lines = []
    for cause in why.causes:
        sentence = styled(theme.status_label(cause.status), theme.status_style(cause.status))
        sentence.append(" ")
        sentence.append(printable(cause.target.removeprefix(f"{generation}/")), theme.bold)
        if wording.adds_to_status(cause):
            sentence.append(f": {theme.clip(cause.reason, _MAX_REASON_WIDTH)}")

        indent = " " * min(len(_INDENT) * cause.depth, width // 4)
        first, *rest = wrapped(sentence, width - len(indent) - len(_INDENT))
        lines.append(Text(indent) + first)
        lines += (Text(indent + _INDENT) + line for line in rest)
    return lines


def problem_lines(problem: ProblemView, width: int, theme: Theme) -> list[Text]:
    """Whose problem it is, of what kind and since when, and then all of its reason."""
    looks_like = wording.PROBLEM_LOOKS[problem.kind]
    since = wording.time_of(problem.since, time.time(), problem.timezone)
    heading = Text.assemble(
        (f"{theme.status_symbol(looks_like)} {problem.kind}: ", theme.status_style(looks_like)),
        (printable(problem.target or "the engine"), theme.bold),
        (f" since {since}", theme.dim),
    )
    return wrapped(heading, width) + paragraphs(problem.reason, width, theme.plain)


def group_lines(group: Selection, width: int, theme: Theme) -> list[Text]:
    """A line for each problem in a group; or, if there is none, for each of its jobnets."""
    count = wording.counted(len(group.members), "jobnet")
    lines = [Text.assemble((printable(group.key.target), theme.accent), (f"  {count}", theme.dim))]
    problems = group.problems
    for problem in problems[:_MAX_LISTED]:
        looks_like = wording.PROBLEM_LOOKS[problem.kind]
        line = styled(f"{theme.status_symbol(looks_like)} ", theme.status_style(looks_like))
        line.append(printable(problem.target) + " ", theme.bold)
        line.append(theme.clip(wording.problem_line(problem), width - line.cell_len))
        lines.append(line)
    if problems:
        return lines
    for member in group.members[:_MAX_LISTED]:
        line = Text(printable(member.jobnet.name) + "  ")
        line.append(theme.clip(member.jobnet.description, width - line.cell_len), theme.dim)
        lines.append(line)
    return lines


def impact_lines(impact: Impact, folders: Folders, width: int, theme: Theme) -> list[Text]:
    """What depends on a row: first the deadlines that are in danger, and then the nearest."""
    generation = impact.target.partition("/")[0]
    dependents = sorted(impact.dependents, key=lambda view: not (view.at_risk or view.late))
    lines = []
    for view in dependents[:_MAX_DEPENDENTS]:
        status = view.status or Status.WAITING
        line = styled(f"{theme.status_symbol(status)} ", theme.status_style(status))
        line.append(printable(view.target.removeprefix(f"{generation}/")), theme.bold)
        if deadline := wording.deadline_remark(view, time.time()):
            line.append(f" {deadline}", theme.caution if view.at_risk or view.late else theme.plain)
        elif view.tie is not Tie.AFTER:
            line.append(f" {printable(view.reason)}", theme.dim)
        if view.has_used:
            line.append(" (has used its result)", theme.dim)
        lines += wrapped(line, width)
    rest = len(dependents) - _MAX_DEPENDENTS
    if rest > 0:
        amount = f"over {rest}" if impact.more else str(rest)
        lines += paragraphs(f"and {amount} more; see `{folders.command} impact`", width, theme.dim)
    return lines


def advice_lines(advice: Iterable[Advice], width: int, theme: Theme) -> list[Text]:
    """The commands that would help, each with its effect as a shell comment."""
    lines = []
    for command_line, effect in advice:
        command = Text(printable(command_line))
        comment = styled(f"  # {effect}", theme.dim)
        if command.cell_len + comment.cell_len <= width:
            lines += wrapped(command + comment, width)
        else:
            lines += wrapped(command, width) + wrapped(comment, width)
    return lines
