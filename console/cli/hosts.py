"""`jobnet hosts`: tries each host and cluster of the settings, and shows how busy they are.

It connects by itself, so it works with no engine. Only the counts of jobs come from the state.
"""

from typing import NamedTuple

from console.cli import options, output
from console.connection import ask
from engine.api.queries import GetHostLoad
from engine.model.errors import BadDefinition
from engine.model.jobnet import Settings

_HEADS = ("NAME", "STATE", "JOBS", "LOAD", "WORKGROUPS", "WHY")


class _Row(NamedTuple):
    """One host or cluster. The fields are those of the JSON."""

    name: str
    kind: str
    reachable: bool
    reason: str | None
    running: int
    max_jobs: int | None
    workgroups: list[str]
    load: float | None
    cpus: int | None

    def cells(self) -> tuple[str, ...]:
        jobs = str(self.running)
        if self.max_jobs:
            jobs += f"/{self.max_jobs}"
        workgroups = ", ".join(self.workgroups)
        if not self.reachable:
            return (self.name, "unreachable", jobs, "", workgroups, self.reason or "")
        load = f"{self.load:.1f} of {self.cpus} CPUs"
        return (self.name, "reachable", jobs, load, workgroups, "")


@options.command()
@options.as_json
def hosts(as_json: bool) -> None:
    """Say which hosts and clusters answer, and how busy they are.

    Each is tried now, with your own ssh.
    """
    rows = _find_rows()
    if as_json:
        output.print_json([row._asdict() for row in rows])
    elif rows:
        output.print_table([row.cells() for row in rows], _HEADS)
    else:
        output.say("every job runs on this machine: _settings.toml has no [hosts] or [clusters]")


def _find_rows() -> list[_Row]:
    # These are slow to import, and other commands do without them.
    from engine.definitions.folder import load_settings
    from engine.executors.environment import original_environ
    from engine.executors.remote.probing import probe_all

    client = options.client()
    folder = client.folders.definitions
    loaded = load_settings(folder, client.folders.profile)
    if loaded.mistakes:
        raise BadDefinition(loaded.mistakes)
    running = ask(client, GetHostLoad()).running

    rows = []
    for name, finding in probe_all(loaded.settings, folder, original_environ()).items():
        host = loaded.settings.hosts.get(name)
        row = _Row(
            name=name,
            kind="host" if host else "cluster",
            reachable=finding.reason is None,
            reason=finding.reason,
            running=running.get(name, 0),
            max_jobs=host.max_jobs if host else None,
            workgroups=_workgroups_of(name, loaded.settings),
            load=finding.load,
            cpus=finding.cpus,
        )
        rows.append(row)
    return rows


def _workgroups_of(host: str, settings: Settings) -> list[str]:
    return [name for name, group in settings.workgroups.items() if host in group.hosts]
