"""Decides which of jobnet's modules are sent to another host, for a function to run there."""

import ast
import importlib
import inspect
import sys
from functools import cache

# Only these modules ever leave this machine. The import contracts keep them self-contained.
_AGENT_PREFIXES = (
    "engine.executors.agent.",
    "engine.monitors.agent.",
    "engine.plain_files",
    "engine.shortages",
)


@cache
def source_of(module: str) -> str:
    if not module.startswith(_AGENT_PREFIXES):
        raise ValueError(f"{module} is no part of the agent")
    return inspect.getsource(importlib.import_module(module))


@cache
def with_imports(module: str) -> tuple[str, ...]:
    """The modules that this one needs, each after those that it imports, and then itself."""
    ordered: list[str] = []
    for imported in _imports_of(module):
        ordered += with_imports(imported)
    return (*dict.fromkeys(ordered), module)


def _imports_of(module: str) -> list[str]:
    """The agent imports its own modules only by `from`, and only at the top of a file."""
    named = []
    for statement in ast.parse(source_of(module)).body:
        if isinstance(statement, ast.ImportFrom):
            named.append(str(statement.module))
            named += [f"{statement.module}.{alias.name}" for alias in statement.names]
    return [name for name in named if name.startswith(_AGENT_PREFIXES) and name in sys.modules]
