"""Users' text on its way to a terminal."""

import re

_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """On one line, with nothing that a terminal would obey."""
    return _UNSAFE.sub(lambda found: "\ufffd" if found[0] >= "\ud800" else repr(found[0])[1:-1], text)
