"""What all generations share, in one object that each of them is given."""

from copy import copy

from engine.core.history import History
from engine.core.ledger import Ledger
from engine.core.notices import Outbox
from engine.core.problems import Problems
from engine.core.world import World
from engine.model.state import EngineState


class Records:
    def __init__(self, history: History, world: World, engine: EngineState) -> None:
        self.engine = engine
        self.history = history
        self.world = world
        self.ledger = Ledger(history, world)
        self.outbox = Outbox(history, world)
        self.problems = Problems(history, world, self.outbox)

    def edit_engine(self) -> EngineState:
        self.world.changes.engine = self.engine
        return self.engine

    def take_ids(self, count: int) -> int:
        """Reserve so many ids, and return the first."""
        engine = self.edit_engine()
        first = engine.next_id
        engine.next_id += count
        return first

    def scratch(self) -> "Records":
        """Records that read the same, and whose changes go nowhere: for previews and sketches."""
        return Records(self.history, self.world.blank_copy(), copy(self.engine))
