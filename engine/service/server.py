"""The control socket. A client that misbehaves loses its own connection, and nothing more."""

import grp
import logging
import os
import pwd
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any

import msgspec
import trio

from engine.api.protocol import MAX_REQUEST, VERSION, Envelope, Reply, Request, peer_of
from engine.model.codec import decode, encode
from engine.model.commands import Operator
from engine.model.errors import BadDefinition, JobnetError, Misuse

log = logging.getLogger("jobnet")

_CONNECTIONS_OF_A_GUEST = 64
_SEND_TIME = 30.0

Handler = Callable[[Request, Operator, bool], Awaitable[Any]]  # the flag: the peer owns the engine


async def listen(listener: trio.socket.SocketType, address: str) -> None:
    await listener.bind(address)
    listener.listen(1024)


def user_name(uid: int) -> str:
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return f"uid {uid}"


def _identify(uid: int, gid: int) -> Operator:
    name, groups = user_name(uid), set()
    for number in os.getgrouplist(name, gid):
        with suppress(KeyError):
            groups.add(grp.getgrgid(number).gr_name)
    return Operator(name, frozenset(groups))


class Server:
    def __init__(self, handle: Handler) -> None:
        self._handle = handle
        self._guests: Counter[int] = Counter()
        self._operators: dict[tuple[int, int], tuple[float, Operator]] = {}
        self.replying = 0  # requests that have been read, and not yet answered

    async def serve(self, listener: trio.socket.SocketType) -> None:
        with listener:
            async with trio.open_nursery() as nursery:
                while True:
                    try:
                        connection, _ = await listener.accept()
                    except OSError:  # out of descriptors
                        await trio.sleep(0.1)
                    else:
                        nursery.start_soon(self._attend, connection)

    async def _operator(self, uid: int, gid: int) -> Operator:
        """Looked up again every few seconds, so that leaving a group takes effect."""
        until, operator = self._operators.get((uid, gid), (0.0, Operator("")))
        if not operator.name or trio.current_time() > until:
            operator = await trio.to_thread.run_sync(
                partial(_identify, uid, gid), abandon_on_cancel=True
            )
            self._operators[uid, gid] = trio.current_time() + 5, operator
        return operator

    async def _attend(self, connection: trio.socket.SocketType) -> None:
        _, uid, gid = peer_of(connection)
        is_owner = uid in (0, os.geteuid())
        self._guests[uid] += 1
        try:
            with connection, suppress(trio.BrokenResourceError, trio.TooSlowError, OSError):
                if is_owner or self._guests[uid] <= _CONNECTIONS_OF_A_GUEST:
                    await self._converse(trio.SocketStream(connection), uid, gid, is_owner)
        finally:
            self._guests[uid] -= 1

    async def _converse(
        self, stream: trio.SocketStream, uid: int, gid: int, is_owner: bool
    ) -> None:
        unread = bytearray()
        async for data in stream:
            unread += data
            if len(unread) > MAX_REQUEST:
                await _send(
                    stream, Reply(error="the request is too large", exit_code=Misuse.exit_code)
                )
                return
            while b"\n" in data and (end := unread.find(b"\n")) >= 0:
                line = bytes(unread[:end])
                del unread[: end + 1]
                self.replying += 1
                try:
                    await _send(
                        stream, await self._reply(line, await self._operator(uid, gid), is_owner)
                    )
                finally:
                    self.replying -= 1

    async def _reply(self, line: bytes, operator: Operator, is_owner: bool) -> Reply:
        try:
            return Reply(await self._handle(_parse(line), operator, is_owner))
        except BadDefinition as error:
            return Reply(exit_code=error.exit_code, mistakes=error.mistakes)
        except JobnetError as error:
            return Reply(error=str(error), exit_code=error.exit_code)
        except Exception as error:
            log.exception("a request met a bug")
            return Reply(
                error=f"this met a bug in jobnet ({error!r}); see the engine's log", exit_code=3
            )


def _parse(line: bytes) -> Request:
    try:
        try:
            request = decode(line, Request)
        except msgspec.ValidationError:
            if decode(line, Envelope).version == VERSION:
                raise
        else:
            if request.version == VERSION:
                return request
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise Misuse(f"the request is malformed: {error}") from None
    raise Misuse(
        "the engine is of another release of jobnet; restart it (running jobs are adopted)"
    )


async def _send(stream: trio.SocketStream, reply: Reply) -> None:
    with trio.fail_after(_SEND_TIME):
        await stream.send_all(encode(reply).encode() + b"\n")
