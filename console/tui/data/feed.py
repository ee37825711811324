"""Does all the talking to the engine, off the screen's thread.

Keys must answer when the engine does not, so nothing on the screen's thread ever waits for the
socket. One thread polls a few times a second, and between polls puts the queries that panes and
dialogs have left for it. Commands go on threads and connections of their own, so that a slow query
cannot delay a kill. Every result comes back as a Textual message, and so each callback runs on the
screen's thread.

The feed never waits for the screen either. A frozen terminal blocks the screen's thread for as long
as it likes, so the feed makes no new poll until the last update has been taken.
"""

import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from textual.message import Message
from textual.message_pump import MessagePump

from console.connection import Asker
from console.tui.data.poller import RECENT, Interest, Poller, Update
from console.tui.data.reruns import without_repeats
from engine.api.client import Client, NoEngine
from engine.api.folders import Folders
from engine.api.queries import Query
from engine.model.commands import Command, CommandResult, Hold, Release
from engine.model.errors import JobnetError

if TYPE_CHECKING:
    from engine.queries.offline import FilesRead

Answer = TypeVar("Answer")
Outcome = CommandResult | JobnetError

# All in seconds.
_POLL_PERIOD = 0.25
_POLL_PERIOD_WITHOUT_ENGINE = 2.0  # each poll then loads the stored state
_REST_FOR_A_SECOND_OF_LOADING = 4.0  # or a large state would keep a core busy
_STALE_AFTER_ERROR = 1.0
_STALE_AFTER_SILENCE = 3.0
_LAST_COMMAND_GRACE = 2.0

_MANY_COMMANDS = 20


@dataclass
class Polled(Message):
    """Carries an update to the screen's thread, which then calls `Feed.update_taken`."""

    update: Update


@dataclass
class Answered(Message):
    """Carries a callback, with its answer bound to it, to the screen's thread."""

    deliver: Callable[[], None]


class _PendingQuery(NamedTuple):
    query: Query[Any]
    on_answer: Callable[[Any], None]
    on_error: Callable[[JobnetError], None]


def _ignore(error: JobnetError) -> None:
    pass


def _raise(bug: Exception) -> None:
    raise bug


def _tell(client: Client, command: Command, note: str = "") -> Outcome:
    try:
        return client.tell(command, note)
    except JobnetError as error:
        return error


class Feed:
    """The screen's link to the engine. Its public methods return at once, except for `close`."""

    def __init__(self, folders: Folders, screen: MessagePump, files: "FilesRead | None") -> None:
        """While no engine serves, `files` are shown as if they were in force."""
        self.folders = folders
        self.error = ""  # why the last poll failed
        self.interest = Interest()
        self._screen = screen
        self._client = Client(folders)
        self._asker = Asker(self._client, files)
        self._poller = Poller(self._ask_now)
        self._pending: dict[str, _PendingQuery] = {}
        self._unsent: deque[Command] = deque()
        self._last_sender: threading.Thread | None = None
        self._wake_up = threading.Event()
        self._is_closed = False
        self._screen_is_behind = False
        # These are times on the monotonic clock.
        self._next_poll = 0.0
        self._last_heard = time.monotonic()
        self._asking_since: float | None = None

    # What the screen's thread calls.

    def start(self) -> None:
        self._spawn(self._run)

    def close(self) -> None:
        self._is_closed = True
        self._wake_up.set()
        if self._last_sender:  # a hold just before `q` must still reach the engine
            self._last_sender.join(_LAST_COMMAND_GRACE)

    @property
    def stale_for(self) -> float:
        """The age of the data in seconds if the engine is lost or silent, and otherwise 0."""
        now = time.monotonic()
        age = now - self._last_heard
        asking_since = self._asking_since
        if self.error:
            is_stale = age > _STALE_AFTER_ERROR
        else:
            is_stale = asking_since is not None and now - asking_since > _STALE_AFTER_SILENCE
        return age if is_stale else 0.0

    @property
    def backlog(self) -> int:
        """How many commands are still to be sent, if that will take more than a moment."""
        count = len(self._unsent)
        return count if count > _MANY_COMMANDS else 0

    def update_taken(self) -> None:
        self._screen_is_behind = False

    def poll_soon(self) -> None:
        self._next_poll = 0.0
        self._wake_up.set()

    def set_interest(self, interest: Interest) -> None:
        """Say what to keep current. Whatever is new in it is fetched at once."""
        before = self.interest
        self.interest = interest
        new_generations = interest.generations.keys() - before.generations.keys()
        new_pins = interest.pinned.items() - before.pinned.items()
        new_depths = interest.depths.items() - before.depths.items()
        if new_generations or new_pins or new_depths:
            self.poll_soon()

    def list_older(self, jobnet: str, count: int) -> None:
        """List so many more of a jobnet's generations."""
        depths = dict(self.interest.depths)
        depths[jobnet] = depths.get(jobnet, RECENT) + count
        self.set_interest(replace(self.interest, depths=depths))

    def ask(
        self,
        topic: str,
        query: Query[Answer],
        on_answer: Callable[[Answer], None],
        on_error: Callable[[JobnetError], None] = _ignore,
    ) -> None:
        """Put a query soon. It replaces any on the same topic that has not been put yet."""
        self._pending[topic] = _PendingQuery(query, on_answer, on_error)
        self._wake_up.set()

    def compute(self, work: Callable[[], Answer], on_done: Callable[[Answer], None]) -> None:
        """Do on another thread what would take too long between two keys."""
        self._spawn(lambda: self._call_back(on_done, work()))

    def send(
        self,
        commands: list[Command],
        note: str,
        on_done: Callable[[list[Outcome]], None],
        held_meanwhile: list[str],
    ) -> None:
        """Send commands, after all that were sent before them, with some generations held."""
        earlier_sender = self._last_sender
        self._unsent += commands

        def send_in_turn() -> None:
            if earlier_sender:
                earlier_sender.join()
            outcomes = self._send_now(commands, note, held_meanwhile)
            self.poll_soon()
            self._call_back(on_done, outcomes)

        self._last_sender = self._spawn(send_in_turn)

    def _spawn(self, work: Callable[[], None]) -> threading.Thread:
        def run() -> None:
            try:
                work()
            except Exception as bug:
                # A console that ends with a traceback is better than one that shows old data.
                self._call_back(_raise, bug)

        thread = threading.Thread(target=run, daemon=True, name="feed")
        thread.start()
        return thread

    # What runs on the feed's threads.

    def _run(self) -> None:
        while not self._is_closed:
            self._wake_up.clear()
            if time.monotonic() >= self._next_poll:
                self._poll()
            if topics := list(self._pending):  # one at a time, so that many hold up no poll
                self._answer(self._pending.pop(topics[0]))
            else:
                self._wake_up.wait(max(0.0, self._next_poll - time.monotonic()))
        self._asker.forget()
        self._client.close()

    def _poll(self) -> None:
        board = self._poller.board
        reads_state = board is not None and not board.pid
        period = _POLL_PERIOD_WITHOUT_ENGINE if reads_state else _POLL_PERIOD
        self._next_poll = time.monotonic() + period
        self._asker.forget()  # with no engine, the state that a poll loads serves until the next
        if self._screen_is_behind:
            return
        began = time.monotonic()
        try:
            update = self._poller.poll(self.interest)
        except NoEngine:
            self.error = "no engine"
        except JobnetError as error:
            self.error = str(error)
        else:
            self._last_heard = time.monotonic()
            self.error = ""
            self._screen_is_behind = True
            self._post(Polled(update))
            if not update.board.pid:
                rest = _REST_FOR_A_SECOND_OF_LOADING * (self._last_heard - began)
                self._next_poll = max(self._next_poll, self._last_heard + rest)

    def _answer(self, pending: _PendingQuery) -> None:
        try:
            answer = self._ask_now(pending.query)
        except JobnetError as error:
            self._call_back(pending.on_error, error)
        else:
            self._call_back(pending.on_answer, answer)

    def _ask_now(self, query: Query[Answer]) -> Answer:
        board = self._poller.board
        self._asking_since = time.monotonic()
        try:
            if board and board.pid:
                # A console that loses its engine keeps what that last said, and shows it as stale.
                return self._client.ask(query)
            return self._asker.ask(query)
        finally:
            self._asking_since = None

    def _send_now(self, commands: list[Command], note: str, held: list[str]) -> list[Outcome]:
        outcomes: list[Outcome] = []
        with closing(Client(self.folders)) as client:
            holds = {target: _tell(client, Hold(target=target)) for target in held}
            for step in without_repeats(client, commands):
                if isinstance(step, CommandResult):
                    outcomes.append(step)
                else:
                    outcomes.append(_tell(client, step, note))
                self._unsent.popleft()
            for target, hold in holds.items():
                if isinstance(hold, CommandResult):  # if this fails, the tree shows the hold
                    _tell(client, Release(target=target))
        return outcomes

    def _call_back(self, callback: Callable[[Answer], None], answer: Answer) -> None:
        self._post(Answered(partial(callback, answer)))

    def _post(self, message: Message) -> None:
        try:
            self._screen.post_message(message)
        except RuntimeError:  # the screen's event loop has closed
            self._is_closed = True
