"""Looks at all of a cluster's jobs together, and spares its controller.

Every two seconds one call looks at the folders of all jobs, which costs Slurm nothing and keeps
their logs live. squeue is run only when a folder suggests that there is news, or a job has just
been submitted or killed. Otherwise the pauses between two squeues double, up to a minute, as the
manual page of squeue asks of programs.
"""

import math
from typing import NamedTuple

import trio

from engine.executors.agent import batch
from engine.executors.agent.slurm_commands import Row
from engine.executors.interface import TaskStarter
from engine.executors.ssh.errors import HostError
from engine.executors.ssh.link import Link
from engine.model.backoff import Backoff

_BETWEEN_SURVEYS = 2.0
_GATHERING = 0.2  # for the jobs that the last survey has woken to ask for the next
_LONGEST_BETWEEN_SQUEUES = 60.0
_SUBMISSIONS_AT_ONCE = 4


class Look(NamedTuple):
    """What one survey has found of one job."""

    seen: batch.Seen
    rows: list[Row] | None  # None if Slurm was not asked, or did not answer
    trouble: str  # why it did not answer


class _Survey:
    """One round, which jobs can join until it begins."""

    def __init__(self) -> None:
        self.stamps: dict[str, str] = {}  # by folder
        self.done = trio.Event()
        self.outcome: batch.Survey | HostError = HostError("the survey was cut short")


class Queue:
    """The queue of the cluster behind one link."""

    def __init__(self, link: Link, nursery: TaskStarter) -> None:
        self.submitting = trio.Semaphore(_SUBMISSIONS_AT_ONCE)
        self._link = link
        self._nursery = nursery
        self._next: _Survey | None = None
        self._one_at_a_time = trio.Lock()
        self._next_survey = -math.inf
        self._next_squeue = -math.inf
        self._backoff = Backoff(_BETWEEN_SURVEYS, _LONGEST_BETWEEN_SQUEUES)

    async def look(self, folder: str, stamp: str) -> Look:
        """Wait for the next survey. `stamp` is the last look's; an empty one forces squeue."""
        if self._next is None:
            self._next = _Survey()
            self._nursery.start_soon(self._carry_out, self._next)
        survey = self._next
        survey.stamps[folder] = stamp
        await survey.done.wait()

        outcome = survey.outcome
        if isinstance(outcome, HostError):
            raise type(outcome)(str(outcome))
        rows = None if outcome["rows"] is None else outcome["rows"][folder]
        return Look(outcome["seen"][folder], rows, outcome["trouble"])

    async def _carry_out(self, survey: _Survey) -> None:
        async with self._one_at_a_time:
            await trio.sleep_until(max(self._next_survey, trio.current_time() + _GATHERING))
            self._next = None  # squeue might miss a job that is submitted from now on
            is_due = trio.current_time() >= self._next_squeue
            try:
                outcome: batch.Survey = await self._link.call(batch.survey, survey.stamps, is_due)
            except HostError as error:
                survey.outcome = error
            else:
                survey.outcome = outcome
                self._plan_next_squeue(survey.stamps, outcome, was_due=is_due)
            self._next_survey = trio.current_time() + _BETWEEN_SURVEYS
            survey.done.set()

    def _plan_next_squeue(self, stamps: dict[str, str], found: batch.Survey, was_due: bool) -> None:
        had_news = batch.has_news(stamps, found["seen"])
        if had_news:
            self._backoff.reset()
        if had_news or was_due:
            self._next_squeue = trio.current_time() + self._backoff.next_pause()
