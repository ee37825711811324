"""Gives a part of the service connections of its own to the hosts of the settings in force."""

import trio

from engine.executors.ssh.hosts import Hosts
from engine.service.loop import Loop


class Remote(Hosts):
    def __init__(self, loop: Loop, nursery: trio.Nursery) -> None:
        super().__init__(
            nursery,
            loop.folders.definitions,
            settings=lambda: loop.scheduler.world.settings,
            environ=lambda: loop.scheduler.world.environ,
        )
