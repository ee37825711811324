"""Where requests are served: who may ask what, and how a command is audited and made to act once."""

import os
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import msgspec
import trio
from msgspec.structs import replace

from engine.api import queries as q
from engine.api.folders import check_served
from engine.api.protocol import GiveWay, Request
from engine.core import orders
from engine.core.scheduler import Scheduler
from engine.core.world import Changes
from engine.model import commands as c
from engine.model.errors import BadDefinition, Misuse, Refusal
from engine.model.state import AuditRecord
from engine.model.status import ENDED
from engine.model.target import Target, parse_target
from engine.service.catalog import Catalog
from engine.service.loop import Loop, Signal

GIVING_WAY = "a real engine takes over"
_LONGEST_PATIENCE = 60.0
_NEW_FILE = 4.0
_ONLY_RECORDED: dict[type, c.CommandResult] = {
    c.Reload: c.CommandResult("the files have been read"),
    c.Backup: c.CommandResult("the state is backed up"),
    c.Stop: c.CommandResult(
        "the engine has stopped; running jobs go on, and the next engine adopts them"
    ),
}


class Counter:
    def __init__(self, loop: Loop, catalog: Catalog, stop: Callable[[str], None]) -> None:
        self._loop, self._catalog, self._stop = loop, catalog, stop
        self._endings: dict[int, Signal] = {}
        loop.on_commit.append(self._committed)

    def _committed(self, changes: Changes) -> None:
        for key, generation in changes.generations.items():
            if key in self._endings and generation.root.status in ENDED:
                self._endings.pop(key).give()

    def release_waiters(self) -> None:
        while self._endings:
            self._endings.popitem()[1].give()

    async def handle(self, request: Request, operator: c.Operator, is_owner: bool) -> Any:
        body, folders = request.body, self._loop.folders
        access = self._loop.scheduler.world.settings.access
        may_operate = is_owner or operator.among(access.operate)
        if not (may_operate or (isinstance(body, q.Query) and operator.among(access.read))):
            needed = "read" if isinstance(body, q.Query) else "operate"
            raise Refusal(
                f"{operator.name} is not under [access] {needed} in this engine's settings"
            )
        check_served(request.folder, folders)
        if request.caller and request.caller_state == str(folders.state):
            operator = replace(operator, caller=request.caller)
        if isinstance(body, GiveWay):
            return self._stop(GIVING_WAY) if not self._loop.scheduler.triggers else None
        if isinstance(body, c.Command):
            return await self._command(body, request, operator)
        if isinstance(body, q.GetGeneration) and body.patience > 0:
            body = await self._await_end(body, operator)
        self._loop.scheduler.world.now = time.time()
        query: q.Query[Any] = body
        answer = self._loop.desk.ask(query, operator)
        if isinstance(body, q.GetBoard):
            answer.may_operate = may_operate
        return answer

    async def _await_end(self, query: q.GetGeneration, operator: c.Operator) -> q.GetGeneration:
        flow, i = self._loop.desk.find(query.target, operator)
        generation = flow.generation
        if not flow.ended:
            with trio.move_on_after(
                min(query.patience, _LONGEST_PATIENCE if generation.number else 0.5)
            ):
                await self._endings.setdefault(generation.id, Signal()).wait()
        same = Target(generation.jobnet, generation.number, flow.graph.units[i].path)
        return replace(query, target=str(same)) if generation.number else query

    async def _command(
        self, command: c.Command, request: Request, operator: c.Operator
    ) -> c.CommandResult:
        catalog, stalled = self._catalog, self._loop.stalled
        if isinstance(command, c.Stop) and stalled:
            self._stop(f"stopped by {operator.name}")
            return _ONLY_RECORDED[c.Stop]
        if not stalled:
            await self._read_files_for(command)
        outcome = await self._loop.submit(
            partial(self._obey, command, request, operator), is_command=True
        )
        match command:
            case c.Stop():
                self._stop(f"stopped by {operator.name}")
            case c.Rename():
                await catalog.refresh([command.new_name])
            case c.Reload() if mistakes := catalog.mistakes():
                raise BadDefinition(mistakes)
        return replace(outcome, warning=outcome.warning or self._caveat(command, outcome))

    def _caveat(self, command: c.Command, outcome: c.CommandResult) -> str:
        if isinstance(command, c.Start) and not command.fresh and not self._loop.scheduler.triggers:
            return "only a `jobnet run` is serving; when it ends, this waits for an engine"
        if isinstance(command, c.Start | c.Rerun) and self._catalog.is_pending(outcome.jobnet):
            return "the file has changed, and that is not in force yet (see `jobnet reload`)"
        return ""

    async def _read_files_for(self, command: c.Command) -> None:
        catalog, roster = self._catalog, self._loop.scheduler.roster
        automatic = roster.world.settings.reload == "auto"
        match command:
            case c.Reload():
                await catalog.refresh()
            case c.Start(jobnet=name, fresh=True):
                await catalog.refresh([name])
                if mistakes := catalog.mistakes([name]):
                    raise BadDefinition(mistakes)
            case c.Start(jobnet=name) if automatic:
                with trio.move_on_after(
                    _NEW_FILE
                ):  # it has just been written, and is about to go live
                    while roster.in_force(name) is None and catalog.is_pending(name):
                        await trio.sleep(0.1)
            case c.Rerun(current=True) if catalog.is_pending(
                name := parse_target(command.target).jobnet
            ):
                # Whoever asks for the current file has just saved it, and must not get the one before.
                if not automatic:
                    raise Refusal(
                        "the file has changed, and reload is manual; `jobnet reload` puts it in force"
                    )
                await catalog.refresh([name])

    def _obey(
        self, command: c.Command, request: Request, operator: c.Operator, scheduler: Scheduler
    ) -> c.CommandResult:
        store = self._loop.store
        if request.id and (earlier := store.outcome_of(request.id)):
            return earlier
        if isinstance(command, c.Rename):
            self._rename_file(command)
        outcome = _ONLY_RECORDED.get(type(command)) or orders.obey(scheduler, command, operator)
        if not self._loop.stalled:
            store.record(
                _audit_record(command, outcome, operator, request.note), request.id or None, outcome
            )
        return outcome

    def _rename_file(self, command: c.Rename) -> None:
        """Unless the user has done that."""
        loop = self._loop
        orders.check_rename(loop.scheduler.roster, command.jobnet, command.new_name)
        old, new = (
            loop.folders.definitions / f"{name}.toml" for name in (command.jobnet, command.new_name)
        )
        if loop.stalled:
            raise Refusal(loop.stalled)
        if old.exists() and new.exists():
            raise Refusal(
                f"both {old.name} and {new.name} exist; remove the one that is not wanted"
            )
        if not new.exists():
            try:
                os.rename(old, new)
            except OSError as error:
                raise Misuse(f"cannot rename {old} to {new.name}: {error.strerror}") from None
        self._catalog.forget(command.jobnet)
        self._catalog.forget(command.new_name)
        loop.reload_after_this()


def _audit_record(
    command: c.Command, outcome: c.CommandResult, operator: c.Operator, note: str
) -> AuditRecord:
    fields = msgspec.to_builtins(command)
    action = fields.pop("do")
    for implied in (
        "target",
        "seen",
        "fresh",
        "new_name" if isinstance(command, c.Rename) else "jobnet",
    ):
        fields.pop(implied, None)
    detail = " ".join(
        "undo" if value is None else f"{key}={value}" for key, value in fields.items()
    )
    # The outcome of a rerun is its generation, whichever unit was named.
    unit = (
        outcome.unit or parse_target(command.target).unit if isinstance(command, c.Targeted) else ""
    )
    return AuditRecord(
        time.time(), operator.name, action, replace(outcome, unit=unit).target, detail, note
    )
