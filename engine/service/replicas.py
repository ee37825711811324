"""Connects replication to the engine's state."""

import logging
from functools import partial

import trio

from engine.executors.replication import Original, Replicator
from engine.model.events import PathSpec
from engine.model.units import Job
from engine.service.loop import Loop
from engine.service.remote import Remote
from engine.store.archive import back_up

log = logging.getLogger("jobnet")


async def replicate(loop: Loop, nursery: trio.Nursery) -> None:
    original = Original(
        definitions=loop.folders.definitions,
        state=loop.folders.state,
        settings=lambda: loop.scheduler.world.settings,
        revision=lambda: (loop.serving.instance, loop.serving.revision),
        generations=lambda: loop.scheduler.roster.shared.next_id,
        secret_files=partial(_secret_files, loop),
        back_up=partial(back_up, loop.folders.state, logs=False),
    )
    await Replicator(original, Remote(loop, nursery), partial(_report, loop)).run()


def _report(loop: Loop, key: str, trouble: str) -> None:
    if not trouble:
        loop.serving.trouble.pop(key, None)
        return
    if key not in loop.serving.trouble:
        log.warning("%s", trouble)
    loop.serving.trouble[key] = trouble


def _secret_files(loop: Loop) -> set[PathSpec]:
    roster = loop.scheduler.roster
    jobnets = [roster.in_force(name) for name in roster.entries]
    jobnets += [flow.graph.jobnet for flow in roster.flows.values()]
    files: set[PathSpec] = set()
    for jobnet in {id(jobnet): jobnet for jobnet in jobnets if jobnet}.values():
        for unit in jobnet.units:
            if isinstance(unit.kind, Job):
                files.update(secret.file for secret in unit.kind.secrets.values() if secret.file)
    return files
