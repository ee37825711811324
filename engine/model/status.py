"""The statuses of units and generations, and the groups of them that rules ask about.

The values are stored, and scripts read them in the JSON output, so they never change.
"""

from enum import StrEnum


class Status(StrEnum):
    """Where a unit or a generation stands."""

    WAITING = "waiting"  # for its turn or its time
    HELD = "held"  # it would start, but for a hold
    QUEUED = "queued"  # for a slot
    RUNNING = "running"
    MONITORING = "monitoring"  # a generation that watches for its start condition
    SUCCEEDED = "succeeded"
    WARNING = "warning"  # it ended well enough for what follows to run
    BYPASSED = "bypassed"  # it was not meant to run this time
    FAILED = "failed"
    KILLED = "killed"
    UNKNOWN = "unknown"  # it may have run, and its result is lost
    BLOCKED = "blocked"  # it never ran, because something before it did not end well
    INTERRUPTED = "interrupted"  # an operator let it start nothing more
    SKIPPED = "skipped"  # a planned generation that did not run


NOT_STARTED = frozenset({Status.WAITING, Status.HELD, Status.QUEUED})
ENDED = frozenset(Status) - NOT_STARTED - {Status.RUNNING, Status.MONITORING}

# It ran, and did its work.
SUCCESSFUL = frozenset({Status.SUCCEEDED, Status.WARNING})
# It is no reason to stop what follows.
ENDED_WELL = SUCCESSFUL | {Status.BYPASSED}

# It is known to have gone wrong, so a recovery unit may run.
RECOVERABLE = frozenset({Status.FAILED, Status.KILLED})
# It went wrong, or may have.
FAILURES = RECOVERABLE | {Status.UNKNOWN}
# It has ended in a way that needs an operator.
PROBLEMS = FAILURES | {Status.INTERRUPTED}
