"""`backfill`: runs each planned start in a range of dates that the ledger does not have as done."""

from collections.abc import Iterator
from datetime import date

from engine.core.commands.start import allow_repeats, refuse_repeat, startable
from engine.core.triggers import admission, work
from engine.core.triggers.registry import Registry
from engine.core.triggers.work import DateWork
from engine.model.commands import Backfill, CommandResult
from engine.model.errors import Misuse, NeedsForce, Refusal
from engine.model.ledger import Work
from engine.model.limits import LEDGER_DAYS, MAX_BACKLOG
from engine.model.state import Origin
from engine.model.timing import PlannedStart
from engine.schedules.clock import business_date
from engine.schedules.plan import planned_dates, starts_between


def backfill(registry: Registry, command: Backfill, user: str) -> CommandResult:
    name = command.jobnet
    starts = starts_to_run(registry, command)
    if not starts:
        message = f"nothing is queued: no past start of {name} in that range is left to run"
        return CommandResult(message, name)
    first_id = registry.engine.next_id
    for start in starts:
        flow = registry.create(name, Origin.BACKFILL, start)
        generation = flow.generation
        generation.by = generation.starter = user
        generation.backfill = first_id
        generation.parallel = max(1, command.parallel)
        if flow.graph.jobnet.start:
            DateWork(registry, name, start.date).bind_unplanned_hand(flow)
        else:
            work.bind_scheduled(registry, flow)
        if command.force:
            allow_repeats(flow)
        admission.arrive(registry, flow)
    span = f"{starts[0].date} to {starts[-1].date}"
    return CommandResult(f"queued {len(starts)} generations of {name}, {span}", name)


def starts_to_run(registry: Registry, command: Backfill) -> list[PlannedStart]:
    """The past starts that have not succeeded and are not under way. Changes nothing."""
    name = command.jobnet
    jobnet = startable(registry, name)
    if not jobnet.timing.schedules:
        lack = "only repeats" if jobnet.timing.repeats else "has no schedule"
        raise Misuse(f"{name} {lack}, so no date is planned; use `jobnet start {name} --date`")
    if not 0 <= (command.last - command.first).days < MAX_BACKLOG or command.first.year < 1971:
        raise Misuse(
            f"the last date must lie 0 to {MAX_BACKLOG} days after the first, and both after 1970"
        )
    room = registry.queues[name].room
    last = min(command.last, business_date(registry.world.now, jobnet.timing))
    starts: list[PlannedStart] = []
    for day in planned_dates(jobnet.timing, command.first, last):
        for start, record in _left_on(registry, name, day):
            if not command.force:
                _refuse_unsafe(registry, name, start, record)
            starts.append(start)
        if len(starts) > room:
            raise Refusal(
                f"by {day}, {name} would have over {MAX_BACKLOG} generations queued, which is "
                "the limit; take a shorter range"
            )
    return sorted(starts, key=lambda start: start.time)


def _left_on(
    registry: Registry, name: str, day: date
) -> Iterator[tuple[PlannedStart, Work | None]]:
    """A date's past starts that are left to run, each with its record if it has one."""
    jobnet = registry.last_good(name).jobnet
    date_work = DateWork(registry, name, day)
    found: list[tuple[PlannedStart, Work | None]] = []
    if jobnet.start:  # its schedule plans only when to monitor, so any work of the date counts
        records = registry.ledger.on_date(name, day)
        periods = starts_between(jobnet.timing, day, day)
        last_of_date = {frozenset(start.params.items()): start for start in periods}
        best = max(records, key=lambda record: _is_covered(registry, record), default=None)
        found += ((start, best) for start in last_of_date.values())
    for start in date_work.plan.starts:
        found.append((start, date_work.of_planned(start.time, start.params)))
    for start, record in found:
        if start.time <= registry.world.now and not _is_covered(registry, record):
            yield start, record


def _is_covered(registry: Registry, record: Work | None) -> bool:
    return record is not None and (record.success is not None or registry.by_work.has(record.id))


def _refuse_unsafe(registry: Registry, name: str, start: PlannedStart, record: Work | None) -> None:
    ledger_from = registry.jobnets[name].ledger_from
    if record is None and ledger_from and start.date < ledger_from:
        raise NeedsForce(
            f"whether {name} has run for {start.date} is no longer known: its ledger is kept for "
            f"{LEDGER_DAYS} days, and begins with {ledger_from}; "
            "--force runs such dates all the same"
        )
    if record and registry.last_good(name).has_once_jobs:
        refuse_repeat(registry, registry.sketch(name, Origin.BACKFILL, start), record)
