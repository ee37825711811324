"""What lasts from an engine's start to its stop, through all its stints."""

import logging
import os
import socket

import trio

from engine.api.folders import Folders
from engine.core.world import Identity
from engine.executors.agent.processes import boot_id
from engine.executors.environment import original_environ
from engine.service import doors

log = logging.getLogger("jobnet")


class Life:
    """A `transient` one is that of a `jobnet run`: it fires nothing, and gives way to a real one.

    With `takes_jobs_along`, no job can outlive it, as in a container. It then ends them in order.
    """

    def __init__(
        self,
        folders: Folders,
        transient: bool = False,
        skip_missed_because: str = "",
        takes_jobs_along: bool = False,
    ) -> None:
        self.folders = folders
        self.transient = transient
        self.skip_missed_because = skip_missed_because
        self.takes_jobs_along = takes_jobs_along
        self.boot = boot_id()
        self.stopped_because = ""
        self.stopping = trio.Event()
        self.door = doors.StateDoor()
        self.is_swapped = False  # `folders` has other definitions than those that are locked
        self.damage = ""  # what the last stint has found, for the next to deal with

    def stop(self, reason: str) -> None:
        if self.stopping.is_set():
            return
        if self.takes_jobs_along:
            log.info("%s; jobs on this machine cannot outlive the container, and get TERM", reason)
        else:
            log.info("%s; running jobs go on, and the next engine adopts them", reason)
        self.stopped_because = reason
        self.stopping.set()

    def identity(self, engine: str = "", home: str = "") -> Identity:
        """For a new stint. The arguments are given where the state is shared."""
        return Identity(
            epoch=os.urandom(6).hex(),
            boot=self.boot,
            machine=socket.gethostname(),
            given_name=os.environ.get("JOBNET_HOST_NAME", "").strip(),
            engine=engine,
            home=home,
            folder=str(self.folders.definitions),
            state=str(self.folders.state),
            profile=self.folders.profile,
            environ=original_environ(),
        )
