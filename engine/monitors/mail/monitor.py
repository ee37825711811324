"""The monitor of `wait_mail`. Mail that arrives after the wait began counts, read or not."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from os.path import normpath
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import trio

from engine.model.events import Mail, Occurrence, PathSpec, Sighting
from engine.model.limits import MAX_VARIABLE_BYTES
from engine.model.variables import UnusableValue, expand
from engine.monitors.context import MonitorContext, Trouble
from engine.monitors.files.parts import Entries
from engine.monitors.mail import attachments
from engine.monitors.mail.accounts import Accounts, Login
from engine.monitors.mail.imap import ImapFolder
from engine.monitors.mail.mailbox import Delivery, Mailbox
from engine.monitors.mail.maildir import Maildir
from engine.monitors.mail.message import UnreadableMessage, content_if_it_fits
from engine.monitors.threads import in_thread

MAX_MAIL_BYTES = 100 * 2**20

_BATCH = 100
_LONGEST_TURN = 1.0  # after this a batch ends, so that progress is stored and others get a turn
_POLL = 5.0
_GATHERING = 0.05


async def monitor_mail(source: Mail, context: MonitorContext, accounts: Accounts) -> None:
    # A position means nothing in another mailbox, so the cursor names the one that it is for.
    url = context.portable(expand(source.url.text, context.variables))
    spelling = os.path.join(source.url.folder, url)
    stored = {}
    stored_parts = {}
    if context.cursor and _is_same_mailbox(context.portable(context.cursor["in"]), url, spelling):
        stored = context.cursor
        stored_parts = await context.parts_of_cursor()
    last_trouble = None
    with (
        _open_mailbox(source, context, accounts, stored, stored_parts) as mailbox,
        context.notifier.subscribe() as subscription,
    ):
        reader = _Reader(source, context, mailbox)
        while True:
            occurrences, trouble = await reader.read_batch()
            gap = "; ".join(mailbox.gaps)
            mailbox.gaps.clear()
            cursor, parts = mailbox.take_cursor()
            cursor["in"] = spelling
            if occurrences or gap or parts or trouble != last_trouble or cursor != context.cursor:
                last_trouble = trouble
                await context.report(Sighting(cursor, occurrences, trouble, gap, parts=parts))
            if occurrences and not context.repeats:
                return  # so that no other message's attachments are saved
            if not reader.has_more:
                subscription.listen(mailbox.folders)
                await trio.sleep(_GATHERING)
                await subscription.wait(context.interval or _POLL)


def _maildir_in(url: str) -> str | None:
    """The path that a `url` names, or None if it names a folder on an IMAP server."""
    scheme, _, rest = url.partition("://")
    if not rest:
        return scheme
    return None if scheme.lower() in ("imap", "imaps") else rest


def _is_same_mailbox(earlier: str, url: str, spelling: str) -> bool:
    """A spelling begins with the folder of the jobnet's file, which may have moved since."""
    maildir = _maildir_in(url)
    is_absolute = maildir is None or maildir.startswith(("/", "~"))
    if is_absolute and earlier.endswith(f"/{url}"):
        return True
    return (is_absolute and earlier == url) or normpath(earlier) == normpath(spelling)


@contextmanager
def _open_mailbox(
    source: Mail,
    context: MonitorContext,
    accounts: Accounts,
    cursor: Any,
    stored_parts: dict[int, Entries],
) -> Iterator[Mailbox]:
    maildir = _maildir_in(source.url.text)
    if maildir is not None:
        path = context.path(PathSpec(maildir, source.url.folder))
        yield Maildir(path, cursor, stored_parts, context)
        return
    url = expand(source.url.text, context.variables)
    try:
        parts = urlsplit(url)
        port = parts.port
    except ValueError as error:
        raise UnusableValue(f"{url} is no URL: {error}") from None
    login = Login(
        host=parts.hostname or "",
        port=port,
        is_tls=parts.scheme == "imaps",
        user=unquote(parts.username or ""),
        password_env=source.password_env,
        token_command=_token_command(source, context),
        token_folder=source.url.folder if source.token_command else "",
    )
    folder = unquote(parts.path.strip("/")) or "INBOX"
    with accounts.use(login, context.folder, context.environ) as account:
        yield ImapFolder(account, folder, cursor.get("at"), context.since)


def _token_command(source: Mail, context: MonitorContext) -> tuple[str, ...]:
    """As an argument list, which is empty if the login is by password."""
    command = source.token_command
    if not isinstance(command, str):
        return tuple(expand(argument, context.variables) for argument in command)
    if command:
        return ("bash", "-e", "-u", "-o", "pipefail", "-c", command)
    return ()


class _Reader:
    """Works through a mailbox's new messages, a batch at a time."""

    def __init__(self, source: Mail, context: MonitorContext, mailbox: Mailbox) -> None:
        self._source = source
        self._context = context
        self._mailbox = mailbox
        self._save_to = None
        if source.save_to:
            self._save_to = Path(os.path.normpath(context.path(source.save_to)))
        self._deliveries: Iterator[Delivery] | None = None

    @property
    def has_more(self) -> bool:
        return self._deliveries is not None

    async def read_batch(self) -> tuple[tuple[Occurrence, ...], str]:
        """Return what was found, and the trouble, if any, that ended the batch."""
        found: list[Occurrence] = []
        try:
            async with self._mailbox.turn():
                await in_thread(self._read_into, found)
        except Trouble as trouble:
            self._deliveries = None
            return tuple(found), str(trouble)
        return tuple(found), ""

    def _read_into(self, found: list[Occurrence]) -> None:
        """Whenever this raises, `found` agrees with the mailbox's position."""
        enough = _BATCH if self._context.repeats else 1
        deadline = time.monotonic() + _LONGEST_TURN
        self._deliveries = self._deliveries or self._mailbox.deliveries()
        for delivery in self._deliveries:
            try:
                if delivery.size > MAX_MAIL_BYTES:
                    raise UnreadableMessage(f"it is past the limit of {MAX_MAIL_BYTES >> 20} MB")
                data = delivery.load()
                if data is None:
                    continue
                found += self._occurrences_of(delivery, data)
            except UnreadableMessage as error:
                self._mailbox.gaps.append(f"message {delivery.key} was passed over: {error}")
            delivery.account_for()
            if len(found) >= enough or time.monotonic() > deadline:
                return
        self._deliveries = None

    def _occurrences_of(self, delivery: Delivery, data: bytes) -> list[Occurrence]:
        """One if the message fits, and then its attachments are saved."""
        content = content_if_it_fits(self._source, data)
        if content is None:
            return []
        names = [attachment.name for attachment in content.attachments]
        if self._save_to and content.attachments:
            names = attachments.save_all(self._save_to, delivery, content.attachments)
        information = {
            "sender": content.sender,
            "subject": content.subject,
            "body": content.body[: MAX_VARIABLE_BYTES + 1],
            "attachments": "\n".join(names),
        }
        moment = min(max(delivery.time, self._context.since), time.time())
        return [Occurrence(moment, information)]
