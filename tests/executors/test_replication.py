"""Which files a copy gets, and how members that share a home take turns."""

import json
import os
import tarfile

import pytest

from engine.executors.agent import replica
from engine.executors.replication.listing import files_to_copy
from engine.model.events import PathSpec

ORDINARY = {"bin/run.sh", "closed.csv", "flag", "made.csv"}
USES_ORDINARY_FILES = """
closed_file = "closed.csv"
jobs.secrets_rotation = { run = "bin/run.sh", require_file = "made.csv" }
"""


def copied(folder, known=()):
    paths = files_to_copy(folder, folder / "state", known)
    return {os.path.relpath(path, folder) for path in paths if not path.endswith(".toml")}


@pytest.fixture
def folder(tmp_path):
    for name in (*ORDINARY, "keys/my key", "state/state.db", ".git/config"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "alias").symlink_to("keys/my key")
    (tmp_path / "second name").hardlink_to(tmp_path / "keys/my key")
    (tmp_path / "other.toml").write_text(USES_ORDINARY_FILES + 'jobs.j.judge.file = "flag"')
    (tmp_path / "broken.toml").write_text(USES_ORDINARY_FILES + "[")
    return tmp_path


@pytest.mark.parametrize(
    ("file", "text", "encoding"),
    [
        ("_settings.toml", 'templates.unused.secrets.P.file = "keys/my key"', "utf-8"),
        ("_settings.toml", 'hosts.a.ssh_options = ["-i", "keys/my key"]', "utf-8"),
        ("a.toml", 'jobs.a = { run = true ", secrets.P = { file = "keys/my key" } }', "utf-8"),
        ("a.toml", "[jobs.a.secrets.P]\r\nfile = 'keys/my key'\r\n", "utf-8-sig"),
        ("a.toml", 'jobs.a.secrets.P.file = "keys/my key"', "utf-16"),
        ("a.toml", 'jobs.a.secret.P = "keys/my key"', "utf-8"),
        ("a.toml", 'jobs.a.secrets.P.file = "keys/${SITE}"', "utf-8"),
        ("a.toml", 'jobs.a.wait_mail.password_file = "${JOBNET_DIR}/keys/my key"', "utf-8"),
        ("keys/part.toml", 'jobs.a.secrets.P.file = "my key"', "utf-8"),
    ],
)
def test_a_file_that_anything_names_as_a_secret_is_left_out(folder, file, text, encoding):
    assert copied(folder) == ORDINARY | {"keys/my key", "alias", "second name"}
    (folder / file).write_text(text, encoding)
    assert copied(folder) == ORDINARY


def test_so_is_one_that_only_a_stored_definition_names(folder):
    assert copied(folder, [PathSpec("my key", "keys")]) == ORDINARY


def inspect(copy, member, engine="old"):
    return replica.inspect(str(copy), [], engine, f"upload-{member}-")


def upload(copy, member, source):
    archive = copy / f"upload-{member}-1.tar"
    with tarfile.open(archive, "w") as members:
        members.add(source, "jobnets/a.toml")
    return str(archive)


def test_members_with_one_home_neither_remove_nor_overtake_each_others_updates(tmp_path):
    copy = tmp_path / "copy"
    source = tmp_path / "a.toml"
    source.write_text("text")
    wanted = {"files": {"jobnets/a.toml": [1]}, "generations": 1, "engine": "old", "serial": 1}

    seen_by_a = inspect(copy, "a")["manifest"]
    archive_of_a = upload(copy, "a", source)
    seen_by_b = inspect(copy, "b")["manifest"]
    archive_of_b = upload(copy, "b", source)
    assert replica.update(str(copy), archive_of_a, seen_by_a, wanted)
    assert not replica.update(str(copy), archive_of_b, seen_by_b, wanted)
    assert inspect(copy, "b")["held"] == wanted["files"] and not list(copy.glob("upload-*"))

    replica.note_serving(str(copy / "jobnets"), "new")
    note = json.loads((copy / ".served").read_text())
    (copy / ".served").write_text(json.dumps(note | {"boot": "another member's"}))
    assert inspect(copy, "a", engine="new") is None
    with pytest.raises(OSError, match="another engine has taken over"):
        inspect(copy, "a")
