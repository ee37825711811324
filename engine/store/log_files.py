"""Tells a query which file has an attempt's log, and removes the logs of pruned generations."""

import os
import shutil
from pathlib import Path

from engine.model.effects import AttemptKey
from engine.store.database import log_folder, log_path


class LogFiles:
    """Those in a state folder. An engine with a database keeps the others' logs there too."""

    def __init__(self, state: Path) -> None:
        self._state = state

    def path(self, key: AttemptKey) -> str:
        """A job that prints nothing has no such file. Open it before asking for another."""
        return log_path(self._state, *key)

    def has_any(self, generation: int) -> bool:
        return os.path.lexists(log_folder(self._state, generation))


def remove_logs(state: Path, generations: list[int]) -> None:
    """This blocks."""
    for generation in generations:
        shutil.rmtree(log_folder(state, generation), ignore_errors=True)
