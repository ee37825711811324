"""What the end of a generation means to other generations: its set, its backfill, its successor."""

from msgspec.structs import replace

from engine.core import admission
from engine.core.flow import Flow
from engine.core.graph import ROOT
from engine.core.roster import Roster
from engine.model.durations import format_duration
from engine.model.state import JobSet, Origin
from engine.model.status import PROBLEMS, SUCCESSFUL, Status
from engine.model.timing import PlannedStart
from engine.model.variables import SET_PARAMETER


def next_member(job_set: JobSet) -> JobSet:
    parameter = job_set.parameter if job_set.handed_on is None else job_set.handed_on
    return replace(job_set, parameter=parameter, handed_on=None)


def on_end(roster: Roster, flow: Flow) -> None:
    generation, status = flow.generation, flow.root.status
    if generation.monitor or status is Status.SKIPPED:
        return
    if generation.started:
        flow.edit_generation().set.handed_on = flow.scopes.leaving(ROOT).get(SET_PARAMETER)
    if status in SUCCESSFUL:
        flow.notify(status, ROOT, flow.root.reason)
        if roster.entries[generation.jobnet].hold_next == flow.target():
            roster.edit_entry(generation.jobnet).hold_next = ""
    elif flow.graph.jobnet.hold_after_failure and generation.started:
        roster.edit_entry(generation.jobnet).hold_next = flow.target()
    if generation.backfill and status in PROBLEMS:
        for other in list(roster.lanes[generation.jobnet].queued.values()):
            if other.generation.backfill == generation.backfill and not other.generation.started:
                admission.skip(
                    other, f"the backfill stopped, as {flow.target()} is {status}", notify=False
                )
                admission.file(roster, other)
    _initiate(roster, flow)


def _initiate(roster: Roster, flow: Flow) -> None:
    generation, jobnet = flow.generation, flow.graph.jobnet
    due = {
        position: entry.jobnet
        for position, entry in enumerate(jobnet.initiates)
        if flow.root.status in entry.on and position not in generation.initiated
    }
    if not due or generation.no_initiates:
        return
    elapsed = flow.world.now - (
        generation.created if generation.backfill else admission.start_time(flow)
    )
    if jobnet.execution_window is not None and elapsed > jobnet.execution_window:
        window = format_duration(jobnet.execution_window)
        cause = f"it ended {format_duration(elapsed)} after it was due, and its execution window is {window}"
        _remark(flow, "skipped", f"did not initiate {', '.join(due.values())}: {cause}")
        return
    if generation.remark.startswith(
        "did not initiate "
    ):  # of an earlier end; a monitor's gap stays
        flow.edit_generation().remark = ""
    for position, name in due.items():
        if roster.in_force(name) is None:
            _remark(
                flow, "error", f"did not initiate {name}, whose file is missing or has a mistake"
            )
            continue
        flow.edit_generation().initiated = [*generation.initiated, position]
        start = PlannedStart(flow.world.now, generation.date, generation.nominal_date)
        member = roster.create(name, Origin.SET, start, next_member(generation.set))
        member.generation.by = flow.target()
        admission.arrive(roster, member)


def _remark(flow: Flow, word: str, remark: str) -> None:
    flow.edit_generation().remark = remark
    flow.notify(word, ROOT, remark)
