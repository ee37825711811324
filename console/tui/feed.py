"""All talk with the engine, off the screen's thread: keys must answer when the engine does not."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

from msgspec.structs import replace
from textual.message import Message
from textual.message_pump import MessagePump

from console.connection import ask
from engine.api.client import Client, NoEngine
from engine.api.folders import Folders
from engine.api.queries import GetBoard, GetGeneration, Query
from engine.api.views import Board, GenerationView
from engine.model.commands import Command, CommandResult
from engine.model.errors import JobnetError

T = TypeVar("T")

PERIOD = 0.25
_WITHOUT_ENGINE = 2.0
_STALE_AFTER = 3.0
RECENT = 5  # generations of each jobnet


@dataclass
class Update(Message):
    board: Board
    generations: dict[str, GenerationView] = field(
        default_factory=dict
    )  # by target, with changed units only
    kept: frozenset[str] = frozenset()  # the targets that later updates build on


@dataclass
class Answered(Message):
    """Carries an answer to the screen's thread."""

    deliver: Callable[[], None]


def _raise(bug: Exception) -> None:
    raise bug


class Feed:
    """Polls the board and the unfolded generations, and asks what the panes want to know."""

    def __init__(self, folders: Folders, screen: MessagePump) -> None:
        self.folders = folders
        self.deeper: dict[str, int] = {}  # as in GetBoard; replaced, never changed in place
        self._also: dict[str, int] = {}
        self._heard = time.monotonic()  # when the data was last known to be current
        self.error = ""
        self.is_behind = (
            False  # the screen has an update to take; on a frozen terminal more would only pile up
        )
        self._asking_since: float | None = None
        self._sending: threading.Thread | None = None
        self._screen = screen
        self._client = Client(folders)
        self._wanted: dict[str, tuple[int, ...]] = {}
        self._questions: dict[
            str, tuple[Query[Any], Callable[[Any], None], Callable[[str], None]]
        ] = {}
        self._known: dict[
            str, tuple[tuple[int, float, str], int]
        ] = {}  # which generation, and up to which revision
        self._board: Board | None = None
        self._query = GetBoard()  # that the board answers
        self._woken, self._closed = threading.Event(), False
        self._due = 0.0

    @property
    def stale_for(self) -> float:
        """How old the data are, once that matters."""
        now, asked = time.monotonic(), self._asking_since
        is_stale = (
            now - self._heard > 1
            if self.error
            else asked is not None and now - asked > _STALE_AFTER
        )
        return now - self._heard if is_stale else 0.0

    def start(self) -> None:
        self._spawn(self._run)

    def _spawn(self, job: Callable[[], None]) -> threading.Thread:
        """A bug in it must end the console with a traceback, and not leave it showing old data."""

        def run() -> None:
            try:
                job()
            except Exception as bug:
                self._post(Answered(partial(_raise, bug)))

        thread = threading.Thread(target=run, daemon=True, name="feed")
        thread.start()
        return thread

    def close(self) -> None:
        self._closed = True
        self._woken.set()
        if self._sending:  # a hold just before `q` must still reach the engine
            self._sending.join(2)

    def refresh(self) -> None:
        self._due = 0.0
        self._woken.set()

    def keep_listed(self, generations: dict[str, int]) -> None:
        """By jobnet, a generation that the board is to have, however old it is."""
        before, self._also = self._also, generations
        if generations.items() - before.items():
            self.refresh()

    def want(self, generations: dict[str, tuple[int, ...]]) -> None:
        """Their targets, each with the units that are in view."""
        is_new = bool(generations.keys() - self._wanted.keys())
        self._wanted = generations
        if is_new:
            self.refresh()

    def ask(
        self,
        asker: str,
        query: Query[T],
        then: Callable[[T], None],
        otherwise: Callable[[str], None] = lambda _: None,
    ) -> None:
        """A newer question of the same asker replaces one that has not been put yet."""
        self._questions[asker] = (query, then, otherwise)
        self._woken.set()

    def work(self, job: Callable[[], T], then: Callable[[T], None]) -> None:
        """For what takes too long between two keys."""
        self._spawn(lambda: self._post(Answered(partial(then, job()))))

    def tell(
        self, commands: list[Command], then: Callable[[list[CommandResult | JobnetError]], None]
    ) -> None:
        earlier = self._sending

        def send() -> None:
            if earlier:
                earlier.join()
            client, results = Client(self.folders), list[CommandResult | JobnetError]()
            for command in commands:
                try:
                    results.append(client.tell(command))
                except JobnetError as error:
                    results.append(error)
            client.close()
            self.refresh()
            self._post(Answered(lambda: then(results)))

        self._sending = self._spawn(send)

    def _post(self, message: Message) -> None:
        try:
            self._screen.post_message(message)
        except RuntimeError:  # its loop has closed
            self._closed = True

    def _ask(self, query: Query[T]) -> T:
        """A console that has had an engine keeps what that last said, rather than go to the state."""
        self._asking_since = time.monotonic()
        try:
            return (
                self._client.ask(query)
                if self._board and self._board.pid
                else ask(self._client, query)
            )
        finally:
            self._asking_since = None

    def _run(self) -> None:
        while not self._closed:
            self._woken.clear()
            if time.monotonic() >= self._due:
                self._due = time.monotonic() + (
                    PERIOD if not self._board or self._board.pid else _WITHOUT_ENGINE
                )
                try:
                    if not self.is_behind:
                        self._poll()
                except JobnetError as error:
                    self.error = "no engine" if isinstance(error, NoEngine) else str(error)
            for asker in list(self._questions):
                self._answer(*self._questions.pop(asker))
            self._woken.wait(max(0.0, self._due - time.monotonic()))
        self._client.close()

    def _answer(
        self, query: Query[T], then: Callable[[T], None], otherwise: Callable[[str], None]
    ) -> None:
        try:
            answer = self._ask(query)
        except JobnetError as error:
            message = str(error)
            self._post(Answered(lambda: otherwise(message)))
        else:
            self._post(Answered(lambda: then(answer)))

    def _poll(self) -> None:
        last = self._board
        instance, since = (last.instance, last.revision) if last else ("", 0)
        query, before = (
            GetBoard(RECENT, instance=instance, since=since, deeper=self.deeper, also=self._also),
            self._query,
        )
        differences = (
            *(query.deeper.items() ^ before.deeper.items()),
            *(query.also.items() ^ before.also.items()),
        )
        board, self._query = (
            self._ask(replace(query, anew=tuple(name for name, _ in differences))),
            query,
        )
        quiet = (
            last is not None
            and board.pid is not None
            and (last.instance, last.revision) == (board.instance, board.revision)
        )
        if last is None or last.instance != board.instance:
            self._known.clear()
        update, wanted, changed = Update(board), self._wanted, {view.name for view in board.jobnets}
        self._known = {target: known for target, known in self._known.items() if target in wanted}
        for target, visible in wanted.items():
            # Reasons and forecasts follow the clock too, so those in view are asked for each second.
            timely = bool(visible) and int(board.now) != int(last.now if last else 0)
            if (
                target not in self._known
                or timely
                or (not quiet and target.partition("@")[0] in changed)
            ):
                if view := self._generation(target, visible):
                    update.generations[target] = view
        self._board, self._heard, self.error = board, time.monotonic(), ""
        update.kept, self.is_behind = frozenset(self._known), True
        self._post(update)

    def _generation(self, target: str, visible: tuple[int, ...]) -> GenerationView | None:
        identity, since = self._known.get(target, (None, -1))
        try:
            view = self._ask(GetGeneration(target, since=since, also=visible, foresight=True))
            if identity not in (None, (view.id, view.planned, view.definition)):
                view = self._ask(GetGeneration(target, foresight=True))
        except NoEngine:
            raise
        except JobnetError:  # it has been pruned, or is no longer planned
            self._known.pop(target, None)
            return None
        self._known[target] = ((view.id, view.planned, view.definition), view.revision)
        return view
