"""`jobnet hosts`."""

import os
from typing import Any

from console.cli import options, output
from console.cli.options import command
from console.connection import ask
from engine.api.folders import Folders
from engine.api.queries import GetHostLoad
from engine.model.errors import BadDefinition
from engine.model.jobnet import Settings

_PATIENCE = 15.0


@command()
@options.as_json
def hosts(as_json: bool) -> None:
    """Say which hosts and clusters answer, and how busy they are.

    Each is tried now, with your own ssh.
    """
    from engine.definitions.folder import load_settings

    client = options.client()
    common = load_settings(client.folders.definitions)
    if common.mistakes:
        raise BadDefinition(common.mistakes)
    settings, running = common.settings, ask(client, GetHostLoad()).running
    rows = [
        {
            "name": name,
            "kind": "host" if name in settings.hosts else "cluster",
            "reachable": "reason" not in answer,
            "reason": None,
            "running": running.get(name, 0),
            "max_jobs": settings.hosts[name].max_jobs if name in settings.hosts else None,
            "workgroups": [
                group for group, members in settings.workgroups.items() if name in members.hosts
            ],
            "load": None,
            "cpus": None,
        }
        | answer
        for name, answer in _try_all(client.folders, settings).items()
    ]
    if as_json:
        output.print_json(rows)
    elif rows:
        output.print_table(
            [_cells(row) for row in rows], ("NAME", "STATE", "JOBS", "LOAD", "WORKGROUPS", "WHY")
        )
    else:
        output.say("every job runs on this machine: _settings.toml has no [hosts] or [clusters]")


def _cells(row: dict[str, Any]) -> tuple[str, ...]:
    return (
        row["name"],
        "reachable" if row["reachable"] else "unreachable",
        f"{row['running']}/{row['max_jobs']}" if row["max_jobs"] else str(row["running"]),
        f"{row['load']:.1f} of {row['cpus']} CPUs" if row["reachable"] else "",
        ", ".join(row["workgroups"]),
        row["reason"] or "",
    )


def _try_all(folders: Folders, settings: Settings) -> dict[str, dict[str, Any]]:
    import trio

    from engine.executors.agent import batch, relay
    from engine.executors.remote.tickets import route_to
    from engine.executors.ssh.link import HostError, Links

    names = (*settings.hosts, *settings.clusters)
    answers: dict[str, dict[str, Any]] = {
        name: {"reason": f"no answer in {_PATIENCE:.0f}s"} for name in names
    }

    async def try_one(links: Links, name: str) -> None:
        route = route_to(name, settings)
        assert route
        question = (batch.standing, route.cluster.partition) if route.cluster else (relay.standing,)
        try:
            answers[name] = await links.to(route.host_name, route.host).call(*question)
        except HostError as error:
            answers[name] = {"reason": str(error)}

    async def try_all() -> None:
        async with trio.open_nursery() as connections:
            links = Links(connections, folders.definitions, lambda: os.environ)
            with trio.move_on_after(_PATIENCE):
                async with trio.open_nursery() as nursery:
                    for name in answers:
                        nursery.start_soon(try_one, links, name)
            connections.cancel_scope.cancel()

    trio.run(try_all)
    return answers
