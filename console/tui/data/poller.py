"""Works out what to ask the engine at each poll, so that only what has changed is sent.

The board comes as the jobnets that have changed since the last revision. A generation that the
screen shows comes whole once, and from then on as its changed units and those that are in view. It
comes whole again when a fan-out has read its list. All of this runs on the feed's thread.
"""

from dataclasses import dataclass, field
from typing import NamedTuple, Protocol, TypeVar

from console.tui.data.rows import RowKey
from engine.api.client import NoEngine
from engine.api.queries import GetBoard, GetGeneration, Query
from engine.api.views import Board, GenerationView
from engine.model.errors import JobnetError

Answer = TypeVar("Answer")

RECENT = 5  # generations of each jobnet, until the operator asks for older ones


class Ask(Protocol):
    def __call__(self, query: Query[Answer]) -> Answer: ...


@dataclass(frozen=True)
class Interest:
    """What the screen wants to be kept current. It is replaced whole, as two threads use it."""

    # Generations, each with the indexes of its units that are in view.
    generations: dict[RowKey, tuple[int, ...]] = field(default_factory=dict)
    # By jobnet, how many generations to list in place of RECENT.
    depths: dict[str, int] = field(default_factory=dict)
    # By jobnet, a generation to list however old it is.
    pinned: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Update:
    """The result of one poll."""

    board: Board
    generations: dict[RowKey, GenerationView]  # after the first time, with only some of their units
    whole: frozenset[RowKey]  # those among them that have all their units, in the tree's sequence
    tracked: frozenset[RowKey]  # the generations that later updates build on


class _Identity(NamedTuple):
    """Tells one set of units from another under the same key: `@next` moves on, and copies come."""

    id: int
    planned: float
    shape: str

    @classmethod
    def of(cls, view: GenerationView) -> "_Identity":
        return cls(view.id, view.planned, view.shape)


class _Sent(NamedTuple):
    """How much of a generation the screen has been sent."""

    identity: _Identity
    revision: int


class Poller:
    def __init__(self, ask: Ask) -> None:
        self._ask = ask
        self.board: Board | None = None  # of the last poll that succeeded
        self._board_interest = Interest()  # what the last board was asked for
        self._sent: dict[RowKey, _Sent] = {}

    def poll(self, interest: Interest) -> Update:
        try:
            return self._poll(interest)
        except JobnetError:
            self._sent.clear()  # the screen will never get what this poll has fetched so far
            raise

    def _poll(self, interest: Interest) -> Update:
        last = self.board
        board = self._ask(self._board_query(interest))

        if last is None or last.instance != board.instance:
            self._sent.clear()  # another engine counts its revisions anew
        for key in self._sent.keys() - interest.generations.keys():
            del self._sent[key]

        changed_jobnets = _changed_jobnets(last, board)
        is_new_second = last is None or int(last.now) != int(board.now)
        sent_before = dict(self._sent)
        generations = {}
        whole = set()
        for key, in_view in interest.generations.items():
            # Reasons and forecasts follow the clock, so what is in view is asked for each second.
            has_aged = is_new_second and bool(in_view)
            if key not in self._sent or has_aged or key.jobnet in changed_jobnets:
                view = self._fetch(key, in_view)
                if view:
                    generations[key] = view
                    if not _builds_on(view, sent_before.get(key)):
                        whole.add(key)

        self.board = board
        self._board_interest = interest
        return Update(board, generations, frozenset(whole), frozenset(self._sent))

    def _board_query(self, interest: Interest) -> GetBoard:
        before = self._board_interest
        differences = [
            *(interest.depths.items() ^ before.depths.items()),
            *(interest.pinned.items() ^ before.pinned.items()),
        ]
        return GetBoard(
            recent=RECENT,
            instance=self.board.instance if self.board else "",
            since=self.board.revision if self.board else 0,
            deeper=interest.depths,
            also=interest.pinned,
            anew=tuple(jobnet for jobnet, _ in differences),
        )

    def _fetch(self, key: RowKey, in_view: tuple[int, ...]) -> GenerationView | None:
        """Returns None if the generation has been pruned, or is no longer planned."""
        try:
            view = self._changes_or_whole(key, in_view)
        except NoEngine:
            raise
        except JobnetError:
            self._sent.pop(key, None)
            return None
        self._sent[key] = _Sent(_Identity.of(view), view.revision)
        return view

    def _changes_or_whole(self, key: RowKey, in_view: tuple[int, ...]) -> GenerationView:
        sent = self._sent.get(key)
        if sent:
            query = GetGeneration(key.target, since=sent.revision, also=in_view, foresight=True)
            changes = self._ask(query)
            if _builds_on(changes, sent):
                return changes
        return self._ask(GetGeneration(key.target, also=in_view, foresight=True))


def _builds_on(view: GenerationView, sent: _Sent | None) -> bool:
    return sent is not None and sent.identity == _Identity.of(view)


def _changed_jobnets(last: Board | None, board: Board) -> set[str]:
    # Only an engine counts revisions. A board that was read from the state may always differ.
    if last and board.pid is not None:
        if last.instance == board.instance and last.revision == board.revision:
            return set()
    return {view.name for view in board.jobnets}
