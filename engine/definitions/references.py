"""What one file says that other root jobnets can make wrong. `cross_checks` checks it.

References are plain data, so that they can be checked again long after their file was read.
"""

from typing import Literal

from msgspec import Struct

from engine.model.events import Prerequisite
from engine.model.jobnet import Initiation
from engine.model.timing import Calendar, DayRule, IfShort


class _Reference(Struct, frozen=True, tag=True):
    file: str
    line: int


class Initiates(_Reference, frozen=True):
    """An entry of `initiates`."""

    initiation: Initiation


class Waits(_Reference, frozen=True):
    """A unit's `wait_jobnet`."""

    unit_name: str
    wait: Prerequisite


class UnitDays(_Reference, frozen=True):
    """A unit's `days` in a jobnet without schedules, which runs on the dates of its initiators."""

    unit_name: str
    rules: tuple[DayRule, ...]
    if_short: IfShort
    if_closed: Literal["before", "after"] | None  # None if it is not written
    calendar: Calendar


Reference = Initiates | Waits | UnitDays


def jobnet_named_by(reference: Reference) -> str | None:
    if isinstance(reference, Initiates):
        return reference.initiation.jobnet
    if isinstance(reference, Waits):
        return reference.wait.jobnet
    return None
