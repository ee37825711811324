"""Makes the generation for occurrences that have met a start condition.

Most simply run. One is held, as a problem, if it might do again what another has done: its file was
counted before and has changed under that generation, or a restore has turned its monitor back.
"""

from engine.core.flow.flow import Flow
from engine.core.flow.graph import ROOT
from engine.core.flow.results import end
from engine.core.flow.waits import passed_values
from engine.core.problems import ENGINE
from engine.core.triggers import admission, monitored_date
from engine.core.triggers.registry import Registry
from engine.core.triggers.work import DateWork
from engine.model.events import CountedFile, Files, Occurrence
from engine.model.problems import Topic
from engine.model.reasons import NO_REASON, Because, Reason, verbatim
from engine.model.state import Origin, Unpaired
from engine.model.status import Status
from engine.model.target import Target
from engine.model.units import EventJob
from engine.model.variables import UnusableValue

_COARSE_STAMP = 0.02  # by so many seconds, a file's time may lag behind the clock


def start(registry: Registry, monitor: Flow, pair: list[Unpaired]) -> None:
    """`monitor` is the monitoring generation, and `pair` has one occurrence of each event used."""
    condition = monitor.graph.jobnet.start
    watcher = monitor.edit_generation()
    assert condition and watcher.monitor
    watcher.monitor.starts += 1
    watcher.monitor.last_start = max(unpaired.occurrence.time for unpaired in pair)

    name = watcher.jobnet
    has_own_date = watcher.scheduled or monitored_date.follows_the_date(monitor)
    day = watcher.date if has_own_date else None
    flow = registry.create(name, Origin.CONDITION, registry.start_now(name, watcher.params, day))
    generation = flow.generation
    generation.by = " and ".join(unpaired.event for unpaired in pair)
    doubt = fault = NO_REASON
    for unpaired in pair:
        event_job = condition.events[unpaired.event]
        doubt = _doubt(registry, flow, unpaired, event_job) or doubt
        try:
            generation.passed = generation.passed | passed_values(event_job, unpaired.occurrence)
        except UnusableValue as error:
            fault = verbatim(str(error))
    DateWork(registry, name, generation.date).bind_occurrence(flow)

    if fault:
        generation.due = True
        generation.started = registry.world.now
        generation.unusable = True
        end(flow, ROOT, Status.FAILED, fault)
        return
    admission.await_time(registry, flow)
    admission.arrive(registry, flow)
    if doubt and not flow.ended:
        admission.hold_in_doubt(flow, doubt)


def _doubt(registry: Registry, flow: Flow, unpaired: Unpaired, event_job: EventJob) -> Reason:
    """Why an occurrence must not start work by itself. Also notes its files as taken."""
    doubt = NO_REASON
    if _may_be_from_before_restore(registry, unpaired.occurrence):
        doubt = Because.HELD_FOR_RESTORE()
    source = event_job.source
    if isinstance(source, Files) and source.on == ("create",):  # the others ask for changes
        taker = f"@{unpaired.event}"
        for file in unpaired.occurrence.files:
            doubt = _why_file_is_in_doubt(registry, flow, taker, file) or doubt
            registry.ledger.take_file(flow.generation, taker, file.subject, file.fingerprint)
    return doubt


def _may_be_from_before_restore(registry: Registry, occurrence: Occurrence) -> bool:
    if not registry.engine.restored:
        return False
    times = [
        occurrence.earliest or occurrence.time,
        *(file.changed_at for file in occurrence.files),
    ]
    is_still_frozen = registry.problems.find(ENGINE, Topic.RESTORE) is not None
    return is_still_frozen or min(times) <= registry.engine.restored


def _why_file_is_in_doubt(registry: Registry, flow: Flow, taker: str, file: CountedFile) -> Reason:
    name = flow.generation.jobnet
    taken = registry.ledger.taken_file(name, taker, file.subject)
    earlier = registry.generation(taken.generation) if taken else None
    if earlier is None or earlier.root.status is Status.SKIPPED:
        return NO_REASON
    target = str(Target(name, earlier.number))
    was_in_use = not earlier.has_ended or file.changed_at <= (earlier.root.ended or 0.0)
    # A generation that has begun may have moved its file away, and so have made room for another.
    had_begun = earlier.started is not None and earlier.started <= file.changed_at + _COARSE_STAMP
    if was_in_use and not (file.is_new and had_begun):
        return Because.HELD_FOR_CHANGED_FILE(file=file.subject, generation=target)
    if file.grew:
        return Because.HELD_FOR_GROWN_FILE(file=file.subject, generation=target)
    return NO_REASON
