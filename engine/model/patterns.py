"""Users' regular expressions. RE2 matches in linear time, so no text can hang the engine."""

from functools import lru_cache
from typing import Any

import re2


@lru_cache(maxsize=4096)
def compile_pattern(pattern: str) -> Any:
    """Raises ValueError. Give the result text that was decoded with `errors="replace"`."""
    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern, options)
    except re2.error as error:
        cause = (
            error.args[0].decode(errors="replace")
            if isinstance(error.args[0], bytes)
            else error.args[0]
        )
        raise ValueError(f"not a regular expression (RE2 syntax): {cause}") from None
