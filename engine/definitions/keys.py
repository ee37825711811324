"""Lists every key that a definition file may have, with the type of its value.

There is one TypedDict for each kind of table. pydantic checks tables against them, and makes the
JSON Schema for editors from them. They hold no defaults: a key that is not written is absent, and
the model supplies the default. Rules that span several keys are with the code that builds the
model. docs/reference.md says what each key means, and a test keeps it complete.
"""

from collections.abc import Container
from typing import Annotated, Any, Required

from pydantic import AfterValidator, ConfigDict, Field, StrictBool, StrictInt, with_config
from typing_extensions import TypedDict

from engine.definitions.day_values import (
    CalendarDay,
    Cron,
    Cycle,
    Date,
    Day,
    HolidaysCode,
    Month,
    PrerequisiteDates,
    Zone,
)
from engine.definitions.values import (
    Command,
    Count,
    Duration,
    Encoding,
    Env,
    EventLogId,
    Existing,
    ExitCode,
    FileCount,
    FilePath,
    GroupPattern,
    Limit,
    ListOf,
    Need,
    NonEmptyListOf,
    NumberTest,
    Params,
    Pattern,
    PatternGroups,
    PositiveCount,
    PositiveDuration,
    Priority,
    Profile,
    SettableName,
    Severity,
    Shell,
    ShortFor,
    Size,
    Template,
    TemplateWord,
    Text,
    TimeOfDay,
    VariableName,
    Weights,
    Word,
    keyword,
)
from engine.model.addresses import check_address, check_lease
from engine.model.events import AUDIT_RESULTS, EVENT_LOG_LEVELS, NO_AUDIT
from engine.model.jobnet import DEFAULT_NOTICES

# Units are read one by one, so that a mistake in one does not hide the others.
UnitTables = dict[str, Any]
Result = Annotated[str, keyword("succeeded", "warning", "failed")]


@with_config(ConfigDict(extra="forbid"))
class Table(TypedDict, total=False):
    """Any table. A key that is not listed is a mistake."""


class RetryKeys(Table, total=False):
    count: Required[Count]
    delay: Duration
    backoff: Annotated[float, Field(ge=1, le=1000, strict=True)]
    codes: ListOf[ExitCode]
    on_unknown: StrictBool


class SecretKeys(Table, total=False):
    file: FilePath
    env: VariableName


class CodesKeys(Table, total=False):
    warning: ListOf[ExitCode]
    succeeded: ListOf[ExitCode]


class ListKeys(Table, total=False):
    """The list of a `for_each`: one of these keys."""

    values: NonEmptyListOf[Word]
    lines: VariableName
    files: FilePath


class DefaultKeys(Table, total=False):
    """The keys of a job that `defaults` can give: all but `run`."""

    cwd: FilePath
    env: Env
    stdin: FilePath
    shell: Shell
    user: Word
    fail_above: ExitCode
    warn_above: ExitCode
    require_file: FilePath
    timeout: Limit
    kill_grace: Duration
    retry: Annotated[RetryKeys, ShortFor("count")]
    pre: Text
    post: Text
    capture: dict[VariableName, Pattern]
    secrets: dict[SettableName, SecretKeys]
    pools: Weights
    once: StrictBool
    execution_window: PositiveDuration
    max_log: Size
    use: Word
    on: Text
    files: ListOf[FilePath]
    sets: ListOf[VariableName]
    codes: CodesKeys
    max_memory: Size
    max_silence: PositiveDuration
    min_duration: PositiveDuration


def displaced_by(upper: Container[str]) -> tuple[str, ...]:
    """The keys of a job that these put out of force, when they are laid over other keys.

    `codes` and the thresholds are two ways to say one thing, so either way beats the other.
    """
    if "codes" in upper:
        return ("warn_above", "fail_above")
    if "warn_above" in upper or "fail_above" in upper:
        return ("codes",)
    return ()


class JobKeys(DefaultKeys, total=False):
    """A job, or a template for jobs."""

    run: Command


class JudgeKeys(Table, total=False):
    """A judgment's test: one key, or `var` and one key."""

    code: NumberTest
    file: FilePath
    no_file: FilePath
    var: VariableName
    number: NumberTest
    equals: Template
    differs: Template
    contains: Template
    lacks: Template
    set: StrictBool


class WaitFileKeys(Table, total=False):
    path: Required[FilePath]
    on: NonEmptyListOf[Annotated[Any, keyword("create", "delete", "size", "mtime")]]
    exclude: ListOf[Template]
    existing: Existing
    settle: Duration
    count: FileCount
    host: Word


class WaitLogKeys(Table, total=False):
    path: Required[NonEmptyListOf[FilePath]]
    match: PatternGroups
    exclude: PatternGroups
    encoding: Encoding
    from_start: StrictBool
    host: Word


class WaitEventLogKeys(Table, total=False):
    path: Required[NonEmptyListOf[FilePath]]
    log: ListOf[TemplateWord]
    level: ListOf[Annotated[Any, keyword(*EVENT_LOG_LEVELS)]]
    audit: ListOf[Annotated[Any, keyword(*AUDIT_RESULTS, NO_AUDIT)]]
    source: ListOf[TemplateWord]
    id: ListOf[EventLogId]
    message: Pattern
    computer: ListOf[TemplateWord]
    encoding: Encoding
    from_start: StrictBool
    host: Word


class WaitEventKeys(Table, total=False):
    id: ListOf[Template]
    host: ListOf[Template]
    severity: ListOf[Severity]
    message: Pattern
    lookback: Duration


class WaitJournalKeys(Table, total=False):
    log: Word
    level: ListOf[Severity]
    audit: Annotated[Any, keyword("success", "failure")]
    identifier: ListOf[Word]
    message: Pattern
    directory: FilePath


class WaitMailKeys(Table, total=False):
    url: Required[FilePath]
    password_env: VariableName
    token_command: Command
    sender: Pattern
    subject: Pattern
    body: Pattern
    save_to: FilePath


class WaitJobnetKeys(Table, total=False):
    target: Required[Word]
    match: Annotated[Any, keyword("date", "set")]
    dates: PrerequisiteDates
    starts: Annotated[Any, keyword("all", "last")]


class SendEventKeys(Table, total=False):
    id: Required[Template]
    severity: Severity
    message: Template
    attributes: dict[Word, Template]
    host: Word


class ApprovalKeys(Table, total=False):
    message: Template
    by: ListOf[Word]
    not_starter: StrictBool


# Python's keywords cannot be the names of fields.
_Pass = TypedDict("_Pass", {"pass": dict[SettableName, Word]}, total=False)
_Else = TypedDict("_Else", {"else": Word}, total=False)
_From = TypedDict("_From", {"from": Date}, total=False)


class EventKeys(Table, _Pass, total=False):
    """What an event job shares with an event of a start condition."""

    description: Text
    wait: Duration
    wait_file: Annotated[WaitFileKeys, ShortFor("path")]
    wait_log: WaitLogKeys
    wait_eventlog: WaitEventLogKeys
    wait_event: Annotated[WaitEventKeys, ShortFor("id")]
    wait_journal: WaitJournalKeys
    wait_mail: Annotated[WaitMailKeys, ShortFor("url")]
    interval: PositiveDuration


class NestKeys(Table, total=False):
    """What a nested jobnet shares with a root jobnet."""

    jobs: UnitTables
    defaults: DefaultKeys
    chain: StrictBool
    params: Params


class AnyUnitKeys(Table, total=False):
    """What any unit shares with a root jobnet."""

    hold: StrictBool
    deadline: Limit
    start_deadline: Limit
    priority: Priority
    owner: Text
    runbook: Text


class UnitKeys(AnyUnitKeys, JobKeys, NestKeys, EventKeys, _Else, total=False):
    """A `[jobs.NAME]` table, with the keys of every kind of unit."""

    after: ListOf[Word]
    recovers: ListOf[Word]
    days: NonEmptyListOf[Day]
    if_closed: Annotated[Any, keyword("skip", "before", "after")]
    if_short: Annotated[Any, keyword("last", "skip")]
    include: Word
    for_each: dict[SettableName, Annotated[ListKeys, ShortFor("values", "array")]]
    max_parallel: PositiveCount
    need: Need
    judge: JudgeKeys
    then: Word
    any_of: NonEmptyListOf[Word]
    wait_jobnet: Annotated[WaitJobnetKeys, ShortFor("target")]
    on_timeout: Result
    send_event: Annotated[SendEventKeys, ShortFor("id")]
    approval: Annotated[ApprovalKeys, ShortFor("message")]
    next: Word
    on_error: Word
    on_code: dict[str, Word]
    end: Result


class StartKeys(Table, total=False):
    """A start condition."""

    events: Required[dict[str, EventKeys]]
    when: Annotated[Any, keyword("all", "any")]
    count: PositiveCount
    period: Limit
    cooldown: Duration
    max_age: PositiveDuration


class ScheduleKeys(Table, _From, total=False):
    """A `[[schedule]]` table."""

    cron: Cron
    at: NonEmptyListOf[TimeOfDay]
    repeat: PositiveDuration
    between: NonEmptyListOf[TimeOfDay]
    node: Word
    days: NonEmptyListOf[Day]
    months: NonEmptyListOf[Month]
    every: Cycle
    until: Date
    if_closed: Annotated[Any, keyword("skip", "run", "before", "after")]
    if_short: Annotated[Any, keyword("last", "skip")]
    max_shift: Annotated[StrictInt, Field(ge=1, le=366)]
    offset: Annotated[StrictInt, Field(ge=-366, le=366)]
    params: Params


class NotifyKeys(Table, total=False):
    """A receiver of notices."""

    on: NonEmptyListOf[Annotated[str, keyword(*DEFAULT_NOTICES, "succeeded", "warning")]]
    run: Command
    url_env: VariableName
    repeat: PositiveDuration


class InitiateKeys(Table, total=False):
    jobnet: Required[Word]
    host: Word
    on: NonEmptyListOf[
        Annotated[str, keyword("succeeded", "warning", "failed", "killed", "interrupted")]
    ]


class InheritedKeys(Table, total=False):
    """The keys that a jobnet takes from the settings if it does not give them."""

    timezone: Zone
    calendar: Word
    keep: PositiveDuration
    stall_after: PositiveDuration
    max_log: Size


class JobnetKeys(AnyUnitKeys, NestKeys, InheritedKeys, total=False):
    """The top of a jobnet's file."""

    description: Text
    timeout: Limit
    max_running: PositiveCount
    overlap: Annotated[Any, keyword("queue", "skip")]
    catch_up: Annotated[Any, keyword("daily", "latest", "all")]
    startup_window: Duration
    hold_after_failure: StrictBool
    schedule: ListOf[ScheduleKeys]
    start: StartKeys
    notify: ListOf[NotifyKeys]
    tag: Text
    initiates: ListOf[Annotated[InitiateKeys, ShortFor("jobnet")]]
    execution_window: PositiveDuration


class CalendarKeys(Table, total=False):
    """A business calendar."""

    closed: ListOf[CalendarDay]
    open: ListOf[CalendarDay]
    holidays: ListOf[HolidaysCode]
    closed_file: ListOf[Word]
    base_day: Annotated[StrictInt, Field(ge=1, le=31)]
    base_time: TimeOfDay


class AccessKeys(Table, total=False):
    read: ListOf[Word]
    operate: ListOf[Word]


class HostKeys(Table, total=False):
    ssh: Required[Word]
    ssh_options: ListOf[Text]
    max_jobs: PositiveCount
    dir: Word
    python: Word
    profile: Profile


class WorkgroupKeys(Table, total=False):
    hosts: Required[NonEmptyListOf[Word]]
    mode: Annotated[Any, keyword("least_busy", "first", "round_robin", "all", "none")]
    weights: dict[str, Annotated[float, Field(gt=0, le=10**6, strict=True)]]
    replicate: Word


class ClusterKeys(Table, total=False):
    partition: Word
    via: Word
    options: ListOf[Word]


class SettingsKeys(InheritedKeys, total=False):
    """The top of `_settings.toml`."""

    state: Word
    reload: Annotated[Any, keyword("auto", "manual")]
    host_name: Word
    database: Annotated[Word, AfterValidator(check_address)]
    lease: Annotated[Duration, AfterValidator(check_lease)]
    triggers: StrictBool
    groups: ListOf[GroupPattern]
    params: Params
    max_jobs: PositiveCount
    pools: dict[str, PositiveCount]
    defaults: DefaultKeys
    templates: dict[str, JobKeys]
    calendars: dict[str, CalendarKeys]
    notify: ListOf[NotifyKeys]
    access: AccessKeys
    hosts: dict[str, HostKeys]
    workgroups: dict[str, WorkgroupKeys]
    clusters: dict[str, ClusterKeys]
