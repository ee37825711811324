"""Every key that a definition file may have, and the type of its value."""

from typing import Annotated, Any, Required

from pydantic import ConfigDict, Field, StrictBool, StrictInt, with_config
from typing_extensions import TypedDict

from engine.definitions import day_values as d
from engine.definitions import values as v
from engine.definitions.values import Many, Shorthand, Some, keyword, short_for
from engine.model.jobnet import DEFAULT_NOTICES

Tables = dict[str, Any]  # of units, which are read one by one
Result = Annotated[str, keyword("succeeded", "warning", "failed")]


@with_config(ConfigDict(extra="forbid"))
class Table(TypedDict, total=False):
    pass


class RetryKeys(Table, total=False):
    count: Required[v.Count]
    delay: v.Duration
    backoff: Annotated[float, Field(ge=1, le=1000, strict=True)]
    codes: Many[v.Code]
    on_unknown: StrictBool


class SecretKeys(Table, total=False):
    file: v.Path
    env: v.VariableName


class DefaultKeys(Table, total=False):
    cwd: v.Path
    env: v.Env
    stdin: v.Path
    shell: v.Shell
    user: v.Word
    fail_above: v.Code
    warn_above: v.Code
    require_file: v.Path
    timeout: v.Limit
    kill_grace: v.Duration
    retry: Annotated[RetryKeys, short_for("count"), Shorthand()]
    pre: v.Text
    post: v.Text
    capture: dict[v.VariableName, v.Pattern]
    secrets: dict[v.Settable, SecretKeys]
    pools: Many[v.Word]
    once: StrictBool
    execution_window: v.Span
    max_log: v.Size
    use: v.Word
    on: v.Text
    files: Many[v.Path]
    sets: Many[v.VariableName]


class JobKeys(DefaultKeys, total=False):
    run: v.Command


class JudgeKeys(Table, total=False):
    code: v.NumberTest
    file: v.Path
    no_file: v.Path
    var: v.VariableName
    number: v.NumberTest
    equals: v.Template
    differs: v.Template
    contains: v.Template
    lacks: v.Template
    set: StrictBool


class WaitFileKeys(Table, total=False):
    path: Required[v.Path]
    on: Some[Annotated[Any, keyword("create", "delete", "size", "mtime")]]
    exclude: Many[v.Template]
    existing: v.Existing
    settle: v.Duration
    count: v.Positive
    host: v.Word


class WaitLogKeys(Table, total=False):
    path: Required[Some[v.Path]]
    match: v.PatternGroups
    exclude: v.PatternGroups
    encoding: v.Encoding
    from_start: StrictBool
    host: v.Word


class WaitEventKeys(Table, total=False):
    id: Many[v.Template]
    host: Many[v.Template]
    severity: Many[v.Severity]
    message: v.Pattern
    lookback: v.Duration


class WaitJournalKeys(Table, total=False):
    log: v.Word
    level: Many[v.Severity]
    audit: Annotated[Any, keyword("success", "failure")]
    identifier: Many[v.Word]
    message: v.Pattern
    directory: v.Path


class WaitMailKeys(Table, total=False):
    url: Required[v.Path]
    password_env: v.VariableName
    token_command: v.Command
    sender: v.Pattern
    subject: v.Pattern
    body: v.Pattern
    save_to: v.Path


class WaitJobnetKeys(Table, total=False):
    target: Required[v.Word]
    match: Annotated[Any, keyword("date", "set")]
    dates: d.PrerequisiteDates
    starts: Annotated[Any, keyword("all", "last")]


class SendEventKeys(Table, total=False):
    id: Required[v.Template]
    severity: v.Severity
    message: v.Template
    attributes: dict[v.Word, v.Template]
    host: v.Word


class ApprovalKeys(Table, total=False):
    message: v.Template
    by: Many[v.Word]
    not_starter: StrictBool


# Python's keywords cannot be the names of fields.
_Pass = TypedDict("_Pass", {"pass": dict[v.Settable, v.Word]}, total=False)
_Else = TypedDict("_Else", {"else": v.Word}, total=False)
_From = TypedDict("_From", {"from": v.Date}, total=False)


class EventKeys(Table, _Pass, total=False):
    description: v.Text
    wait: v.Duration
    wait_file: Annotated[WaitFileKeys, short_for("path"), Shorthand()]
    wait_log: WaitLogKeys
    wait_event: Annotated[WaitEventKeys, short_for("id"), Shorthand()]
    wait_journal: WaitJournalKeys
    wait_mail: Annotated[WaitMailKeys, short_for("url"), Shorthand()]
    interval: v.Span


class NestKeys(Table, total=False):
    jobs: Tables
    defaults: DefaultKeys
    chain: StrictBool
    params: v.Params


class AnyUnitKeys(Table, total=False):
    hold: StrictBool
    deadline: v.Limit
    start_deadline: v.Limit


class UnitKeys(AnyUnitKeys, JobKeys, NestKeys, EventKeys, _Else, total=False):
    after: Many[v.Word]
    recovers: Many[v.Word]
    days: Some[d.Day]
    if_closed: Annotated[Any, keyword("skip", "before", "after")]
    if_short: Annotated[Any, keyword("last", "skip")]
    include: v.Word
    for_each: dict[v.Settable, Some[v.Word]]
    judge: JudgeKeys
    then: v.Word
    any_of: Some[v.Word]
    wait_jobnet: Annotated[WaitJobnetKeys, short_for("target"), Shorthand()]
    on_timeout: Result
    send_event: Annotated[SendEventKeys, short_for("id"), Shorthand()]
    approval: Annotated[ApprovalKeys, short_for("message"), Shorthand()]
    next: v.Word
    on_error: v.Word
    on_code: dict[str, v.Word]
    end: Result


class StartKeys(Table, total=False):
    events: Required[dict[str, EventKeys]]
    when: Annotated[Any, keyword("all", "any")]
    count: v.Positive
    period: v.Limit
    cooldown: v.Duration
    max_age: v.Span


class ScheduleKeys(Table, _From, total=False):
    cron: d.Cron
    at: Some[v.TimeOfDay]
    days: Some[d.Day]
    months: Some[d.Month]
    every: d.Every
    until: v.Date
    if_closed: Annotated[Any, keyword("skip", "run", "before", "after")]
    if_short: Annotated[Any, keyword("last", "skip")]
    max_shift: Annotated[StrictInt, Field(ge=1, le=366)]
    offset: Annotated[StrictInt, Field(ge=-366, le=366)]
    params: v.Params


class NotifyKeys(Table, total=False):
    on: Some[Annotated[str, keyword(*DEFAULT_NOTICES, "succeeded", "warning")]]
    run: v.Command
    url_env: v.VariableName
    repeat: v.Span


class InitiateKeys(Table, total=False):
    jobnet: Required[v.Word]
    on: Some[Annotated[str, keyword("succeeded", "warning", "failed", "killed", "interrupted")]]


class InheritedKeys(Table, total=False):
    """Those that a jobnet takes from the settings if it does not give them."""

    timezone: d.Zone
    calendar: v.Word
    keep: v.Span
    stall_after: v.Span
    max_log: v.Size


class JobnetKeys(AnyUnitKeys, NestKeys, InheritedKeys, total=False):
    description: v.Text
    timeout: v.Limit
    max_running: v.Positive
    overlap: Annotated[Any, keyword("queue", "skip")]
    catch_up: Annotated[Any, keyword("daily", "latest", "all")]
    startup_window: v.Duration
    hold_after_failure: StrictBool
    schedule: Many[ScheduleKeys]
    start: StartKeys
    notify: Many[NotifyKeys]
    tag: v.Text
    initiates: Many[Annotated[InitiateKeys, short_for("jobnet"), Shorthand()]]
    execution_window: v.Span


class CalendarKeys(Table, total=False):
    closed: Many[d.CalendarDay]
    open: Many[d.CalendarDay]
    holidays: Many[d.Holidays]
    closed_file: Many[v.Word]
    base_day: Annotated[StrictInt, Field(ge=1, le=31)]
    base_time: v.TimeOfDay


class AccessKeys(Table, total=False):
    read: Many[v.Word]
    operate: Many[v.Word]


class HostKeys(Table, total=False):
    ssh: Required[v.Word]
    ssh_options: Many[v.Text]
    max_jobs: v.Positive
    dir: v.Word
    python: v.Word


class WorkgroupKeys(Table, total=False):
    hosts: Required[Some[v.Word]]
    mode: Annotated[Any, keyword("least_busy", "first", "round_robin", "all", "none")]
    weights: dict[str, Annotated[float, Field(gt=0, le=10**6, strict=True)]]
    replicate: v.Word


class ClusterKeys(Table, total=False):
    partition: v.Word
    via: v.Word
    options: Many[v.Word]


class SettingsKeys(InheritedKeys, total=False):
    state: v.Word
    reload: Annotated[Any, keyword("auto", "manual")]
    host_name: v.Word
    max_jobs: v.Positive
    pools: dict[str, v.Positive]
    defaults: DefaultKeys
    templates: dict[str, JobKeys]
    calendars: dict[str, CalendarKeys]
    notify: Many[NotifyKeys]
    access: AccessKeys
    hosts: dict[str, HostKeys]
    workgroups: dict[str, WorkgroupKeys]
    clusters: dict[str, ClusterKeys]
