"""A state serves only its own definitions folder, and a folder only with its own state."""

import errno
import os
import shlex
import shutil
import subprocess
from contextlib import closing

import pytest

from engine.api.client import Client
from engine.api.folders import Folders, check_owner, locate
from engine.api.queries import GetBoard
from engine.model.commands import Start
from engine.model.errors import Misuse, Refusal
from engine.service import locks
from engine.service.readings import save_readings
from tests.harness import gate, until

NET = 'jobs.a.run = "true"'


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A definitions folder, for tests that take the locks in this process."""
    for name in list(os.environ):
        if name.startswith("JOBNET_"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "xdg-state"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "xdg-config"))
    return made(tmp_path / "production")


@pytest.fixture
def state(tmp_path):
    return tmp_path / "state"


@pytest.fixture
def without_attributes(monkeypatch):
    def unsupported(*_):
        raise OSError(errno.ENOTSUP, "Operation not supported")

    monkeypatch.setattr(os, "setxattr", unsupported)


def made(folder):
    folder.mkdir(parents=True)
    return folder


def serve(definitions, state=None, transient=False):
    """Do what an engine does with its folders as it starts, and return the state."""
    folders = locate(definitions, state and str(state))
    with locks.hold(folders, transient):
        return folders.state


def point(link, target):
    subprocess.run(["ln", "-sfn", target, link], check=True)


def command_in(message):
    return shlex.split(message.rpartition("run `")[2].partition("`")[0])[1:]


# A state and its folder


def test_no_command_takes_productions_state_for_staging(site):
    site.write("net", NET)
    staging = shutil.copytree(site.folder, site.root / "staging")
    site.serve().jobnet("backup", site.root / "backup.tar.gz")

    def assert_refused(*arguments):
        message = site.jobnet("-C", staging, *arguments, code=3).stderr
        assert f"serves {site.folder}, not {staging}" in message
        return message

    assert_refused("start", "net")
    assert_refused("status")
    # The engine checks too, for clients that cannot read the state.
    with closing(Client(Folders(staging, site.state))) as client:
        with pytest.raises(Refusal, match="serves"):
            client.tell(Start("net"))
        with pytest.raises(Refusal, match="serves"):
            client.ask(GetBoard())
    site.jobnet("-C", staging, "check")
    site.jobnet("rehearse", staging / "net.toml")
    assert site.history() == []

    site.stop()
    assert_refused("history")
    assert_refused("--no-ui")
    assert_refused("restore", site.root / "backup.tar.gz")
    message = assert_refused("run", staging / "net.toml")

    site.jobnet(*command_in(message))
    site.jobnet("run", staging / "net.toml")
    assert f"serves {staging}" in site.jobnet("history", code=3).stderr


def test_a_command_with_the_state_alone_or_with_a_moved_folder_reaches_the_engine(site):
    site.write("net", NET)
    site.serve()
    del site.env["JOBNET_DIR"]
    site.jobnet("start", "net", "--wait")
    moved = site.folder.rename(site.root / "moved")
    site.jobnet("-C", moved, "stop")


def test_a_job_reaches_its_engine_after_a_deployment_but_not_for_another_folder(site):
    script = f"""{gate(site.root / "go")}
        jobnet event own
        jobnet -C "$JOBNET_DIR" event named
        if JOBNET_DIR={made(site.root / "staging")} jobnet event wrong; then exit 1; fi"""
    site.write("net", f"jobs.a.run = '''set -e; {script}'''")
    release = shutil.copytree(site.folder, site.root / "release2")
    point(site.root / "current", site.folder)
    site.serve(JOBNET_DIR=str(site.root / "current")).start("net")
    site.reaches("net/a", "running")
    point(site.root / "current", release)
    until(lambda: site.ask(GetBoard(glance=True)).folder == str(release))
    (site.root / "go").touch()
    assert site.ended("net").status == "succeeded", site.log("net/a")
    assert "serves" in site.jobnet("-C", site.folder, "status", code=3).stderr


def test_a_named_state_follows_a_link_a_swap_and_a_move_but_not_a_copy(folder, state, tmp_path):
    link = tmp_path / "current"
    point(link, folder)
    serve(link, state)
    point(link, made(tmp_path / "release2"))
    serve(link, state)
    shutil.rmtree(tmp_path / "release2")
    serve(made(tmp_path / "release2"), state)
    moved = (tmp_path / "release2").rename(tmp_path / "moved")
    serve(moved, state)
    subprocess.run(["cp", "-a", moved, tmp_path / "copy"], check=True)
    for other in (tmp_path / "copy", folder):
        with pytest.raises(Refusal, match=f"serves {moved}"):
            serve(other, state)
    assert locate(None, str(state)).definitions == moved


def test_a_new_folder_is_not_taken_for_one_that_was_deleted(folder, state, tmp_path):
    serve(folder, state)
    folder.rmdir()
    with pytest.raises(Refusal, match="serves"):
        serve(made(tmp_path / "staging"), state)


def test_folders_that_are_copied_together_belong_together(folder, tmp_path):
    serve(made(folder / "jobnets"), folder / "state")
    copy = shutil.copytree(folder, tmp_path / "copy")
    check_owner(locate(copy / "jobnets", str(copy / "state")))


def test_a_state_of_the_first_release_is_tied_by_its_first_engine(folder, state, tmp_path):
    made(state).joinpath("state.db").touch()
    made(state / "logs").joinpath("1").touch()
    serve(folder, state)
    with pytest.raises(Refusal, match="serves"):
        serve(made(tmp_path / "staging"), state)


# A folder and its state


def test_an_engine_is_refused_without_its_usual_state(site):
    file = site.write("net", NET)
    site.serve().ended(site.start("net"))
    site.stop()
    del site.env["JOBNET_STATE"]
    assert str(site.state) in site.jobnet("run", file, code=3).stderr
    message = site.jobnet("--no-ui", code=3).stderr
    assert f"is served with the state in {site.state}" in message
    assert len(site.json("history")) == 1
    site.jobnet(*command_in(message))
    assert site.json("run", file)["generation"] == 1


def test_the_usual_state_is_remembered_through_deployments_and_moves(folder, state, tmp_path):
    link = tmp_path / "current"
    point(link, folder)
    serve(link, state)
    point(link, made(tmp_path / "release2"))
    subprocess.run(["cp", "-a", folder, tmp_path / "copy"], check=True)
    assert serve(tmp_path / "copy") != state
    moved = folder.rename(tmp_path / "moved")
    for same in (link, moved, made(folder)):
        with pytest.raises(Refusal, match="is served with the state"):
            serve(same)


@pytest.mark.usefixtures("without_attributes")
def test_without_attributes_the_usual_state_is_remembered_by_path(folder, state):
    serve(folder, state)
    with pytest.raises(Refusal, match="is served with the state"):
        serve(folder)
    shutil.rmtree(state)
    with pytest.raises(Refusal, match="not there now"):
        serve(folder)
    assert not state.exists()


def test_a_run_on_a_scratch_state_or_a_named_default_state_changes_nothing(folder, state):
    default = serve(folder)
    serve(folder, state, transient=True)
    assert serve(folder) == default
    serve(folder, default)
    assert serve(folder) == default


# The state in the settings


@pytest.mark.parametrize("line", ["[ -d /tmp ]", "state=$(cat file)", 'state = "elsewhere"'])
def test_a_string_of_several_lines_is_not_read_as_keys(folder, line):
    default = locate(folder).state
    pre = f"defaults.pre = '''\n{line}\n'''\n"
    (folder / "_settings.toml").write_text(pre)
    assert locate(folder).state == default
    (folder / "_settings.toml").write_text(f'{pre}state = "var"\n')
    assert locate(folder).state == folder / "var"


@pytest.mark.parametrize(
    "content",
    [b'\xef\xbb\xbfstate = "var"\r\n', b"  'state'='var' # here", b'state = "var"\n[oops\xff'],
)
def test_the_state_is_read_however_it_is_written(folder, content):
    (folder / "_settings.toml").write_bytes(content)
    assert locate(folder).state == folder / "var"


@pytest.mark.parametrize(
    "content",
    [None, b"", b'oops\nstate = "var"', b'state = "va', b"state = 5", "state = 1".encode("utf-16")],
)
def test_settings_that_go_missing_or_bad_lead_to_no_other_state(folder, content):
    settings = folder / "_settings.toml"
    settings.write_text('state = "var"')
    serve(folder, transient=True)
    settings.unlink()
    if content is not None:
        settings.write_bytes(content)
    assert serve(folder) == folder / "var"


def test_settings_may_follow_a_moved_state_but_not_leave_it_for_a_fresh_one(folder):
    settings = folder / "_settings.toml"
    settings.write_text('state = "var"')
    serve(folder)
    settings.write_text('state = "other"')
    assert locate(folder).state == folder / "var"
    with pytest.raises(Refusal, match="is served with the state"):
        serve(folder)
    (folder / "var").rename(folder / "other")
    assert serve(folder) == folder / "other"


def test_settings_that_were_never_good_are_refused_only_if_they_may_name_a_state(folder):
    settings = folder / "_settings.toml"
    settings.write_text('oops\nstate = "var"')
    with pytest.raises(Refusal, match=r"_settings\.toml.*line 1"):
        locate(folder)
    settings.write_text("oops")
    default = serve(folder)
    settings.write_text("oops\ndefaults.pre = '''\nstate=1\n'''")
    assert locate(folder).state == default


# A folder with other uses


@pytest.mark.parametrize("name", ["notes.txt", "logs/1/app.log", "spool/mail", "probe", "link"])
@pytest.mark.parametrize("mode", [0o700, 0o755])
def test_a_folder_that_holds_other_things_is_no_state(folder, state, name, mode):
    file = state / name
    file.parent.mkdir(parents=True)
    file.write_text("mine")
    state.chmod(mode)
    before = sorted(state.rglob("*"))
    with pytest.raises(Misuse, match="has other uses"):
        serve(folder, state)
    assert sorted(state.rglob("*")) == before
    assert file.read_text() == "mine"
    assert state.stat().st_mode & 0o777 == mode


def test_a_large_state_is_still_one_when_its_lock_file_has_been_cleaned_away(site):
    site.write("net", 'jobs.a.run = "true"')
    site.serve().stop()
    save_readings(site.state, "", {})
    (site.state / "engine.lock").unlink()
    assert site.serve().ended(site.start("net")).status == "succeeded"


def test_a_new_file_system_is_a_state_and_a_backup_in_it_is_no_hindrance(folder, state):
    made(state / "lost+found")
    serve(folder, state)
    (state / "backup.tar.gz").write_text("mine")
    serve(folder, state)
