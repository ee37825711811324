"""Staging beside production: each profile has a state and an engine of its own."""

import json

import pytest

from console.cli import consent
from engine.api.folders import check_not_of_a_profile, locate
from engine.api.protocol import VERSION, Request
from engine.api.queries import GetBoard
from engine.executors.agent import neighbour
from engine.model.codec import encode
from engine.model.errors import Misuse, Refusal
from engine.service import locks
from tests.harness import Site, until
from tests.terminal import Terminal

NET = """
    [jobs.a]
    cwd = "${OUT}"
    secrets.KEY.file = "${OUT}/key"
    run = 'echo "$JOBNET_PROFILE $KEY" >> ran; jobnet status --json > status'
"""


def write_folder(site):
    site.write("_settings", 'params.OUT = "live"')
    site.write("_settings.staging.toml", 'params.OUT = "test"')
    site.write("net", NET)
    for name in ("live", "test"):
        site.write(f"{name}/key.new", f"{name}-key").rename(site.folder / name / "key")


@pytest.fixture
def staging(site):
    """A second state for the same folder."""
    write_folder(site)
    other = Site(site.root, state=site.root / "staging")
    yield other
    other.close()


@pytest.fixture
def here(site, monkeypatch):
    """Locates the site's folder in this process, with no variable set."""
    write_folder(site)
    monkeypatch.setenv("XDG_STATE_HOME", site.env["XDG_STATE_HOME"])
    for name in ("DIR", "STATE", "PROFILE", "GENERATION"):
        monkeypatch.delenv(f"JOBNET_{name}", raising=False)
    return lambda **options: locate(site.folder, **options)


def serve_once(folders, transient=False):
    with locks.hold(folders, transient):
        (folders.state / "state.db").touch()
    return folders


def test_two_engines_serve_one_folder_and_a_state_keeps_its_profile(site, staging):
    site.serve()
    staging.serve(JOBNET_PROFILE="staging")
    for each in (site, staging):
        each.reaches(each.start("net"), "succeeded")
    assert (site.lines("live/ran"), site.lines("test/ran")) == ([" live-key"], ["staging test-key"])
    assert json.loads((site.folder / "test/status").read_text())["profile"] == "staging"
    refused = site.jobnet("--profile", "staging", "start", "net", code=3)
    assert "has no profile, and cannot be used with the profile staging" in refused.stderr

    request = encode(Request(VERSION, GetBoard()))  # as another host's `send_event` comes
    assert '"profile":"staging"' in neighbour.tell(str(site.folder), request, "staging")["reply"]

    site.write("_settings.staging.toml", 'params.OUT = "test"\ntriggers = false')
    until(lambda: not staging.ask(GetBoard()).triggers)
    assert site.ask(GetBoard()).triggers

    (site.folder / "_settings.staging.toml").unlink()
    staging.restart()  # with no profile named
    site.write("other", NET)
    staging.reaches(staging.start("other"), "succeeded")
    assert site.lines("test/ran") == ["staging test-key"] * 2
    assert "_settings.staging.toml: it is missing" in staging.jobnet("check", code=2).stderr

    staging.jobnet("backup", "staging.tgz")
    site.stop()
    assert "it has the profile staging" in site.jobnet("restore", "staging.tgz", code=3).stderr


def test_commands_on_files_read_the_profile_that_is_named(site):
    write_folder(site)
    site.write("_settings.broken.toml", "\nmax_jobs = 0")
    assert 'no profile "nope"' in site.jobnet("check", "--profile", "nope", code=2).stderr
    broken = site.jobnet("check", site.folder / "_settings.broken.toml", code=2)
    assert "_settings.broken.toml:2:" in broken.stderr
    unit = site.jobnet("systemd-unit", "--profile", "staging").stdout
    assert "jobnet-staging.service" in unit and "--profile staging --no-ui" in unit


def test_each_profile_has_its_own_default_state_and_its_own_lock(site, here):
    production = serve_once(here())
    staging = serve_once(here(profile="staging"))
    assert production.state != staging.state
    assert (here().state, here(profile="staging").state) == (production.state, staging.state)
    assert here(state=str(staging.state)).profile == "staging"
    with locks.hold(staging, transient=True):
        assert locks.is_free(site.folder) and locks.is_free(site.folder, "other")
        with pytest.raises(locks.Busy, match=r"`jobnet -C .* --profile staging stop`"):
            serve_once(here(profile="staging", state=str(site.root / "second")), transient=True)
    with pytest.raises(Refusal, match="add --profile staging"):
        check_not_of_a_profile(str(staging.state), production)


def test_the_state_of_the_settings_is_not_that_of_a_profile(site, here):
    site.write("_settings", 'state = "../live-state"')
    assert here(profile="staging").state != here().state == site.root / "live-state"
    site.write("_settings.staging.toml", 'state = "../test-state"')
    assert here(profile="staging").state == site.root / "test-state"


def test_a_forgotten_profile_leads_to_no_fresh_state(site, here):
    serve_once(here(profile="staging"), transient=True)
    assert here().profile == ""  # a trial with `jobnet run` binds nobody
    staging = serve_once(here(profile="staging"))
    assert (here().state, here().profile) == (staging.state, "staging")
    with pytest.raises(Refusal, match="name it with --profile"):
        serve_once(here())
    site.write("_settings.live.toml", "")
    serve_once(here(profile="live"))
    with pytest.raises(Refusal, match="under the profiles live, staging"):
        here()
    without = serve_once(here(profile=""))
    assert (here().state, here().profile) == (without.state, "")


def test_a_mistyped_profile_makes_no_state(here):
    folders = here(profile="stagin")
    with pytest.raises(Misuse, match='did you mean "staging"'):
        serve_once(folders)
    assert not folders.state.exists()


def test_bind_gives_a_state_another_profile(site, here):
    state = str(serve_once(here(state=str(site.state))).state)
    locks.bind(here(state=state, profile="staging"))
    assert (here().state, here().profile) == (site.state, "staging")
    with pytest.raises(Refusal, match="--profile '' bind"):
        serve_once(here(state=state, profile=""))
    locks.bind(here(state=state, profile=""))
    assert (here().state, here().profile) == (site.state, "")
    assert here(profile="staging").state != site.state


def test_a_jobs_profile_is_only_for_its_own_engine(site, here, monkeypatch):
    production = serve_once(here())
    staging = serve_once(here(profile="staging"))
    variables = {"DIR": site.folder, "STATE": staging.state, "PROFILE": "staging", "GENERATION": 1}
    for name, value in variables.items():
        monkeypatch.setenv(f"JOBNET_{name}", str(value))
    assert here().state == staging.state
    assert here(profile="").state == production.state
    assert here(profile="").arguments()[-2:] == ["--profile", ""]  # as for a detached engine
    assert here(state=str(production.state)).profile == locate(site.root).profile == ""


def test_the_console_asks_nothing_before_a_first_engine_without_triggers(site, here, capsys):
    site.write("_settings.staging.toml", "triggers = false")
    site.write("net", 'schedule.at = "03:00"\njobs.a.run = "true"')
    folders = here(profile="staging")
    files = consent.files_never_served(folders)
    assert files.jobnets["net"].timing.schedules
    assert consent.ask_before_starting(folders, files) == consent.Consent()
    assert capsys.readouterr().out == ""


def test_a_hang_up_hands_the_engine_over_under_its_profile(staging):
    with Terminal.of(staging, "--profile", "staging") as console:
        console.wait_for("net")
        console.hang_up()
        console.exit_code()
        until(lambda: staging.ask(GetBoard()).pid != console.process.pid)
    assert staging.ask(GetBoard()).profile == "staging"
