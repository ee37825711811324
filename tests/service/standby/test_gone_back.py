"""A database that has lost commits is treated as a restore, and one that has only moved is not."""

import signal
import time
from contextlib import ExitStack, closing
from datetime import date

import pytest

from engine.api.queries import GetAudit, GetBoard
from engine.model.commands import Start, Thaw
from engine.model.errors import NeedsForce
from tests.harness import gate, until
from tests.postgres import Engines, Server, roles
from tests.service.crashes.troubles import stopped

FOR_A_LAUNCH = 0.7
PAY_DAY = date.today()
PAY = 'jobs.a = { once = true, run = "echo paid >> runs" }'
SLOW = f'jobs.a.run = "echo slow >> runs; {gate("go")}"'


class Replicated:
    """Two engines on a primary with a streaming replica. `east` is active."""

    def __init__(self, engines):
        self.engines = engines
        self.primary = engines.server
        self.replica = self.primary.replica()
        both = f"{self.primary.port},127.0.0.1:{self.replica.port}"
        engines.address = engines.address.replace(str(self.primary.port), both)
        engines.address += "?target_session_attrs=read-write"
        engines.settings()
        engines.write("pay", PAY)
        engines.write("slow", SLOW)

    def await_replica(self):
        ((written,),) = self.primary.sql("SELECT pg_current_wal_flush_lsn()")
        has_all = f"SELECT pg_last_wal_replay_lsn() >= '{written}'"
        until(lambda: self.replica.sql(has_all) == [(True,)], "the replica")

    def begin_to_lag(self):
        self.await_replica()
        self.replica.sql("ALTER SYSTEM SET primary_conninfo = ''")
        self.replica.sql("SELECT pg_reload_conf()")
        until(lambda: not self.primary.sql("SELECT FROM pg_stat_replication"), "the lag")

    def fail_over(self, how=signal.SIGQUIT):
        self.primary.stop(how)
        self.replica.run("pg_ctl", "promote", "-D", self.replica.data)


@pytest.fixture
def replicated(tmp_path):
    with closing(Server()) as primary, closing(Engines(tmp_path, primary.create())) as engines:
        replicated = Replicated(engines)
        with closing(replicated.replica):
            yield replicated


def pay(site):
    """For one business date, also if midnight passes."""
    return site.ended(site.tell(Start("pay", date=PAY_DAY)).target)


def is_frozen(site):
    return "by a restore" in site.ask(GetBoard(glance=True)).frozen


def all_runs(engines):
    return sorted(line for site in engines.sites.values() for line in site.lines("runs"))


def assert_payment_stays_done(engines, site):
    """No engine may have more to add, or it would freeze the estate again."""
    sites = engines.sites.values()
    states = [each.state for each in sites]
    until(lambda: all(map(is_frozen, sites)), site.engine_log)
    until(lambda: not any((state / "cache.replaced").exists() for state in states), "the merge")
    assert "restore" in " ".join(site.faults())
    site.tell(Thaw())
    with pytest.raises(NeedsForce, match="pay@1 has or may have done it"):
        pay(site)
    assert all_runs(engines).count("paid") == 1


def work_that_the_replica_misses(replicated, east):
    """A job that the replica knows as running ends, and a payment is made."""
    slow = east.start("slow")
    until(lambda: east.lines("runs"))
    replicated.begin_to_lag()
    east.touch("go")
    east.ended(slow)
    pay(east)
    until(lambda: not list((east.state / "spool").iterdir()), "the removal of the claims")


def test_a_lagging_replicas_promotion_freezes_the_estate_and_runs_nothing_again(replicated):
    east, west = replicated.engines.serve("east", "west")
    work_that_the_replica_misses(replicated, east)
    east.restart()  # which clears its record of past launches
    until(lambda: not (east.state / "launches").read_text(), "the sweep")
    with ExitStack() as slow_take_over:
        with stopped(east.engine.pid), stopped(west.engine.pid):
            replicated.fail_over()
            lock = replicated.replica.connect(replicated.engines.database)
            slow_take_over.enter_context(lock).execute("BEGIN; SELECT FROM jobnet_head FOR UPDATE")
        until(lambda: not east.history("pay"), "its cache to go back")
        time.sleep(FOR_A_LAUNCH)
    assert_payment_stays_done(replicated.engines, west)
    assert all_runs(replicated.engines) == ["paid", "slow"]


def test_it_is_frozen_though_the_only_engine_that_knows_of_the_loss_is_dead(replicated):
    east, west = replicated.engines.serve("east", "west")
    west.stop()
    work_that_the_replica_misses(replicated, east)
    east.crash()
    replicated.fail_over()
    west.serve()
    until(lambda: is_frozen(west), west.engine_log)
    (record,) = [row.record for row in west.ask(GetAudit()) if row.record.action == "restore"]
    assert "may lack east's last commits" in record.detail

    west.tell(Thaw())
    east.serve()  # it knows of a payment, of which the operator could not know
    assert_payment_stays_done(replicated.engines, west)
    assert all_runs(replicated.engines) == ["paid", "slow"]


def test_the_promotion_of_a_replica_that_has_everything_freezes_nothing(replicated):
    east, west = replicated.engines.serve("east", "west")
    slow = east.start("slow")
    until(lambda: east.lines("runs"))
    replicated.await_replica()
    replicated.fail_over(signal.SIGINT)
    east.touch("go")
    assert west.ended(slow).status == "succeeded"
    assert pay(west).status == "succeeded"
    assert roles(west) == {"east": "active", "west": "standby"}
    assert (is_frozen(west), east.faults(), west.faults()) == (False, [], [])


def test_an_emptied_database_is_filled_again_from_a_cache_and_frozen(engines):
    engines.write("pay", PAY)
    east, west = engines.serve("east", "west")
    pay(west)
    emptying = "DROP SCHEMA public CASCADE; CREATE SCHEMA public AUTHORIZATION jobnet"
    engines.server.sql(emptying, engines.database)
    assert_payment_stays_done(engines, west)
    assert east.history("pay")[0].status == "succeeded"
