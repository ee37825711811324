"""A standby's loop: it follows the active engine's commits, and passes its own inputs on to it.

It turns the rows that it has copied into `Changes`, so the engine's parts hear of them as they do
in the active engine. The only effects are those for the jobs that were committed to this machine:
to launch or adopt them, and to kill them.

No job is launched until the stint has said that the cache can be trusted. In an outdated one a job
may have been marked since. In one that has gone back in time, it may have run to its end.
"""

import time
from contextlib import suppress
from dataclasses import replace

import msgspec
import trio

from engine.api.protocol import answer_of
from engine.core.changes import Changes, UnitKey
from engine.core.faults import RuleFault
from engine.core.flow import jobs
from engine.core.flow.flow import Flow
from engine.core.history import StoreError
from engine.core.inputs import AttemptReported, CommandGiven, Input, JobExited, PartReported
from engine.core.lookup import Lookup
from engine.core.scheduler import Answer, Scheduler
from engine.core.triggers.definitions import hide_secrets
from engine.model.commands import CommandResult, Kill
from engine.model.effects import Effect, KillJob
from engine.model.errors import JobnetError, Refusal
from engine.model.status import Status
from engine.model.unit_state import UnitId
from engine.queries.snapshot import EngineStatus, Outdated, Snapshot
from engine.service.accepted_kills import AcceptedKills
from engine.service.base_loop import BaseLoop
from engine.service.life import Life
from engine.service.standby.letters import Letter, Sender, Unanswered
from engine.service.standby.membership import Membership
from engine.store.postgres.cache import Cache, Position, RowKey
from engine.store.reader import Reader

_FOR_A_TAKE_OVER = 10.0  # seconds beyond the lease, for which a letter waits for an active engine
_ONLY_HERE = (
    "the database cannot be reached, so only this machine's jobs are killed now; "
    "the rest follows when it is back"
)


class Follower(BaseLoop):
    def __init__(self, reader: Reader, cache: Cache, life: Life, membership: Membership) -> None:
        super().__init__(reader, life.folders, not life.transient, membership)
        self.sender = Sender(membership)
        self.position: Position | None = None  # None until the cache has been up to date
        self._cache = cache
        self._is_behind_cache = False
        self._may_launch = False
        self._membership = membership
        self._identity = life.identity(membership.name, membership.site.engine.home)
        self._kills = AcceptedKills(life.folders.state)
        self._following = trio.Lock()
        self._passing_kills_on = trio.Lock()
        self._attended: dict[UnitKey, str] = {}  # the tokens of this machine's jobs
        self._reports: dict[object, AttemptReported] = {}  # not passed on yet
        self._trouble: dict[str, str] = {}  # by part
        self._load()

    def _load(self) -> None:
        self._snapshot = Snapshot.load(self.reader, time.time(), self.compiled)
        registry = self._snapshot.registry
        registry.world.identity = self._identity
        hide_secrets(registry)
        self.lookup = Lookup(registry, self._snapshot.occupancy)

    @property
    def seconds_since_tick(self) -> float:
        return 0.0

    def status(self) -> EngineStatus:
        status = super().status()
        faults = [*status.own_faults, *self._trouble.values()]
        standing = self._membership.standing
        if standing and not standing.active:
            faults.append("no engine is active")
        return replace(status, own_faults=tuple(faults))

    def stall(self, cause: str) -> None:
        """With no cause, the stall is over."""
        if cause == self.stall_cause:
            return
        if not self.stall_cause:
            self._stalled_since = time.time()
        self.stall_cause = cause
        self._revision += 1

    def tell_of_stall(self) -> None:
        self._tell(self.listeners.stalled, self.stall_cause)

    # Following.

    async def follow(self) -> None:
        """Bring the cache up to the database, and tell the listeners. Raises `StoreError`."""
        async with self._following:
            # The cache's connection is the thread's, so this is waited for even at a stint's end.
            pulled = await trio.to_thread.run_sync(self._membership.site.catch_up, self._cache)
            self._cache.commit()
            has_missed_some = self._is_behind_cache
            self._is_behind_cache = True  # it stays so if what follows raises
            changes = None
            if not has_missed_some and pulled.keys is not None:
                changes = self._as_changes(pulled.keys)
            if changes is None:
                self._start_over()
            elif pulled.keys:
                self._take_in(changes)
            self.position = pulled.position
            self._is_behind_cache = False

    def _as_changes(self, keys: list[RowKey]) -> Changes | None:
        """None if all is to be loaded afresh, as after a rename."""
        changes = Changes()
        for table, key, is_deleted in keys:
            if table == "generations" and is_deleted:
                changes.pruned.append(key[0])
            elif table == "units" and is_deleted:
                changes.cleared.append(key[0])
            elif table == "jobnets" and is_deleted:
                return None
            else:
                self._read_row(changes, table, key)
        changes.touched.update(changes.jobnets)
        of_units = (key.generation for key in changes.units)
        for generation_id in {*changes.generations, *changes.pruned, *of_units}:
            if generation := self.lookup.generation(generation_id):
                changes.touched.add(generation.jobnet)
        return changes

    def _read_row(self, changes: Changes, table: str, key: tuple[object, ...]) -> None:
        """Only the rows that a snapshot keeps in memory matter."""
        reader = self.reader
        match table, key:
            case "shared", _:
                changes.engine = reader.engine_state()
            case "jobnets", (str(name),) if state := reader.jobnet_state(name):
                changes.jobnets[name] = state
            case "generations", (int(number),) if generation := reader.generation(number):
                changes.generations[generation.id] = generation
            case "units", (int(generation_id), int(unit)):
                for state_of_unit in reader.some_units(generation_id, {unit}).values():
                    changes.units[UnitKey(generation_id, unit)] = state_of_unit
            case "standalone_problems", (str(name), str(problem)):
                changes.problems[name, problem] = None
                changes.touched.update([name] if name else [])

    def _take_in(self, changes: Changes) -> None:
        outdated = Outdated()
        outdated.note(changes)
        self._snapshot.catch_up(outdated, time.time(), None)
        for key, state in changes.units.items():
            flow = self._snapshot.registry.flows.get(key.generation)
            if state.attempts.process and flow:
                changes.effects += self._effects_for(flow, [key.unit])
            elif (token := self._attended.pop(key, None)) and state.status is Status.KILLED:
                changes.effects.append(KillJob(token))  # its generation was given up
        self._publish(changes)

    def _start_over(self) -> None:
        self._load()
        self._instance += "+"
        self._tell(self.listeners.reloaded)
        self._effect_may_be_lost()

    def _effect_may_be_lost(self) -> None:
        self._may_launch = False

    def trust_cache(self, is_trusted: bool) -> None:
        """The stint says this after each report. With trust, all of this machine's jobs go on."""
        was_trusted = self._may_launch
        self._may_launch = is_trusted
        if was_trusted or not is_trusted:
            return
        self._attended.clear()
        changes = Changes()
        for flow in self._snapshot.registry.flows.values():
            changes.effects += self._effects_for(flow, flow.touched())
        if changes.effects:
            self._publish(changes)

    def _effects_for(self, flow: Flow, units: list[UnitId]) -> list[Effect]:
        """The rules make a launch on a copy, since only the active engine changes anything."""
        effects: list[Effect] = []
        copy = None
        for unit in units:
            state = flow.states[unit]
            process = state.attempts.process
            key = UnitKey(flow.generation.id, unit)
            if process is None or not self._membership.attends(process):
                continue
            is_attended = self._attended.get(key) == process.token
            if is_attended and state.steering.stop:
                effects.append(KillJob(process.token))
            elif not is_attended and self._may_launch:
                self._attended[key] = process.token
                copy = copy or flow.scratch_copy()
                jobs.launch(copy, unit)
        return effects + (copy.world.changes.effects if copy else [])

    # Inputs.

    def post(self, input: Input) -> None:
        if isinstance(input, AttemptReported):
            self._reports[input.key] = input
        elif isinstance(input, PartReported) and input.trouble:
            self._trouble[input.part] = str(input.trouble)
        elif isinstance(input, PartReported):
            self._trouble.pop(input.part, None)

    async def submit(self, input: Input) -> Answer:
        if isinstance(input, CommandGiven):
            return await self._command(input)
        if isinstance(input, JobExited):
            await self.pass_kills_on()
            await self.ask(Letter(exit=input))
            # The claim is removed next, so the cache must no longer say that the job is to run.
            await self.follow()
        return None

    async def ask(self, letter: Letter) -> object:
        """Returns the active engine's answer, or raises its error."""
        if self._membership.standing is None:
            raise StoreError(self.stall_cause or self._membership.trouble)
        patience = self._membership.site.engine.lease + _FOR_A_TAKE_OVER
        return answer_of(await self.sender.send(letter, patience))

    async def _command(self, given: CommandGiven) -> CommandResult:
        if given.request_id and (earlier := self.reader.result_of(given.request_id)):
            return earlier
        try:
            answer = await self.ask(Letter(command=given))
        except (StoreError, Unanswered) as error:
            return self._do_without_answer(given, error)
        with suppress(StoreError):
            await self.follow()  # so that the operator's next query shows it
        return msgspec.convert(answer, CommandResult)

    def _do_without_answer(self, given: CommandGiven, obstacle: Refusal) -> CommandResult:
        """A command is plainly refused only if it has surely not acted."""
        if given.request_id and (earlier := self.reader.result_of(given.request_id)):
            return earlier  # only the answer was lost
        was_being_committed = given.request_id in self._membership.requests_in_doubt
        if was_being_committed and not isinstance(obstacle, Unanswered):
            obstacle = Unanswered(str(obstacle))
        if isinstance(given.command, Kill):
            return self._accept_kill(given, obstacle)
        raise obstacle from None

    def _accept_kill(self, given: CommandGiven, obstacle: Refusal) -> CommandResult:
        """This machine's jobs can be killed without the database. No other's can."""
        world = self._snapshot.registry.world.blank_copy()
        try:
            tried = self._kills.try_out(Scheduler(self.reader, world, False, self.compiled), given)
        except RuleFault:
            raise obstacle from None
        except JobnetError as refusal:  # the active engine may judge otherwise
            raise Refusal(f"as far as this engine knows, {refusal}; but {obstacle}") from None
        own = [launch for launch in tried.launches if self._membership.attends(launch.process)]
        if tried.launches and not own:
            raise Refusal(f"its jobs are on another machine, and {obstacle}")
        self._kills.accept(given, tried.result)
        self._publish(Changes(effects=list(own)))
        return msgspec.structs.replace(tried.result, warning=_ONLY_HERE)

    async def pass_kills_on(self) -> None:
        """Raises `Refusal` if there is one that the active engine has still not heard of."""
        async with self._passing_kills_on:
            for kill in list(self._kills.pending):
                try:
                    await self.ask(Letter(command=kill))
                except (StoreError, Unanswered):
                    raise
                except JobnetError:
                    pass  # it has ended meanwhile
                self._kills.remove([kill])

    async def keep_passing_on(self) -> None:
        """For the inputs that nobody waits for."""
        while True:
            await self._membership.heard.wait()
            with suppress(Refusal):
                await self.pass_kills_on()
                for key, report in list(self._reports.items()):
                    await self.ask(Letter(report=report))
                    if self._reports[key] is report:
                        del self._reports[key]
