"""Engines without their database: they answer, kill and tell, start nothing, and then go on."""

import os
import signal
import socket
import struct
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress

import pytest

from engine.api.queries import GetAudit, GetBoard, GetHistory
from engine.model.commands import Kill, Start
from engine.model.errors import Refusal
from tests.harness import gate, is_alive, until
from tests.postgres import Engines, Server, becomes

NET = f"""
    jobs.a.run = 'echo a >> ran; {gate("go")}; echo a-ends >> ran'
    jobs.b = {{ after = "a", run = 'echo b >> ran' }}
"""
DOOMED = """
    jobs.a.run = 'echo $$ > pid; exec sleep 600'
    jobs.b = { recovers = "a", run = 'echo recovery >> ran' }
"""
ASKS_FOR_A_PASSWORD = b"R" + struct.pack("!II", 8, 3)
NOTIFY = "notify = { on = ['error'], run = 'echo \"$JOBNET_REASON\" >> told' }\n"


@contextmanager
def shut_down(server):
    server.stop()
    yield
    server.start()


@contextmanager
def frozen(server):
    """Its connections stay open, and nothing answers on them."""
    first = server.process.pid
    os.kill(first, signal.SIGSTOP)
    with open(f"/proc/{first}/task/{first}/children") as listing:
        children = [int(pid) for pid in listing.read().split()]
    try:
        signal_all(children, signal.SIGSTOP)
        yield
    finally:
        signal_all([*children, first], signal.SIGCONT)


def signal_all(pids, number):
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, number)


@pytest.fixture
def engines(tmp_path):
    """With a server of their own."""
    with closing(Server()) as server, closing(Engines(tmp_path, server.create())) as engines:
        yield engines


def all_lines(engines, name):
    return [line for site in engines.sites.values() for line in site.lines(name)]


@pytest.mark.parametrize("outage", [shut_down, frozen])
def test_an_outage_stops_only_what_needs_a_commit(engines, outage):
    engines.settings(NOTIFY, lease="1s")
    engines.write("net", NET)
    engines.write("doomed", DOOMED)
    east, west = engines.serve("east", "west")
    targets = [west.start("net"), west.start("doomed")]
    (pid,) = until(lambda: east.lines("pid"))
    until(lambda: east.lines("ran"))

    with outage(engines.server):
        assert "only this machine's jobs" in east.tell(Kill(target="doomed")).warning
        until(lambda: not is_alive(pid), "the kill")
        with pytest.raises(Refusal, match="its jobs are on another machine"):
            west.tell(Kill(target="net"))
        with pytest.raises(Refusal, match=r"as far as this engine knows, .*cannot use the"):
            west.tell(Kill(target="net@2"))
        east.touch("go")
        until(lambda: "a-ends" in east.lines("ran"))
        assert "cannot use the database" in west.jobnet("health", code=1).stdout
        assert "doomed" in east.jobnet("status", code=None).stdout
        for site in (east, west):
            assert any("cannot use the database" in fault for fault in site.faults())
            assert len(site.ask(GetBoard()).jobnets) == len(site.ask(GetHistory())) == 2
            with pytest.raises(Refusal, match="cannot use the database"):
                site.tell(Start("net"))
        until(lambda: east.lines("told"), "the notice")

        east.restart()  # the kill must outlast this too
        assert any("cannot use the database" in fault for fault in east.faults())
        assert all_lines(engines, "ran") == ["a", "a-ends"]

    assert [west.ended(target).status for target in targets] == ["succeeded", "killed"]
    assert all_lines(engines, "ran") == ["a", "a-ends", "b"]
    actions = [row.record.action for row in west.ask(GetAudit())]
    assert (actions.count("start"), actions.count("kill")) == (2, 1)
    assert sum("cannot use the database" in line for line in all_lines(engines, "told")) == 1
    until(lambda: east.faults() == west.faults() == [], lambda: east.faults() + west.faults())


def go_down_in_a_login(listener):
    """A server that has taken the password, and is gone before it has said a word on it."""
    with listener:
        link, _ = listener.accept()
    with link:
        while len(link.recv(1024)) == 8:  # so short is a request for encryption
            link.sendall(b"N")
        link.sendall(ASKS_FOR_A_PASSWORD)
        link.recv(1024)


def test_an_engine_waits_for_a_database_that_goes_down_as_it_logs_in(engines):
    (east,) = engines.serve("east")
    east.stop()
    with shut_down(engines.server), ThreadPoolExecutor() as threads:
        listener = socket.create_server(("127.0.0.1", engines.server.port))
        listener.settimeout(30)
        login = threads.submit(go_down_in_a_login, listener)
        east.serve()
        login.result()
    becomes(east, "active")
