"""The fate of the scheduled starts whose time has come: usually one, and after an outage many."""

from itertools import takewhile

from engine.core import admission
from engine.core.flow import Flow
from engine.core.graph import ROOT
from engine.core.roster import Roster
from engine.model.jobnet import Jobnet
from engine.model.limits import MAX_BACKLOG, MAX_MISSED_DATES
from engine.model.state import HoldFlag, Origin
from engine.model.status import Status
from engine.model.timing import PlannedStart, StartKey, Timing, start_key
from engine.schedules.clock import local
from engine.schedules.plan import starts_after

_SINGLE_ROWS = 100  # more skipped starts at once share one row


def taken(roster: Roster, name: str, since: float) -> set[StartKey]:
    """The starts that have a generation, and must not get another.

    One that was skipped ahead of its time, by a wrong clock or an edit, has its chance again.
    """
    stored = (
        roster.history.planned_between(name, since, float("inf"))
        if roster.entries[name].numbers
        else []
    )
    return {
        start_key(one.planned, one.params)
        for one in (*stored, *(flow.generation for flow in roster.lanes[name].ahead.values()))
        if one.origin is Origin.SCHEDULE and (one.root.status is not Status.SKIPPED or one.steered)
    }


def settle(
    roster: Roster, name: str, starts: list[PlannedStart], former: Timing, skip_because: str
) -> None:
    """`starts` are by the `former` schedules. Each gets a generation, or a share in a skipped one."""
    jobnet, paused = (
        roster.graph(roster.entries[name].definition).jobnet,
        roster.entries[name].paused,
    )
    known = taken(roster, name, starts[0].time)
    starts = [start for start in starts if start.key not in known]
    kept, skipped = _sift(jobnet, starts, former, roster.world.now)
    if cause := skip_because or (paused and f"paused by {paused}"):
        kept, skipped = [], [(start, cause) for start in starts]
    rows = skipped
    if len(skipped) > _SINGLE_ROWS:
        last, cause = skipped[-1]
        until = f"{local(last.time, jobnet.timing.timezone):%Y-%m-%d %H:%M}"
        rows = [(skipped[0][0], f"{len(skipped)} starts, until {until}: {cause}")]
    flows = []
    for start, cause in sorted(
        [*rows, *((start, "") for start in kept)], key=lambda row: row[0].time
    ):
        flow = admission.create(roster, name, start)
        if cause:
            flow.generation.stands_for = len(skipped) // len(rows)
            admission.skip(flow, cause, notify=False)
            admission.file(roster, flow)
            if start is rows[-1][0] and not paused:  # one notice for them all
                flow.notify(
                    "skipped", ROOT, cause + f" ({len(rows)} starts were skipped)" * (len(rows) > 1)
                )
        else:
            flows.append(flow)
    if len({start.date for start in kept}) > MAX_MISSED_DATES and not jobnet.start:
        _hold(flows)
    _arrive(roster, name, jobnet.max_running)


def _sift(
    jobnet: Jobnet, starts: list[PlannedStart], former: Timing, now: float
) -> tuple[list[PlannedStart], list[tuple[PlannedStart, str]]]:
    """Those that are to run, and the others with their causes."""
    skipped = []
    if starts and former != jobnet.timing:
        anew = takewhile(
            lambda start: start.time <= now, starts_after(jobnet.timing, starts[0].time - 1)
        )
        still = {start.key: start for start in anew}
        skipped = [
            (one, "its schedule was changed before it could start")
            for one in starts
            if one.key not in still
        ]
        starts = [still[start.key] for start in starts if start.key in still]
    policy = "latest" if jobnet.start else jobnet.catch_up
    last = {
        admission.rivalry(policy, start.time, start.date, start.params): start for start in starts
    }
    replaced, kept = f"missed, and replaced by a later start, as catch_up is {policy}", []
    for start in starts:
        if last[admission.rivalry(policy, start.time, start.date, start.params)] is not start:
            skipped.append((start, replaced))
        elif cause := admission.missed_window(jobnet.startup_window, start.time, now):
            skipped.append((start, cause))
        else:
            kept.append(start)
    skipped += [(start, f"over {MAX_BACKLOG} starts were missed") for start in kept[:-MAX_BACKLOG]]
    return kept[-MAX_BACKLOG:], sorted(skipped, key=lambda row: row[0].time)


def _hold(flows: list[Flow]) -> None:
    first, dates = flows[0], len({flow.generation.date for flow in flows})
    for flow in flows:
        flow.root.hold = HoldFlag(f"held because {dates} dates were missed", group=True)
    first.root.late += ("schedule",)  # which puts it among the problems
    first.notify(
        "late",
        ROOT,
        f"{dates} dates were missed, and wait for `jobnet release {first.generation.jobnet}`",
    )


def _arrive(roster: Roster, name: str, max_running: int) -> None:
    """Oldest first, together with the starts that an operator had arranged for the same stretch of time."""
    lane = roster.lanes[name]
    due = [flow for flow in lane.ahead.values() if admission.start_time(flow) <= roster.world.now]
    # `overlap` is about work that has not ended, and does not choose among starts that come together.
    may_queue = not admission.is_full(lane, max_running)
    for flow in sorted(due, key=admission.start_time):
        admission.arrive(roster, flow, may_queue)
