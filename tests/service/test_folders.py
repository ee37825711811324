"""One engine a folder, and which state belongs to it."""

import os
import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest

from engine.api.queries import GetBoard
from engine.model.commands import Reload
from engine.model.errors import Refusal
from engine.monitors.agent import mounts
from engine.service import state_guard
from tests.harness import Site, gate, until


@pytest.fixture
def unnamed(site):
    """With the default state folder."""
    site.write("net", 'jobs.a.run = "true"')
    del site.env["JOBNET_STATE"], site.env["JOBNET_DIR"]
    return site


def next_number(site, folder):
    return site.json("run", folder / "net.toml")["generation"]


def test_state_follows_a_link_a_move_and_a_replacement_but_not_a_copy(unnamed):
    root = unnamed.root
    folder = unnamed.folder
    assert next_number(unnamed, folder) == 1
    (root / "link").symlink_to(folder)
    assert next_number(unnamed, root / "link") == 2
    subprocess.run(["cp", "-a", folder, root / "copy"], check=True)
    assert next_number(unnamed, root / "copy") == 1
    folder.rename(root / "moved")
    assert next_number(unnamed, root / "moved") == 3
    shutil.rmtree(root / "moved")
    (root / "moved").mkdir()
    shutil.copyfile(root / "copy/net.toml", root / "moved/net.toml")
    assert next_number(unnamed, root / "moved") == 4
    assert os.listdir(root / "moved") == ["net.toml"]


def test_the_state_in_the_settings_holds_even_when_they_have_a_mistake(unnamed):
    unnamed.write("_settings", 'state = "var/state"')
    assert next_number(unnamed, unnamed.folder) == 1
    unnamed.write("_settings", 'state = "var/state"\n[oops')
    assert len(unnamed.json("-C", unnamed.folder, "history")) == 1
    assert (unnamed.folder / "var/state").stat().st_mode & 0o777 == 0o700


def test_a_second_engine_is_refused_for_the_same_folder_or_the_same_state(site):
    file = site.write("net", 'jobs.a.run = "true"')
    site.serve()
    (other := site.root / "other").mkdir()
    shutil.copy(file, other)
    for arguments in ([], ["--state", site.root / "state2"], ["-C", other]):
        assert f"pid {site.engine.pid}" in site.jobnet(*arguments, "--no-ui", code=3).stderr
    assert (
        "already serving"
        in site.jobnet("run", file, "--state", site.root / "state2", code=3).stderr
    )
    assert f"serves {site.folder}" in site.jobnet("run", other / "net.toml", code=3).stderr


def test_a_folder_that_is_swapped_for_another_is_served_and_locked_in_its_place(site):
    site.write("net", 'jobs.a.run = "echo old"')
    site.serve().folder.rename(site.root / "old")
    site.write("net", 'jobs.a.run = "echo new"')
    until(lambda: site.ask(GetBoard(glance=True)) and "are now those in" in site.engine_log())
    site.tell(Reload())  # while the engine starts over
    assert site.log(site.ended(site.start("net")).target("a")) == b"new\n"
    site.jobnet("--state", site.root / "state2", "--no-ui", code=3)


def test_a_job_that_runs_another_folder_does_not_use_its_own_engines_state(site):
    inner = Site(site.root / "other").write("inner", 'jobs.a.run = "true"')
    site.write("net", f'jobs.a.run = ["jobnet", "run", "{inner}"]')
    assert site.serve().ended(site.start("net")).status == "succeeded", site.log("net/a")


def test_a_state_path_may_be_longer_than_a_sockets(tmp_path):
    with closing(Site(tmp_path, state=tmp_path / ("deep " * 40) / "state?#")) as site:
        site.write("net", 'jobs.a.run = "true"')
        site.serve().jobnet("start", "net", "--wait")
        site.stop()
        assert len(site.json("history")) == 1


def test_state_from_a_newer_release_or_a_damaged_one_is_refused_and_left_alone(site):
    site.jobnet("run", site.write("net", 'jobs.a.run = "true"'))
    with closing(sqlite3.connect(site.state / "state.db")) as connection:
        connection.execute("PRAGMA user_version = 999")
    for cause in ("newer release", "not a database"):
        before = (site.state / "state.db").read_bytes()
        assert all(
            cause in site.jobnet(argument, code=3).stderr for argument in ("--no-ui", "history")
        )
        assert (site.state / "state.db").read_bytes() == before
        (site.state / "state.db").write_bytes(b"garbage" * 1000)


def test_state_on_a_network_file_system_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(mounts, "is_network_type", lambda name: name == "proc")
    assert mounts.is_on_network(tmp_path / "../../../../../../proc")
    assert not mounts.is_on_network(tmp_path)
    monkeypatch.setattr(mounts, "network_devices", lambda: {tmp_path.stat().st_dev})
    with pytest.raises(Refusal, match="network file system"):
        state_guard.open_store(tmp_path)


def test_an_engine_whose_standard_error_nobody_reads_goes_on(site):
    site.write("net", "".join(f'jobs.{"n" * 190}{n}.run = ["true"]\n' for n in range(300)))
    site.spawn("--no-ui", stderr=subprocess.PIPE)
    assert site.ended(until(lambda: site.start("net"))).status == "succeeded"


@pytest.mark.parametrize("live", [True, False])
def test_a_link_that_is_pointed_at_a_new_release_keeps_its_state_and_its_one_engine(unnamed, live):
    site = unnamed
    link = site.root / "current"

    def deploy(release):
        (site.root / release).mkdir(exist_ok=True)
        (site.root / release / "net.toml").write_text(f'jobs.a.run = "echo {release}"')
        subprocess.run(["ln", "-sfn", release, link], check=True)

    deploy("r1")
    site.env["JOBNET_DIR"] = str(link)
    if live:
        site.spawn("--no-ui", stderr=subprocess.DEVNULL)
        until(lambda: site.jobnet("health", code=None).returncode == 0)
    for number, release in enumerate(("r1", "r2", "r1"), 1):
        deploy(release)
        if live:
            if number == 2:
                site.jobnet("--no-ui", code=3)
            site.jobnet("reload")
        assert next_number(site, link) == number
        assert site.jobnet("log", "net").stdout == f"{release}\n"


def test_an_engine_with_another_state_is_named(site):
    site.serve()
    assert (
        f"(pid {site.engine.pid}) has another state"
        in site.jobnet("stop", "--state", "other", code=3).stderr
    )


def test_a_generation_keeps_its_folder_when_the_link_is_pointed_at_a_new_release(site):
    link = site.root / "current"
    for release in ("r1", "r2"):
        (site.root / release).mkdir()
        (site.root / release / "net.toml").write_text(
            f"""
            jobs.a.run = "echo {release} > made; {gate(site.root / "go")}"
            jobs.there = {{ after = "a", wait_file = {{ path = "made", settle = "0s" }} }}
            jobs.b = {{ after = "there", run = 'cat made "$JOBNET_DIR/made"; jobnet event done' }}
            """
        )
    link.symlink_to("r1")
    site.env["JOBNET_DIR"] = str(link)
    site.serve().start("net")
    until((link / "made").exists)
    subprocess.run(["ln", "-sfn", "r2", link], check=True)
    site.tell(Reload())
    assert "are now those in" in site.engine_log()
    (site.root / "go").touch()
    assert site.ended("net@1").status == "succeeded", site.log("net@1/b")
    assert site.log("net@1/b").startswith(b"r1\nr1\n")
    assert site.log(site.ended(site.start("net")).target("b")).startswith(b"r2\nr2\n")
