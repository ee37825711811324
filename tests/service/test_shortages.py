"""The socket and the locks, when the system is out of descriptors or threads."""

import errno
import fcntl
import os
import pwd
import resource
import socket
from contextlib import ExitStack, closing

import pytest
import trio

from engine.api.protocol import Peer, state_address
from engine.api.queries import GetBoard
from engine.service import locks, server
from tests.harness import until


def test_clients_wait_while_the_engine_has_no_descriptor_left(site):
    pid = site.serve().engine.pid
    limits = resource.prlimit(pid, resource.RLIMIT_NOFILE)
    highest = max(map(int, os.listdir(f"/proc/{pid}/fd")))
    resource.prlimit(pid, resource.RLIMIT_NOFILE, (highest + 5, limits[1]))
    with ExitStack() as crowd:
        state_fd = os.open(site.state, os.O_PATH)
        crowd.callback(os.close, state_fd)
        for _ in range(highest + 10):
            crowd.enter_context(socket.socket(socket.AF_UNIX)).connect(state_address(state_fd))
        until(lambda: "clients must wait: Too many open files" in site.engine_log())
        patient = socket.socket(socket.AF_UNIX)
        patient.connect(state_address(state_fd))
        patient.sendall(b'{"version": 1, "body": {"do": "GetBoard"}}\n')
    with closing(patient), patient.makefile() as replies:
        assert f'"pid":{pid}' in replies.readline()
    assert site.ask(GetBoard()).pid == pid


def test_without_threads_the_owner_is_still_known_and_others_wait(monkeypatch):
    run_in_thread = trio.to_thread.run_sync
    failures = [RuntimeError("can't start new thread")] * 3

    async def scarce(*arguments, **options):
        if failures:
            raise failures.pop()
        return await run_in_thread(*arguments, **options)

    monkeypatch.setattr(trio.to_thread, "run_sync", scarce)
    nobody = pwd.getpwnam("nobody")

    async def identify():
        identities = server._Identities()
        owner = await identities.of(Peer(1, os.geteuid(), os.getegid()))
        assert len(failures) == 2
        guest = await identities.of(Peer(1, nobody.pw_uid, nobody.pw_gid))
        return owner.name, guest.name

    assert trio.run(identify) == (server.user_name(os.geteuid()), "nobody")


@pytest.mark.parametrize(
    ("module", "call", "number"), [(os, "open", errno.EMFILE), (fcntl, "flock", errno.ENOLCK)]
)
def test_the_locks_are_waited_for_and_then_really_held(site, monkeypatch, module, call, number):
    real = getattr(module, call)
    failures = [OSError(number, os.strerror(number))] * 3

    def scarce(*arguments, **options):
        if failures:
            raise failures.pop()
        return real(*arguments, **options)

    monkeypatch.setattr(module, call, scarce)
    with locks.hold(site.folders, transient=True):
        assert not failures
        assert not locks.is_free(site.state)
    assert locks.is_free(site.state)
