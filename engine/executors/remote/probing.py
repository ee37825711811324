"""Tries every host and cluster of the settings once, for `jobnet hosts`."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import trio

from engine.executors.remote.backends import Backends
from engine.executors.remote.tickets import route_to
from engine.executors.ssh.errors import HostError
from engine.executors.ssh.link import Links
from engine.model.jobnet import Settings

_PATIENCE = 15.0


class Finding(NamedTuple):
    """Either why it cannot be reached, or how busy it is."""

    reason: str | None = None
    load: float | None = None
    cpus: int | None = None


def probe_all(settings: Settings, folder: Path, environ: Mapping[str, str]) -> dict[str, Finding]:
    """Try them all at once, with connections of their own. This blocks, and runs its own loop."""
    silent = Finding(reason=f"no answer in {_PATIENCE:.0f}s")
    findings = dict.fromkeys((*settings.hosts, *settings.clusters), silent)

    async def probe(backends: Backends, name: str) -> None:
        route = route_to(name, settings)
        assert route
        try:
            findings[name] = Finding(**await backends.backend(route).load())
        except HostError as error:
            findings[name] = Finding(reason=str(error))

    async def probe_each() -> None:
        async with trio.open_nursery() as connections:
            backends = Backends(Links(connections, folder, lambda: environ))
            with trio.move_on_after(_PATIENCE):
                async with trio.open_nursery() as probes:
                    for name in findings:
                        probes.start_soon(probe, backends, name)
            connections.cancel_scope.cancel()

    trio.run(probe_each)
    return findings
