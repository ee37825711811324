"""The Info pane: a row's state in full, why it is so, and its definition."""

from collections.abc import Iterator
from functools import partial

from rich.text import Text

from console.tui.canvas import paragraphs, wrapped
from console.tui.ink import Ink
from console.tui.pane import ListPane
from console.tui.rows import Selection
from engine.api.queries import GetDetail, GetWhy
from engine.api.views import Detail, Why
from engine.model.durations import format_duration
from engine.model.status import ENDED_WELL
from engine.model.text import printable
from engine.schedules.clock import local

_LABEL = 14


def why_lines(why: Why, width: int, ink: Ink) -> list[Text]:
    """Each cause under what it holds up."""
    lines: list[Text] = []
    prefix = why.causes[0].target.partition("/")[0] + "/"
    for cause in why.causes:
        name = printable(cause.target.removeprefix(prefix))
        line = Text.assemble((ink.label(cause.status), ink.of(cause.status)), " ", (name, ink.bold))
        line.append(f": {ink.clip(cause.reason, 500)}" * (cause.reason not in ("", cause.status)))
        indent = " " * min(2 * cause.depth, width // 4)
        lines += (
            Text(indent + "  " * bool(n)) + row
            for n, row in enumerate(wrapped(line, width - len(indent) - 2))
        )
    return lines


class InfoPane(ListPane):
    TITLE = "Info"
    _detail: Detail | None = None
    _why: Why | None = None

    def show(self, selection: Selection | None) -> None:
        if not (selection and self.selection and selection.key == self.selection.key):
            self.top, self._detail, self._why = 0, None, None
        self.selection, target = selection, self._target(selection)
        if (
            selection
            and target
            and self.is_due((selection.key, target, (selection.subject or selection.jobnet)))
        ):
            self.feed.ask("info", GetDetail(target), partial(self._take, target))
            self.feed.ask("why", GetWhy(target), partial(self._take, target))

    def _target(self, selection: Selection | None) -> str:
        if selection is None or selection.generation:
            return selection.target if selection else ""
        return f"{selection.key.jobnet}@next" if selection.jobnet.coming else ""

    def _take(self, target: str, answer: Detail | Why) -> None:
        if target == self._target(self.selection):
            if isinstance(answer, Detail):
                self._detail = answer
            else:
                self._why = answer if answer.causes[0].status not in ENDED_WELL else None

    def content(self) -> list[Text]:
        selection, why, width = self.selection, self._why, max(10, self.size.width - _LABEL - 1)
        facts = [*(_jobnet_facts(selection) if selection and selection.is_jobnet else ())]
        facts += _facts(self._detail) if self._detail else ()
        lines: list[Text] = []
        for label, value in facts:
            lines += self._labelled(
                label, paragraphs(value, width, self.ink.plain) if value else []
            )
            if label == "status" and why:
                lines += self._labelled(
                    "why", why_lines(why, width, self.ink) if len(why.causes) > 1 else []
                )
                lines += self._labelled("would help", list(self._advice(why, width)))
        return lines

    def _advice(self, why: Why, width: int) -> Iterator[Text]:
        for line, effect in why.advice:
            command, comment = Text(printable(line)), Text.assemble((f"  # {effect}", self.ink.dim))
            for part in (
                [command + comment]
                if command.cell_len + comment.cell_len <= width
                else [command, comment]
            ):
                yield from wrapped(part, width)

    def _labelled(self, label: str, lines: list[Text]) -> Iterator[Text]:
        for position, line in enumerate(lines):
            yield Text.assemble(
                (self.ink.fit("" if position else label, _LABEL) + " ", self.ink.dim), line
            )


def _moment(instant: float | None, timezone: str) -> str:
    return "" if instant is None else f"{local(instant, timezone):%a %Y-%m-%d %H:%M:%S %Z}"


def _jobnet_facts(selection: Selection) -> Iterator[tuple[str, str]]:
    view = selection.jobnet
    yield from (("jobnet", view.name), ("mistake", view.error), ("note", view.note))
    yield "next start", _moment(view.next, view.timezone)
    yield "monitors", view.monitor.reason if view.monitor else ""
    if selection.generation is None:
        yield "description", view.description
        yield from ((f"${name}", value or '""') for name, value in view.params.items())


def _facts(detail: Detail) -> Iterator[tuple[str, str]]:
    generation, unit, zone = detail.generation, detail.unit, detail.generation.timezone
    yield unit.kind, generation.target(unit.path)
    yield (
        "status",
        f"{unit.status}: {unit.reason}" if unit.reason not in ("", unit.status) else unit.status,
    )
    yield "remark", "" if unit.path else generation.remark
    yield "exit code", "" if unit.code is None else str(unit.code)
    yield "verdict", "" if unit.verdict is None else str(unit.verdict).lower()
    yield from (("end state", unit.end_state or ""), ("host", unit.host))
    yield "business date", str(generation.date)
    if not unit.path:
        yield (
            "planned",
            f"{_moment(generation.planned, zone)}, by {generation.by or generation.origin}",
        )
        yield "set", f"{generation.set_id} {generation.set_tag}" if generation.set_id else ""
        yield "forecast", _moment(generation.forecast, zone)
    yield from (("started", _moment(unit.started, zone)), ("ended", _moment(unit.ended, zone)))
    yield "usually", format_duration(unit.usual) if unit.usual else ""
    yield from detail.facts
    for attempt in detail.attempts[-20:] if unit.attempts > 1 else ():
        span = f"{local(attempt.started, zone):%H:%M:%S}, {format_duration(attempt.ended - attempt.started)}"
        yield f"attempt {attempt.number}", f"{attempt.status} ({span}) {attempt.reason}"
    yield from (
        (f"${name}", value or '""')
        for name, value in (detail.variables or generation.params).items()
    )
