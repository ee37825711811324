"""Tickets: what the engine notes of an attempt on another host, so that it never has to guess.

A ticket is written before the host makes anything, again once the attempt's folder is there, and
is removed when the host is clean. It is not synced, since nothing is started that was committed
before this machine last booted. Its JSON is a stored format.
"""

from contextlib import suppress
from pathlib import Path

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

    @property
    def name(self) -> str:
        return _name(self.token, self.route.name)


def _name(token: str, host: str) -> str:
    """This also names the attempt's folder on the host, and members may share their home."""
    return f"{token}.{digest(host)[:8]}"


class Tickets:
    """The folder of tickets. It also takes other scratch files, whose names begin with a token."""

    def __init__(self, folder: Path, launches: Launches) -> None:
        self.folder = folder
        self._launches = launches
        folder.mkdir(0o700, exist_ok=True)

    def find(self, token: str, host: str) -> Ticket | None:
        return _read(self._path(_name(token, host)))

    def was_sent(self, token: str, host: str) -> bool:
        """Whether the job may have been launched, even if its ticket has been removed since."""
        return _name(token, host) in self._launches

    def write(self, ticket: Ticket) -> None:
        self.folder.mkdir(0o700, exist_ok=True)
        files.replace_private(str(self._path(ticket.name)), encode(ticket))

    def note_sent(self, ticket: Ticket) -> None:
        """Call this before each launch."""
        if ticket.name not in self._launches:
            self._launches.add(ticket.name)

    def remove(self, ticket: Ticket) -> None:
        files.remove(str(self._path(ticket.name)))
        self._launches.discard(ticket.name)

    def sweep(self, alive: set[str]) -> list[Ticket]:
        """Return the tickets of all other attempts, and remove what else those have left here."""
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


def _read(path: Path) -> Ticket | None:
    try:
        return decode(path.read_bytes(), Ticket)
    except (FileNotFoundError, ValueError, msgspec.ValidationError):  # as after a power loss
        return None
