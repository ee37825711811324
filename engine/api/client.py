"""A blocking client of the control socket. One is used by one thread at a time."""

import os
import socket
import time
from contextlib import suppress
from typing import Any, BinaryIO, TypeVar

import msgspec

from engine.api.folders import Folders
from engine.api.protocol import (
    MAX_REQUEST,
    VERSION,
    GiveWay,
    Reply,
    Request,
    folder_address,
    peer_of,
    state_address,
)
from engine.api.queries import Query
from engine.model.codec import decode, encode
from engine.model.commands import Caller, Command, CommandResult
from engine.model.errors import BadDefinition, Misuse, Refusal

T = TypeVar("T")

_COMEBACK = 5.0  # how long to wait for an engine that went away with a command's reply


class NoEngine(Refusal):
    pass


class LostEngine(NoEngine):
    """It was there, and the request may have reached it."""


def caller() -> Caller | None:
    name, number, unit = (
        os.environ.get(f"JOBNET_{key}", "") for key in ("NAME", "GENERATION", "UNIT")
    )
    return Caller(name, int(number), unit) if name and number.isdecimal() else None


class Client:
    def __init__(self, folders: Folders, timeout: float = 120.0) -> None:
        self.folders = folders
        self._timeout = timeout
        self._link: tuple[socket.socket, BinaryIO] | None = None

    def close(self) -> None:
        if self._link:
            self._link[1].close()
            self._link[0].close()
            self._link = None

    def connect(self) -> int:
        """Returns the engine's pid."""
        if self._link is None:
            link = self._dial()
            self._link = link, link.makefile("rb")
        return peer_of(self._link[0])[0]

    def is_served(self) -> bool:
        try:
            self.connect()
        except NoEngine:
            return False
        return True

    def _open(self, address: str) -> socket.socket:
        link = socket.socket(socket.AF_UNIX)
        try:
            link.settimeout(self._timeout)
            link.connect(address)
        except OSError:
            link.close()
            raise
        return link

    def _dial(self) -> socket.socket:
        definitions, state, named, _ = self.folders
        try:
            state_fd = os.open(state, os.O_PATH | os.O_DIRECTORY)
            try:
                return self._open(state_address(state_fd))
            finally:
                os.close(state_fd)
        except OSError as error:
            with suppress(OSError):
                if isinstance(error, PermissionError) or not named:
                    return self._open_shared()
                with self._open(folder_address(definitions)) as other:
                    who = f"the engine that serves {definitions} (pid {peer_of(other)[0]})"
                raise NoEngine(
                    f"{who} has another state than {state}; name its own with --state"
                ) from None
        raise NoEngine(
            f"no engine is serving {definitions}; start one with `jobnet` or `jobnet --no-ui`"
        )

    def _open_shared(self) -> socket.socket:
        link = self._open(folder_address(self.folders.definitions))
        owners = {os.stat(path).st_uid for path in self.folders[:2] if os.path.exists(path)}
        if (uid := peer_of(link)[1]) not in {
            0,
            os.getuid(),
            *owners,
        }:  # anyone can bind such an address
            link.close()
            raise Refusal(
                f"user {uid} answers for this folder and does not own it; name its state with --state"
            )
        return link

    def _exchange(self, request: Request) -> Any:
        line = encode(request).encode() + b"\n"
        if len(line) > MAX_REQUEST:
            raise Misuse(f"the request is over the limit of {MAX_REQUEST >> 20} MB")
        self.connect()
        assert self._link
        try:
            with suppress(BrokenPipeError):  # a refusal may be there to read
                self._link[0].sendall(line)
            answer = self._link[1].readline()
        except TimeoutError:
            self.close()
            raise Refusal(f"the engine has not answered for {self._timeout:.0f}s") from None
        except OSError:
            answer = b""
        except BaseException:
            self.close()  # or the next request would get this one's reply
            raise
        if not answer.endswith(b"\n"):
            self.close()
            raise LostEngine("the engine went away before it answered")
        reply = decode(answer, Reply)
        if reply.mistakes:
            raise BadDefinition(reply.mistakes)
        if reply.exit_code:
            raise (Misuse if reply.exit_code == Misuse.exit_code else Refusal)(reply.error)
        return reply.answer

    def _request(self, body: Any, **fields: Any) -> Request:
        return Request(
            VERSION,
            body,
            caller=caller(),
            caller_state=os.environ.get("JOBNET_STATE", ""),
            **fields,
        )

    def ask(self, query: Query[T]) -> T:
        try:
            answer = self._exchange(self._request(query))
        except LostEngine:
            answer = self._exchange(self._request(query))  # the link may only have been an old one
        result: T = msgspec.convert(answer, query.answer_type(), str_keys=True)
        return result

    def tell(
        self, command: Command, note: str = "", request_id: str = "", own_folder: bool = False
    ) -> CommandResult:
        """If the reply is lost, the command is sent again with the same id, and so acts once."""
        folder = str(self.folders.definitions) if own_folder else ""
        request = self._request(
            command, id=request_id or os.urandom(16).hex(), note=note, folder=folder
        )
        give_up = None
        while True:
            try:
                return msgspec.convert(self._exchange(request), CommandResult)
            except NoEngine as error:
                if give_up is None and (request_id or not isinstance(error, LostEngine)):
                    raise
                give_up = give_up or time.monotonic() + _COMEBACK
                if time.monotonic() > give_up:
                    raise LostEngine(
                        "the engine went away before it answered; `jobnet audit` shows if it acted"
                    ) from None
                time.sleep(0.05)

    def wait_until_gone(self) -> None:
        with suppress(OSError):
            while self._link and self._link[1].readline():
                pass
        self.close()

    def ask_to_give_way(self) -> None:
        with suppress(NoEngine):
            self._exchange(self._request(GiveWay()))
        self.close()
