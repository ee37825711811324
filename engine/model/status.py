"""The statuses of units and generations."""

from enum import StrEnum


class Status(StrEnum):
    WAITING = "waiting"
    HELD = "held"
    QUEUED = "queued"
    RUNNING = "running"
    MONITORING = "monitoring"
    SUCCEEDED = "succeeded"
    WARNING = "warning"
    BYPASSED = "bypassed"
    FAILED = "failed"
    KILLED = "killed"
    UNKNOWN = "unknown"
    BLOCKED = "blocked"
    INTERRUPTED = "interrupted"
    SKIPPED = "skipped"


NOT_STARTED = frozenset({Status.WAITING, Status.HELD, Status.QUEUED})
ENDED = frozenset(Status) - NOT_STARTED - {Status.RUNNING, Status.MONITORING}
SUCCESSFUL = frozenset({Status.SUCCEEDED, Status.WARNING})
ENDED_WELL = SUCCESSFUL | {Status.BYPASSED}
RECOVERABLE = frozenset({Status.FAILED, Status.KILLED})
FAILURES = RECOVERABLE | {Status.UNKNOWN}
PROBLEMS = FAILURES | {Status.INTERRUPTED}
