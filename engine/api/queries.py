"""What a client can ask. Each query names the type of its answer."""

from engine.api import views
from engine.api.past_queries import PastQuery
from engine.api.query import Query as Query
from engine.model.commands import Backfill, BulkCommand, Rerun

LONGEST_SILENCE = 30.0  # seconds without a tick; the loop asks for one each second


class GetBoard(Query[views.Board], frozen=True):
    recent: int = 0  # how many generations of each jobnet to list; with 0, only `latest`
    glance: bool = False  # the engine alone, without its jobnets
    instance: str = ""  # with `since`, from the last board: only what has changed is sent
    since: int = 0
    deeper: dict[str, int] = {}  # in place of `recent`, for these jobnets
    also: dict[str, int] = {}  # a generation to list, however old it is
    anew: tuple[str, ...] = ()  # jobnets to send even if they have not changed


class GetGeneration(Query[views.GenerationView], frozen=True):
    target: str
    units: bool = True
    since: int = -1  # only the units that have changed after this revision,
    also: tuple[int, ...] = ()  # and these, whose reasons may have changed with others
    foresight: bool = False  # with usual durations and a forecast
    patience: float = 0.0  # answer when it has ended, or after so many seconds
    shape: str = ""  # if the view has another by now, all units are given in spite of `since`
    unbegun: bool = True  # with the units that only wait or queue for their first attempt


class GetDetail(Query[views.Detail], frozen=True):
    target: str


class GetEdges(Query[list[views.Edge]], frozen=True):
    target: str


class GetTimeline(Query[views.Timeline], frozen=True):
    target: str
    units: tuple[int, ...] | None = None  # all of them


class FindUnits(Query[list[str]], frozen=True):
    """The jobnets that have a unit with this text in its `JOBNET/UNIT`, in any letter case."""

    text: str


class GetHistory(Query[list[views.GenerationView]], frozen=True):
    """Newest first."""

    jobnet: str = ""
    count: int = 1000
    before: int = 2**62  # a generation's number if a jobnet is named, else its id
    set_id: int | None = None


class GetProblems(Query[list[views.ProblemRow]], frozen=True):
    """A page of the list, oldest first. The first page begins with those of no generation."""

    after: int = 0  # the id of the last generation on the page before
    count: int = 1000
    fold: bool = False  # of a page's repeats of one cause, list only the first and the newest few


class GetWhy(Query[views.Why], frozen=True):
    target: str


class GetLog(Query[views.LogChunk], frozen=True):
    target: str
    attempt: int | None = None  # the latest
    offset: int = 0  # from the end if negative
    size: int = 2**20


class SearchLog(Query[views.LogMatch], frozen=True):
    """Looks through one piece of the log, for a match from the offset on, or else before it."""

    target: str  # a job
    attempt: int
    text: str  # ASCII letters match in either case
    offset: int = 0
    backwards: bool = False


class GetAudit(Query[list[views.AuditRow]], frozen=True):
    jobnet: str = ""
    after: int = 0
    count: int = 1000
    group: str = ""


class GetGroup(Query[list[str]], frozen=True):
    """The names of the jobnets in a group and its subgroups. An unknown group is refused."""

    group: str


class GetPlan(Query[list[views.PlanRow]], frozen=True):
    jobnet: str = ""
    after: str = ""
    count: int | None = 10  # None for all up to `until`
    with_skipped: bool = True
    until: str = ""
    group: str = ""
    fold: bool = False  # whether one row may stand for all starts of a frequent jobnet


class GetMissed(Query[list[views.PlanRow]], frozen=True):
    """The scheduled starts that an engine starting now would have to account for."""


class PreviewRerun(Query[list[str]], frozen=True):
    rerun: Rerun


class GetImpact(Query[views.Impact], frozen=True):
    target: str


class GetUsersOfResult(Query[list[str]], frozen=True):
    """The targets in other generations that have gone on with what this rerun would replace."""

    rerun: Rerun


class SelectTargets(Query[views.Selection], frozen=True):
    """Which targets a command is to be sent to. The command's own is left empty."""

    command: BulkCommand
    targets: tuple[str, ...] = ()  # as they were typed, with wildcards
    problems: bool = False  # the targets are jobnets whose problems are meant; none means all
    preview: bool = False  # also say what would come of it for each


class PreviewBackfill(Query[list[views.PlanRow]], frozen=True):
    backfill: Backfill


class GetHealth(Query[views.Health], frozen=True):
    metrics: bool = True


class GetHostLoad(Query[views.HostLoad], frozen=True):
    """How many jobs run on each host."""


class GetPulse(Query[float], frozen=True):
    """For how many seconds the engine's loop has not ticked."""


TargetQuery = GetGeneration | GetDetail | GetEdges | GetTimeline | GetWhy | GetLog | SearchLog
ListQuery = GetBoard | FindUnits | GetHistory | GetProblems | GetAudit | GetGroup
PlanQuery = (
    GetPlan
    | GetMissed
    | PreviewRerun
    | PreviewBackfill
    | GetImpact
    | GetUsersOfResult
    | SelectTargets
)
EngineQuery = GetHealth | GetHostLoad | GetPulse
AnyQuery = TargetQuery | ListQuery | PlanQuery | EngineQuery | PastQuery
