"""Connects replication to the engine's state."""

from engine.executors.replication import Original, Replicator
from engine.executors.ssh.hosts import Hosts
from engine.service.loop import Loop
from engine.service.supervisor import Supervisor


async def replicate(loop: Loop, supervisor: Supervisor, hosts: Hosts) -> None:
    original = Original(
        definitions=loop.folders.definitions,
        state=loop.folders.state,
        settings=lambda: loop.lookup.settings,
        revision=lambda: (loop.status().instance, loop.status().revision),
        generations=lambda: loop.lookup.next_id,
        secret_files=lambda: set(loop.lookup.secret_files()),
        back_up=loop.sharing.back_up,
    )
    await Replicator(original, hosts, supervisor.report).run()
