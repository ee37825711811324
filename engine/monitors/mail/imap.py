"""A folder on an IMAP server. Its position is the last UID that is accounted for."""

import math
import time
from collections.abc import Iterator
from contextlib import AbstractAsyncContextManager
from datetime import UTC, datetime
from functools import partial
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from engine.model.durations import DAY
from engine.model.events import CursorParts
from engine.monitors.mail.accounts import Account
from engine.monitors.mail.mailbox import CLOCK_SLACK, Delivery

_BATCH = 500


class _Position(Struct):
    validity: int  # the folder's UIDVALIDITY; when that changes, the UIDs mean nothing any more
    uid: int
    time: float  # mail that came from this time on has not been looked at


class _Heading(NamedTuple):
    uid: int
    time: float
    size: int


class ImapFolder:
    def __init__(self, account: Account, name: str, position: Any, since: float) -> None:
        self._account = account
        self._name = name
        self._position: _Position | None = msgspec.convert(position, _Position | None)
        self._since = since
        self.folders: list[str] = []
        self.gaps: list[str] = []

    def take_cursor(self) -> tuple[dict[str, Any], CursorParts | None]:
        return {"at": msgspec.to_builtins(self._position)}, None

    def turn(self) -> AbstractAsyncContextManager[None]:
        return self._account.turn

    def deliveries(self) -> Iterator[Delivery]:
        with self._account.examine(self._name, afresh=True) as (client, status):
            position = self._position = self._valid_position(client, status)
            if status.get(b"UIDNEXT") == position.uid + 1 or not status[b"EXISTS"]:
                return
            # A range that ends in * always includes the last message, however old.
            uids = client.search(["UID", f"{position.uid + 1}:*"])
            headings = _headings(client, [uid for uid in uids if uid > position.uid])
        for heading in headings:
            yield Delivery(
                key=f"{position.validity}/{heading.uid}",
                time=heading.time,
                size=heading.size,
                load=partial(self._load, position.validity, heading.uid),
                account_for=partial(_move_past, position, heading),
            )

    def _valid_position(self, client: Any, status: Any) -> _Position:
        if self._position is None:
            return _position_at(client, status, self._since, time.time() + CLOCK_SLACK)
        if self._position.validity == status[b"UIDVALIDITY"]:
            return self._position
        position = _position_at(client, status, self._position.time, math.inf)
        self.gaps.append(
            f"{self._name} was renumbered by its server; only mail with a later date counts"
        )
        return position

    def _load(self, validity: int, uid: int) -> bytes | None:
        with self._account.examine(self._name) as (client, status):
            if status[b"UIDVALIDITY"] != validity:
                return None
            row = client.fetch([uid], ["BODY.PEEK[]"]).get(uid, {})
        data: bytes | None = row.get(b"BODY[]")
        return data


def _position_at(client: Any, status: Any, since: float, until: float) -> _Position:
    """The end of the folder, or just before the first mail that arrived between two times."""
    next_uid = status.get(b"UIDNEXT")
    if next_uid is None:
        next_uid = max(client.search("ALL"), default=0) + 1
    last = next_uid - 1
    # A search goes by days, in the server's zone. Its dates of arrival are to the second.
    recent = client.search(["SINCE", datetime.fromtimestamp(since - DAY, UTC).date()])
    for heading in _headings(client, recent):
        if int(since) <= heading.time <= until:
            last = min(last, heading.uid - 1)
    return _Position(status[b"UIDVALIDITY"], last, since)


def _headings(client: Any, uids: list[int]) -> list[_Heading]:
    headings = []
    for start in range(0, len(uids), _BATCH):
        rows = client.fetch(uids[start : start + _BATCH], ["INTERNALDATE", "RFC822.SIZE"])
        for uid, row in rows.items():
            if b"INTERNALDATE" in row:  # a server may also tell, unasked, of changed flags
                headings.append(
                    _Heading(uid, row[b"INTERNALDATE"].timestamp(), row[b"RFC822.SIZE"])
                )
    return sorted(headings)


def _move_past(position: _Position, heading: _Heading) -> None:
    position.uid = heading.uid
    position.time = max(position.time, heading.time + 1)
