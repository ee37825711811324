"""Keeps one IMAP connection for each account, which all waits on that account share.

Servers allow a user few connections (Dovecot ten), and lock an account after a few wrong
passwords. So the waits take turns on one connection, and one refused login answers for them all.
"""

import ipaddress
import re
import socket
import ssl
import threading
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import trio

from engine.model.errors import missing_extra
from engine.monitors.context import Trouble
from engine.monitors.mail.tokens import fetch_token, masked

_TIMEOUT = 30.0
_AFTER_REFUSAL = 120.0
_AFTER_TEMPORARY_REFUSAL = 10.0
_TEMPORARY = re.compile(r"\[(UNAVAILABLE|LIMIT|INUSE)\]")  # response codes of RFC 5530
_BYTES_LITERAL = re.compile(r"""b(['"])(.*)\1""")  # as imaplib puts a server's words into errors
_TIMING = re.compile(r" \([0-9.+ ]+ secs\)")  # with Dovecot's, one trouble would seem ever new


class Login(NamedTuple):
    """Waits whose logins are equal share a connection."""

    host: str
    port: int | None
    is_tls: bool
    user: str
    password_env: str
    token_command: tuple[str, ...]
    token_folder: str = ""  # where that runs, below the definitions folder


class _Refusal(NamedTuple):
    message: str
    until: float  # by the monotonic clock


def is_loopback(address: str) -> bool:
    return ipaddress.ip_address(address).is_loopback


class Account:
    """One connection, which is made when it is needed, and again after any failure."""

    def __init__(self, login: Login, folder: Path, environ: Mapping[str, str]) -> None:
        self._login = login
        self._token_folder = folder / login.token_folder
        self._environ = environ
        self._client: Any = None
        self._selected: tuple[str, Any] | None = None  # a folder, and what the server said of it
        self._refusal: _Refusal | None = None
        self._is_closed = False
        # Waits queue at the first lock, where they need no thread. The second is for the thread of
        # a cancelled wait, which may still be talking to the server.
        self.turn = trio.Lock()
        self._in_use = threading.Lock()

    @contextmanager
    def examine(self, folder: str, *, afresh: bool = False) -> Iterator[tuple[Any, Any]]:
        """Give the client, with a folder opened read-only, and what the server said of that.

        It blocks, and turns every failure within into `Trouble`.
        """
        with self._in_use, self._failures_as_trouble():
            if afresh or self._selected is None or self._selected[0] != folder:
                self._selected = None
                self._selected = (folder, self._select(folder))
            _, status = self._selected
            yield self._client, status

    def close(self) -> None:
        self._is_closed = True
        self._disconnect()

    def _disconnect(self) -> None:
        client = self._client
        self._client = None
        self._selected = None
        if client:
            with suppress(OSError):  # first, or closing would wait for a thread that still reads
                client.socket().shutdown(socket.SHUT_RDWR)
            with suppress(OSError):
                client.shutdown()

    @contextmanager
    def _failures_as_trouble(self) -> Iterator[None]:
        try:
            from imapclient.exceptions import IMAPClientError
        except ImportError:
            raise Trouble(missing_extra("IMAP", "mail")) from None
        try:
            yield
        except (OSError, IMAPClientError, UnicodeError) as error:
            if not _is_only_a_no(error):
                self._disconnect()
            raise Trouble(f"cannot read mail on {self._login.host}: {_cause(error)}") from None
        finally:
            if self._is_closed:
                self._disconnect()

    def _select(self, folder: str) -> Any:
        from imapclient.exceptions import IMAPClientAbortError

        if self._client:
            try:
                return self._client.select_folder(folder, readonly=True)
            except (OSError, IMAPClientAbortError):  # servers drop connections, as tokens expire
                self._disconnect()
        try:
            self._connect()
        except BaseException:
            self._disconnect()
            raise
        return self._client.select_folder(folder, readonly=True)

    def _connect(self) -> None:
        from imapclient import IMAPClient

        if self._refusal and time.monotonic() < self._refusal.until:
            raise Trouble(self._refusal.message)
        login = self._login
        secret = self._secret()
        tls = ssl.create_default_context()
        client = IMAPClient(
            login.host, login.port, ssl=login.is_tls, ssl_context=tls, timeout=_TIMEOUT
        )
        self._client = client
        client.normalise_times = False
        peer, *_ = client.socket().getpeername()
        if not login.is_tls and not is_loopback(peer):
            if not client.has_capability("STARTTLS"):
                raise Trouble(
                    f"cannot read mail on {login.host}: it offers no STARTTLS,"
                    " and a password is not sent in clear text; try imaps://"
                )
            client.starttls(tls)
        self._log_in(client, secret)

    def _secret(self) -> str:
        login = self._login
        if login.token_command:
            try:
                return fetch_token(login.token_command, self._token_folder, self._environ)
            except Trouble as trouble:  # or each of many waits would run it at each poll
                raise self._refuse(str(trouble), _AFTER_TEMPORARY_REFUSAL) from None
        password = self._environ.get(login.password_env)
        if password is None:
            raise Trouble(f"{login.password_env} is not set in the engine's environment")
        return password

    def _log_in(self, client: Any, secret: str) -> None:
        from imapclient.exceptions import LoginError

        login = self._login
        try:
            if login.token_command:
                client.oauth2_login(login.user, secret)
            elif (login.user + secret).isascii():
                client.login(login.user, secret)
            else:  # LOGIN carries only ASCII
                client.plain_login(login.user, secret)
        except LoginError as error:
            words = masked(_cause(error), [secret])
            pause = _AFTER_TEMPORARY_REFUSAL if _TEMPORARY.search(words) else _AFTER_REFUSAL
            message = f"{login.host} refuses the login of {login.user}: {words}"
            raise self._refuse(message, pause) from None

    def _refuse(self, message: str, seconds: float) -> Trouble:
        self._refusal = _Refusal(message, time.monotonic() + seconds)
        return Trouble(message)


def _is_only_a_no(error: Exception) -> bool:
    """Whether the server has refused one command, so that the connection still serves others."""
    from imapclient.exceptions import IMAPClientError

    return type(error) is IMAPClientError


def _cause(error: Exception) -> str:
    words = getattr(error, "verify_message", "") or getattr(error, "strerror", "") or str(error)
    return _TIMING.sub("", _BYTES_LITERAL.sub(r"\2", str(words)))


class Accounts:
    """The accounts that some wait is using."""

    def __init__(self) -> None:
        self._accounts: dict[Login, Account] = {}
        self._users: Counter[Login] = Counter()

    @contextmanager
    def use(self, login: Login, folder: Path, environ: Mapping[str, str]) -> Iterator[Account]:
        if login not in self._accounts:
            self._accounts[login] = Account(login, folder, environ)
        self._users[login] += 1
        try:
            yield self._accounts[login]
        finally:
            self._users[login] -= 1
            if not self._users[login]:
                del self._users[login]
                self._accounts.pop(login).close()
