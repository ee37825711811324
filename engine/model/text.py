"""Makes users' text safe to show on a terminal.

Names, reasons and logs come from files and jobs, and may hold escape sequences that would move
the cursor, set the window's title or reverse the direction of writing. Whatever prints such text
passes it through here.
"""

import re

_UNSAFE_CHARACTER = re.compile(
    "["
    "\x00-\x1f\x7f-\x9f"  # control characters
    "\u2028\u2029"  # line and paragraph separators
    "\u202a-\u202e\u2066-\u2069"  # changes of the direction of writing
    "\ud800-\udfff"  # lone surrogates, which stand for bytes that are not UTF-8
    "]"
)
_FIRST_SURROGATE = "\ud800"
_REPLACEMENT_CHARACTER = "\ufffd"

# These two are compiled when they are first used, since few commands need them.
_COLOUR_OR_LAYOUT = r"(\x1b\[[0-9;]{0,60}m|[\t\n\r])"
_OTHER_SEQUENCE = r"""(?x)
    \x1b(?:
        \[ [0-?]* [ -/]* [@-ln-~]                    # a control sequence, but not "m" for colour
      | [\]PX^_] [^\x07\x1b\n]* (?:\x07|\x1b\\)?     # a string, such as a window's title
      | [ -/]* [0-Z\\-~]                             # a short escape
    )"""


def printable(text: str) -> str:
    """Return the text on one line, with all that a terminal would obey written as escapes."""
    return _UNSAFE_CHARACTER.sub(_escape, text)


def _escape(found: re.Match[str]) -> str:
    character = found[0]
    if character >= _FIRST_SURROGATE:
        return _REPLACEMENT_CHARACTER
    return repr(character).strip("'")


def with_colours_only(output: str) -> str:
    """Return a job's output with its lines, tabs and colours, and no other control sequence."""
    parts = re.split(_COLOUR_OR_LAYOUT, re.sub(_OTHER_SEQUENCE, "", output))
    # The separators, which are kept as they are, have the odd indexes.
    parts[::2] = map(printable, parts[::2])
    return "".join(parts)
