"""Ways to break the engine on purpose, which show that the oracle notices what it claims to.

Each is applied in the forked engine alone.
"""

from engine.core.flow import approvals, once
from engine.core.flow.results import end
from engine.core.triggers.occupancy import Occupancy
from engine.core.world import World
from engine.model.status import Status
from engine.service import loop
from engine.service.jobs import Jobs
from engine.service.loop import Loop
from engine.store.writer import Store


def none():
    pass


def launch_before_commit():
    """Two of three commits are put off."""
    commit = Store.commit
    calls = 0

    def lazy(store):
        nonlocal calls
        calls += 1
        if calls % 3 == 0:
            commit(store)

    Store.commit = lazy


def timers_before_facts():
    """An engine that was blind fires its timers at once."""

    async def take_nothing_in(_jobs):
        pass

    World.once_seen = lambda _world, time, _lag=0.0: time
    loop._TURNS_TO_HEAR = 0
    Jobs._take_in_local_results = take_nothing_in


def forget_kills():
    """A kill that is accepted while the state cannot be written is never stored."""
    accept = Loop._accept_kill

    def accept_and_forget(stalled, *arguments):
        accept(stalled, *arguments)
        stalled._kills.clear()
        stalled._reserve.write([])

    Loop._accept_kill = accept_and_forget


def forget_once():
    """No `once` job is entered in the ledger."""
    once.spend = lambda _flow, _unit: None


def pass_approvals():
    """An approval asks nobody."""
    approvals.ask = lambda flow, unit, _approval: end(flow, unit, Status.SUCCEEDED)


def ignore_slots():
    """Every pool has room, and so has every `max_parallel`."""
    Occupancy._fits = lambda *_arguments: True


SABOTAGES = {
    sabotage.__name__.replace("_", "-"): sabotage
    for sabotage in (
        none,
        launch_before_commit,
        timers_before_facts,
        forget_kills,
        forget_once,
        pass_approvals,
        ignore_slots,
    )
}
