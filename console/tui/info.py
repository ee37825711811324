"""The Info pane: a row's state in full, and its definition."""

from collections.abc import Iterator
from functools import partial

from rich.text import Text

from console.tui.outline import Selection
from console.tui.pane import ListPane
from engine.api.queries import GetDetail
from engine.api.views import Detail
from engine.model.durations import format_duration
from engine.model.text import printable
from engine.schedules.clock import local

_LABEL = 14


class InfoPane(ListPane):
    TITLE = "Info"

    def show(self, selection: Selection | None) -> None:
        if not (selection and self.selection and selection.key == self.selection.key):
            self.top = 0
        self.selection = selection
        if selection is None or selection.generation is None:
            self._fill(selection, None)
        else:
            self.feed.ask("info", GetDetail(selection.target), partial(self._fill, selection))

    def _fill(self, selection: Selection | None, detail: Detail | None) -> None:
        if selection and self.selection and selection.key == self.selection.key:
            facts = [*(_jobnet_facts(selection) if selection.is_jobnet else ()), *(_facts(detail) if detail else ())]
            self.set_content([line for label, value in facts if value for line in self._fact(label, value)])
        elif selection is None:
            self.set_content([])

    def _fact(self, label: str, value: str) -> Iterator[Text]:
        for paragraph in value.strip("\n").split("\n")[:40]:
            for line in Text(printable(paragraph[:2000].expandtabs())).wrap(
                self.app.console, max(10, self.size.width - _LABEL - 1)
            ):
                yield Text.assemble((self.ink.fit(label, _LABEL) + " ", self.ink.dim), line)
                label = ""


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
    yield "status", f"{unit.status}: {unit.reason}" if unit.reason not in ("", unit.status) else unit.status
    yield "remark", "" if unit.path else generation.remark
    yield "exit code", "" if unit.code is None else str(unit.code)
    yield "verdict", "" if unit.verdict is None else str(unit.verdict).lower()
    yield from (("end state", unit.end_state or ""), ("host", unit.host))
    yield "business date", str(generation.date)
    if not unit.path:
        yield "planned", f"{_moment(generation.planned, zone)}, by {generation.by or generation.origin}"
        yield "set", f"{generation.set_id} {generation.set_tag}" if generation.set_id else ""
        yield "forecast", _moment(generation.forecast, zone)
    yield from (("started", _moment(unit.started, zone)), ("ended", _moment(unit.ended, zone)))
    yield "usually", format_duration(unit.usual) if unit.usual else ""
    yield from detail.facts
    for attempt in detail.attempts[-20:] if unit.attempts > 1 else ():
        span = f"{local(attempt.started, zone):%H:%M:%S}, {format_duration(attempt.ended - attempt.started)}"
        yield f"attempt {attempt.number}", f"{attempt.status} ({span}) {attempt.reason}"
    yield from ((f"${name}", value or '""') for name, value in (detail.variables or generation.params).items())
