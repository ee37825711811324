"""`wait_mail`. Only mail that arrives after the wait began counts, read or not, and none is changed."""

import os
import time
from collections.abc import Iterator
from contextlib import closing

import trio

from engine.model.events import Mail, Occurrence, PathSpec, Sighting
from engine.model.variables import expand
from engine.monitors.imap import Imap, Refused
from engine.monitors.interface import Lookout, Trouble
from engine.monitors.letters import Letter, information
from engine.monitors.maildir import Maildir
from engine.monitors.threads import aside

MAX_MAIL_BYTES = 100 * 2**20
_AT_ONCE = 100
_POLL, _AFTER_REFUSAL = 5.0, 120.0


def _mailbox(source: Mail, lookout: Lookout, spelling: str) -> Imap | Maildir:
    position = lookout.cursor["at"] if lookout.cursor and lookout.cursor["in"] == spelling else None
    scheme, _, rest = source.url.text.partition("://")
    if rest and scheme.lower() in ("imap", "imaps"):
        url = expand(source.url.text, lookout.variables)
        return Imap(url, source.password_env, lookout.environ, position, lookout.since)
    return Maildir(
        lookout.path(PathSpec(rest or scheme, source.url.folder)), position, lookout.since
    )


async def watch(source: Mail, lookout: Lookout) -> None:
    spelling = os.path.join(source.url.folder, expand(source.url.text, lookout.variables))
    save_to = os.path.normpath(lookout.path(source.save_to)) if source.save_to else ""
    last_trouble = None
    with closing(_mailbox(source, lookout, spelling)) as mailbox, lookout.hints.bell() as bell:
        letters: Iterator[Letter] | None = None
        while True:
            occurrences: list[Occurrence] = []
            gaps: list[str] = []
            letters, trouble, pause = letters or mailbox.letters(), "", lookout.interval or _POLL
            try:
                if not await aside(_read, source, save_to, letters, lookout, occurrences, gaps):
                    letters = None
            except Trouble as error:
                letters, trouble = None, str(error)
                pause = max(pause, _AFTER_REFUSAL) if isinstance(error, Refused) else pause
            gap, mailbox.gap = "; ".join(filter(None, [mailbox.gap, *gaps])), ""
            cursor = {"in": spelling, "at": mailbox.position()}
            if occurrences or gap or trouble != last_trouble or cursor != lookout.cursor:
                last_trouble = trouble
                await lookout.report(Sighting(cursor, tuple(occurrences), trouble, gap))
            if occurrences and not lookout.repeats:
                return  # so that no other message's attachments are saved
            if letters is None:
                bell.listen(mailbox.folders)
                await trio.sleep(0.05)
                await bell.wait(pause)


def _read(
    source: Mail,
    save_to: str,
    letters: Iterator[Letter],
    lookout: Lookout,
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
                        Occurrence(min(max(letter.time, lookout.since), time.time()), passed)
                    )
            except ValueError as error:
                gaps.append(f"message {letter.key} was passed over: it is malformed ({error})")
        letter.pass_by()
        if len(found) >= (_AT_ONCE if lookout.repeats else 1) or time.monotonic() - began > 1:
            return True
    return False
