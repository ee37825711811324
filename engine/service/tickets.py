"""Keeps the executors' tickets in a shared state, and brings along those of a state that moves.

`engine.executors.remote.tickets` says what a ticket is for.
"""

from pathlib import Path

from msgspec.structs import replace

from engine.core.changes import Changes, UnitKey
from engine.core.inputs import TicketNoted
from engine.executors.launches import LAUNCHES, Launches
from engine.executors.remote.tickets import TicketFiles
from engine.model.codec import encode
from engine.model.unit_state import Process
from engine.service.base_loop import BaseLoop
from engine.store.writer import Store


class TicketRows:
    """The `TicketTable` of a stint."""

    def __init__(self, loop: BaseLoop) -> None:
        self._loop = loop

    def read(self, name: str) -> str | None:
        return self._loop.reader.ticket(name)

    def to_clean_up(self) -> list[str]:
        return self._loop.reader.tickets() if self._loop.sharing.is_active else []

    async def commit(self, name: str, body: str | None) -> None:
        await self._loop.submit(TicketNoted(name, body))
        # One that was stopped meanwhile would make a folder on the host that nobody removes.
        await self._loop.sharing.until_surely_active()


def move_into(store: Store, state: Path, boot: str) -> None:
    """Put a folder's ticket files into its state, which is about to move into the database.

    There a job without a ticket counts as never sent. So one of which the files cannot prove that
    loses its boot id, as at a restore: it is adopted, but never started.
    """
    own_files = TicketFiles(state, Launches(state / LAUNCHES))
    changes = Changes(tickets={ticket.name: encode(ticket) for ticket in own_files.all()})
    for generation_id in store.active():
        for unit, unit_state in store.units(generation_id).items():
            process = unit_state.attempts.process
            if process and process.hosts and not _is_traceable(process, own_files, boot):
                unit_state.attempts.process = replace(process, boot="")
                changes.units[UnitKey(generation_id, unit)] = unit_state
    store.write(changes)
    store.commit()


def _is_traceable(process: Process, tickets: TicketFiles, boot: str) -> bool:
    for host in process.hosts:
        ticket = tickets.find(process.token, host)
        has_folder = ticket is not None and bool(ticket.folder)
        if tickets.was_sent(process.token, host) and not has_folder:
            return False
    return process.boot == boot
