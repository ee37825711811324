"""Through a real PgBouncer in transaction mode, where each statement may get another connection."""

import os
import socket
import subprocess
from contextlib import suppress

import pytest

from engine.model.commands import Switch
from tests.harness import gate, require_program, until
from tests.postgres import PASSWORD, becomes, free_port

CONFIG = """\
[databases]
* = host=127.0.0.1 port={server.port}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = scram-sha-256
auth_file = {users}
pool_mode = transaction
default_pool_size = 2
server_round_robin = 1
server_reset_query_always = 1
"""
NET = f"""
    jobs.a.run = 'echo a >> ran; echo output; {gate("go")}'
    jobs.b = {{ after = "a", run = 'echo b >> ran' }}
"""


def listens(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False


@pytest.fixture
def pooled(engines):
    server = engines.server
    port = free_port()
    users = server.folder / "users.txt"
    users.write_text(f'"jobnet" "{PASSWORD}"\n')
    config = server.folder / "pgbouncer.ini"
    config.write_text(CONFIG.format(server=server, port=port, users=users))
    command = [require_program("pgbouncer"), "--quiet", config]
    if os.geteuid() == 0:
        command += ["--user", server.folder.owner()]
    with subprocess.Popen(command) as pooler:
        try:
            until(lambda: listens(port), "PgBouncer")
            engines.address = engines.address.replace(f":{server.port}/", f":{port}/")
            engines.settings(lease="1s")
            yield engines
        finally:
            pooler.kill()


def test_engines_found_share_and_take_over_a_state_through_a_pooler(pooled):
    pooled.write("net", NET)
    east, west = pooled.serve("east", "west")
    target = west.start("net")
    until(lambda: east.lines("ran"))
    east.tell(Switch())
    becomes(west, "active")
    east.touch("go")
    assert east.ended(target).status == "succeeded"
    assert (east.lines("ran"), west.lines("ran")) == (["a"], ["b"])
    assert west.log("net/a") == b"output\n"
    west.crash()
    becomes(east, "active")
    assert east.ended(east.start("net")).status == "succeeded"
