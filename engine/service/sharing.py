"""What an engine's parts do differently when other engines share its state.

This class is the answer for an engine that is alone, on SQLite. `standby.membership` has the other.
"""

from pathlib import Path

from engine.api.views import EngineView
from engine.model.commands import Switch
from engine.model.effects import AttemptKey
from engine.model.errors import Refusal
from engine.model.unit_state import Process
from engine.store import archive


class Sharing:
    def __init__(self, state: Path) -> None:
        self.state = state
        self.name = ""  # this engine's, among the others
        self.trouble = ""  # why the database gives no answer

    @property
    def is_active(self) -> bool:
        return True

    @property
    def has_database(self) -> bool:
        return True

    def engines(self) -> tuple[EngineView, ...]:
        return ()

    def attends(self, process: Process) -> bool:
        """Whether this engine launches the attempt, and hands in its exit."""
        return True

    def is_away(self, process: Process) -> bool:
        """Whether no engine runs on the machine that has the attempt."""
        return False

    async def until_surely_active(self) -> None:
        """Wait before doing what a successor would do again, and what no commit guards."""

    async def share_log(self, key: AttemptKey) -> None:
        """An attempt has ended here. Raises `Refusal` if this must be tried again."""

    async def drop_fetched_log(self, key: AttemptKey) -> None:
        """An attempt on a host is adopted. Raises `Refusal` if this must be tried again."""

    async def fetch_logs(self) -> None:
        """Get the logs that other engines have shared, as far as that can be done at once."""

    async def remove_logs(self, generations: list[int]) -> None:
        """These have been pruned."""

    def back_up(self, file: Path) -> None:
        """Without the logs. This blocks."""
        archive.back_up(self.state, file, logs=False)

    async def await_heir(self, switch: Switch) -> None:
        """Give a standby that has only just come a moment to be heard of."""

    def heir_for(self, switch: Switch) -> str:
        """The standby that is to take over. Raises `Refusal` if there is none."""
        raise Refusal("only this engine serves its state; standbys need `database` in the settings")
