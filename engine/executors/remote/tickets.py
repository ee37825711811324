"""What the engine notes of an attempt on another host, so that it never has to guess after a restart."""

import os
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from engine.model.codec import decode, digest, encode
from engine.model.jobnet import Cluster, Host, Settings


class Route(Struct, frozen=True):
    """The way to a host, or to the one that submits to a cluster: this machine, if there is none."""

    name: str
    host: Host | None
    cluster: Cluster | None = None

    @property
    def host_name(self) -> str:
        return (self.cluster and self.cluster.via) or self.name


def route_to(name: str, settings: Settings) -> Route | None:
    if cluster := settings.clusters.get(name):
        return Route(name, settings.hosts.get(cluster.via), cluster)
    return Route(name, settings.hosts[name]) if name in settings.hosts else None


class Ticket(Struct):
    """It is written before the host makes anything, and removed once the host is clean.

    It is not synced, since nothing is launched that began before this machine last started.
    """

    token: str
    route: Route  # the settings may change while the job runs
    folder: str = ""  # on the host. Until it is noted here, the job has surely not been launched
    boot: str = ""  # the host's, when it made the folder
    archive: str = ""

    @property
    def name(self) -> str:
        """Members of a workgroup may share their home folder."""
        return f"{self.token}.{digest(self.route.name)[:8]}"


def write_note(path: Path, text: str) -> None:
    """Whole or not at all, and for the owner alone."""
    draft = path.with_suffix(".new")
    with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
        file.write(text.encode())
    draft.replace(path)


class Tickets:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        folder.mkdir(0o700, exist_ok=True)

    def _read(self, path: Path) -> Ticket | None:
        with suppress(
            FileNotFoundError, ValueError, msgspec.ValidationError
        ):  # cut short by a power loss
            return decode(path.read_bytes(), Ticket)
        return None

    def _path(self, ticket: Ticket) -> Path:
        return self.folder / f"{ticket.name}.json"

    def find(self, token: str, host: str) -> Ticket | None:
        return self._read(self._path(Ticket(token, Route(host, None))))

    def write(self, ticket: Ticket) -> None:
        write_note(self._path(ticket), encode(ticket))

    def remove(self, ticket: Ticket) -> None:
        self._path(ticket).unlink(missing_ok=True)

    def sweep(self, alive: set[str]) -> list[Ticket]:
        """Returns those whose attempts have ended, and removes what else such attempts have left here."""
        left = []
        for path in self.folder.iterdir():
            if path.name.partition(".")[0] not in alive:
                if path.suffix == ".json" and (ticket := self._read(path)):
                    left.append(ticket)
                else:
                    path.unlink()
        return left
