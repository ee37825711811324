"""The state machine of a unit: which status may follow which, and by what step.

A unit begins `waiting`. When its turn comes it may be `held`, or, as a job, `queued` for a slot.
Then it is `running`, and at last it ends. A root jobnet is a unit too, and one that only watches a
start condition is `monitoring` in place of `running`.

                 ┌──────────────── RETRY ────────────────┐
                 ▼                                       │
    RESET ─► waiting ◄─► held ◄─► queued ─── BEGIN ─► running ─── END ─► succeeded, failed, ...
                           ▲                                                │      ▲
                           └────────────────── SUSPEND ─────────────────────┴──────┘ REVISE

A unit may also END without having begun: it is bypassed, blocked, skipped or killed. An ended unit
stays so, but for three steps: an operator or an OR job REVISEs its result, a chain SUSPENDs the
order at a failed node, or a rerun or a chain's loop RESETs it.

`Flow.set_status` is the only code that changes a status, and it checks each change here. A change
that the table lacks is a bug, so it raises, and the generation is set aside before any job starts
on a wrong footing.

Operators are shown a little more than is stored: an approval that is `running` shows as `waiting`,
and a generation that waits for `max_running` as `queued`. `engine.queries.explain` derives that.
"""

from enum import Enum, auto
from typing import NamedTuple

from engine.model.status import ENDED, NOT_STARTED, RECOVERABLE, Status


class Step(Enum):
    DEFER = auto()  # its turn is put off, by a delay or by a rerun of something before it
    HOLD = auto()  # it would start, but for a hold
    QUEUE = auto()  # a job asks for a slot
    BEGIN = auto()
    MONITOR = auto()  # a generation begins to watch its start condition
    RETRY = auto()  # an attempt has failed, or has not reached its host, and another will follow
    END = auto()
    REVISE = auto()
    SUSPEND = auto()
    RESET = auto()


class Transition(NamedTuple):
    before: frozenset[Status]
    after: frozenset[Status]


def _only(*statuses: Status) -> frozenset[Status]:
    return frozenset(statuses)


_ANY = frozenset(Status)

TRANSITIONS = {
    # A held jobnet is `running` though nothing in it has started, and can still be delayed.
    Step.DEFER: Transition(NOT_STARTED | {Status.RUNNING}, _only(Status.WAITING)),
    Step.HOLD: Transition(_only(Status.WAITING, Status.QUEUED), _only(Status.HELD)),
    Step.QUEUE: Transition(_only(Status.WAITING, Status.HELD), _only(Status.QUEUED)),
    Step.BEGIN: Transition(NOT_STARTED, _only(Status.RUNNING)),
    Step.MONITOR: Transition(_only(Status.WAITING), _only(Status.MONITORING)),
    Step.RETRY: Transition(_only(Status.RUNNING), _only(Status.WAITING)),
    Step.END: Transition(_ANY - ENDED, ENDED),
    Step.REVISE: Transition(ENDED, ENDED),
    Step.SUSPEND: Transition(RECOVERABLE, _only(Status.HELD)),
    Step.RESET: Transition(_ANY, _only(Status.WAITING)),
}


class ForbiddenTransition(Exception):
    """A rule has tried a change of status that the table lacks."""


def check_transition(step: Step, before: Status, after: Status) -> None:
    allowed = TRANSITIONS[step]
    if before not in allowed.before or after not in allowed.after:
        raise ForbiddenTransition(f"{step.name} cannot lead from {before} to {after}")
