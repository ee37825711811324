"""An engine from its start to its stop. It locks its folders, and serves by its kind of store."""

import logging
import os
from collections.abc import Callable
from contextlib import closing

from engine.api.database_setting import read_database_setting
from engine.model.addresses import DatabaseSetting
from engine.service import doors, locks
from engine.service.alone import serve_alone
from engine.service.life import Life

log = logging.getLogger("jobnet")


class Engine(Life):
    async def serve(self, ready: Callable[[], None] = lambda: None) -> None:
        """Call `ready` once it answers. Raises `Refusal` or `Misuse` if it cannot start."""
        setting = read_database_setting(self.folders)
        has_answered = False

        def answers() -> None:
            nonlocal has_answered
            if not has_answered:
                has_answered = True
                self._announce()
                ready()

        with closing(self.door):
            while not self.stopping.is_set():
                await self._serve_folder(setting, answers)

    async def _serve_folder(self, setting: DatabaseSetting, ready: Callable[[], None]) -> None:
        self.is_swapped = False
        with locks.hold(self.folders, self.transient) as state_fd:
            if setting.address:
                from engine.service.standby.roles import serve_shared  # it needs an extra

                await serve_shared(self, setting, state_fd, ready)
            else:
                await serve_alone(self, state_fd, ready)
            if self.stopping.is_set():
                doors.remove_socket_file(state_fd)

    def _announce(self) -> None:
        folders = self.folders
        log.info(
            "serving %s%s with the state in %s (pid %d)",
            folders.definitions,
            f" under the profile {folders.profile}" if folders.profile else "",
            folders.state,
            os.getpid(),
        )
