"""One connection to PostgreSQL, on which no call lasts longer than it was allowed to."""

import os
import select
import socket
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from math import inf
from typing import Any, NamedTuple

from engine.core.history import StoreError
from engine.model.addresses import passwords_in, without_password
from engine.model.errors import Misuse, Refusal, missing_extra

try:
    import psycopg
    from psycopg.conninfo import conninfo_to_dict
    from psycopg.pq import TransactionStatus
except ImportError:
    raise Refusal(missing_extra("database", "postgres")) from None

PATIENCE = 2.0  # seconds for an ordinary call; also the least that libpq waits for a connection
_WATCH_EVERY = 0.1
_BYTES_PER_SECOND = 10**6  # a large call is given the time that a slow link would need
_DEFAULTS = {"connect_timeout": int(PATIENCE), "application_name": "jobnet"}
_FIXED = {"client_encoding": "utf8"}  # or a database in SQL_ASCII would answer with bytes

Row = tuple[Any, ...]


class Unreachable(StoreError):
    """The database has given no usable answer."""


class AnswerLost(Unreachable):
    """The statement was sent, so it may have taken effect."""


class Refused(Unreachable):
    """The server has answered, and will not let this engine in."""


class NoTables(Unreachable):
    """The database has no tables of jobnet."""


class _Silence(NamedTuple):
    """The last time that the server has let a call wait in vain."""

    until: float
    message: str


def patience_for(size: int) -> float:
    return PATIENCE + size / _BYTES_PER_SECOND


class Connection:
    """It connects when it is first used, and again after any failure. Threads take turns.

    Parameters are bound by psycopg, so that each statement is one message to the server. That is
    then a whole transaction, and needs nothing that a pooler would not keep.
    """

    def __init__(self, address: str) -> None:
        self.name = without_password(address)
        self._secrets = passwords_in(address)
        try:
            self._options: dict[str, Any] = _DEFAULTS | conninfo_to_dict(address) | _FIXED
        except psycopg.Error:  # its message quotes the address
            raise Misuse(f'database "{self.name}" is not an address that libpq reads') from None
        self._open: psycopg.Connection[Row] | None = None
        self._turn = threading.RLock()
        self._deadline = inf
        self._is_abandoned = False
        self._silence = _Silence(-inf, "")

    def interrupt(self) -> None:
        """Make the call that is under way fail, if there is one. This does not wait."""
        if self._deadline != inf:
            self._deadline = -inf

    def abandon(self) -> None:
        """Close it for good, without waiting for a call that another thread is making."""
        self._is_abandoned = True
        if self._turn.acquire(blocking=False):
            self.close()
            self._turn.release()

    def close(self) -> None:
        with self._turn:
            if self._open:
                self._open.close()
                self._open = None

    def ask(
        self, sql: str, values: Mapping[str, Any] = {}, patience: float = PATIENCE
    ) -> list[Row]:
        """Run a statement, and return its rows. Raises `Unreachable`."""
        with self._within(patience) as connection:
            cursor = connection.execute(sql, values or None)
            return cursor.fetchall() if cursor.description else []

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """For the rare work that no single statement can do. The server ends it if we stall."""
        with self._turn:
            self.ask("BEGIN; SET LOCAL idle_in_transaction_session_timeout = '60s'")
            try:
                yield
            except BaseException:
                self.close()
                raise
            self.ask("COMMIT", patience=10 * PATIENCE)

    @contextmanager
    def _within(self, patience: float) -> Iterator["psycopg.Connection[Row]"]:
        asked_at = time.monotonic()
        with self._turn:
            if self._is_abandoned:
                raise Unreachable(f"the connection to the database {self.name} has been closed")
            if self._silence.until > asked_at:  # or each thread in the queue would wait anew
                raise Unreachable(self._silence.message)
            try:
                connection = self._usable() or self._connect()
                self._deadline = time.monotonic() + patience
                yield connection
            except (psycopg.Error, OSError, RuntimeError) as error:  # the last: no thread is left
                is_overdue = self._is_overdue
                failure = self._failure(error, is_overdue)
                if is_overdue or isinstance(error, psycopg.errors.ConnectionTimeout):
                    self._silence = _Silence(time.monotonic(), str(failure))
                self.close()
                raise failure from None
            finally:
                self._deadline = inf
                if self._is_abandoned:
                    self.close()

    @property
    def _is_overdue(self) -> bool:
        return self._is_abandoned or time.monotonic() > self._deadline

    def _usable(self) -> "psycopg.Connection[Row] | None":
        """A server speaks to an idle connection only to end it, as when it has restarted."""
        if self._open and self._open.info.transaction_status is TransactionStatus.IDLE:
            news = select.poll()
            news.register(self._open.fileno(), select.POLLIN)
            if news.poll(0):
                self.close()
        return self._open

    def _connect(self) -> "psycopg.Connection[Row]":
        try:
            connection = self._log_in()
        except psycopg.OperationalError as error:
            if not _looks_like_a_refusal(error):
                raise
            connection = self._log_in()  # a server that went down in a login looks the same, once
        self._open = connection
        link = socket.socket(fileno=os.dup(connection.fileno()))
        threading.Thread(target=self._watch, args=(connection, link), daemon=True).start()
        return connection

    def _log_in(self) -> "psycopg.Connection[Row]":
        return psycopg.connect(
            autocommit=True, cursor_factory=psycopg.ClientCursor, **self._options
        )

    def _watch(self, connection: "psycopg.Connection[Row]", link: socket.socket) -> None:
        """Cut the link under an overdue call. TCP alone notices no server that has been frozen."""
        with link:
            while self._open is connection:
                if self._is_overdue:
                    with suppress(OSError):
                        link.shutdown(socket.SHUT_RDWR)
                    return
                time.sleep(_WATCH_EVERY)

    def _failure(self, error: Exception, is_overdue: bool) -> Unreachable:
        if isinstance(error, psycopg.errors.UndefinedTable | psycopg.errors.UndefinedFunction):
            return NoTables(f"the database {self.name} has no state of jobnet")
        cause = "it does not answer" if is_overdue else str(error).strip().partition("\n")[0]
        for secret in self._secrets:
            cause = cause.replace(secret, "…")
        kind = Refused if _looks_like_a_refusal(error) else Unreachable
        if self._open and isinstance(error, psycopg.OperationalError):
            kind = AnswerLost
        return kind(f"cannot use the database {self.name}: {cause}")


def _looks_like_a_refusal(error: Exception) -> bool:
    """Whether a login had come as far as the password. libpq gives no code for its failure."""
    login = getattr(error, "pgconn", None)  # only a failure to connect has this
    return login is not None and bool(login.needs_password or login.used_password)
