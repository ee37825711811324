"""Users' text on its way to a terminal."""

import re

_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_KEPT = re.compile(r"(\x1b\[[0-9;]{0,60}m|[\t\n\r])")
_OTHER_SEQUENCE = re.compile(
    r"\x1b(?:\[[0-?]*[ -/]*[@-ln-~]|[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)?|[ -/]*[0-Z\\-~])"
)


def printable(text: str) -> str:
    """On one line, with nothing that a terminal would obey."""
    return _UNSAFE.sub(
        lambda found: "\ufffd" if found[0] >= "\ud800" else repr(found[0])[1:-1], text
    )


def with_colours_only(output: str) -> str:
    """A job's output with its lines, tabs and colours, and no other control sequence."""
    parts = _KEPT.split(_OTHER_SEQUENCE.sub("", output))
    parts[::2] = map(printable, parts[::2])
    return "".join(parts)
