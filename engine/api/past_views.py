"""The answers to the queries about the past, which `past_queries` has.

As in `views`, times are seconds since the epoch. An answer that comes in pages has a `cursor`. The
same query with that cursor gets the next page, and the last page has none. Any page may be empty.
"""

from datetime import date as Date
from enum import StrEnum

from msgspec import Struct

from engine.api.views import GenerationView, View
from engine.model.editions import Authorship
from engine.model.state import AuditRecord
from engine.model.status import Status
from engine.model.target import Target


class Span(Struct, frozen=True):
    """The stretch of time that a query's `since` and `until` have turned out to mean."""

    since: float
    until: float
    timezone: str = ""


class Bar(View, kw_only=True):
    """A generation that has run, or still does, on the time axis."""

    jobnet: str
    group: str = ""
    generation: int = 0  # 0 if it is past `keep`, so that only its outcome is known
    date: Date | None = None  # likewise None
    status: Status
    started: float
    ended: float | None = None
    took: float | None = None  # once it has ended: seconds, without the waits for a rerun
    failures: int = 0  # the mended ones too
    late: bool = False
    problem: bool = False  # it has one that is open

    def target(self) -> str:
        return str(Target(self.jobnet, self.generation or None))


class Remedy(StrEnum):
    """How a failure was mended."""

    RERUN = "rerun"
    MARK = "mark"
    GENERATION = "generation"  # another one has done the same work


class Mending(View, kw_only=True):
    how: Remedy
    time: float
    by: str = ""  # the target of the other generation


class Mishap(View, kw_only=True):
    """What went wrong with a generation, in one respect."""

    time: float
    reason: str
    unit: str = ""  # its path


class Incident(View, kw_only=True):
    """A generation that failed, was mended, was late or was dropped within a span."""

    generation: GenerationView
    failure: Mishap | None = None  # its first, which may lie before the span
    has_failed_in_span: bool = False
    mending: Mending | None = None  # which may lie after the span
    is_mended_in_span: bool = False
    lateness: Mishap | None = None
    drop: Mishap | None = None


class OverviewCursor(Struct, frozen=True):
    span: Span
    jobnet: str
    ended: float
    id: int


class Overview(View, kw_only=True):
    span: Span
    bars: list[Bar] = []  # by jobnet, and then by their ends
    incidents: list[Incident] = []
    skipped: int = 0  # planned starts that were left out on purpose
    cursor: OverviewCursor | None = None


class ActionPage(View, kw_only=True):
    actions: list[AuditRecord] = []  # oldest first
    cursor: int | None = None


class Cell(View, kw_only=True):
    """One unit in one generation."""

    status: Status
    started: float | None = None
    took: float | None = None  # once it has ended
    attempts: int = 0
    late: bool = False


class GridRow(View, kw_only=True):
    path: str
    kind: str  # as in `UnitView`
    cells: list[Cell | None] = []  # one for each generation; None where that has no such unit


class Grid(View, kw_only=True):
    generations: list[GenerationView] = []  # the columns, oldest first, and without their units
    rows: list[GridRow] = []  # in the order of the tree, without the root jobnet
    size: int = 0  # how many rows there are in all
    more: bool = False  # there are older generations


class HistoryPage(View, kw_only=True):
    generations: list[GenerationView] = []  # newest first
    cursor: int | None = None


class Runs(View, kw_only=True):
    """Some runs of one jobnet or unit, oldest first. Later pages may have more of the same."""

    name: str
    took: list[float] = []
    unsuccessful: list[int] = []  # the positions in `took` of those that did not end well
    failures: int = 0  # the mended ones too


class RunsCursor(Struct, frozen=True):
    since: float
    jobnet: str = ""
    ended: float = 0.0
    after: int = 0  # a generation's id; or its number, among the generations of one jobnet


class RunsPage(View, kw_only=True):
    runs: list[Runs] = []
    cursor: RunsCursor | None = None


class LogLine(View, kw_only=True):
    """A line of a job's output that a pattern fits."""

    target: str  # the job, with its generation's number
    date: Date  # the business date
    attempt: int
    number: int  # from 1
    offset: int  # in the log, for `GetLog`: of the line, or near the match in a very long one
    text: str  # without colours; of a very long line, the part around the match


class LogPosition(Struct, frozen=True):
    """How far one log has been searched."""

    offset: int = 0
    line: int = 1  # the number of the line that the offset lies in
    is_within_line: bool = False
    has_matched: bool = False  # that line has been reported


class SearchCursor(Struct, frozen=True):
    before: int  # the search goes on in the newest generation below this id, or number
    generation: int = 0  # the id of the one that was left half searched, if any
    unit: int = 0
    attempt: int = 1
    position: LogPosition = LogPosition()


class LogLines(View, kw_only=True):
    lines: list[LogLine] = []
    unreadable: list[str] = []  # a sentence for each log that could not be read
    cursor: SearchCursor | None = None


class AttemptRecord(View, kw_only=True):
    """What one attempt of a job ran. Whatever was not recorded is None."""

    target: str
    timezone: str = ""
    attempt: int
    attempts: int
    status: Status
    reason: str = ""
    code: int | None = None
    started: float
    ended: float | None = None
    host: str = ""  # empty for the engine's machine
    digest: str | None = None  # of its definition
    command: str | None = None
    shell: str = ""  # empty for a list of arguments
    pre: str = ""
    post: str = ""
    user: str = ""
    folder: str | None = None
    variables: dict[str, str] | None = None  # without those that it inherited from the engine
    secrets: list[str] = []  # only their names


class FileChange(View, kw_only=True):
    """A file before and after. Where there was none, or is none, the name is empty."""

    old_name: str = ""
    old_text: str = ""
    new_name: str = ""
    new_text: str = ""


class ChangeRow(View, kw_only=True):
    """A definition or the settings, as they were put in force."""

    time: float
    jobnet: str = ""  # empty for the settings
    digest: str
    owner: str = ""  # of the file that has changed
    authorship: Authorship
    files: list[FileChange] = []  # those that differ from the time before


class ChangePage(View, kw_only=True):
    rows: list[ChangeRow] = []
    timezone: str = ""
    cursor: int | None = None
