"""Compiles users' regular expressions.

They are RE2's, which matches in linear time, so that no pattern or text can hang the engine.
"""

from functools import lru_cache
from typing import Any

import re2

_MEMORY_OF_A_SEARCH = 2**20  # which also bounds the time to compile its pattern


@lru_cache(maxsize=4096)
def compile_pattern(pattern: str) -> Any:
    """Raises ValueError. The result cannot search text with lone surrogates, so replace those."""
    return _compile(pattern, re2.Options())


def compile_for_lines(pattern: str, literal: bool, ignore_case: bool) -> Any:
    """For a search through many lines of UTF-8 at once, which no match spans. Raises ValueError."""
    options = re2.Options()
    options.literal = literal
    options.case_sensitive = not ignore_case
    options.never_nl = True
    options.never_capture = True
    options.max_mem = _MEMORY_OF_A_SEARCH
    # A byte that is not UTF-8 becomes U+FFFD, as it does in the lines. A ? would be an operator.
    text = pattern.encode(errors="surrogateescape").decode(errors="replace").encode()
    alone = _compile(text, options)  # so that a message quotes only what the user wrote
    return alone if literal else _compile(b"(?m)" + text, options)


def _compile(pattern: str | bytes, options: Any) -> Any:
    options.log_errors = False
    try:
        return re2.compile(pattern, options)
    except re2.error as error:
        cause = error.args[0]
        if isinstance(cause, bytes):
            cause = cause.decode(errors="replace")
        raise ValueError(f"not a regular expression (RE2 syntax): {cause}") from None
