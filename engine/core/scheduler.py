"""The core's one door: `Scheduler.handle` takes an input, and returns all that it has changed.

The caller stores the changes before it hands in the next input, and carries out their effects only
once they are committed. If that fails, or if `handle` raises anything but a `JobnetError`, memory
is ahead of the store. The caller then rolls back, and makes a new scheduler from the store.
"""

from typing import NamedTuple, assert_never

from engine.core import retention
from engine.core.changes import Audited, Changes, UnitKey
from engine.core.commands import dispatch, set_aside
from engine.core.flow import attempts, fan_out, jobs, judgments, waits
from engine.core.flow.flow import Flow
from engine.core.flow.results import end
from engine.core.history import History
from engine.core.inputs import (
    AttemptFailed,
    AttemptInput,
    AttemptReported,
    BugMet,
    CaughtUp,
    CommandGiven,
    DeadlineAtRisk,
    EditionsAttributed,
    EngineStarted,
    EngineStopping,
    EventSent,
    FellBehind,
    FileProbed,
    FilesListed,
    FilesRead,
    InitiationAnswered,
    Input,
    JobExited,
    LifeInput,
    LogsRemoved,
    NoticeHandled,
    PartReported,
    PruneJobnet,
    PruneRecords,
    Resumed,
    Sighted,
    StateRestored,
    Tick,
    TicketNoted,
    UpkeepInput,
    ZonesChanged,
)
from engine.core.notices import Audience
from engine.core.problems import ENGINE
from engine.core.retention import Pruned
from engine.core.triggers import definitions, outgoing, restore, take_over, timetable, work
from engine.core.triggers.catch_up import Treatment
from engine.core.triggers.compiled import Compiled
from engine.core.triggers.estate import Estate
from engine.core.triggers.registry import Registry
from engine.core.world import World
from engine.model.commands import CommandResult
from engine.model.effects import AttemptKey, ConditionKey
from engine.model.errors import Refusal
from engine.model.problems import ProblemKind, Topic
from engine.model.reasons import verbatim
from engine.model.state import AuditRecord
from engine.model.status import Status
from engine.model.variables import UnusableValue

Answer = CommandResult | Pruned | None


class Handled(NamedTuple):
    changes: Changes
    answer: Answer


class Phase(NamedTuple):
    """Where an engine is in its life. That is not stored."""

    is_starting: bool = False
    is_catching_up: bool = False


_LIVE = Phase()


class Scheduler:
    """Without `triggers` it fires no schedule, and monitors no start condition."""

    def __init__(
        self,
        history: History,
        world: World,
        triggers: bool = True,
        compiled: Compiled | None = None,
    ) -> None:
        self.world = world
        self.registry = Registry(history, world, compiled)
        self.estate = Estate(self.registry, triggers)

    @property
    def phase(self) -> Phase:
        return Phase(self.estate.is_starting, self.estate.is_catching_up)

    def reloaded(self, stored_in: Phase = _LIVE) -> "Scheduler":
        """A scheduler with the stored state, in the same phase of the engine's life as this one.

        `stored_in` is the phase at the last commit. A `CaughtUp` that was rolled back has not
        ended it, or the operator's choice to skip missed starts would be lost.
        """
        registry = self.registry
        world = self.world.blank_copy()
        fresh = Scheduler(registry.history, world, self.estate.triggers, registry.compiled)
        fresh.estate.is_starting = self.estate.is_starting or stored_in.is_starting
        fresh.estate.is_catching_up = self.estate.is_catching_up or stored_in.is_catching_up
        fresh.estate.is_stopping = self.estate.is_stopping
        return fresh

    def next_time(self) -> float | None:
        """When it wants its next `Tick`."""
        return self.estate.next_time()

    def handle(self, input: Input, now: float) -> Handled:
        """Raises `Refusal` or `Misuse` for a refused input, and has then changed nothing."""
        world = self.world
        world.now = now
        answer = self._apply(input)
        self.estate.run_to_rest()
        changes = world.changes
        world.changes = Changes()
        self.registry.ledger.input_ended()
        self.registry.drop_ended_flows()
        return Handled(changes, answer)

    def _apply(self, input: Input) -> Answer:
        if isinstance(input, AttemptInput):
            self._to_attempt(input)
        elif isinstance(input, LifeInput):
            self._to_engine(input)
        elif isinstance(input, UpkeepInput):
            return self._keep_up(input)
        elif isinstance(input, CommandGiven):
            return dispatch.execute(self.estate, input)
        elif isinstance(input, Sighted):
            self._sighted(input)
        elif isinstance(input, FilesListed):
            self._files_listed(input)
        elif isinstance(input, FilesRead):
            definitions.put_in_force(self.estate, input)
        elif isinstance(input, DeadlineAtRisk):
            self._at_risk(input)
        else:
            assert_never(input)
        return None

    # The engine's own life.

    def _to_engine(self, input: LifeInput) -> None:
        estate = self.estate
        match input:
            case Tick():
                estate.just_set_aside.clear()
                estate.tick(self.world.now if input.until is None else input.until)
            case EngineStarted():
                estate.is_catching_up = estate.is_starting = True
                self.world.was_blind_since(0.0)
                set_aside.take_all_back(estate)
                take_over.note_active_engine(self.registry, input.was_handed_over)
                definitions.hide_secrets(self.registry)
                if estate.triggers and not self.registry.engine.has_served:
                    self.registry.edit_engine().has_served = True
            case Resumed():
                estate.resume(list(self.registry.flows.values()))
                outgoing.send_again(self.registry)
                if not estate.is_starting:  # this scheduler has replaced one that was rolled back
                    self._trigger_all(Treatment())
            case CaughtUp():
                self._caught_up(input.skip_missed_because)
            case FellBehind():
                estate.is_catching_up = True
                self.world.was_blind_since(input.since)
            case EngineStopping():
                estate.is_stopping = True
            case ZonesChanged():
                self._follow_zones()
            case StateRestored():
                restore.make_safe(self.registry, input)
            case _:
                assert_never(input)

    def _caught_up(self, skip_missed_because: str) -> None:
        self.estate.is_catching_up = False
        if self.estate.is_starting:
            self.estate.is_starting = False
            self.world.extend_blind_span()  # monitors have only now been started
            self._trigger_all(Treatment(skip=verbatim(skip_missed_because)))

    def _trigger_all(self, treatment: Treatment) -> None:
        for name in list(self.registry.jobnets):
            self.estate.trigger(name, treatment)

    def _follow_zones(self) -> None:
        """The same times of day are other instants now. Those that have passed are caught up."""
        work.day_plan.cache_clear()
        for name in list(self.registry.jobnets):
            if self.registry.in_force(name) and not self.registry.jobnets[name].set_aside:
                timetable.move_arrangements(self.registry, name)
        self._trigger_all(Treatment())

    # Answers to effects.

    def _flow_of_attempt(self, key: AttemptKey) -> Flow | None:
        """The flow in which that attempt is under way, unless the answer is stale."""
        flow = self.registry.flows.get(key.generation)
        if flow is None or not flow.is_running(key.unit) or flow.key(key.unit) != key:
            return None
        if flow.generation.set_aside:  # whoever has the answer must keep it for another try
            raise Refusal(f"{flow.target()} is set aside")
        flow.mark_dirty()
        return flow

    def _to_attempt(self, input: AttemptInput) -> None:
        flow = self._flow_of_attempt(input.key)
        if flow is None:
            return
        unit = input.key.unit
        with flow.blame():
            match input:
                case JobExited():
                    self._job_exited(flow, input)
                case AttemptReported():
                    attempts.reported(flow, unit, input.report)
                case FileProbed():
                    judgments.probed(flow, unit, input.exists, input.error)
                case EventSent():
                    self._event_sent(flow, input)
                case AttemptFailed():
                    end(flow, unit, Status.FAILED, verbatim(input.cause))
                case _:
                    assert_never(input)

    def _job_exited(self, flow: Flow, exited: JobExited) -> None:
        unit = exited.key.unit
        process = flow.states[unit].attempts.process
        if process is None:
            return
        occupancy = self.estate.occupancy
        occupancy.vacate(UnitKey(flow.generation.id, unit))
        if exited.exit.host_unreached:
            occupancy.avoid(process.hosts, exited.exit.error)
        jobs.exited(flow, unit, exited.exit)

    @staticmethod
    def _event_sent(flow: Flow, sent: EventSent) -> None:
        try:
            waits.sent(flow, sent.key.unit)
        except UnusableValue as error:  # the engine's environment may be another than it was
            end(flow, sent.key.unit, Status.FAILED, verbatim(str(error)))

    def _sighted(self, sighted: Sighted) -> None:
        if isinstance(sighted.key, ConditionKey):
            self.estate.conditions.sighted(sighted.key, sighted.sighting)
        elif flow := self._flow_of_attempt(sighted.key):
            with flow.blame():
                waits.sighted(flow, sighted.key.unit, sighted.sighting)

    def _files_listed(self, listed: FilesListed) -> None:
        """A generation that is set aside asks again when it is taken back."""
        flow = self.registry.flows.get(listed.key.generation)
        if flow and not flow.generation.set_aside:
            with flow.blame():
                fan_out.files_listed(flow, listed.key, listed.paths, listed.error)
            flow.mark_dirty()

    def _at_risk(self, risk: DeadlineAtRisk) -> None:
        flow = self.registry.flows.get(risk.generation)
        if flow is None or flow.generation.set_aside or risk.unit >= len(flow.graph.units):
            return
        if not flow.has_ended(risk.unit) and not flow.states[risk.unit].punctuality.at_risk:
            flow.edit(risk.unit).punctuality.at_risk = True
            flow.edit_generation()
            flow.records.outbox.send(flow.audience(risk.unit), "at_risk", risk.reason)

    # The engine's other parts.

    def _keep_up(self, input: UpkeepInput) -> Pruned | None:
        match input:
            case NoticeHandled():
                self._notice_handled(input)
            case PartReported():
                self._part_reported(input)
            case TicketNoted():
                self.world.changes.tickets[input.name] = input.body
            case BugMet():
                set_aside.note_bug(self.estate, input)
            case PruneJobnet():
                return retention.prune_jobnet(self.registry, input)
            case PruneRecords():
                retention.prune_records(self.registry, input.now)
            case LogsRemoved():
                self.world.changes.logs_removed += input.generations
            case InitiationAnswered():
                outgoing.answered(self.registry, input.request_id, input.target, input.refusal)
            case EditionsAttributed():
                self.world.changes.authorships = tuple(input.authorships.items())
            case _:
                assert_never(input)
        return None

    def _notice_handled(self, handled: NoticeHandled) -> None:
        changes = self.world.changes
        if handled.id is not None:
            changes.delivered.append(handled.id)
        if handled.given_up:
            notice = handled.notice
            detail = f"{notice.word}: {notice.reason} ({handled.given_up})"
            record = AuditRecord(self.world.now, "jobnet", "drop notice", notice.target, detail, "")
            changes.audit.append(Audited(record))

    def _part_reported(self, report: PartReported) -> None:
        problems = self.registry.problems
        if not report.trouble:
            problems.close(ENGINE, Topic.PART, report.part)
            return
        earlier = problems.find(ENGINE, Topic.PART, report.part)
        problems.open(
            Audience(ENGINE, "the engine"),
            ProblemKind.ERROR,
            Topic.PART,
            report.trouble,
            detail=report.part,
            anew=earlier is not None and earlier.excused and not report.is_told_elsewhere,
            excused=report.is_told_elsewhere,
        )
