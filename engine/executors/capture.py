"""`capture`: variables from a job's output."""

from collections.abc import Iterator
from contextlib import suppress

from msgspec.structs import replace

from engine.executors.interface import Control, Executor, Request
from engine.executors.ssh.upload import in_thread
from engine.model.effects import Exit
from engine.model.limits import MAX_LINE_BYTES
from engine.model.patterns import compile_pattern
from engine.model.variables import UnusableValue, check_variable


def _blocks(log: str) -> Iterator[str]:
    """Whole lines, about a megabyte at a time, so that memory stays flat."""
    with suppress(FileNotFoundError), open(log, "rb") as file:
        while block := file.read(MAX_LINE_BYTES):
            yield (
                (block + file.readline(MAX_LINE_BYTES))
                .decode(errors="replace")
                .replace("\r\n", "\n")
            )


def with_captured(exit: Exit, patterns: dict[str, str], log: str) -> Exit:
    found: dict[str, str] = {}
    for block in _blocks(log):
        for name, pattern in patterns.items():
            for match in compile_pattern(f"(?m){pattern}").finditer(block):
                if match.start() < len(block):  # the end of a block is no empty line
                    found[name] = match.group(1) or ""
    unmet = exit.unmet
    for name, pattern in patterns.items():
        try:
            if name not in found:
                raise UnusableValue(f"nothing in the output matches {pattern} for {name}")
            check_variable(name, found[name])
        except UnusableValue as error:
            found.pop(name, None)
            unmet = unmet or f"capture: {error}"
    return replace(exit, writes=exit.writes | found, unmet=unmet)


class Capturing:
    def __init__(self, executor: Executor, patterns: dict[str, str]) -> None:
        self._executor, self._patterns = executor, patterns

    async def run(self, request: Request, control: Control) -> Exit:
        exit = await self._executor.run(request, control)
        return (
            exit
            if exit.code is None
            else await in_thread(with_captured, exit, self._patterns, request.log)
        )

    async def forget(self, request: Request) -> None:
        await self._executor.forget(request)
