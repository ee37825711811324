"""The Info pane: a row's state in full, its causes and impact, what would help, its definition."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

from rich.text import Text

from console import wording
from console.tui.data.feed import Feed
from console.tui.data.rows import NEXT, RowKey, RowKind, Selection
from console.tui.panes.base import ListPane, Throttle
from console.tui.panes.causes import (
    advice_lines,
    cause_lines,
    group_lines,
    impact_lines,
    problem_lines,
)
from console.tui.theme import Theme
from console.tui.widgets.canvas import paragraphs
from console.tui.widgets.tree import Tree
from engine.api.queries import GetDetail, GetImpact, GetWhy
from engine.api.views import Advice, Detail, GenerationView, Impact, ProblemView, Why
from engine.model.durations import format_duration
from engine.model.problems import Topic
from engine.model.sizes import format_size
from engine.model.state import Note
from engine.model.status import ENDED_WELL
from engine.schedules.clock import local

_LABEL_WIDTH = 14
_MIN_VALUE_WIDTH = 10
_MAX_ATTEMPTS = 20
# In seconds.
_REFRESH = 1.0
_REFRESH_OF_IMPACT = 10.0  # the engine looks through other jobnets for that


class _Fact(NamedTuple):
    label: str
    value: str  # a fact without one is not shown


class InfoPane(ListPane):
    TITLE = "Info"

    def __init__(self, feed: Feed, theme: Theme, tree: Tree) -> None:
        super().__init__(feed, theme, tree)
        self._detail: Detail | None = None
        self._why: Why | None = None
        self._impact: Impact | None = None
        self._impact_throttle = Throttle()

    def show(self, selection: Selection | None) -> None:
        is_same_row = selection and self.selection and selection.key == self.selection.key
        if not is_same_row:
            self.top = 0
            self._detail = None
            self._why = None
            self._impact = None
        self.selection = selection

        target = _target_of(selection)
        if selection is None or not target:
            return
        view = selection.subject or selection.jobnet
        if self.throttle.is_due((selection.key, target, view), every=_REFRESH):
            self.feed.ask("info", GetDetail(target), partial(self._take_detail, target))
            self.feed.ask("why", GetWhy(target), partial(self._take_why, target))
        status = selection.subject.status if selection.subject else None
        if self._impact_throttle.is_due((selection.key, target, status), every=_REFRESH_OF_IMPACT):
            self.feed.ask("impact", GetImpact(target), partial(self._take_impact, target))

    def _take_impact(self, target: str, impact: Impact) -> None:
        if target == _target_of(self.selection):
            self._impact = impact

    def _take_detail(self, target: str, detail: Detail) -> None:
        if target == _target_of(self.selection):
            self._detail = detail

    def _take_why(self, target: str, why: Why) -> None:
        if target == _target_of(self.selection):
            needs_no_explanation = why.causes[0].status in ENDED_WELL
            self._why = None if needs_no_explanation else why

    @property
    def _value_width(self) -> int:
        return max(_MIN_VALUE_WIDTH, self.size.width - _LABEL_WIDTH - 1)

    def content(self) -> list[Text]:
        lines: list[Text] = []
        if self.selection is None:
            return lines
        if self.selection.members:
            return group_lines(self.selection, self.size.width, self.theme)
        if self.selection.is_jobnet:
            lines += self._draw_facts(_jobnet_facts(self.selection))
            lines += self._draw_problems_of_jobnet(self.selection.problems)
        if self._detail:
            lines += self._draw_facts(_status_facts(self._detail))
            lines += self._draw_why([] if self.selection.is_jobnet else self.selection.problems)
            lines += self._draw_facts(_run_facts(self._detail))
            lines += self._draw_facts(_definition_and_history(self._detail))
        return lines

    def _draw_facts(self, facts: Iterator[_Fact]) -> Iterator[Text]:
        for fact in facts:
            if fact.value:
                value = paragraphs(fact.value, self._value_width, self.theme.plain)
                yield from self._labelled(fact.label, value)

    def _draw_problems_of_jobnet(self, problems: list[ProblemView]) -> Iterator[Text]:
        """The newest of each cause, as `jobnet problems` has them."""
        by_cause: defaultdict[str, list[ProblemView]] = defaultdict(list)
        for problem in problems:
            by_cause[problem.cause].append(problem)
        for newest, *earlier in by_cause.values():
            yield from self._draw_problem(newest)
            if earlier:
                yield from self._labelled("", [Text(f"and the same in {len(earlier)} more")])
            yield from self._draw_advice(newest.advice)

    def _draw_problem(self, problem: ProblemView) -> Iterator[Text]:
        return self._labelled("problem", problem_lines(problem, self._value_width, self.theme))

    def _draw_advice(self, advice: list[Advice]) -> Iterator[Text]:
        return self._labelled("would help", advice_lines(advice, self._value_width, self.theme))

    def _draw_why(self, problems: list[ProblemView]) -> Iterator[Text]:
        """The row's problem, the causes of its status, what hangs on it, and what would help."""
        why = self._why or Why(causes=[])
        for problem in problems:
            yield from self._draw_problem(problem)
        if len(why.causes) > 1:  # the first is the row's own status again
            yield from self._labelled("why", cause_lines(why, self._value_width, self.theme))
        if self._impact:
            impact = impact_lines(self._impact, self.feed.folders, self._value_width, self.theme)
            yield from self._labelled("impact", impact)
        by_command = {advice.command: advice for advice in why.advice}
        for problem in problems:
            for advice in problem.advice:
                by_command.setdefault(advice.command, advice)
        yield from self._draw_advice(list(by_command.values()))

    def _labelled(self, label: str, lines: list[Text]) -> Iterator[Text]:
        for line in lines:
            yield Text.assemble((self.theme.fit(label, _LABEL_WIDTH) + " ", self.theme.dim), line)
            label = ""  # only the first line has it


def _target_of(selection: Selection | None) -> str:
    """What to ask the engine about. For a jobnet that has not run, its coming generation."""
    if selection is None or selection.key.kind is RowKind.PROBLEM:
        return ""
    if selection.generation:
        return selection.target
    if selection.jobnet.coming:
        return RowKey(selection.key.jobnet, NEXT).target
    return ""


def _in_full(instant: float | None, timezone: str) -> str:
    if instant is None:
        return ""
    return f"{local(instant, timezone):%a %Y-%m-%d %H:%M:%S %Z}"


def _variables(values: dict[str, str]) -> Iterator[_Fact]:
    for name, value in values.items():
        yield _Fact(f"${name}", value or '""')


def _jobnet_facts(selection: Selection) -> Iterator[_Fact]:
    jobnet = selection.jobnet
    yield _Fact("jobnet", jobnet.name)
    if not any(problem.topic is Topic.FILE for problem in jobnet.own_problems):
        yield _Fact("mistake", jobnet.error)  # it has been acknowledged
    yield _Fact("group", jobnet.group)
    yield _Fact("starts", jobnet.note)
    yield _Fact("resumes", _in_full(jobnet.paused_until, jobnet.timezone))
    yield from _notes(jobnet.notes, jobnet.timezone)
    yield _Fact("next start", _in_full(jobnet.next, jobnet.timezone))
    if jobnet.monitor:
        yield _Fact("monitors", jobnet.monitor.reason)
    if selection.generation is None:  # otherwise the generation's facts have these
        yield _Fact("description", jobnet.description)
        yield _Fact("owner", jobnet.owner)
        yield _Fact("runbook", jobnet.runbook)
        yield from _variables(jobnet.params)


def _notes(notes: Iterable[Note], timezone: str) -> Iterator[_Fact]:
    for note in notes:
        yield _Fact("note", wording.note_line(note, time.time(), timezone).removeprefix("Note "))


def _status_facts(detail: Detail) -> Iterator[_Fact]:
    unit = detail.unit
    yield _Fact(unit.kind, detail.generation.target(unit.path))
    if wording.adds_to_status(unit):
        yield _Fact("status", f"{unit.status}: {unit.reason}")
    else:
        yield _Fact("status", unit.status)
    yield _Fact("value", unit.value or "")
    generation = detail.generation
    about_unit = (
        note for note in generation.notes if not unit.path or note.unit in ("", unit.path)
    )
    yield from _notes(about_unit, generation.timezone)
    yield _Fact("owner", detail.owner)
    yield _Fact("runbook", detail.runbook)


def _run_facts(detail: Detail) -> Iterator[_Fact]:
    generation = detail.generation
    unit = detail.unit
    is_root = not unit.path
    if is_root:
        yield _Fact("remark", generation.remark)
    if unit.code is not None:
        yield _Fact("exit code", str(unit.code))
    if unit.verdict is not None:
        yield _Fact("verdict", str(unit.verdict).lower())
    yield _Fact("end state", unit.end_state or "")
    yield _Fact("host", unit.host)
    yield _Fact("business date", str(generation.date))
    if is_root:
        yield from _plan_facts(generation)
    yield _Fact("started", _in_full(unit.started, generation.timezone))
    yield _Fact("ended", _in_full(unit.ended, generation.timezone))
    if unit.usual:
        yield _Fact("usually", format_duration(unit.usual))
    if unit.priority:
        yield _Fact("priority", str(unit.priority))
    if unit.cpu_seconds is not None:
        yield _Fact("CPU time", format_duration(unit.cpu_seconds))
    if unit.peak_memory is not None:
        yield _Fact("peak memory", format_size(unit.peak_memory))


def _plan_facts(generation: GenerationView) -> Iterator[_Fact]:
    planned = _in_full(generation.planned, generation.timezone)
    yield _Fact("planned", f"{planned}, by {generation.by or generation.origin}")
    if generation.set_id:
        yield _Fact("set", f"{generation.set_id} {generation.set_tag}")
    yield _Fact("forecast", _in_full(generation.forecast, generation.timezone))


def _definition_and_history(detail: Detail) -> Iterator[_Fact]:
    for key, value in detail.facts:
        yield _Fact(key, value)
    if detail.unit.attempts > 1:
        for attempt in detail.attempts[-_MAX_ATTEMPTS:]:
            started = local(attempt.started, detail.generation.timezone)
            took = format_duration(attempt.ended - attempt.started)
            outcome = f"{attempt.status} ({started:%H:%M:%S}, {took}) {attempt.reason}"
            yield _Fact(f"attempt {attempt.number}", outcome)
    yield from _variables(detail.variables or detail.generation.params)
