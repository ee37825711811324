"""`wait_mail`. Only mail that arrives after the wait began counts, read or not, and none is changed."""

import os
import time
from collections.abc import Iterator
from contextlib import closing

import trio

from engine.model.events import Mail, Occurrence, PathSpec, Sighting
from engine.model.variables import expand
from engine.monitors.context import MonitorContext, Trouble
from engine.monitors.mail.imap import Imap, Refused
from engine.monitors.mail.maildir import Maildir
from engine.monitors.mail.message import Letter, information
from engine.monitors.threads import in_thread

MAX_MAIL_BYTES = 100 * 2**20
_AT_ONCE = 100
_POLL, _AFTER_REFUSAL = 5.0, 120.0


def _mailbox(source: Mail, context: MonitorContext, spelling: str) -> Imap | Maildir:
    position = context.cursor["at"] if context.cursor and context.cursor["in"] == spelling else None
    scheme, _, rest = source.url.text.partition("://")
    if rest and scheme.lower() in ("imap", "imaps"):
        url = expand(source.url.text, context.variables)
        return Imap(url, source.password_env, context.environ, position, context.since)
    return Maildir(
        context.path(PathSpec(rest or scheme, source.url.folder)), position, context.since
    )


async def monitor_mail(source: Mail, context: MonitorContext) -> None:
    spelling = os.path.join(source.url.folder, expand(source.url.text, context.variables))
    save_to = os.path.normpath(context.path(source.save_to)) if source.save_to else ""
    last_trouble = None
    with (
        closing(_mailbox(source, context, spelling)) as mailbox,
        context.notifier.subscribe() as bell,
    ):
        letters: Iterator[Letter] | None = None
        while True:
            occurrences: list[Occurrence] = []
            gaps: list[str] = []
            letters, trouble, pause = letters or mailbox.letters(), "", context.interval or _POLL
            try:
                if not await in_thread(_read, source, save_to, letters, context, occurrences, gaps):
                    letters = None
            except Trouble as error:
                letters, trouble = None, str(error)
                pause = max(pause, _AFTER_REFUSAL) if isinstance(error, Refused) else pause
            gap, mailbox.gap = "; ".join(filter(None, [mailbox.gap, *gaps])), ""
            cursor = {"in": spelling, "at": mailbox.position()}
            if occurrences or gap or trouble != last_trouble or cursor != context.cursor:
                last_trouble = trouble
                await context.report(Sighting(cursor, tuple(occurrences), trouble, gap))
            if occurrences and not context.repeats:
                return  # so that no other message's attachments are saved
            if letters is None:
                bell.listen(mailbox.folders)
                await trio.sleep(0.05)
                await bell.wait(pause)


def _read(
    source: Mail,
    save_to: str,
    letters: Iterator[Letter],
    context: MonitorContext,
    found: list[Occurrence],
    gaps: list[str],
) -> bool:
    """Adds to the lists, which stay true if it raises. Returns whether there may be more."""
    began = time.monotonic()
    for letter in letters:
        if letter.size > MAX_MAIL_BYTES:
            gaps.append(
                f"message {letter.key} was passed over: it is past the limit of {MAX_MAIL_BYTES >> 20} MB"
            )
        elif (data := letter.load()) is None:
            continue
        else:
            try:
                if passed := information(source, letter, data, save_to):
                    found.append(
                        Occurrence(min(max(letter.time, context.since), time.time()), passed)
                    )
            except ValueError as error:
                gaps.append(f"message {letter.key} was passed over: it is malformed ({error})")
        letter.pass_by()
        if len(found) >= (_AT_ONCE if context.repeats else 1) or time.monotonic() - began > 1:
            return True
    return False
