"""An operator who starts and steers work at random, and keeps a record of what the engine answered.

A command whose reply is lost is sent again under the same id, as the real client does. So each ends
up either accepted or refused, and the oracle can hold the engine to its word.
"""

import time
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

from engine.api.client import NoEngine
from engine.api.queries import GetGeneration
from engine.model.commands import (
    Ack,
    Approve,
    Command,
    CommandResult,
    Freeze,
    Hold,
    Kill,
    Pause,
    PostEvent,
    Prioritize,
    Reject,
    Release,
    Rerun,
    RerunMode,
    Resume,
    Start,
    Thaw,
)
from engine.model.errors import JobnetError

_STEERED = ("work", "order", "pay", "stores")
_MOST_STEERED = 4  # generations under way at once
_BETWEEN_TURNS = 0.03
_BETWEEN_TRIES = 0.02
_FOR_AN_ANSWER = 120.0


class Told(NamedTuple):
    """A command, and its answer. If it took effect, it did so between the two times."""

    id: str  # also its note in the audit trail
    command: Command
    sent: float
    answered: float
    result: CommandResult | None  # None if it was refused

    @property
    def generation(self):
        return f"{self.result.jobnet}@{self.result.generation}"

    @property
    def is_provisional(self):
        """A kill that an engine without its database has done on its own machine alone."""
        return self.result is not None and "the database cannot be reached" in self.result.warning


class RandomOperator:
    def __init__(self, client, random, between_turns=_BETWEEN_TURNS):
        self.record = []
        self._client = client
        self._between_turns = between_turns
        self._random = random
        self._starts = 0
        self._date = datetime.now(UTC).date()  # or a payment after midnight would be new work
        self._steered = []  # the generations that it has not yet seen to their end
        self._to_undo = []  # the commands that end its holds, pauses and freezes

    def work_until(self, is_over):
        while not is_over.wait(self._between_turns):
            self._take_turn()

    def let_all_finish(self, patience):
        """Lift whatever keeps work back, and give each approval that is still to come."""
        give_up = time.monotonic() + patience
        while (self._to_undo or self._steered) and time.monotonic() < give_up:
            if self._to_undo:
                self._undo()
            for target in list(self._steered):
                view = self._view(target)
                if view is None or view.has_ended:
                    self._steered.remove(target)
                elif any(unit.to_approve for unit in view.units):
                    self._tell(Approve(target=target))
            time.sleep(_BETWEEN_TURNS)
        self._client.close()

    def _chance(self, probability):
        return self._random.random() < probability

    def _take_turn(self):
        if self._to_undo and self._chance(0.3):
            self._undo()
        if self._chance(0.06):
            self._start("timed")
        if self._chance(0.06):
            self._act_on_engine()
        if len(self._steered) < _MOST_STEERED:
            if result := self._start(self._random.choice(_STEERED)):
                self._steered.append(result.target)
        if self._steered:
            self._steer(self._random.choice(self._steered))

    def _start(self, jobnet):
        self._starts += 1
        run = self._starts
        if jobnet == "pay" and self._chance(0.3):  # the same piece of work as an earlier one
            earlier = [told.command for told in self.record if isinstance(told.command, Start)]
            payments = [start for start in earlier if start.jobnet == "pay"]
            if payments:
                return self._tell(self._random.choice(payments))
        return self._tell(Start(jobnet, {"RUN": str(run)}, date=self._date))

    def _act_on_engine(self):
        if self._chance(0.6):
            self._tell(PostEvent("item", message=f"event{len(self.record)}"))
        elif self._chance(0.5):
            self._keep_back(Pause("inbox"), until=Resume("inbox"))
        else:
            self._keep_back(Freeze(), until=Thaw())

    def _keep_back(self, command, until):
        if until not in self._to_undo and self._tell(command):
            self._to_undo.append(until)

    def _undo(self):
        if self._tell(self._to_undo[0]):
            del self._to_undo[0]

    def _steer(self, target):
        view = self._view(target)
        if view is None:
            self._steered.remove(target)
        elif view.has_ended:
            self._follow_up(view)
        elif self._chance(0.02) or (self._was_just_refused() and self._chance(0.15)):
            self._tell(Kill(target=target))
        elif self._chance(0.03):
            self._tell(Kill(target=self._any_unit(view)))
        elif self._chance(0.04):
            self._keep_back(Hold(target=target), until=Release(target=target))
        elif self._chance(0.04):
            self._rerun(view)
        elif self._chance(0.05):
            priority = self._random.randint(-10, 10)
            self._tell(Prioritize(target=self._any_unit(view), priority=priority))
        elif any(unit.to_approve for unit in view.units):
            decision = Approve if self._chance(0.85) else Reject
            self._tell(decision(target=target))

    def _was_just_refused(self):
        """Most likely the state cannot be written, which is when a kill is hardest to keep."""
        return self.record[-1].result is None

    def _follow_up(self, view):
        has_succeeded = view.status == "succeeded"
        if self._chance(0.2 if has_succeeded else 0.7):
            self._rerun(view)
            return
        if not has_succeeded:
            self._tell(Ack(target=view.target()))
        self._steered.remove(view.target())

    def _rerun(self, view):
        force = self._chance(0.2)
        choices = [
            Rerun(target=view.target(), force=force),
            Rerun(target=view.target(), force=force, mode=RerunMode.ALL),
            Rerun(target=self._any_unit(view), force=force),
        ]
        self._tell(self._random.choice(choices))

    def _any_unit(self, view):
        return view.target(self._random.choice(view.units).path)

    def _view(self, target):
        """None if the engine has lost the generation, which the oracle will find."""
        return _until_answered(lambda: self._client.ask(GetGeneration(target)))

    def _tell(self, command):
        request_id = f"command{len(self.record)}"
        sent = time.time()
        result = _until_answered(lambda: self._client.tell(command, request_id, request_id))
        self.record.append(Told(request_id, command, sent, time.time(), result))
        return result


def _until_answered(request):
    """Returns None for a refusal."""
    give_up = time.monotonic() + _FOR_AN_ANSWER
    with suppress(JobnetError):
        while time.monotonic() < give_up:
            with suppress(NoEngine):
                return request()
            time.sleep(_BETWEEN_TRIES)
        raise TimeoutError("no engine has answered")
    return None
