"""The one way that state changes: inputs, the core, one commit, and only then the effects.

Inputs wait in an inbox. A *step* hands a batch of them to the scheduler, stores what each has
changed, and commits once, since a sync costs far more than the rules. Then the listeners hear of
the changes, and carry out the effects. Within a step only the answer of PostgreSQL is awaited.
Other tasks read the store through `reader`, and so see no half of one.

Two things can go wrong in a step. Either way memory is ahead of the store, so the step is rolled
back, the scheduler is loaded afresh, and the batch goes back into the inbox.

- The store cannot be written, as on a full disk. The loop then *stalls*: it starts nothing, and
  tries again each second. Facts wait in the inbox. Commands are refused, but for a kill. An engine
  that shares its state gives up its term instead, and becomes a standby.
- A rule raises. Its generation or jobnet is set aside, and the input is handled again without it.
  If no culprit is known, the input is refused, and the bug is a problem of the engine.
"""

import logging
import time
from collections import defaultdict, deque
from collections.abc import Callable
from contextlib import suppress

import trio

from engine.core.changes import Changes
from engine.core.faults import RuleFault
from engine.core.history import StoreDamaged, StoreError
from engine.core.inputs import BugMet, CommandGiven, FellBehind, Input, Resumed, Tick
from engine.core.lookup import Lookup
from engine.core.scheduler import Answer, Scheduler
from engine.core.world import Identity, World
from engine.model.backoff import Backoff
from engine.model.commands import CommandResult, Kill
from engine.model.effects import Launch
from engine.model.errors import JobnetError, Refusal
from engine.service import story
from engine.service.accepted_kills import AcceptedKills
from engine.service.base_loop import BaseLoop
from engine.service.life import Life
from engine.service.pace import MONITOR_LAG, Pace
from engine.service.pending import Pending, bug_report, reports_of
from engine.service.sharing import Sharing
from engine.store.reader import Reader
from engine.store.witness import Testimony, Witness
from engine.store.writer import Store

log = logging.getLogger("jobnet")

_BATCH = 200  # inputs to a commit; more would keep commands waiting
# A command needs several turns of all tasks from its socket to the inbox, and a turn lasts until
# all launches of the last commit are under way. So a batch ends once it has this many.
_LAUNCHES_OF_A_BATCH = 8
_BURST_LASTS = 0.2  # seconds after such a batch
_TURNS_TO_HEAR = 6  # of all other tasks; an exit needs three from its socket to the inbox
_ROOM_TO_RESUME = 2**16
_AFTER_A_FALSE_RECOVERY = 0.25  # seconds; each try costs a load of the whole state
_AFTER_A_FAILED_TICK = 1.0  # seconds without one, so that other inputs can be committed


class Loop(BaseLoop):
    def __init__(
        self, store: Store, reader: Reader, life: Life, identity: Identity, sharing: Sharing
    ) -> None:
        super().__init__(reader, life.folders, not life.transient, sharing)
        self.store = store
        self.witness: Witness | None = None  # of a state in SQLite
        self.give_up: Callable[[str], None] | None = None  # of one in PostgreSQL: ends the term
        self._is_damaged = False

        self._inbox: deque[Pending] = deque()
        self._being_sent: list[Pending] = []
        self._woken = trio.Event()
        self._pace = Pace()
        self._heard_until = 0.0  # what had reached the engine by then is in the inbox, or handled
        self._seen_until = time.time()  # when the last step began that was committed
        self._after_bug: defaultdict[type, Backoff] = defaultdict(lambda: Backoff(0.01, 1.0))
        self._rest = 0.0  # seconds for which a bug has earned the loop a pause
        self._resume_at: float | None = None
        self._no_tick_before = 0.0
        self._kills = AcceptedKills(self.folders.state)

        world = World(time.time(), identity, monitor_lag=MONITOR_LAG)
        self._take(Scheduler(store, world, self.triggers, self.compiled))
        self._committed_phase = self._scheduler.phase

    def _take(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self.lookup = Lookup(scheduler.registry, scheduler.estate.occupancy)
        self._is_ahead_of_store = False

    @property
    def seconds_since_tick(self) -> float:
        return self._pace.seconds_since_tick

    @property
    def requests_under_way(self) -> set[str]:
        """The ids of the commands in a commit whose answer has not come."""
        inputs = (pending.input for pending in self._being_sent)
        return {given.request_id for given in inputs if isinstance(given, CommandGiven)}

    async def submit(self, input: Input) -> Answer:
        """Returns once what the input has changed is committed, and its effects are under way."""
        pending = self._enqueue(input)
        try:
            await pending.done.wait()
        finally:
            pending.is_withdrawn = True  # if its task was cancelled, what it had to say is void
        if pending.error:
            raise pending.error
        return pending.answer

    def post(self, input: Input) -> None:
        """Hand in an input, and do not wait."""
        self._enqueue(input)

    def _enqueue(self, input: Input) -> Pending:
        pending = Pending(input)
        self._inbox.append(pending)
        self._woken.set()
        return pending

    async def run(self) -> None:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._pace.ring, lambda: self._woken.set())
            await self._take_steps()

    async def _take_steps(self) -> None:
        while True:
            may_tick = not self.stall_cause and not self._is_resting_from_ticks
            next_time = self._scheduler.next_time() if may_tick else None
            await self._pace.sleep(next_time, self._woken)
            await self._hear_news(next_time)
            self._woken = trio.Event()
            if not self.stall_cause:
                await self._step()
            elif self._try_to_recover():
                await self._step()
                if self.stall_cause:  # a small write passes, and this batch does not
                    self._rest = _AFTER_A_FALSE_RECOVERY
            if self._rest:
                await trio.sleep(self._rest)
                self._rest = 0.0

    async def _hear_news(self, next_time: float | None) -> None:
        """Before a timer fires, let the other tasks hand in what is waiting in their sockets."""
        self._heard_until = time.time()
        if next_time is not None and next_time <= self._heard_until:
            for _ in range(_TURNS_TO_HEAR):
                await trio.lowlevel.checkpoint()

    @property
    def _is_resting_from_ticks(self) -> bool:
        return time.monotonic() < self._no_tick_before

    # A step.

    async def _step(self) -> None:
        batch: list[Pending] = []
        all_changes: list[Changes] = []
        self._is_in_step = True
        try:
            self._put_overdue_first()
            self._handle_batch(batch, all_changes)
            if send := self.store.sending():
                await self._send(send, batch)
            self.store.commit()
        except StoreError as error:
            if self.give_up:
                self.give_up(str(error))
                await trio.sleep_forever()
            self._put_back(batch)
            self._is_damaged = isinstance(error, StoreDamaged)
            self.stall(str(error) if self._is_damaged else f"cannot write the state: {error}")
            return
        except Exception as error:
            self._contain(batch, error)
            return
        finally:
            self._is_in_step = False
        self._seen_until = self._heard_until
        self._after_commit(batch, all_changes)

    async def _send(self, send: Callable[[], None], batch: list[Pending]) -> None:
        """Whatever goes wrong here is no input's fault, and the commit may have happened."""
        self._being_sent = batch
        try:
            await trio.to_thread.run_sync(send, abandon_on_cancel=True)
        except StoreError:
            raise
        except Exception as error:
            raise StoreError(f"cannot send a commit to the database: {error!r}") from None
        self._being_sent = []

    def _put_overdue_first(self) -> None:
        """A kill that was accepted must count before the exit that it has caused."""
        if self._is_ahead_of_store:
            self._load_afresh()
        if self._resume_at is not None and self._resume_at <= time.monotonic():
            self._resume_at = None
            self._inbox.appendleft(Pending(Resumed()))
        self._inbox.extendleft(Pending(kill) for kill in reversed(self._kills.pending))

    def _handle_batch(self, batch: list[Pending], all_changes: list[Changes]) -> None:
        launches = 0

        def handle(pending: Pending) -> None:
            nonlocal launches
            batch.append(pending)
            if changes := self._handle(pending):
                self.store.write(changes)
                all_changes.append(changes)
                launches += sum(isinstance(effect, Launch) for effect in changes.effects)
            if launches >= _LAUNCHES_OF_A_BATCH:
                self._burst_ends = time.monotonic() + _BURST_LASTS

        while self._inbox and len(batch) < _BATCH and launches < _LAUNCHES_OF_A_BATCH:
            pending = self._inbox.popleft()
            if not pending.is_withdrawn:
                handle(pending)
            if all_changes and all_changes[-1].renamed:  # only the store knows the new name
                return
        for input in self._inputs_of_time():
            handle(Pending(input))

    def _inputs_of_time(self) -> list[Input]:
        """Facts come before timers: none fires that ran out after a fact still in the inbox."""
        if self._is_resting_from_ticks:
            return []
        now = time.time()
        next_time = self._scheduler.next_time()
        blind_for = self._pace.look()
        if not blind_for and not self._pace.is_tick_due(next_time):
            return []
        self._pace.ticked()
        known_until = min(now, self._heard_until)
        if self._inbox:
            known_until = min(known_until, self._inbox[0].arrived)
        if not blind_for:
            return [Tick(known_until)]
        since = now - blind_for
        has_timers = next_time is not None and next_time <= now
        return [Tick(min(since, known_until)), FellBehind(since, has_timers)]

    def _handle(self, pending: Pending) -> Changes | None:
        """None if the input is refused."""
        pending.error = None
        try:
            changes, pending.answer = self._scheduler.handle(pending.input, time.time())
        except StoreError:
            raise
        except JobnetError as refusal:
            pending.error = refusal
            return None
        if log.isEnabledFor(logging.DEBUG):
            story.log_input(self.lookup, pending.input, changes)
        return changes

    def _after_commit(self, batch: list[Pending], all_changes: list[Changes]) -> None:
        self._committed_phase = self._scheduler.phase
        news = [changes for changes in all_changes if changes.is_news]
        if news:
            self.bear_witness()
        if self._kills.pending:
            self._kills.remove([pending.input for pending in batch])
        for changes in news:
            self._publish(changes)
        if news and news[-1].renamed:
            self._reload()
        for pending in batch:
            self._finish(pending)
        if self._inbox:
            self._woken.set()

    def _finish(self, pending: Pending) -> None:
        """Even a `FellBehind` that was refused may have left the scheduler catching up."""
        pending.done.set()
        if isinstance(pending.input, FellBehind):
            self._tell(self.listeners.fell_behind, pending.input.has_timers)

    def bear_witness(self) -> None:
        if self.witness:
            self.witness.write(Testimony(self.store.commits, self.lookup.next_id))

    def _effect_may_be_lost(self) -> None:
        self._resume_at = time.monotonic() + 1

    # When a step has failed.

    def _put_back(self, batch: list[Pending]) -> None:
        """The inputs of time are made anew."""
        kept = [pending for pending in batch if not isinstance(pending.input, Tick | Resumed)]
        self._inbox.extendleft(reversed(kept))
        self._woken.set()

    def _reload(self) -> None:
        """Throw memory away. If the store cannot even be read, the next step tries again."""
        self._is_ahead_of_store = True
        self._resume_at = 0.0
        self._instance += "+"
        self._woken.set()
        with suppress(StoreError):
            self._load_afresh()
        self._tell(self.listeners.reloaded)

    def _load_afresh(self) -> None:
        self.store.roll_back()
        self._take(self._scheduler.reloaded(self._committed_phase))

    def _contain(self, batch: list[Pending], error: Exception) -> None:
        """A bug has shown itself in the last input of the batch."""
        failed = batch.pop() if batch else Pending(Tick())
        what = type(failed.input).__name__
        log.error("%s met a bug, and was undone", what, exc_info=error)
        self._reload()
        bug = bug_report(error, failed.input)
        culprit = (bug.jobnet, bug.generation)
        if bug.jobnet and culprit not in failed.culprits and not isinstance(failed.input, BugMet):
            failed.culprits += (culprit,)
            # The mark goes first, or `Resumed` would meet the same bug.
            self._put_back([*batch, Pending(bug), failed])
            if isinstance(failed.input, Resumed):
                self._resume_at = None
                self._inbox.insert(len(batch) + 1, failed)
            return
        failed.error = Refusal(
            f"this met a bug in jobnet ({bug.error}), and changed nothing; "
            "the engine's log has the traceback"
        )
        self._finish(failed)
        self._pause_after(failed.input)
        self._put_back([*batch, *reports_of(failed, f"{bug.error} in {what}")])

    def _pause_after(self, failed: Input) -> None:
        """The input may come again at once, and each failure costs a load of the whole state."""
        pause = self._after_bug[type(failed)].next_pause()
        if isinstance(failed, Tick):
            self._pace.ticked()
            self._no_tick_before = time.monotonic() + _AFTER_A_FAILED_TICK
        elif isinstance(failed, Resumed):
            self._resume_at = time.monotonic() + 10 * pause
        else:
            self._rest = pause

    def stall(self, cause: str) -> None:
        if self._being_sent:  # memory must stay as it is; whoever cannot write will say so again
            return
        self._reload()
        if not self.stall_cause:
            remedy = "nothing starts" if self._is_damaged else "nothing starts until there is room"
            self.stall_cause = f"{cause}; {remedy}"
            self._stalled_since = time.time()
            self._revision += 1
            log.error("%s", self.stall_cause)
            self._tell(self.listeners.stalled, self.stall_cause)
        self._answer_commands()

    def _answer_commands(self) -> None:
        commands = [pending for pending in self._inbox if isinstance(pending.input, CommandGiven)]
        for pending in commands:
            assert isinstance(pending.input, CommandGiven)
            self._inbox.remove(pending)
            if any(pending.input is kill for kill in self._kills.pending):
                continue  # the next step brings it anew
            pending.answer = self._earlier_result(pending.input)
            pending.error = None if pending.answer else Refusal(self.stall_cause)
            is_new_kill = pending.error and isinstance(pending.input.command, Kill)
            if is_new_kill and not self._is_ahead_of_store:
                self._accept_kill(pending, pending.input)
            pending.done.set()

    def _earlier_result(self, given: CommandGiven) -> CommandResult | None:
        """A command that is sent again, since its reply was lost, may have acted already."""
        if not given.request_id or self._is_ahead_of_store:
            return None
        with suppress(StoreError):
            return self.store.result_of(given.request_id)
        return None

    def _accept_kill(self, pending: Pending, given: CommandGiven) -> None:
        """Its jobs are killed now. The command itself is stored as soon as that can be done."""
        try:
            tried = self._kills.try_out(self._scheduler, given)
        except (StoreError, RuleFault):
            return
        except JobnetError as refusal:
            pending.error = refusal
            return
        finally:
            self._reload()
        pending.answer = tried.result
        pending.error = None
        self._kills.accept(given, tried.result)
        self._publish(Changes(effects=list(tried.launches)))

    def _try_to_recover(self) -> bool:
        self._pace.ticked()
        if self._is_damaged or not self._can_write():
            self._answer_commands()
            return False
        log.info("the state can be written again")
        self.stall_cause = ""
        self._revision += 1
        self._pace.look()
        self._inbox.appendleft(Pending(FellBehind(self._seen_until, has_timers=True)))
        return True

    def _can_write(self) -> bool:
        probe = self.folders.state / "probe"
        try:
            probe.write_bytes(bytes(_ROOM_TO_RESUME))
            if not self.give_up:  # a shared state is committed only in a step, which can give up
                self.store.set_setting("probe", time.time())
                self.store.commit()
        except (OSError, StoreError):
            with suppress(StoreError):
                self.store.roll_back()
            return False
        finally:
            with suppress(OSError):
                probe.unlink()
        return True
