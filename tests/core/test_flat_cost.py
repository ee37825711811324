"""Each item of some work costs as much at five times the size.

Cost is counted in calls of functions, which no load on the machine changes.
"""

import cProfile
from contextlib import suppress
from functools import partial

import pytest

from engine.api.queries import SelectTargets
from engine.core.inputs import InitiationAnswered
from engine.definitions.folder import load
from engine.model.commands import Approve, Rerun, RerunMode, Start
from engine.model.errors import Refusal
from tests.sim import Sim

SMALL = 10
LARGE = 50
JOB = 'jobs.a.run = "x"\n'


def lines(count, template):
    """The template for each `number`, which may also name the one `before`."""
    return "".join(
        template.format(number=number, before=number - 1) + "\n" for number in range(1, count + 1)
    )


def write(sim, name, text):
    (sim.folder / f"{name}.toml").write_text(text)


def finish_with_writes(sim):
    while sim.running:
        key = next(iter(sim.running))
        sim.exit(key, code=0, writes={"LAST": str(key.unit)})


# Each of these prepares some work, and returns what is to be counted.


def writes_after(first, sim, size):
    units = 'jobs.own{number}.run = "x"\n'
    units += f'jobs.j{{number}} = {{{{ run = "x", after = ["{first}", "j{{before}}"] }}}}'
    write(sim, "_settings", "max_jobs = 1")
    sim.define("net", f'{JOB}jobs.j0.run = "x"\n{lines(size, units)}').start("net")
    return partial(finish_with_writes, sim)


def jobs_that_write_after_a_common_one(sim, size):
    return writes_after("a", sim, size)


def jobs_that_write_after_one_of_their_own(sim, size):
    return writes_after("own{number}", sim, size)


def queued_in_pairs(keys, settings, sim, size):
    write(sim, "_settings", f"max_jobs = 1000\npools.db = 3\n{lines(size, settings)}")
    pair = 'jobs.j{number} = {{ run = "x", for_each.V = ["1", "2"], ' + keys + " }}"
    sim.define("net", lines(size, pair)).start("net")
    return sim.finish_all


def full_pools(sim, size):
    return queued_in_pairs('pools.p{number} = "all"', "pools.p{number} = 2", sim, size)


def pools_beside_a_shared_one(sim, size):
    return queued_in_pairs('pools = ["p{number}", "db"]', "pools.p{number} = 1", sim, size)


def pools_that_are_reserved(sim, size):
    write(sim, "_settings", "max_jobs = 2\npools.db = 1\n" + lines(size, "pools.p{number} = 1"))
    loads = lines(size, 'jobs.load{number} = {{ run = "x", pools = ["p{number}", "db"] }}')
    reports = lines(size, 'jobs.report{number} = {{ run = "x", pools = "p{number}" }}')
    sim.define("net", loads + reports).start("net")
    return sim.finish_all


def full_hosts(sim, size):
    host = 'hosts.h{number} = {{ ssh = "h", max_jobs = 1 }}'
    return queued_in_pairs('on = "h{number}"', host, sim, size)


def fan_outs_at_their_max_parallel(sim, size):
    return queued_in_pairs("max_parallel = 1", "", sim, size)


def approvals_before_a_rerun(sim, size):
    approval = 'jobs.ok{number} = {{ approval = "?", after = "ok{before}" }}'
    sim.define("net", f'jobs.ok0.run = "x"\n{lines(size, approval)}').start("net")
    sim.finish_all()
    for number in range(1, size + 1):
        sim.do(Approve(target=f"net/ok{number}"))
    return partial(sim.do, Rerun(target="net/ok0", mode=RerunMode.ONLY))


def approvals_before_a_start_in_a_chain(sim, size):
    sim.define("net", "chain = true\n" + lines(size, 'jobs.ok{number}.approval = "?"') + JOB)

    def start():
        with suppress(Refusal):
            sim.do(Start("net", at="a"))

    return start


def failed_copies(sim, size):
    values = [f"v{number}" for number in range(size)]
    sim.define("net", f'jobs.a = {{ run = "x", for_each.V = {values} }}').start("net")
    while sim.running:
        sim.exit(next(iter(sim.running)), code=1)
    return [f"net@1/a/{value}" for value in values]


def copies_that_are_rerun_one_by_one(sim, size):
    write(sim, "_settings", "max_jobs = 1")
    targets = failed_copies(sim, size)
    return lambda: [sim.do(Rerun(target=target)) for target in targets]


def copies_in_the_dry_run_of_a_rerun(sim, size):
    targets = tuple(failed_copies(sim, size))
    return partial(sim.queries.ask, SelectTargets(Rerun(target=""), targets, preview=True))


def waiters(wait, sim, size):
    write(sim, "_settings", "max_jobs = 1")
    write(sim, "other", lines(size, 'jobs.j{number}.run = "x"'))
    sim.define("net", lines(size, wait))
    sim.start("other")
    sim.start("net")

    def wait_and_finish():
        sim.advance(1000)  # so that they are looked at for stalls
        sim.finish_all()

    return wait_and_finish


def waiters_for_a_jobnet(sim, size):
    return waiters('jobs.w{number}.wait_jobnet = "other"', sim, size)


def waiters_for_its_units(sim, size):
    return waiters('jobs.w{number}.wait_jobnet = "other/j{number}"', sim, size)


def awaited_in_a_queue_that_never_runs_dry(starts, sim, size):
    write(sim, "other", f'params.N = ""\n{JOB}')
    sim.define("net", f'jobs.w.wait_jobnet = {{ target = "other", starts = "{starts}" }}')
    sim.start("other")
    sim.start("net")

    def trickle():
        for number in range(size):
            sim.start("other", N=str(number))
            sim.exit(next(iter(sim.running)), code=0)

    return trickle


def generations_that_are_all_awaited(sim, size):
    return awaited_in_a_queue_that_never_runs_dry("all", sim, size)


def generations_of_which_the_last_is_awaited(sim, size):
    return awaited_in_a_queue_that_never_runs_dry("last", sim, size)


def members_of_a_set_in_a_line(sim, size):
    write(sim, "net0", JOB)
    for number in range(1, size + 1):
        write(sim, f"net{number}", f'initiates = "net{number - 1}"\n{JOB}')
    sim.read_folder().start(f"net{size}")
    return sim.finish_all


def initiations_for_a_host_that_was_down(sim, size):
    write(sim, "_settings", 'hosts.far.ssh = "far"')
    sim.define("net", f'initiates = {{ jobnet = "report", host = "far" }}\n{JOB}')

    def pile_up_and_answer():
        for _ in range(size):
            sim.start("net")
            sim.finish_all()
        while sim.sending:
            (request_id,), _ = sim.sending.popitem()
            sim.handle(InitiationAnswered(request_id, "report@1"))

    return pile_up_and_answer


def checked(text, sim, size):
    """Each jobnet names the one before it, and the first names itself."""
    write(sim, "_settings", "pools.db = 2")
    for number in range(size):
        write(sim, f"net{number}", text.replace("BEFORE", f"net{max(number - 1, 0)}"))
    return partial(load, sim.folder)


def waits_that_lead_into_a_ring(sim, size):
    return checked('jobs.w.wait_jobnet = "BEFORE/w"', sim, size)


def waits_that_hold_slots(sim, size):
    wait = 'jobs.w.wait_jobnet = { target = "BEFORE", dates = "previous" }'
    return checked(f'jobs.inner = {{ pools = "db", {wait} }}', sim, size)


def waits_for_a_jobnet_that_has_gone(sim, size):
    return checked('jobs.w.wait_jobnet = "net"', sim, size)


def calls_for_each(prepare, folder, size):
    folder.mkdir()
    work = prepare(Sim(folder), size)
    with cProfile.Profile() as profile:
        work()
    return sum(entry.callcount for entry in profile.getstats()) / size


@pytest.mark.parametrize(
    "prepare",
    [
        jobs_that_write_after_a_common_one,
        jobs_that_write_after_one_of_their_own,
        full_pools,
        pools_beside_a_shared_one,
        pools_that_are_reserved,
        full_hosts,
        fan_outs_at_their_max_parallel,
        approvals_before_a_rerun,
        approvals_before_a_start_in_a_chain,
        copies_that_are_rerun_one_by_one,
        copies_in_the_dry_run_of_a_rerun,
        waiters_for_a_jobnet,
        waiters_for_its_units,
        generations_that_are_all_awaited,
        generations_of_which_the_last_is_awaited,
        members_of_a_set_in_a_line,
        initiations_for_a_host_that_was_down,
        waits_that_lead_into_a_ring,
        waits_that_hold_slots,
        waits_for_a_jobnet_that_has_gone,
    ],
)
def test_each_costs_the_same_among_more(tmp_path, prepare):
    small = calls_for_each(prepare, tmp_path / "small", SMALL)
    large = calls_for_each(prepare, tmp_path / "large", LARGE)
    assert large < 1.1 * small
