"""What a client can ask about the past: for reports, statistics, searches and the record of a run.

A history may have a million generations, and a log a gigabyte. So most of these are answered in
pages that each take a few hundredths of a second, and other queries have their turn between them.
To get the next page, ask again with the `cursor` of the last, until that is None.

`since` and `until` are times as an operator types them: "2027-01-04 22:00", "22:00" or "12h".
"""

from engine.api import past_views as views
from engine.api.query import Query
from engine.model.status import Status


class GetOverview(Query[views.Overview], frozen=True):
    """A bar for each generation, of any jobnet, that ran at some time within a span. Paged."""

    since: str = ""  # by default, a day before `until`
    until: str = ""  # by default, now
    group: str = ""
    incidents: bool = False  # also tell what failed, was mended, late or dropped
    cursor: views.OverviewCursor | None = None


class GetActions(Query[views.ActionPage], frozen=True):
    """The audit trail of a span. A group has the actions on the engine as a whole too. Paged."""

    span: views.Span
    group: str = ""
    cursor: int | None = None


class GetGrid(Query[views.Grid], frozen=True):
    """One jobnet's units, by the last generations that have started.

    A very large jobnet gets fewer columns than were asked for.
    """

    jobnet: str
    count: int = 14  # at most 100
    before: int | None = None  # only generations below this number
    first_row: int = 0
    rows: int = 200  # at most 1,000


class SearchHistory(Query[views.HistoryPage], frozen=True):
    """The generations that meet all that is given, newest first. Paged."""

    jobnet: str = ""
    group: str = ""
    since: str = ""
    until: str = ""
    statuses: tuple[Status, ...] = ()
    late: bool = False
    set_id: int | None = None
    cursor: int | None = None


class GetRuns(Query[views.RunsPage], frozen=True):
    """How long each run took: of every jobnet, or of each unit of the named one. Paged."""

    jobnet: str = ""
    group: str = ""
    since: str = ""
    cursor: views.RunsCursor | None = None


class SearchLogs(Query[views.LogLines], frozen=True):
    """The lines of jobs' output that a pattern fits, from the newest generation back. Paged.

    A page has at most 200 lines, and often none: to stop a search, just ask for no more pages.
    """

    pattern: str  # RE2's syntax
    jobnet: str = ""
    group: str = ""
    since: str = ""
    literal: bool = False  # the pattern is plain text
    ignore_case: bool = False
    cursor: views.SearchCursor | None = None


class GetAttempt(Query[views.AttemptRecord], frozen=True):
    """What an attempt ran. For a jobnet, it is one of the job whose log `GetLog` would give."""

    target: str
    attempt: int | None = None  # the latest


class GetChanges(Query[views.ChangePage], frozen=True):
    """Each definition and settings that was put in force, oldest first. Paged."""

    jobnet: str = ""  # or "_settings"
    group: str = ""  # a group has the settings' too
    since: str = ""
    cursor: int | None = None


PastQuery = (
    GetOverview
    | GetActions
    | GetGrid
    | SearchHistory
    | GetRuns
    | SearchLogs
    | GetAttempt
    | GetChanges
)
