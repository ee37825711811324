"""An IMAP folder, which is opened read-only. The cursor is the last UID that is accounted for."""

import ipaddress
import socket
import ssl
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import partial
from typing import Any
from urllib.parse import unquote, urlsplit

import msgspec
from msgspec import Struct

from engine.model.durations import DAY
from engine.model.variables import UnusableValue
from engine.monitors.context import Trouble
from engine.monitors.mail.message import Letter

_TIMEOUT = 30.0
_AT_ONCE = 500


class Refused(Trouble):
    """To try again soon could lock the account."""


class _Position(Struct):
    validity: int
    uid: int
    time: float  # mail that came from this time on has not been looked at


def is_loopback(address: str) -> bool:
    return ipaddress.ip_address(address).is_loopback


class Imap:
    def __init__(
        self, url: str, password_env: str, environ: Mapping[str, str], position: Any, since: float
    ) -> None:
        try:
            parts = urlsplit(url)
            self._host, self._port = parts.hostname or "", parts.port
        except ValueError as error:
            raise UnusableValue(f"{url} is no URL: {error}") from None
        self._is_tls, self._user = parts.scheme == "imaps", unquote(parts.username or "")
        self._folder = unquote(parts.path.strip("/")) or "INBOX"
        self._password_env, self._password, self._since = (
            password_env,
            environ.get(password_env),
            since,
        )
        self._position = msgspec.convert(position, _Position | None)
        self._client: Any = None
        self.folders: list[str] = []
        self.gap = ""

    def position(self) -> Any:
        return msgspec.to_builtins(self._position)

    def close(self) -> None:
        client, self._client = self._client, None
        if client:
            with suppress(OSError):  # first, or closing would wait for a thread that still reads
                client.socket().shutdown(socket.SHUT_RDWR)
            with suppress(OSError):
                client.shutdown()

    @contextmanager
    def _speaking(self) -> Iterator[None]:
        try:
            from imapclient.exceptions import IMAPClientError, LoginError
        except ImportError:
            raise Trouble("IMAP needs the mail extra: pip install 'jobnet[mail]'") from None
        try:
            yield
        except (OSError, IMAPClientError, UnicodeError, Trouble) as error:
            self.close()
            cause = str(
                getattr(error, "verify_message", "") or getattr(error, "strerror", "") or error
            )
            if isinstance(error, LoginError):
                raise Refused(f"{self._host} refuses the login of {self._user}") from None
            raise Trouble(f"cannot read mail on {self._host}: {cause}") from None

    def _connect(self) -> None:
        from imapclient import IMAPClient

        if self._password is None:
            raise Trouble(f"{self._password_env} is not set in the engine's environment")
        context = ssl.create_default_context()
        self._client = client = IMAPClient(
            self._host, self._port, ssl=self._is_tls, ssl_context=context, timeout=_TIMEOUT
        )
        client.normalise_times = False
        if not self._is_tls and not is_loopback(client.socket().getpeername()[0]):
            if not client.has_capability("STARTTLS"):
                raise Trouble(
                    "it offers no STARTTLS, and a password is not sent in clear text; try imaps://"
                )
            client.starttls(context)
        # LOGIN carries only ASCII.
        log_in = client.login if (self._user + self._password).isascii() else client.plain_login
        log_in(self._user, self._password)

    def _examine(self) -> Any:
        if self._client:
            with suppress(Trouble), self._speaking():  # servers drop idle connections
                return self._client.select_folder(self._folder, readonly=True)
        self._connect()
        return self._client.select_folder(self._folder, readonly=True)

    def _headings(self, uids: list[int]) -> Iterator[tuple[int, float, int]]:
        for start in range(0, len(uids), _AT_ONCE):
            rows = self._client.fetch(
                uids[start : start + _AT_ONCE], ["INTERNALDATE", "RFC822.SIZE"]
            )
            for uid, row in sorted(rows.items()):
                if b"INTERNALDATE" in row:
                    yield uid, row[b"INTERNALDATE"].timestamp(), row[b"RFC822.SIZE"]

    def _begin(self, folder: Any, since: float) -> _Position:
        """Just before the mail that has come since then. Servers tell that to the second."""
        last = (
            folder[b"UIDNEXT"] - 1
            if b"UIDNEXT" in folder
            else max(self._client.search("ALL"), default=0)
        )
        recent = self._client.search(["SINCE", datetime.fromtimestamp(since - DAY, UTC).date()])
        for uid, time, _ in reversed(list(self._headings(sorted(recent)))):
            if time < int(since):
                break
            last = min(last, uid - 1)
        return _Position(folder[b"UIDVALIDITY"], last, since)

    def letters(self) -> Iterator[Letter]:
        with self._speaking():
            folder, position = self._examine(), self._position
            if position is None or position.validity != folder[b"UIDVALIDITY"]:
                self._position = self._begin(folder, position.time if position else self._since)
                if position:
                    self.gap = f"{self._folder} was renumbered by its server; only mail with a later date counts"
            assert self._position
            last = self._position.uid
            if folder.get(b"UIDNEXT") == last + 1 or not folder[b"EXISTS"]:
                return
            uids = [uid for uid in self._client.search(["UID", f"{last + 1}:*"]) if uid > last]
            headings = list(self._headings(sorted(uids)))
        for uid, time, size in headings:
            key = f"{self._position.validity}/{uid}"
            yield Letter(
                key, time, size, partial(self._load, uid), partial(self._pass_by, uid, time)
            )

    def _load(self, uid: int) -> bytes | None:
        with self._speaking():
            data: bytes | None = (
                self._client.fetch([uid], ["BODY.PEEK[]"]).get(uid, {}).get(b"BODY[]")
            )
            return data

    def _pass_by(self, uid: int, time: float) -> None:
        assert self._position
        self._position = _Position(self._position.validity, uid, max(self._position.time, time + 1))
