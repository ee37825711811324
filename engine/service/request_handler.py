"""Serves a client's request: checks who asks, and hands it to the loop or the query worker."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import Any

import trio
from msgspec.structs import replace

from engine.api.folders import check_not_of_a_profile, check_served
from engine.api.past_queries import SearchLogs
from engine.api.protocol import GiveWay, Request
from engine.api.queries import GetGeneration, GetLog, GetPulse, Query
from engine.api.views import Board
from engine.core.changes import Changes
from engine.core.commands.dispatch import STOPPED
from engine.core.inputs import CommandGiven
from engine.definitions.root_files import RootFile
from engine.model.commands import (
    AnyCommand,
    CommandResult,
    Operator,
    Reload,
    Rename,
    Rerun,
    Start,
    Stop,
    Switch,
)
from engine.model.errors import BadDefinition, JobnetError, Misuse, Refusal
from engine.model.target import parse_target
from engine.queries.dispatcher import QueryDispatcher
from engine.service.base_loop import BaseLoop
from engine.service.catalog import Catalog
from engine.service.query_worker import QueryWorker
from engine.service.signals import Signal

GIVING_WAY = "a real engine takes over"
_LONGEST_PATIENCE = 60.0
_PATIENCE_FOR_A_SKETCH = 0.5  # it has no end to wait for until it exists
_CHANGED = "the file has changed, or the settings have"
_FOR_A_NEW_FILE = 4.0


class RequestHandler(ABC):
    """Applies the access rules, and answers queries. What a command does depends on the role."""

    def __init__(self, loop: BaseLoop, queries: QueryWorker, stop: Callable[[str], None]) -> None:
        self._loop = loop
        self._queries = queries
        self._stop = stop
        self._endings: dict[int, Signal] = {}  # by generation id
        loop.listeners.committed.append(self._committed)
        loop.listeners.reloaded.append(self.release_waiters)

    def _committed(self, changes: Changes) -> None:
        for generation_id, generation in changes.generations.items():
            if generation_id in self._endings and generation.has_ended:
                self._endings.pop(generation_id).give()

    def release_waiters(self) -> None:
        """The stint ends, or may have missed an end. So those who wait get their answer now."""
        while self._endings:
            self._endings.popitem()[1].give()

    async def handle(self, request: Request, operator: Operator, is_owner: bool) -> Any:
        body = request.body
        folders = self._loop.folders
        access = self._loop.lookup.settings.access
        may_operate = is_owner or operator.among(access.operate)
        if not may_operate and not (isinstance(body, Query) and operator.among(access.read)):
            needed = "read" if isinstance(body, Query) else "operate"
            raise Refusal(
                f"{operator.name} is not under [access] {needed} in this engine's settings"
            )
        check_served(request.folder, folders)
        check_not_of_a_profile(request.state, folders)
        if request.caller and request.caller_state == str(folders.state):
            operator = replace(operator, caller=request.caller)

        if isinstance(body, GiveWay):
            if not self._loop.triggers:
                self._stop(GIVING_WAY)
            return None
        if isinstance(body, Query):
            answer = await self.query(body, operator)
            if isinstance(answer, Board):
                answer.may_operate = may_operate
            return answer
        given = CommandGiven(body, operator, request.id, request.note, request.sent)
        return await self.command(given)

    # Queries.

    async def query(self, query: Query[Any], operator: Operator) -> Any:
        if isinstance(query, GetPulse):  # it must not wait behind a slow query
            return self._loop.status().seconds_since_tick
        if isinstance(query, GetGeneration) and query.patience > 0:
            query = await self._await_end(query, operator)
        if isinstance(query, GetLog) and self._loop.sharing.name:
            # Its end must be seen before the fetch, or the log might be shared between the two.
            chunk = await self._ask(query, operator)
            if chunk.growing:
                return chunk
        if isinstance(query, GetLog | SearchLogs):
            await self._loop.sharing.fetch_logs()
        return await self._ask(query, operator)

    async def _ask(self, query: Query[Any], operator: Operator) -> Any:
        return await self._queries.run(lambda dispatcher: dispatcher.ask(query, operator))

    async def _await_end(self, query: GetGeneration, operator: Operator) -> GetGeneration:
        """Returns the query for that same generation, which its target may no longer mean."""

        def identify(dispatcher: QueryDispatcher) -> tuple[int, str]:
            flow, unit = dispatcher.find(query.target, operator)
            return flow.generation.id, flow.target(unit)

        generation_id, target = await self._queries.run(identify)
        if not generation_id:
            await trio.sleep(min(query.patience, _PATIENCE_FOR_A_SKETCH))
            return query
        generation = self._loop.lookup.generation(generation_id)
        if generation and not generation.has_ended:
            with trio.move_on_after(min(query.patience, _LONGEST_PATIENCE)):
                await self._endings.setdefault(generation_id, Signal()).wait()
        return replace(query, target=target)

    # Commands.

    @abstractmethod
    async def command(self, given: CommandGiven) -> CommandResult: ...

    async def _submit(self, given: CommandGiven) -> CommandResult:
        result = await self._loop.submit(given)
        assert isinstance(result, CommandResult)
        return result

    def _stop_for(self, given: CommandGiven) -> CommandResult:
        self._stop(f"stopped by {given.operator.name}")
        return STOPPED


class ActiveRequests(RequestHandler):
    def __init__(
        self, loop: BaseLoop, catalog: Catalog, queries: QueryWorker, stop: Callable[[str], None]
    ) -> None:
        super().__init__(loop, queries, stop)
        self._catalog = catalog
        self.hand_over: Callable[[str], None] = lambda heir: None  # where there are standbys

    async def command(self, given: CommandGiven) -> CommandResult:
        command = given.command
        if self._loop.stall_cause and isinstance(command, Stop):
            return self._stop_for(given)
        if isinstance(command, Rename):
            return await self._rename(given, command)
        if isinstance(command, Switch):
            return await self._switch(given, command)
        if not self._loop.stall_cause:
            await self._read_files_for(command)
        result = await self._submit(given)
        if isinstance(command, Stop):
            self._stop_for(given)
        if isinstance(command, Reload) and (mistakes := self._catalog.mistakes()):
            raise BadDefinition(mistakes)
        return replace(result, warning=result.warning or self._caveat(command, result))

    async def _switch(self, given: CommandGiven, command: Switch) -> CommandResult:
        """If it is sent again, it reaches the engine that has taken over, which must stay."""
        if earlier := self._loop.reader.result_of(given.request_id):
            return earlier
        await self._loop.sharing.await_heir(command)
        heir = self._loop.sharing.heir_for(command)
        result = await self._submit(replace(given, command=Switch(heir)))
        self.hand_over(heir)
        return result

    def _caveat(self, command: AnyCommand, result: CommandResult) -> str:
        if isinstance(command, Start) and not command.fresh and not self._loop.triggers:
            return "only a `jobnet run` is serving; when it ends, this waits for an engine"
        if isinstance(command, Start | Rerun) and self._catalog.is_pending(result.jobnet):
            return f"{_CHANGED}, and that is not in force yet (see `jobnet reload`)"
        return ""

    async def _read_files_for(self, command: AnyCommand) -> None:
        """Some commands must not act on a definition that the operator has just replaced."""
        catalog = self._catalog
        is_automatic = self._loop.lookup.settings.reload == "auto"
        match command:
            case Reload():
                await catalog.read_all()
                await catalog.authors.finish()
            case Start(jobnet=name, fresh=True):
                await catalog.read_one(name)
                catalog.check_runnable(name)
            case Start(jobnet=name) if is_automatic:
                with trio.move_on_after(_FOR_A_NEW_FILE):  # it is about to go live
                    while self._loop.lookup.in_force(name) is None and catalog.is_pending(name):
                        await trio.sleep(0.1)
            case Rerun(current=True) if catalog.is_pending(parse_target(command.target).jobnet):
                if not is_automatic:
                    raise Refusal(
                        f"{_CHANGED}, and reload is manual; `jobnet reload` puts that in force"
                    )
                name = parse_target(command.target).jobnet
                await catalog.read_one(name)
                if catalog.waits_for_settings:
                    raise BadDefinition(catalog.mistakes(name))

    async def _rename(self, given: CommandGiven, command: Rename) -> CommandResult:
        """The file is renamed first, and renamed back if the history cannot follow."""
        if earlier := self._loop.reader.result_of(given.request_id):
            return earlier
        async with self._catalog.left_alone(command.jobnet, command.new_name):
            if self._loop.stall_cause:
                raise Refusal(self._loop.stall_cause)
            self._loop.lookup.check_rename(command.jobnet, command.new_name)
            renamed = _rename_file(self._catalog.files(), command)
            try:
                result = await self._submit(given)
            except JobnetError:
                if renamed:
                    os.rename(*reversed(renamed))
                raise
        await self._catalog.read_one(command.new_name)
        return result


def _rename_file(files: dict[str, RootFile], command: Rename) -> tuple[Path, Path] | None:
    """Returns the old path and the new, unless the user has renamed the file already."""
    file = files.get(command.jobnet)
    existing = files.get(command.new_name)
    if file and existing:
        names = [os.path.join(each.group, each.path.name) for each in (file, existing)]
        raise Refusal(f"both {' and '.join(names)} exist; remove the one that is not wanted")
    if existing:
        return None
    if file is None:
        raise Misuse(f"cannot rename {command.jobnet}: neither name has a file")
    if file.namesakes:
        raise Refusal(file.objection)
    old = file.path
    new = old.with_name(f"{command.new_name}.toml")
    try:
        os.rename(old, new)
    except OSError as error:
        raise Misuse(f"cannot rename {old} to {new.name}: {error.strerror}") from None
    return old, new
