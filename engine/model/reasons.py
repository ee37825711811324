"""Why something is as it is: a code with arguments, and the one table that puts codes into words.

Rules and consoles test a reason's code, never its words, so the words can be changed freely.
A code's *name* is stored, and so are the names of its arguments: those are part of the state
format. Words that come from outside, such as the system's error messages, travel as `TEXT`.
"""

from enum import Enum, unique

from msgspec import Struct


class Reason(Struct, frozen=True, array_like=True):
    """A code of `Because`, with its arguments. An argument may be a reason itself."""

    code: str
    arguments: "dict[str, str | int | Reason]" = {}

    def __bool__(self) -> bool:
        return bool(self.code)

    def __str__(self) -> str:
        if not self.code:
            return ""
        words: str = Because[self.code].value
        return words.format_map(self.arguments)

    def has_code(self, *codes: "Because") -> bool:
        return any(self.code == code.name for code in codes)

    def parts(self) -> "list[Reason]":
        """This reason and all that are nested in it, outermost first."""
        found = [self]
        for argument in self.arguments.values():
            if isinstance(argument, Reason):
                found += argument.parts()
        return found

    def leading_path(self) -> str:
        """The path of the unit that its words begin with, if they do."""
        first = next(iter(self.arguments), "")
        if not first or not Because[self.code].value.startswith("{" + first + "}"):
            return ""
        argument = self.arguments[first]
        if isinstance(argument, Reason):
            return argument.leading_path()
        return str(argument) if first == "path" else ""


NO_REASON = Reason("")


@unique
class Because(Enum):
    """Every reason that jobnet gives. Call a member with its arguments to get a `Reason`."""

    def __call__(self, **arguments: "str | int | Reason") -> Reason:
        return Reason(self._name_, arguments)

    # Ways to build one reason from others.
    TEXT = "{text}"
    BOTH = "{first}; {second}"
    IN_UNIT = "{path}: {cause}"
    EXPLAINED = "{what}: {detail}"

    # How an attempt ended.
    EXIT = "exit {code}"
    BROKEN_PIPE = (
        "exit 141: a command in a pipe was cut off by SIGPIPE, as when head or grep -q stops "
        "reading, and pipefail makes that a failure"
    )
    DIED_OF = "died of {signal}"
    KILLED = "killed by a signal from outside, as when its container stops"
    TIMED_OUT = "timed out {limit}"
    PAST_MAX_MEMORY = "stopped, as it used more than its max_memory of {limit}"
    PAST_MAX_SILENCE = "stopped, as it wrote nothing for its max_silence of {limit}"
    WITHIN_MIN_DURATION = "it took only {took}, and its min_duration is {limit}"
    CAME_UNWATCHED = "it came unwatched, perhaps after its timeout"
    CAME_FIRST = "{name} came first"
    NO_EVENT = "no event came"
    ALREADY_SPENT = (
        "it must run only once, and {generation} has or may have done it; "
        "`jobnet rerun {own} --force` repeats it"
    )

    # Why a unit did not run.
    NOTHING_TO_RECOVER = "nothing to recover"
    NOT_CHOSEN = "not chosen by {judgment}"
    NOT_ITS_DAY = "does not run on {date}"
    WENT_ON_WITHOUT = "{name} went on without it"
    ALL_BYPASSED = "all of its event jobs were bypassed"
    NEED_FAILED = "{name} failed"
    NEED_UNKNOWN = "{name} has an unknown result"
    NEED_WAS = "{name} was {status}"
    NEED_OVERDUE = "{name} ended outside its execution window"
    GENERATION_TIMED_OUT = "the generation timed out"
    GENERATION_WAS = "the generation was {status}"
    JOBNET_TIMED_OUT = "{jobnet} timed out"
    JOBNET_WAS = "{jobnet} was {status}"
    STOPPED_WITH = "{jobnet} {cause}"
    CANCELLED_BY_RERUN = "cancelled by a rerun"
    START_WAS_AT = "the start was at {unit}"

    # What a jobnet's contents add up to.
    STILL_BLOCKED = "{path} is still blocked, and goes on at a rerun"
    DID_NOT_RUN = "{path} did not run: {cause}"
    UNIT_OVERDUE = "{path} ended outside its execution window"
    OVERDUE = "{cause}, outside its execution window"

    # Fan-outs.
    LIST_UNSET = "its list, {variable}, is not set"
    LIST_EMPTY = "its list is empty ({source}); need = 0 allows that"
    LIST_REPEATS = 'its list has "{value}" twice, which would do that work twice'
    LIST_TOO_LONG = "its list has over {most} values, which passes the limit of {limit} units"
    LIST_TOO_SHORT = "its list has {count} of the {need} values that it needs ({source})"
    ENOUGH_COPIES = "{good} of {count} copies ended well, which is enough; {cause}"
    TOO_FEW_COPIES = "{good} of {count} copies ended well, and it needs {need}; {cause}"

    # Chains.
    ORDER_ENDED_HERE = "the order ended here"
    NOT_ON_ROUTE = "not on the route"
    ENDED_AT = "ended at {node}"
    ENDED_AT_AFTER = "ended at {node} after {cause}"
    ENTRY_NODE_GONE = "its order is to enter at {node}, which is no longer a node"
    TOO_MANY_VISITS = "the order came to {node} more than the limit of {limit} times"
    CAME_BACK_TO_ONCE = (
        "the order came back to {unit}, which must run only once; rerun it with --force"
    )

    # What operators did.
    KILLED_BY = "killed by {user}"
    INTERRUPTED_BY = "interrupted by {user}"
    SKIPPED_BY = "skipped by {user}"
    MARKED_BY = "marked by {user}"
    MARKED_AFTER = "marked by {user} after {cause}"
    PASSED_OVER = "{cause}; passed over by {user}"
    APPROVED_BY = "approved by {user}"
    REJECTED_BY = "rejected by {user}"
    APPROVAL_VOID = "{cause}, and void since a rerun before it"
    PAUSED_BY = "paused by {user}"
    FROZEN_BY = "frozen by {user}"
    PAUSED_UNTIL = "paused by {user} until {time}"
    FROZEN_UNTIL = "frozen by {user} until {time}"

    # Holds.
    HELD_BY = "held by {user}, {time}"
    HELD_BY_DEFINITION = "held by its definition"
    SUSPENDED = "suspended: {cause}"
    HELD_AFTER_FAILURE = "held because {generation} failed"
    HELD_FOR_MISSED_DATES = "held because {dates} dates were missed"
    HELD_FOR_MISSING_FILE = "held because its file was missing for {duration}"
    HELD_FOR_RESTORE = "held because it may have run in the state that a restore replaced"
    HELD_FOR_CHANGED_FILE = (
        "held because {file} changed before {generation}, which it had started, was done with it"
    )
    HELD_FOR_GROWN_FILE = "held because {file} has grown since it started {generation}"
    HELD_WITH = "{holder} is {hold}"

    # Why a start did not happen.
    TRIGGERS_OFF = "the settings have triggers = false"
    FILE_MISSING = "its file is missing"
    FILE_WAS_MISSING = "its file was missing"
    PAST_STARTUP_WINDOW = "{delay} late, and its startup window is {window}"
    OVERLAP = "{generation} has not ended, and overlap is skip"
    REPLACED = "replaced by {generation}, as catch_up is {policy}"
    MISSED_AND_REPLACED = "missed, and replaced by a later start, as catch_up is {policy}"
    SCHEDULE_CHANGED = "its schedule was changed before it could start"
    MOVED_INTO_THE_PAST = "an edit moved this start to a time that had already passed"
    LEFT_THE_SCHEDULE = "it is no longer in the schedule"
    WINDOW_CLOSED = "the time in which it repeats was over before it could start"
    TOO_MANY_MISSED = "over {limit} starts were missed"
    MISSED_BY_A_YEAR = (
        "this and all starts until {until} were missed by over a year, or the clock is wrong"
    )
    CLOCK_WAS_WRONG = "it was made while the clock was wrong"
    MANY_STARTS = "{count} starts, until {until}: {cause}"
    SEVERAL_SKIPPED = "{cause} ({count} starts were skipped)"
    BACKFILL_STOPPED = "the backfill stopped, as {generation} is {status}"
    ALREADY_DONE = "its work was done by {generation}"
    FINISHED_SINCE_BACKUP = "it ended well after the backup was made"
    MENDED = "mended by {generation}"

    # Job sets.
    NOT_INITIATED = "did not initiate {what}"
    PAST_EXECUTION_WINDOW = (
        "{names}: it ended {delay} after it was due, and its execution window is {window}"
    )
    MEMBER_UNDEFINED = "{name}, whose file is missing or has a mistake"
    MEMBER_REFUSED = "{member}: {cause}"
    TOO_MANY_UNSENT = "{member}, since {limit} initiations wait to be sent"
    INITIATING = "it initiates {member}, whose engine has not been told yet"
    INITIATED = "it has initiated {target} on {host}"
    MEMBER_FULL = "{name}, which has {limit} generations queued"

    # Start conditions.
    MONITORING_HANDED_ON = "{generation} monitors from now on"
    CONDITION_GONE = "its start condition has gone"
    COUNT_REACHED = "it has made its {count} starts"
    DATES_NOT_MONITORED = "it has not looked for what came for {dates}"
    MONITOR_DISPLACED = "{generation} has taken its place at once, with other parameters"
    PERIOD_OVER = "its period is over"
    PERIOD_OVER_UNUSED = "its period is over, and nothing started"
    OCCURRENCES_DROPPED = (
        "{count} unpaired occurrences of {event} were dropped, as it left the condition"
    )

    # Prerequisites.
    PREREQUISITE_IS = "{target} is {status}"
    NO_SUCH_UNIT = "{generation} has no unit {unit}"
    NOT_RUN_IN_SET = "it has not run in set {set}"
    NO_GENERATION_YET = "it has no generation for {date} yet"
    NO_EARLIER_DATE = "{jobnet} has no plan for {date}, and no date before"
    NO_PREVIOUS_DATE = "{jobnet} has had no date before {date}"
    NOTHING_TO_WAIT_FOR = "{jobnet} has no start to wait for: none was planned, or all were skipped"
    SOME_STARTS = "{done} of {count} starts of {jobnet}"
    START_IS = "{start} {status}"
    START_NOT_RUN = "{start} has not run"
    WOULD_WAIT = "as things stand, it would wait for {what}: {lack}"
    MORE_LACKING = "{count} more lacking"

    # Deadlines.
    NOT_STARTED_BY = "not started by {time}"
    NOT_ENDED_BY = "not ended well by {time}"
    WILL_BE_LATE = "by past durations it will {verb} about {expected}; its {key} is {limit}"

    # Problems.
    DATES_MISSED = "{dates} dates were missed, and wait for `jobnet release {jobnet}`"
    SET_ASIDE = "set aside after a bug in jobnet ({error}); the engine's log has the traceback"
    BUG = "{part} met a bug in jobnet ({error}); the engine's log has the traceback"
    COPY_OF = "it is a copy of {original}, so it begins paused"
    MOVED_FROM = (
        "it is {original} under another name, and would repeat its `once` jobs, so it begins paused"
    )
    RESTORED = "the state was restored; work may have been done since, so the engine is frozen"
    STATE_DAMAGED = "{damage}; it is treated as a restore, so the engine is frozen"
    LASTED_UNUSUALLY = "under way since {time}, and it usually takes {usual}"
    LASTED_A_DAY = "under way since {time}, which is over a day"
    STUCK_SINCE = "stuck since {time}: {cause}"
    KILL_WITHOUT_EFFECT = "a kill or timeout has not taken effect"
    QUEUED_SINCE = "queued since {time}: {cause}"
    BEHIND_HELD = "{target} is ahead, and is held"
    BEHIND_STALLED = "{target} is ahead, and has stalled"
    BEHIND_UNTIMED = "{target} is ahead, and has no usual time"
    WAITS_IN_VAIN = "since {time} it has waited for work that will not come by itself: {lacking}"
    WAITS_FOR_STALLED = "since {time} it has waited for {target}, which has stalled"
    WAITS_FOR_QUEUED = "since {time} it has waited for work a day or more in a queue: {lacking}"
    WAIT_FOR_EACH_OTHER = "generations wait for each other: {ring}"
    UNPAIRED_SINCE = "an occurrence of {event} has lacked its partner since {time}"
    PAUSE_COSTS_STARTS = "paused by {user}, which has cost a start"
    FREEZE_COSTS_STARTS = "frozen by {user}, which has kept {target} from starting since {time}"
    TOOK_OVER = "{engine} has taken over from {before}, which had fallen silent"
    WAS_HANDED_OVER = "{engine} has taken over from {before}, which has stopped or handed over"
    REPEATED = "{count} more since {time}; the last: {cause}"
    RECOVERED = "it has ended well again"
    RECOVERED_AFTER = "it has ended well again; failures since the last notice: {count}"

    # What has not ended. These follow from the state when it is shown, and are never stored.
    RUNNING = "running"
    RUNNING_ON = "running on {host}"
    RETRYING = "retry {number} of {count}"
    RETRYING_ON = "retry {number} of {count} on {host}"
    RETRY_AT = "retry {number} of {count} at {time}"
    IN_PROGRESS = "in progress"
    AT_UNIT = "at {unit}"
    STOPPING = "stopping: {cause}"
    WILL_BE = "will be {status}: {cause}"
    NEEDS_APPROVAL = "needs approval: {message}"
    STARTS_AT = "starts at {time}"
    DELAYED_UNTIL = "delayed until {time}"
    FROZEN_PAST_WINDOW = "will be skipped, as a freeze lasts past its startup_window"
    DELAYED_BY_FREEZE = "delayed by a freeze until {time}"
    RUNS_INTO_FREEZE = "usually still runs when a freeze begins; later jobs would wait until {time}"
    MAX_RUNNING = "max_running ({limit}) is reached: {generation}"
    MAX_JOBS = "max_jobs ({limit}) is reached"
    POOL_FULL = "pool {pool} is full"
    POOL_SHORT = "it needs {wanted} of pool {pool}, which has {free} free"
    POOL_NOT_EMPTY = "it needs pool {pool} to itself"
    MAX_PARALLEL = "max_parallel ({limit}) is reached"
    LISTING_FILES = "lists {pattern}"
    COPIES_SO_FAR = "{ended} of {count} copies have ended"
    POOL_RESERVED = "an earlier job waits for pool {pools}"
    WORKGROUP_OFF = "workgroup {workgroup} takes no jobs: its mode is none"
    WORKGROUP_UNREACHED = "workgroup {workgroup} takes no jobs: no member can be reached ({cause})"
    WAITS_FOR = "waits for {what}"
    WAITS_UNTIL = "waits for {what}, until {time}"
    WAITS_FOR_ENGINE = "waits for an engine"
    WAITS_FOR_FILE = "waits for its file, which is missing"
    WAITS_FOR_RERUN = "waits for a stored rerun"
    WAITS_FOR_GENERATION = "waits for the generation to start"
    WAITS_FOR_JOBNET = "waits for {jobnet} to start"
    WAITS_FOR_MEMBERS = "waits for {members}, which may initiate it too"
    RUNS_IF_FAILS = "runs if {names} fails"
    ORDER_IS_AT = "the order is at {node}"
    MONITORS = "{sources}"
    STARTED_SO_FAR = "{count} started"
    STARTED_OF = "{count} of {limit} started"
    ONLY_COUNTED = "{count} only counted"
    UNTIL = "until {time}"


def verbatim(text: str) -> Reason:
    """Words from outside as a reason. No words are no reason."""
    return Because.TEXT(text=text) if text else NO_REASON


def joined(*reasons: Reason) -> Reason:
    """Several reasons as one, leaving out those that are empty."""
    result = NO_REASON
    for reason in reasons:
        if result and reason:
            result = Because.BOTH(first=result, second=reason)
        elif reason:
            result = reason
    return result


def explained(what: Reason, detail: Reason) -> Reason:
    """A reason followed by its detail, if there is one."""
    return Because.EXPLAINED(what=what, detail=detail) if detail else what
