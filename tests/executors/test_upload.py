"""What is packed for another host."""

import os
import tarfile
from pathlib import Path

import pytest

from engine.executors.replication.listing import files_to_copy
from engine.executors.ssh.upload import _pack
from engine.plain_files import protect_database


@pytest.fixture
def state(tmp_path):
    """One that lies inside the folder."""
    state = tmp_path / "bin" / "state"
    (state / "tickets").mkdir(parents=True)
    for name in ("state.db", "state.db-shm", "tickets/other"):
        (state / name).write_text("private")
    (tmp_path / "bin" / "run.sh").write_text("true")
    protect_database(str(state / "state.db"))
    return state


def test_a_folder_is_packed_without_the_state(tmp_path, state):
    (tmp_path / "also").symlink_to(state)
    (tmp_path / "run").symlink_to("bin/run.sh")
    os.mkfifo(tmp_path / "pipe")
    with (
        _pack({".": str(tmp_path)}, state / "tickets", missing_ok=False) as packed,
        tarfile.open(fileobj=packed) as archive,
    ):
        assert archive.getnames() == [".", "./bin", "./bin/run.sh", "./run"]
        assert archive.extractfile("./run").read() == b"true"


def test_a_file_that_goes_while_its_folder_is_packed_is_passed_over(tmp_path, state, monkeypatch):
    list_folder = Path.iterdir
    monkeypatch.setattr(Path, "iterdir", lambda folder: [folder / "gone", *list_folder(folder)])
    with (
        _pack({".": str(tmp_path)}, state / "tickets", missing_ok=False) as packed,
        tarfile.open(fileobj=packed) as archive,
    ):
        assert archive.getnames() == [".", "./bin", "./bin/run.sh"]


def test_a_link_that_leads_nowhere_is_not_passed_over(tmp_path, state):
    (tmp_path / "bin" / "tool").symlink_to("nowhere")
    with pytest.raises(FileNotFoundError, match="bin/tool"):
        _pack({".": str(tmp_path)}, state / "tickets", missing_ok=False)


@pytest.mark.parametrize("make_link", [os.link, os.symlink])
def test_the_database_is_refused_under_any_name(tmp_path, state, make_link):
    make_link(state / "state.db-shm", tmp_path / "link.toml")
    for source in (tmp_path, state):
        with pytest.raises(PermissionError, match="own database"):
            _pack({".": str(source)}, state / "tickets", missing_ok=False)
    (tmp_path / "inside").symlink_to(state / "tickets")
    assert files_to_copy(tmp_path, state, []) == [str(tmp_path / "bin" / "run.sh")]
