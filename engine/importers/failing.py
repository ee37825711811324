"""Makes units that fail and say why, to stand in for what an importer could not convert."""

import re

from engine.importers.conversion import Table
from engine.model.variables import literal

_MAX_LETTERS = 10


def failing_job(origin: str, cause: str) -> Table:
    """`origin` is the name of the old scheduler."""
    message = literal(f"not imported from {origin}: {cause}")
    return {"run": ["sh", "-c", 'echo "$0" >&2; exit 1', message]}


def failing_event_job(origin: str, what: str) -> Table:
    """It fails for want of a variable, whose name shows `what` was not imported in the reason."""
    letters = re.sub(r"[^a-z]", "", what)[:_MAX_LETTERS]
    return {"wait_event": "${" + f"NOT_IMPORTED_FROM_{origin}_{letters}" + "}"}
