"""One jobnet at a glance."""

from itertools import islice

from engine.api.queries import GetBoard
from engine.api.views import JobnetView
from engine.core import targets
from engine.core.flow import Flow
from engine.core.roster import Roster
from engine.core.scheduler import Scheduler
from engine.model.state import JobnetState
from engine.model.status import ENDED, Status
from engine.queries.plan import next_start
from engine.queries.show import event_of, is_to_approve, summary
from engine.store.reader import Reader

_LISTED = 50  # of the running ones, and of the problems; a backlog of thousands would bury the rest
_DEEPEST = 2000


def is_listed(entry: JobnetState) -> bool:
    """A file that has gone without ever having run leaves nothing to show."""
    return not entry.missing or bool(entry.numbers or entry.error)


def with_unit(roster: Roster, text: str) -> list[str]:
    text = text.casefold()
    return [
        name
        for name in roster.entries
        if (jobnet := roster.in_force(name))
        and any(text in f"{name}/{unit.path}".casefold() for unit in jobnet.units)
    ]


def jobnet_view(scheduler: Scheduler, reader: Reader, name: str, query: GetBoard) -> JobnetView:
    roster = scheduler.roster
    entry, lane, jobnet = roster.entries[name], roster.lanes[name], roster.in_force(name)
    view = JobnetView(
        name=name,
        next=next_start(roster, name),
        paused=bool(entry.paused),
        error=entry.error,
        missing=entry.missing,
        running=len(lane.running),
        queued=len(lane.queued),
    )
    if jobnet:
        view.description, view.timezone = jobnet.units[0].description, jobnet.timing.timezone
        view.params = jobnet.params
        view.event = (
            next(filter(None, map(event_of, jobnet.start.events.values())), "")
            if jobnet.start
            else ""
        )
    if entry.paused:
        view.note = f"paused by {entry.paused}"
    elif entry.monitor_ended:
        view.note = "monitoring has ended; resume it to begin again"
    if entry.numbers:
        waiting = next((flow.generation for flow in (lane.queued or lane.ahead).values()), None)
        latest = reader.newest_started(name) or waiting
        view.latest = summary(scheduler, latest) if latest else None
        view.problems = reader.count_problems(name)
    if lane.monitor:
        view.monitor = summary(scheduler, lane.monitor.generation)
    if query.recent:
        recent = min(_DEEPEST, query.deeper.get(name, query.recent))
        _list_generations(scheduler, reader, view, recent, query.also.get(name))
    return view


def _list_generations(
    scheduler: Scheduler, reader: Reader, view: JobnetView, recent: int, also: int | None
) -> None:
    roster, name = scheduler.roster, view.name
    if coming := targets.coming(roster, name):
        flow = coming if isinstance(coming, Flow) else targets.sketch(roster, name, coming)
        view.coming = summary(scheduler, flow.generation, flow)
    if not roster.entries[name].numbers:
        return
    lane, newest = roster.lanes[name], reader.newest(name, recent + 1)
    started = (
        flow for flow in lane.active.values() if flow.generation.started or flow.generation.monitor
    )
    active = [
        flow.generation
        for flow in (*islice(started, _LISTED), *islice(lane.ahead.values(), _LISTED))
    ]
    problems = reader.problems(name, _LISTED) if view.problems else []
    listed = {
        one.number: one
        for one in (*newest[:recent], *reader.last_started(name, 1), *problems, *active)
    }
    if also and also not in listed and (old := reader.numbered(name, also)):
        listed[also] = old
    made = {one.generation: one for one in (view.latest, view.monitor) if one}
    view.generations = [
        made.get(number) or summary(scheduler, listed[number]) for number in sorted(listed)[::-1]
    ]
    view.more = len(newest) > recent and recent < _DEEPEST
    for flow in filter(None, (roster.flows.get(one.id) for one in listed.values())):
        for i in [
            i for i, state in enumerate(flow.states) if state.hold or state.status is Status.RUNNING
        ]:
            view.held += flow.states[i].hold is not None and flow.states[i].status not in ENDED
            view.to_approve += is_to_approve(flow, i)
