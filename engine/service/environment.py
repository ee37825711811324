"""The part of the engine's environment that every job gets."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from weakref import WeakKeyDictionary

from engine.core.graph import Graph
from engine.core.roster import Roster
from engine.definitions.document import read_bytes
from engine.definitions.settings import LoadedSettings
from engine.executors.environment import original_environ
from engine.model.errors import BadDefinition
from engine.model.events import Mail
from engine.model.jobnet import Jobnet
from engine.model.units import EventJob, Job
from engine.model.variables import BUILT_INS

_NOT_INHERITED = BUILT_INS | {
    "JOBNET_WINNER",
    "JOBNET_NOTICE",
    "JOBNET_TARGET",
    "JOBNET_REASON",
    "OLDPWD",
}
_secrets_of: WeakKeyDictionary[Graph, frozenset[str]] = WeakKeyDictionary()


def shared_environ(
    roster: Roster, common: LoadedSettings | None, in_doubt: Iterable[str] = ()
) -> dict[str, str]:
    """A variable that anything names as a secret reaches only the units that ask for it."""
    hidden = {*_NOT_INHERITED, *in_doubt}
    hidden.update(receiver.url_env for receiver in roster.world.settings.notify)
    if common:
        for keys in (common.keys.get("defaults", {}), *common.keys.get("templates", {}).values()):
            hidden.update(secret.get("env", "") for secret in keys.get("secrets", {}).values())
    digests = {entry.definition for entry in roster.entries.values() if entry.definition}
    for digest in digests | {flow.generation.definition for flow in roster.flows.values()}:
        graph = roster.graph(digest)
        if graph not in _secrets_of:
            _secrets_of[graph] = frozenset(secret_names(graph.jobnet))
        hidden |= _secrets_of[graph]
    return {name: value for name, value in original_environ().items() if name not in hidden}


def possible_secrets(broken_files: Iterable[Path]) -> set[str]:
    """By their text, which may not even be TOML: a mistake must not hand a file's secrets to other jobs."""
    names = set()
    for file in broken_files:
        with suppress(BadDefinition):
            names.update(
                re.findall(
                    r"env\W?\s*=\s*[\"']?(\w+)", read_bytes(file).decode("latin-1"), re.ASCII
                )
            )
    return names


def secret_names(jobnet: Jobnet) -> Iterator[str]:
    yield from (receiver.url_env for receiver in jobnet.notify)
    for kind in (
        *(unit.kind for unit in jobnet.units),
        *(jobnet.start.events.values() if jobnet.start else ()),
    ):
        if isinstance(kind, Job):
            yield from (secret.env for secret in kind.secrets.values())
        elif isinstance(kind, EventJob) and isinstance(kind.source, Mail):
            yield kind.source.password_env
