"""Whether what a `wait_jobnet` waits for has happened."""

from engine.core.graph import ROOT
from engine.core.roster import Roster
from engine.model.events import Prerequisite
from engine.model.state import Generation, Origin, Ruling
from engine.model.status import ENDED_WELL, Status
from engine.schedules.plan import starts_between
from engine.store.reader import Reader


def _generations(reader: Reader, wanted: Prerequisite, mine: Generation) -> list[Generation]:
    if wanted.match == "set":
        members = reader.in_set(mine.set.id)
        return [
            one for one in members if (one.jobnet, one.set.first) == (wanted.jobnet, mine.set.first)
        ]
    return reader.on_date(wanted.jobnet, mine.date)


def candidate(reader: Reader, wanted: Prerequisite, mine: Generation) -> Generation | None:
    """The newest that counts. One that only monitors, was skipped, or is only a changed plan does not."""
    real = [
        one
        for one in _generations(reader, wanted, mine)
        if not one.monitor
        and one.root.status is not Status.SKIPPED
        and (one.due or one.origin is Origin.HAND)
    ]
    return max(
        real,
        key=lambda one: (one.started is None, max(one.planned, one.created), one.number),
        default=None,
    )


def verdict(roster: Roster, reader: Reader, wanted: Prerequisite, mine: Generation) -> Ruling:
    """Succeeded, bypassed, or still running, with what there is to say."""
    if other := candidate(reader, wanted, mine):
        name = f"{other.jobnet}@{other.number}"
        if not wanted.unit:
            status = other.root.status
        elif (i := (flow := roster.flow_of(other)).graph.index.get(wanted.unit, ROOT)) == ROOT:
            return Ruling(Status.RUNNING, f"{name} has no unit {wanted.unit}")
        else:
            status, name = flow.states[i].status, flow.target(i)
        return Ruling(
            Status.SUCCEEDED if status in ENDED_WELL else Status.RUNNING, f"{name} is {status}"
        )
    if wanted.match == "set":
        return Ruling(Status.RUNNING, f"it has not run in set {mine.set.id}")
    jobnet, others = roster.in_force(wanted.jobnet), _generations(reader, wanted, mine)
    is_planned = not (jobnet and jobnet.timing.schedules) or any(
        starts_between(jobnet.timing, mine.date, mine.date)
    )
    # A start that was skipped because its day left the plan is as good as none.
    if not is_planned and all(one.root.status is Status.SKIPPED for one in others):
        return Ruling(Status.BYPASSED, f"{wanted.jobnet} has no plan for {mine.date}")
    lack = (
        f"it has not run for {mine.date}" if others else f"it has no generation for {mine.date} yet"
    )
    return Ruling(Status.RUNNING, lack)
