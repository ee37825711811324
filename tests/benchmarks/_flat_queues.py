"""For `flat`: many generations of one jobnet."""

import time
from contextlib import closing
from datetime import UTC, datetime, timedelta
from functools import partial

from engine.api.client import Client
from engine.api.queries import GetBoard
from engine.model.commands import Backfill, Freeze, Start, Thaw
from engine.model.limits import MAX_BACKLOG
from tests.benchmarks import delays
from tests.benchmarks._costs import (
    Remark,
    measured,
    peak_memory,
    restart,
    wait_for_success,
    wait_until_idle,
)
from tests.benchmarks.figures import cpu_percent
from tests.benchmarks.history import store_history

_JOB = 'jobs.a.run = ["true"]'
_NO_JOB = 'jobs.a.send_event = "unwanted"'  # for rows that are about the rules alone
_WAITERS = 10
_FIRST_VERIFICATION = 6  # seconds, by which an engine has begun to read its whole database


def _jobs(count):
    return "\n".join(f'jobs.j{number}.run = ["true"]' for number in range(count))


def _start_many(site, name, count, distinct=False):
    """Returns the last one's target. Distinct ones are each a piece of work of their own."""
    with closing(Client(site.folders)) as client:
        for number in range(count):
            result = client.tell(Start(name, {"N": str(number)} if distinct else {}))
    return result.target


def _worst_delay(site, work):
    """Of the starts of another jobnet, while the function `work` runs."""
    return Remark(1000 * max(delays.start_delays_during(site, work)), " ms")


def _days_until_yesterday(count):
    today = datetime.now(UTC).date()
    return {"first": today - timedelta(days=count), "last": today - timedelta(days=1)}


def queued_generations(site, size):
    site.write("probe", delays.PROBE)
    site.write("net", f"hold = true\n{_jobs(1000)}")
    site.serve()
    with measured(site, size) as cost:
        _start_many(site, "net", size)
    yield "A queued generation of 1,000 units, among {}", cost
    yield "The engine's peak memory, with those {}", peak_memory(site.engine.pid)
    yield "Such a generation at a restart, among {}", restart(site, size)

    site.stop()
    began = time.time()
    delays.start_delay(site.serve())
    first_job = Remark(float(site.lines("begun")[-1]) - began, " s", ".2f")
    yield "From a restart with those {} to another jobnet's job", first_job


def queued_with_a_deadline(site, size):
    """One has run, so that there are forecasts."""
    site.write("net", f'deadline = "20h"\n{_jobs(500)}')
    wait_for_success(site, site.serve().start("net"))
    site.tell(Start("net", hold=True))
    _start_many(site, "net", size)
    time.sleep(6)  # for the first forecast of each
    wait_until_idle(site, quiet=1)
    idle = Remark(cpu_percent(site.engine.pid, 10), "% of a core", ".2f")
    yield "Idle, with {} queued generations of 500 units and a deadline", idle


def problems(site, size):
    site.write("probe", delays.PROBE)
    site.write("net", 'jobs.a.run = ["false"]')
    store_history(site, "net", size)
    site.serve()
    time.sleep(_FIRST_VERIFICATION)
    with measured(site, size) as cost:
        assert f"the same in {size - 1} more" in site.jobnet("problems").stdout
    yield "A failure in `problems`, among {}", cost
    yield "The engine's peak memory, with those {}", peak_memory(site.engine.pid)
    listing = delays.command(site, "problems")
    yield "The worst delay to a start, while those {} are listed", _worst_delay(site, listing)


def backfill_dry_run(site, size):
    """The size is in days. Ten of these have nearly as many starts as a jobnet may queue."""
    starts_a_day = 16 * 60
    site.write("probe", delays.PROBE)
    site.write("net", f'hold = true\nschedule.cron = "* 0-15 * * *"\n{_JOB}')
    site.serve()

    def dry_run(days, code):
        span = _days_until_yesterday(days)
        dates = ["--from", span["first"], "--to", span["last"]]
        return site.jobnet("backfill", "net", *dates, "--dry-run", code=code)

    with measured(site, size * starts_a_day) as cost:
        dry_run(size, code=0)
    yield "A start in `backfill --dry-run` of every minute, over {} days", cost
    with measured(site, items=1) as cost:
        assert "the limit" in dry_run(365 * size, code=3).stderr
    yield "Refusing that over {} years", cost
    queueing = partial(site.tell, Backfill("net", **_days_until_yesterday(size)))
    yield "The worst delay to a start, while {} such days are queued", _worst_delay(site, queueing)


def backfill(site, size):
    """Each day has 100 starts."""
    site.write("net", f'schedule.cron = "0-9 0-9 * * *"\n{_NO_JOB}')
    site.serve()
    with measured(site, size) as cost:
        site.tell(Backfill("net", **_days_until_yesterday(size // 100)))
        wait_for_success(site, f"net@{size}")
    yield "A generation of a `backfill`, queued and run, among {}", cost


def awaited_generations(site, size):
    site.write("net", f'params.N = ""\n{_NO_JOB}')
    for number in range(_WAITERS):
        site.write(f"waiter{number}", 'jobs.w.wait_jobnet = "net"')
    site.serve().tell(Freeze())
    with measured(site, size) as cost:
        _start_many(site, "net", size, distinct=True)
        waiters = [site.start(f"waiter{number}") for number in range(_WAITERS)]
        assert not any(site.view(waiter).has_ended for waiter in waiters)
        site.tell(Thaw())
        for waiter in waiters:
            wait_for_success(site, waiter)
    yield "A generation that ten `wait_jobnet`s wait for, among {} of a date", cost


def flood_of_initiations(site, size):
    """The member is held, so all but its first generation queue."""
    site.write("member", f"hold = true\n{_JOB}")
    site.write("net", f'initiates = "member"\n{_NO_JOB}')
    site.serve()
    with measured(site, size) as cost:
        wait_for_success(site, _start_many(site, "net", size))
    (member,) = (row for row in site.ask(GetBoard()).jobnets if row.name == "member")
    assert member.queued == min(size - 1, MAX_BACKLOG)
    yield "A generation that initiates another, among {}", cost
    yield "The generations that those {} have queued", Remark(member.queued)


SMALL_SIZES = {
    queued_generations: 1000,
    queued_with_a_deadline: 10,
    problems: 52_560,
    backfill_dry_run: 1,
    backfill: 300,
    awaited_generations: 500,
    flood_of_initiations: 1050,
}
