"""Other Unix users, and clients that misbehave."""

import json
import os
import pwd
import shutil
import socket
import tempfile
import traceback
from contextlib import closing, suppress
from pathlib import Path

import pytest

from engine.api.client import Client
from engine.api.past_queries import GetChanges, SearchLogs
from engine.api.protocol import state_address
from engine.api.queries import GetBoard, GetLog
from engine.model.commands import Approve, Start
from engine.model.errors import JobnetError
from engine.service import locks
from tests.harness import JOBNET, Site, require_namespaces, require_root


@pytest.fixture
def shared():
    """A site whose folder other users can enter."""
    require_root()
    root = Path(tempfile.mkdtemp(prefix="jobnet-access-"))
    root.chmod(0o755)
    with closing(Site(root)) as site:
        yield site
    shutil.rmtree(root)


def as_user(name, work):
    """Return the result or the refusal. It forks, since that user may not reach this Python."""
    user = pwd.getpwnam(name)
    reader, writer = os.pipe()
    pid = os.fork()
    if pid == 0:
        try:
            os.setgroups([])
            os.setgid(user.pw_gid)
            os.setuid(user.pw_uid)
            os.write(writer, str(work()).encode())
        except (JobnetError, OSError) as error:
            os.write(writer, f"refused: {error}".encode())
        except BaseException:
            os.write(writer, traceback.format_exc().encode())
        finally:
            os._exit(0)
    os.close(writer)
    with open(reader) as answer:
        text = answer.read()
    os.waitpid(pid, 0)
    return text


def test_access_is_enforced_by_the_engine_and_the_audit_names_the_real_user(shared):
    shared.write(
        "net", 'jobs.a.run = "echo hello"\njobs.ok.approval = { message = "Go?", by = "@daemon" }'
    )
    shared.serve().start("net")
    shared.reaches("net/a", "succeeded")

    def look():
        return shared.ask(GetLog("net/a")).data

    assert "not under [access] read" in as_user("nobody", look)
    shared.define("_settings", 'access = { read = "nobody", operate = "@daemon" }')
    assert as_user("nobody", look) == as_user("daemon", look) == "b'hello\\n'"
    assert "text='hello'" in as_user("nobody", lambda: shared.ask(SearchLogs("hel+o")))
    assert "not under [access] operate" in as_user("nobody", lambda: shared.tell(Start("net")))
    assert "Permission denied" in as_user("daemon", (shared.state / "state.db").read_bytes)
    assert "only @daemon" in shared.jobnet("approve", "net/ok", code=3).stderr
    as_user("daemon", lambda: shared.tell(Approve(target="net/ok")))
    assert shared.json("audit")[-1].items() >= {"user": "daemon", "action": "approve"}.items()
    assert all(not path.stat().st_mode & 0o077 for path in (shared.state, *shared.state.rglob("*")))


def test_changes_are_shown_to_readers_alone_and_without_secrets_that_they_cannot_open(shared):
    shared.write("db.key", "hunter2-db").chmod(0o600)
    shared.write("_settings", 'access.read = "nobody"')
    shared.write("net", 'jobs.a.run = "load hunter2-db"').chmod(0o600)
    shared.serve()
    shared.define("net", 'jobs.a = { run = "load $KEY", secrets.KEY.file = "db.key" }').chmod(0o600)

    def changes():
        return shared.ask(GetChanges(jobnet="net"))

    shown = as_user("nobody", changes)
    assert "load ***" in shown and "hunter2" not in shown
    assert "not under [access] read" in as_user("daemon", changes)


def test_a_folder_of_another_user_is_served_only_with_a_state_named_outright(shared):
    def hold(named):
        with locks.hold(shared.folders._replace(state_is_named=named), transient=True):
            return "served"

    shared.state.mkdir()
    shutil.chown(shared.state, "nobody")
    assert "name a state folder" in as_user("nobody", lambda: hold(False))
    assert as_user("nobody", lambda: hold(True)) == "served"
    assert "belongs to another user" in shared.jobnet("--no-ui", code=3).stderr


def test_a_job_runs_as_its_user_in_a_clean_environment_and_is_adopted(shared):
    script = (
        'id -un >/dev/stderr; echo "$HOME ${ENGINES:-clean}"; sleep 1; echo V=1 >> "$JOBNET_OUTPUT"'
    )
    shared.write(
        "net",
        f"""
        jobs.a = {{ user = "daemon", run = '{script}', sets = ["V"] }}
        jobs.b = {{ run = 'echo "$V"', after = "a" }}
        jobs.c = {{ user = "no-such-user", run = "true" }}
        """,
    )
    shared.serve(ENGINES="own").start("net")
    shared.restart(ENGINES="own").ended("net")
    assert shared.log("net/a") == f"daemon\n{pwd.getpwnam('daemon').pw_dir} clean\n".encode()
    assert (shared.log("net/b"), shared.view("net/c").reason) == (
        b"1\n",
        'there is no user "no-such-user"',
    )


@pytest.mark.parametrize("what", ["file", "folder", "owner", "include", "settings"])
def test_a_root_engine_refuses_definitions_that_others_can_write(shared, what):
    file = shared.write("net", 'jobs.i.include = "lib/x.toml"')
    part = shared.write("lib/x.toml", 'jobs.a.run = ":"')
    paths = {
        "file": file,
        "folder": shared.folder,
        "include": part,
        "settings": shared.write("_settings", ""),
    }
    if what == "owner":
        shutil.chown(file, "nobody")
    else:
        paths[what].chmod(0o777)
    assert "others can write" in shared.jobnet("run", file, code=2).stderr


def test_a_root_engine_serves_a_read_only_mount_whatever_its_modes_are(site):
    require_namespaces()
    site.write("net", 'jobs.a.run = "true"').chmod(0o777)
    site.folder.chmod(0o777)
    read_only = 'mount --bind -o ro "$JOBNET_DIR" "$JOBNET_DIR" && exec "$@"'
    site.command = ["unshare", "--mount", "sh", "-c", read_only, "sh", JOBNET]
    assert site.serve().ended(site.start("net")).status == "succeeded"
    assert not site.faults()


def dial(site):
    link = socket.socket(socket.AF_UNIX)
    folder = os.open(site.state, os.O_PATH)
    link.connect(state_address(folder))
    os.close(folder)
    return link


def test_a_client_that_misbehaves_harms_no_other(site):
    site.write("net", 'jobs.a.run = "head -c 3000000 /dev/zero"')
    site.serve().ended(site.start("net"))
    bodies = [
        '{"do": "kill"}',
        '{"do": "GetLog", "target": "net/a", "offset": 1e99}',
        '{"do": "what"}',
        "[" * 100_000,
    ]
    lines = [
        b"\xff\x00",
        b"{}",
        b'{"version": 99}',
        *(f'{{"version": 1, "body": {x}}}'.encode() for x in bodies),
    ]
    with dial(site) as rude, dial(site) as deaf, dial(site) as endless, dial(site) as silent:
        replies = rude.makefile("rb")
        for line in lines:
            rude.sendall(line + b"\n")
            assert json.loads(replies.readline())["exit_code"] == 2
        deaf.sendall(b'{"version": 1, "body": {"do": "GetLog", "target": "net/a"}}\n' * 100)
        silent.sendall(b'{"version"')
        with suppress(OSError):
            endless.sendall(bytes(5 * 2**20))
        assert b"too large" in endless.recv(200)
        assert site.ended(site.start("net")).status == "succeeded"
        assert Client(site.folders).ask(GetBoard()).pid == site.engine.pid
