"""A blocking client of the control socket, for commands and the console.

It connects when it is first used, and again after the engine has restarted. A query whose reply
is lost is simply asked again. A command carries an id, which the engine stores with its result,
so it too can be sent again, and acts only once.

Any command that an answer or an error suggests is made to reach this same engine.
"""

import os
import socket
import time
from contextlib import suppress
from typing import Any, BinaryIO, Generic, NamedTuple, TypeVar

import msgspec

from engine.api.folders import Folders
from engine.api.pairing import read_owner
from engine.api.protocol import (
    MAX_REQUEST,
    VERSION,
    GiveWay,
    Reply,
    Request,
    answer_of,
    folder_address,
    peer_of,
    state_address,
)
from engine.api.queries import Query
from engine.api.suggestions import addressed_answer
from engine.model.codec import decode, encode
from engine.model.commands import Caller, Command, CommandResult
from engine.model.errors import Misuse, Refusal
from engine.shortages import is_shortage

T = TypeVar("T")

_RESTART_PATIENCE = 5.0  # for an engine that went away with a command's reply
_NEW_SOCKET_PATIENCE = 2.0
_RECONNECT_PAUSE = 0.05


class NoEngine(Refusal):
    """No engine serves these folders."""


class LostEngine(NoEngine):
    """An engine was there, and the request may have reached it."""


def caller() -> Caller | None:
    """Return the job that this process runs in, if any."""
    jobnet = os.environ.get("JOBNET_NAME", "")
    generation = os.environ.get("JOBNET_GENERATION", "")
    if not (jobnet and generation.isdecimal()):
        return None
    return Caller(jobnet, int(generation), os.environ.get("JOBNET_UNIT", ""))


def new_request_id() -> str:
    return os.urandom(16).hex()


class _Answered(msgspec.Struct, Generic[T]):
    answer: T


def _read_reply(line: bytes, kind: type[T]) -> T:
    """Straight into the views if it can be, as a board may have thousands. An error cannot."""
    with suppress(msgspec.DecodeError):
        return msgspec.json.decode(line, type=_Answered[kind]).answer  # type: ignore[valid-type]
    return msgspec.convert(answer_of(decode(line, Reply)), kind, str_keys=True)


class _Connection(NamedTuple):
    socket: socket.socket
    replies: BinaryIO


class Client:
    """Talks to the engine of one pair of folders. Only one thread may use it at a time."""

    def __init__(self, folders: Folders, timeout: float = 120.0) -> None:
        self.folders = folders
        self._timeout = timeout
        self._connection: _Connection | None = None

    def close(self) -> None:
        """Drop the connection. The next request makes a new one."""
        if self._connection:
            self._connection.replies.close()
            self._connection.socket.close()
            self._connection = None

    def connect(self) -> int:
        """Return the engine's pid, or raise `NoEngine`."""
        return peer_of(self._connected().socket).pid

    def is_served(self) -> bool:
        try:
            self.connect()
        except NoEngine:
            return False
        return True

    def ask(self, query: Query[T]) -> T:
        return addressed_answer(lambda: self._ask(query), self.folders)

    def _ask(self, query: Query[T]) -> T:
        request = self._request(query)
        kind: type[T] = query.answer_type()
        try:
            return self._exchange(request, kind)
        except LostEngine:  # The connection may only have been to an earlier engine.
            return self._exchange(request, kind)

    def tell(self, command: Command, note: str = "", request_id: str = "") -> CommandResult:
        """Have a command carried out once, even if the engine restarts before it has replied.

        A caller that gives its own `request_id` gets `NoEngine` at once, and repeats it itself.
        """
        return addressed_answer(lambda: self._tell(command, note, request_id), self.folders)

    def _tell(self, command: Command, note: str, request_id: str) -> CommandResult:
        request = self._request(command, id=request_id or new_request_id(), note=note)
        try:
            return self._exchange(request, CommandResult)
        except LostEngine:
            if request_id:
                raise
            return self._repeat_to_next_engine(request)

    def wait_until_gone(self) -> None:
        """Return when the engine has closed the connection."""
        with suppress(OSError):
            while self._connection and self._connection.replies.readline():
                pass
        self.close()

    def ask_to_give_way(self) -> None:
        """Ask the engine of a `jobnet run` to stop."""
        with suppress(NoEngine):
            self._exchange(self._request(GiveWay()), object)
        self.close()

    def _request(self, body: Any, **fields: Any) -> Request:
        folder = str(self.folders.definitions) if self.folders.definitions_are_named else ""
        return Request(
            VERSION,
            body,
            caller=caller(),
            caller_state=os.environ.get("JOBNET_STATE", ""),
            folder=folder,
            sent=time.time(),
            state=str(self.folders.state) if self.folders.state_is_named else "",
            **fields,
        )

    def _repeat_to_next_engine(self, request: Request) -> CommandResult:
        give_up = time.monotonic() + _RESTART_PATIENCE
        while time.monotonic() < give_up:
            time.sleep(_RECONNECT_PAUSE)
            with suppress(NoEngine):
                return self._exchange(request, CommandResult)
        raise LostEngine(
            "the engine went away before it answered; `jobnet audit` shows if it acted"
        )

    def _exchange(self, request: Request, kind: type[T]) -> T:
        """Send a request and return its answer, or raise the error that the engine reports."""
        line = encode(request).encode() + b"\n"
        if len(line) > MAX_REQUEST:
            raise Misuse(f"the request is over the limit of {MAX_REQUEST >> 20} MB")
        return _read_reply(self._exchange_lines(line), kind)

    def _exchange_lines(self, line: bytes) -> bytes:
        connection = self._connected()
        try:
            with suppress(BrokenPipeError):  # A refusal may be there to read.
                connection.socket.sendall(line)
            reply = connection.replies.readline()
        except TimeoutError:
            self.close()
            raise Refusal(f"the engine has not answered for {self._timeout:.0f}s") from None
        except OSError:
            reply = b""
        except BaseException:
            self.close()  # Otherwise the next request would get this one's reply.
            raise
        if not reply.endswith(b"\n"):
            self.close()
            raise LostEngine("the engine went away before it answered")
        return reply

    def _connected(self) -> _Connection:
        if self._connection is None:
            opened = self._find_engine()
            self._connection = _Connection(opened, opened.makefile("rb"))
        return self._connection

    def _find_engine(self) -> socket.socket:
        """Try the socket in the state folder, and then the address of the definitions folder."""
        folders = self.folders
        try:
            return self._open_in_state()
        except OSError as error:
            if is_shortage(error):
                raise Refusal(f"cannot reach the engine: {error.strerror}") from None
            is_another_users = isinstance(error, PermissionError)
        with suppress(OSError):
            if is_another_users or not folders.state_is_named:
                return self._open_by_folder()
            # The folder's engine would act on another state than the one that was named.
            with self._open(folder_address(folders.definitions, folders.profile)) as other:
                if opened := self._await_deleted_socket():
                    return opened
                raise NoEngine(
                    f"the engine that serves {folders.definitions} (pid {peer_of(other).pid}) "
                    f"has another state than {folders.state}; name its own with --state"
                )
        served = str(folders.definitions)
        command = folders.command
        if folders.profile:
            served += f" under the profile {folders.profile}"
        raise NoEngine(
            f"no engine is serving {served}; start one with `{command}` or `{command} --no-ui`"
        )

    def _await_deleted_socket(self) -> socket.socket | None:
        """An engine whose socket's file has been deleted makes it again within a second."""
        has_been_served = read_owner(self.folders.state) is not None
        give_up = time.monotonic() + _NEW_SOCKET_PATIENCE
        while has_been_served and time.monotonic() < give_up:
            time.sleep(_RECONNECT_PAUSE)
            with suppress(OSError):
                return self._open_in_state()
        return None

    def _open_in_state(self) -> socket.socket:
        state_fd = os.open(self.folders.state, os.O_PATH | os.O_DIRECTORY)
        try:
            return self._open(state_address(state_fd))
        finally:
            os.close(state_fd)

    def _open_by_folder(self) -> socket.socket:
        """Anyone can bind an abstract address, so only an owner of the folders is believed."""
        trusted = {0, os.getuid()}
        for folder in (self.folders.definitions, self.folders.state):
            with suppress(OSError):
                trusted.add(os.stat(folder).st_uid)
        opened = self._open(folder_address(self.folders.definitions, self.folders.profile))
        uid = peer_of(opened).uid
        if uid not in trusted:
            opened.close()
            raise Refusal(
                f"user {uid} answers for this folder and does not own it; "
                "name its state with --state"
            )
        return opened

    def _open(self, address: str) -> socket.socket:
        opened = socket.socket(socket.AF_UNIX)
        try:
            opened.settimeout(self._timeout)
            opened.connect(address)
        except OSError:
            opened.close()
            raise
        return opened
