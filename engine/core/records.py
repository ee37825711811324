"""What all generations share, in one object that each of them is given."""

from engine.core.history import History
from engine.core.ledger import Ledger
from engine.core.notices import Outbox
from engine.core.problems import Problems
from engine.core.world import World


class Records:
    def __init__(self, history: History, world: World) -> None:
        self.history = history
        self.world = world
        self.ledger = Ledger(history, world)
        self.outbox = Outbox(history, world)
        self.problems = Problems(history, world, self.outbox)

    def scratch(self) -> "Records":
        """Records that read the same, and whose changes go nowhere: for previews and sketches."""
        return Records(self.history, self.world.blank_copy())
