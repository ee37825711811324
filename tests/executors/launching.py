"""Runs jobs with real keepers and no engine."""

import os
from contextlib import closing

import trio
from msgspec.structs import replace

from engine.executors.agent.processes import boot_id
from engine.executors.runner import JobRunner
from engine.model.effects import AttemptKey, Launch
from engine.model.jobnet import Settings
from engine.model.unit_state import Process


def launch_of(token, job, **fields):
    process = Process(token, boot_id())
    launch = Launch(AttemptKey(1, 1, 1), process, job, variables={}, built_ins={}, timeout=None)
    return replace(launch, **fields)


def exits_of(folder, *launched, in_turn=False):
    """Run these at once under a new runner, which forgets none. Returns the exits by token.

    With `in_turn` they run one after another, and so under one keeper.
    """
    exits = {}

    async def ignore(report):
        pass

    async def run_one(runner, launch):
        token = launch.process.token
        log = f"{folder}/{token}.log"
        exits[token] = await runner.run(launch, log=log, expires=None, report=ignore)

    async def run_all():
        async with trio.open_nursery() as nursery:
            runner = JobRunner(
                nursery,
                definitions=folder,
                state=folder,
                boot=boot_id(),
                settings=Settings,
                environ=lambda: {"PATH": os.environ["PATH"]},
                cannot_write=print,
                secret_files=list,
            )
            with closing(runner):
                async with trio.open_nursery() as jobs:
                    for launch in launched:
                        if in_turn:
                            await run_one(runner, launch)
                        else:
                            jobs.start_soon(run_one, runner, launch)

    trio.run(run_all)
    return exits
