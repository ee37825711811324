"""Compiles users' regular expressions.

They are RE2's, which matches in linear time, so that no pattern or text can hang the engine.
"""

from functools import lru_cache
from typing import Any

import re2


@lru_cache(maxsize=4096)
def compile_pattern(pattern: str) -> Any:
    """Raises ValueError. The result cannot search text with lone surrogates, so replace those."""
    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern, options)
    except re2.error as error:
        cause = error.args[0]
        if isinstance(cause, bytes):
            cause = cause.decode(errors="replace")
        raise ValueError(f"not a regular expression (RE2 syntax): {cause}") from None
