"""The report in words, for the terminal and the HTML page alike.

It takes in any number of pages, and keeps a bounded part. Everything is counted. A section lists
only the newest few entries of one jobnet, so that a job which fails each minute buries no other.
"""

import time
from collections import Counter
from typing import NamedTuple, assert_never

from console import wording
from console.cli.report.lanes import Lanes
from engine.api.folders import Folders
from engine.api.past_views import Incident, Mending, Mishap, Overview, Remedy, Span
from engine.api.views import GenerationView, ProblemRow
from engine.model.durations import format_duration
from engine.model.state import AuditRecord
from engine.model.status import ENDED_WELL, PROBLEMS
from engine.schedules.clock import brief, local

_MOST_REPEATS = 10
_LONGEST_TEXT = 2000
_MOST_NOTES = 3


class Entry(NamedTuple):
    time: float
    subject: str
    text: str
    notes: tuple[str, ...] = ()


class Listing(NamedTuple):
    entries: list[Entry]  # oldest first
    left_out: int


class Section:
    def __init__(self, key: str, title: str, elsewhere: str) -> None:
        self.key = key
        self.title = title
        self.elsewhere = elsewhere  # the command that lists all
        self.count = 0
        self._repeats: dict[str, list[Entry]] = {}

    def add(self, source: str, entry: Entry, stands_for: int = 1) -> None:
        """Entries with the same source are repeats of one another."""
        self.count += stands_for
        if len(entry.text) > _LONGEST_TEXT:
            entry = entry._replace(text=entry.text[:_LONGEST_TEXT] + "...")
        repeats = self._repeats.setdefault(source, [])
        repeats.append(entry)
        repeats.sort(reverse=True)
        del repeats[_MOST_REPEATS:]

    def listing(self, most: int) -> Listing:
        """Each source gets its newest entry listed before any gets a second."""
        ranked = [pair for repeats in self._repeats.values() for pair in enumerate(repeats)]
        ranked.sort(key=_newest_of_each_first)
        entries = sorted(entry for _, entry in ranked[:most])
        return Listing(entries, self.count - len(entries))


def _newest_of_each_first(ranked: tuple[int, Entry]) -> tuple[int, float]:
    rank, entry = ranked
    return rank, -entry.time


class Summary:
    def __init__(self, folders: Folders, group: str) -> None:
        folder = folders.definitions.name
        jobnet = folders.command
        self.subject = f"{folder}/{group}" if group else folder
        self.span = Span(0, 0)
        self.lanes = Lanes()
        self.counts: Counter[str] = Counter()
        self._now = time.time()
        self.problems = Section("problems", "Open problems", f"{jobnet} problems")
        self.failed = Section("failed", "Failed, and not mended", f"{jobnet} report --json")
        self.mended = Section("mended", "Mended", f"{jobnet} report --json")
        self.late = Section("late", "Late", f"{jobnet} history --late")
        self.dropped = Section("dropped", "Dropped", f"{jobnet} report --json")
        self.actions = Section("actions", "Who did what", f"{jobnet} audit")

    def sections(self) -> list[Section]:
        """Those that have something to tell."""
        every = (self.problems, self.failed, self.mended, self.late, self.dropped, self.actions)
        return [section for section in every if section.count]

    def time_of(self, instant: float) -> str:
        return brief(instant, self._now, self.span.timezone)

    def period(self) -> str:
        since = local(self.span.since, self.span.timezone)
        until = local(self.span.until, self.span.timezone)
        return f"{since:%a %Y-%m-%d %H:%M} to {until:%a %Y-%m-%d %H:%M %Z}"

    def headline(self) -> str:
        """What a reader must know who reads no further."""
        counts = self.counts
        sentences = ["Nothing ran."]
        if counts["ran"]:
            runs = _counted(counts["ran"], "run")
            ends = [f"{counts['well']:,} ended well"]
            ends += [f"{counts[end]:,} {end}" for end in ("did not", "under way") if counts[end]]
            sentences = [f"{runs} of {_counted(len(self.lanes), 'jobnet')}: {', '.join(ends)}."]
        amounts = {
            "mended": self.mended.count,
            "late": self.late.count,
            "dropped": counts["dropped"],
            "skipped on purpose": counts["skipped"],
        }
        if others := [f"{count:,} {word}" for word, count in amounts.items() if count]:
            sentences.append(f"{', '.join(others)}.")
        if self.problems.count:
            sentences.append(f"{_counted(self.problems.count, 'problem')} open now.")
        else:
            sentences.append("No problem is open.")
        return " ".join(sentences)

    def remark(self) -> str:
        if not self.counts["pruned"]:
            return ""
        return (
            f"{self.counts['pruned']:,} of these runs are past `keep`. "
            "They are counted and drawn, and are in none of the lists."
        )

    def add_overview(self, overview: Overview) -> None:
        self.span = overview.span
        self.lanes.add(overview.bars, overview.span)
        bars = overview.bars
        self.counts["ran"] += len(bars)
        self.counts["well"] += sum(bar.status in ENDED_WELL for bar in bars)
        self.counts["did not"] += sum(bar.status in PROBLEMS for bar in bars)
        self.counts["under way"] += sum(bar.ended is None for bar in bars)
        self.counts["pruned"] += sum(not bar.generation for bar in bars)
        self.counts["skipped"] += overview.skipped
        for incident in overview.incidents:
            self._add_incident(incident)

    def _add_incident(self, incident: Incident) -> None:
        view = incident.generation
        if incident.failure and incident.is_mended_in_span:
            self._add(self.mended, view, incident.failure, self._fate(incident, incident.failure))
        elif incident.failure and incident.has_failed_in_span:
            self._add(self.failed, view, incident.failure, self._fate(incident, incident.failure))
        if incident.lateness:
            self._add(self.late, view, incident.lateness)
        if incident.drop:
            self.counts["dropped"] += view.count
            made_up = f"made up by {incident.mending.by}" if incident.mending else ""
            self._add(self.dropped, view, incident.drop, made_up)

    def _add(self, section: Section, view: GenerationView, mishap: Mishap, fate: str = "") -> None:
        text = f"{mishap.reason}; {fate}" if fate else mishap.reason
        notes = view.notes[-_MOST_NOTES:]
        lines = tuple(wording.note_line(note, mishap.time, self.span.timezone) for note in notes)
        section.add(view.jobnet, Entry(mishap.time, view.target(), text, lines))

    def _fate(self, incident: Incident, failure: Mishap) -> str:
        """What has become of a failure."""
        view = incident.generation
        parts = []
        if view.failures > 1:
            parts.append(f"{view.failures} failures in all")
        if mending := incident.mending:
            delay = format_duration(mending.time - failure.time)
            parts.append(f"mended {delay} later by {_remedy(mending)}")
        elif view.acknowledged:
            parts.append("acknowledged")
        elif not view.has_ended and not view.failing:
            parts.append("it is running again")
        return "; ".join(parts)

    def add_actions(self, records: list[AuditRecord]) -> None:
        """One with a note is no repeat, since somebody has written that to be read."""
        for record in records:
            words = [word for word in (record.action, record.target, record.detail) if word]
            notes = (record.note,) if record.note else ()
            entry = Entry(record.time, record.user, " ".join(words), notes)
            self.actions.add(f"{record.user} {record.action} {record.note}", entry)

    def add_problems(self, rows: list[ProblemRow]) -> None:
        for row in rows:
            problem = row.problem
            subject = problem.target or "the engine"
            entry = Entry(problem.since, subject, wording.problem_line(problem))
            self.problems.add(problem.jobnet, entry, row.stands_for)


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {wording.plural(count, noun)}"


def _remedy(mending: Mending) -> str:
    match mending.how:
        case Remedy.RERUN:
            return "a rerun"
        case Remedy.MARK:
            return "an operator's mark"
        case Remedy.GENERATION:
            return mending.by
        case _:
            assert_never(mending.how)
