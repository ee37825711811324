"""Reaches the hosts of the settings by their names, for monitors, events and replication."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from engine.executors.interface import TaskStarter
from engine.executors.ssh.errors import HostError
from engine.executors.ssh.link import Link, Links
from engine.model.jobnet import Settings


class Hosts:
    """One set of connections to the hosts of the settings in force.

    Each activity makes its own `Hosts`, so that a large copy does not delay a monitor's question.
    Relative paths in `ssh_options` start from `folder`, and ssh runs in `environ()`.
    """

    def __init__(
        self,
        nursery: TaskStarter,
        folder: Path,
        settings: Callable[[], Settings],
        environ: Callable[[], Mapping[str, str]],
    ) -> None:
        self._links = Links(nursery, folder, environ)
        self._settings = settings

    def link(self, name: str) -> Link:
        """Raises `HostError` if the settings have no such host."""
        host = self._settings().hosts.get(name)
        if host is None:
            raise HostError(f'there is no host "{name}" in the settings', lasting=True)
        return self._links.to(name, host)

    async def call(self, host: str, function: Callable[..., Any], *arguments: Any) -> Any:
        """Run a function on that host, as `Link.call` does. Raises `HostError`."""
        return await self.link(host).call(function, *arguments)
