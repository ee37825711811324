"""What every executor is given, and what it promises."""

import time
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, Protocol

import trio
from msgspec import Struct

from engine.executors.agent.request import Request
from engine.model.effects import Exit, Report
from engine.model.units import Job

Reporter = Callable[[Report | None], Awaitable[None]]


class TaskStarter(Protocol):
    """A nursery, or the engine's supervisor, under which a task's exception ends only that task."""

    def start_soon(
        self, function: Callable[..., Awaitable[object]], /, *arguments: Any
    ) -> None: ...


class Attempt(Struct, frozen=True, kw_only=True):
    """One attempt of a job, as the engine sees it while it is under way."""

    token: str
    job: Job
    lists: tuple[str, ...]  # see `Launch`
    log: str  # on the engine's machine
    expires: float | None  # the instant of its timeout
    killed: trio.Event
    report: Reporter  # shows why it is not getting on; None takes that back

    # If this is set, the job may have run and left no trace, so it may be adopted but not started.
    # It is the reason to give if there is nothing to adopt.
    untraceable: str

    # It takes the environment of the login on the job's host, and reads the job's secrets.
    build_request: Callable[[Mapping[str, str]], Awaitable[Request]]

    def seconds_left(self) -> float | None:
        if self.expires is None:
            return None
        return self.expires - time.time()

    @property
    def is_overdue(self) -> bool:
        return self.expires is not None and self.expires <= time.time()

    @property
    def should_stop(self) -> bool:
        return self.killed.is_set() or self.is_overdue


class Executor(Protocol):
    """Runs one attempt somewhere."""

    async def run(self) -> Exit:
        """Launch or adopt the job. Return only when the truth is known and the log is whole.

        This may be cancelled at any point, and is then done again, perhaps by another engine.
        """

    def forget(self) -> None:
        """The exit is committed, so the attempt's scratch files may go."""


def belongs_to(file_name: str, tokens: set[str]) -> bool:
    """Whether a scratch file is one of these attempts'. It is named by a token and some endings."""
    stem = file_name
    while stem and stem not in tokens:
        stem = stem.rpartition(".")[0]
    return bool(stem)
