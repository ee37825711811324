"""Tickets: what the engine notes of an attempt on another host, so that it never has to guess.

A ticket is written before the host makes anything, again once the attempt's folder is there, and
is removed when the host is clean. Its JSON is a stored format.

An engine that is alone keeps its tickets in files. They are not synced, since nothing is started
that was committed before this machine last booted.

Engines that share a state keep them in it, and commit each before they act on it. So a successor
on any machine knows whether a job may have been launched, and where. An engine that has been
deposed can commit no new folder. In the one that it did commit, it finds the job's claim taken; or,
once the successor has cleaned up, it finds nothing.
"""

from contextlib import suppress
from pathlib import Path
from typing import Protocol

import msgspec
from msgspec import Struct

from engine.executors.agent import files
from engine.executors.interface import belongs_to
from engine.executors.launches import Launches
from engine.model.codec import decode, digest, encode
from engine.model.jobnet import Cluster, Host, Settings


class Route(Struct, frozen=True):
    """The way to the host or cluster of this name."""

    name: str
    host: Host | None  # for a cluster the host that submits, or None if this machine does
    cluster: Cluster | None = None

    @property
    def host_name(self) -> str:
        if self.cluster and self.cluster.via:
            return self.cluster.via
        return self.name


def route_to(name: str, settings: Settings) -> Route | None:
    if name in settings.clusters:
        cluster = settings.clusters[name]
        return Route(name, settings.hosts.get(cluster.via), cluster)
    if name in settings.hosts:
        return Route(name, settings.hosts[name])
    return None


class Ticket(Struct, frozen=True):
    token: str
    route: Route  # the settings may change while the job runs
    folder: str = ""  # on the host; until it is noted here, the job has surely not been launched
    boot: str = ""  # the host's, when it made the folder
    archive: str = ""  # where the job's `files` have arrived
    claim_version: int = 1
    machine: str = ""  # the host name of the engine that wrote it

    @property
    def name(self) -> str:
        return ticket_name(self.token, self.route.name)


def ticket_name(token: str, host: str) -> str:
    """This also names the attempt's folder on the host, and members may share their home."""
    return f"{token}.{digest(host)[:8]}"


class Tickets(Protocol):
    """Where tickets are kept. Each method may raise `OSError`, and is then tried again."""

    folder: Path  # for other scratch files, whose names begin with a token

    def find(self, token: str, host: str) -> Ticket | None: ...

    def was_sent(self, token: str, host: str) -> bool:
        """Whether the job may have been launched, even if its ticket has been removed since."""

    async def write(self, ticket: Ticket) -> None: ...

    def note_sent(self, ticket: Ticket) -> None:
        """Call this before each launch."""

    async def remove(self, ticket: Ticket) -> None: ...

    def sweep(self, alive: set[str]) -> list[Ticket]:
        """Return the tickets of all other attempts, and remove what else those have left here."""


class TicketFiles:
    """The `Tickets` of an engine that is alone."""

    def __init__(self, state: Path, launches: Launches) -> None:
        self.folder = state / "tickets"
        self._launches = launches
        self.folder.mkdir(0o700, exist_ok=True)

    def find(self, token: str, host: str) -> Ticket | None:
        return _read(self._path(ticket_name(token, host)))

    def was_sent(self, token: str, host: str) -> bool:
        return ticket_name(token, host) in self._launches

    async def write(self, ticket: Ticket) -> None:
        self.folder.mkdir(0o700, exist_ok=True)
        files.replace_private(str(self._path(ticket.name)), encode(ticket))

    def note_sent(self, ticket: Ticket) -> None:
        if ticket.name not in self._launches:
            self._launches.add(ticket.name)

    async def remove(self, ticket: Ticket) -> None:
        files.remove(str(self._path(ticket.name)))
        self._launches.discard(ticket.name)

    def all(self) -> list[Ticket]:
        found = map(_read, self.folder.glob("*.json"))
        return [ticket for ticket in found if ticket]

    def sweep(self, alive: set[str]) -> list[Ticket]:
        left = []
        with suppress(OSError):  # the next engine will try again
            for path in self.folder.iterdir():
                if belongs_to(path.name, alive):
                    continue
                ticket = _read(path) if path.suffix == ".json" else None
                if ticket:
                    left.append(ticket)
                else:
                    files.remove(str(path))
        return left

    def _path(self, name: str) -> Path:
        return self.folder / f"{name}.json"


class TicketTable(Protocol):
    """The rows of a shared state that hold the tickets' JSON, by their names."""

    def read(self, name: str) -> str | None: ...

    def to_clean_up(self) -> list[str]:
        """All of them, if this engine is the one that cleans the hosts."""

    async def commit(self, name: str, body: str | None) -> None:
        """With None the row is removed. An engine that has been deposed gets no answer."""


class StoredTickets:
    """The `Tickets` of engines that share a state. None can be lost, so no launch is recorded."""

    def __init__(self, table: TicketTable, own_files: TicketFiles) -> None:
        self.folder = own_files.folder
        self._table = table
        self._own_files = own_files

    def find(self, token: str, host: str) -> Ticket | None:
        body = self._table.read(ticket_name(token, host))
        return decode(body, Ticket) if body else None

    def was_sent(self, token: str, host: str) -> bool:
        return False

    async def write(self, ticket: Ticket) -> None:
        self.folder.mkdir(0o700, exist_ok=True)
        await self._table.commit(ticket.name, encode(ticket))

    def note_sent(self, ticket: Ticket) -> None:
        pass

    async def remove(self, ticket: Ticket) -> None:
        await self._table.commit(ticket.name, None)

    def sweep(self, alive: set[str]) -> list[Ticket]:
        for ticket in self._own_files.sweep(alive):  # they moved into the database with the state
            files.remove(f"{self.folder}/{ticket.name}.json")
        stored = (decode(body, Ticket) for body in self._table.to_clean_up())
        return [ticket for ticket in stored if ticket.token not in alive]


def _read(path: Path) -> Ticket | None:
    try:
        return decode(path.read_bytes(), Ticket)
    except (FileNotFoundError, ValueError, msgspec.ValidationError):  # as after a power loss
        return None
