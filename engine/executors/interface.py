"""What every executor is given, and what it gives back."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

import trio
from msgspec import Struct

from engine.executors.agent.log import telling_parts
from engine.model.effects import Exit
from engine.model.limits import MAX_OUTPUT_BYTES
from engine.model.variables import parse_output


class Request(Struct, kw_only=True):
    """One attempt on one host, as a keeper takes it. The executor has it filled, and adds `claim` and `output`."""

    token: str
    log: str  # on the engine's machine, unless the executor changes it
    claim: str = ""
    output: str = ""
    argv: tuple[str, ...] = ()
    env: dict[str, str] = {}
    inherit_env: bool = False  # on another host, `env` is laid over the login's own
    cwd: str = "."
    stdin: str = ""
    require_file: str = ""
    files: dict[
        str, str
    ] = {}  # to be copied along: from the path under `cwd` to that on the engine's machine
    archive: str = ""  # where they have arrived
    user: tuple[int, int, list[int]] | None = None
    staged: bool = False  # `argv` is the wrapper for `pre` and `post`
    timeout: float | None = None
    kill_grace: float = 10.0
    max_log: int = 10**9
    secrets: tuple[str, ...] = ()  # to be masked
    killed: bool = False
    error: str = ""  # why it cannot start, unless it has started already
    may_start: bool = True  # false where it may have run and left no trace
    lost: str = ""  # the reason to give then
    attended: bool = True  # a keeper that only waits for another gives up when its asker has gone


@dataclass
class Control:
    """The engine's side of an attempt that is under way."""

    report: Callable[[str], Awaitable[None]]  # a reason to show while it runs; empty clears it
    fill: Callable[
        [Request, Mapping[str, str]], Awaitable[None]
    ]  # completes a request, given its host's variables
    expires: float | None = None  # time spent in reaching a host, or in Slurm's queue, counts
    killed: trio.Event = field(default_factory=trio.Event)


class Executor(Protocol):
    async def run(self, request: Request, control: Control) -> Exit:
        """Launch or adopt, and return only when the truth is known and the whole log is at `request.log`.

        It may be cancelled at any point, and is then called again, perhaps by another engine.
        """

    async def forget(self, request: Request) -> None:
        """The exit is committed, so the attempt's scratch files may go."""


def exit_of(result: dict[str, Any], secrets: tuple[str, ...]) -> Exit:
    """From a keeper's result."""
    output = result["output"]
    writes, fault = parse_output(
        output or "", [part for part in telling_parts(secrets) if len(part) > 3]
    )
    if output is None:
        fault = f"$JOBNET_OUTPUT is over the limit of {MAX_OUTPUT_BYTES >> 20} MB"
    known = {key: value for key, value in result.items() if key in Exit.__struct_fields__}
    return Exit(writes=writes, unmet=known.pop("unmet", fault), **known)
