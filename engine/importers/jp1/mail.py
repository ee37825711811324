"""Converts the jobs that send mail and that wait for it."""

import re
import shlex

from engine.importers.conversion import Table
from engine.importers.jp1 import macros
from engine.importers.jp1.units import NoCounterpart, Unit
from engine.importers.jp1.values import optional_path

# The subject and the text come through variables, and the subject is encoded. So no value can
# become shell text, or add a header.
_SEND_MAIL = (
    "printf '%s\\n' {headers} \\\n"
    '  "Subject: =?UTF-8?B?$(printf %s "$SUBJECT" | base64 -w0)?=" \\\n'
    "  'MIME-Version: 1.0' 'Content-Type: text/plain; charset=UTF-8' "
    "'Content-Transfer-Encoding: 8bit' '' \"$TEXT\" |\n"
    "  PATH=$PATH:/usr/sbin sendmail -i -t"
)
_ADDRESSEE = re.compile(
    r"(?:(?P<header>to|cc|bcc):)?(?P<address>[\w.+=-]+(?:@[\w.-]+)?)", re.IGNORECASE
)
_FILTERS = {"mladr": "sender", "mlsbj": "subject", "mltxt": "body"}
_SPECIAL_IN_PATTERNS = re.compile(r"[\\.+*?()|\[\]{}^$]")


def send_mail(unit: Unit) -> Table:
    """jobnet has no unit for this, so it becomes a job that calls `sendmail`."""
    unit.refuse("mlatf", "mlafl", "mlftx", because="only plain text can be mailed")
    headers = _address_headers(unit)
    unit.note("the mail goes through `sendmail` on the engine's machine")
    return {
        "run": _SEND_MAIL.format(headers=shlex.join(headers)),
        "env": {
            "SUBJECT": macros.template(unit.text("mlsbj")),
            "TEXT": macros.template(unit.text("mltxt")),
        },
    }


def _address_headers(unit: Unit) -> list[str]:
    by_header: dict[str, list[str]] = {}
    for param in unit.take_all("mladr"):
        addressee = _ADDRESSEE.fullmatch(param.text)
        if addressee is None:
            raise NoCounterpart(f"{param} is not a plain mail address")
        header = (addressee["header"] or "to").title()
        by_header.setdefault(header, []).append(addressee["address"])
    if not by_header:
        raise NoCounterpart("it has no address (mladr)")
    return [f"{header}: {', '.join(addresses)}" for header, addresses in by_header.items()]


def wait_mail(unit: Unit) -> Table:
    """JP1's filters are plain texts, of which any may fit. Each key becomes one pattern."""
    wanted: Table = {"url": "~/Maildir"}
    for jp1_key, key in _FILTERS.items():
        texts = [param.text for param in unit.take_all(jp1_key)]
        if any(macros.MACRO.search(text) for text in texts):
            unit.refuse(jp1_key, because="a pattern cannot hold a variable")
        if texts:
            wanted[key] = "|".join(_SPECIAL_IN_PATTERNS.sub(r"\\\g<0>", text) for text in texts)
    if folder := optional_path(unit, "mlsfd"):
        wanted["save_to"] = folder
    unit.needs_mending(
        "JP1 names no mailbox, so it watches ~/Maildir; "
        "set `url` to the right Maildir or IMAP folder"
    )
    return {"wait_mail": wanted}
