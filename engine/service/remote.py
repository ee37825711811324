"""The hosts of the settings in force, for whatever in the service has business there."""

from collections.abc import Callable
from typing import Any

import trio

from engine.executors.link import HostError, Link, Links
from engine.service.loop import Loop


class Remote:
    """Each has connections of its own, so that the jobs' logs do not delay the monitors."""

    def __init__(self, loop: Loop, nursery: trio.Nursery) -> None:
        self._loop = loop
        self.links = Links(nursery, loop.folders.definitions, lambda: loop.scheduler.world.environ)

    def link(self, name: str) -> Link:
        host = self._loop.scheduler.world.settings.hosts.get(name)
        if host is None:
            raise HostError(f'there is no host "{name}" in the settings', lasting=True)
        return self.links.to(name, host)

    async def call(self, host: str, function: Callable[..., Any], *arguments: Any) -> Any:
        """As `Link.call`. Raises `HostError`."""
        return await self.link(host).call(function, *arguments)
