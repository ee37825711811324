"""How the command and its engines are started: imports, log levels, and the systemd unit."""

import subprocess
import sys

import pytest

from engine.api.queries import GetBoard
from tests.harness import JOBNET, REPOSITORY, require_program, until
from tests.terminal import Terminal

SLOW_IMPORTS = {"trio", "pydantic", "textual", "rich", "sqlite3", "tomllib", "engine.core"}


@pytest.fixture
def library(site):
    """A folder with modules of a user's own, whose names jobnet has too."""
    folder = site.root / "lib"
    folder.mkdir()
    for name in ("engine", "console", "click", "msgspec", "trio"):
        (folder / f"{name}.py").write_text("raise SystemExit('imported the wrong module')")
    return folder


def test_the_command_ignores_pythonpath_and_jobs_inherit_it(site, library):
    site.env["PYTHONPATH"] = f"{library}::{REPOSITORY}"
    file = site.write("net", """jobs.a.run = 'jobnet status >/dev/null && echo "$PYTHONPATH"'""")
    site.jobnet("run", file, cwd=library)
    assert site.jobnet("log", "net").stdout == site.env["PYTHONPATH"] + "\n"


def test_a_detached_engine_ignores_pythonpath_and_keeps_the_log_level(site, library):
    site.env["PYTHONPATH"] = str(library)
    site.write("net", """jobs.a.run = 'echo "$PYTHONPATH"'""")
    with Terminal.of(site, "--log-level", "error") as terminal:
        terminal.wait_for("NAME")
        hosted = site.ask(GetBoard(glance=True)).pid
        terminal.hang_up()
        until(lambda: site.ask(GetBoard(glance=True)).pid != hosted)
    site.ended(site.start("net"))
    assert site.log("net/a") == f"{library}\n".encode()
    site.jobnet("stop")
    assert (site.state / "engine.log").read_text() == ""


def test_a_hosted_engine_logs_only_trouble_unless_it_is_asked(site):
    file = site.write("net", 'jobs.a.run = "true"')
    site.jobnet("run", file)
    assert (site.state / "engine.log").read_text() == ""
    done = site.jobnet("run", file, "--log-level", "INFO")
    assert f"serving {site.folder}" in (site.state / "engine.log").read_text()
    assert done.stderr == ""


def test_status_imports_nothing_slow(site):
    site.serve()
    site.env.pop("COVERAGE_PROCESS_CONFIG", None)  # coverage.py has imports of its own
    command = [sys.executable, "-X", "importtime", JOBNET, "status"]
    report = subprocess.run(command, env=site.env, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in report.stderr.splitlines()}
    assert "msgspec" in imported
    assert not imported & SLOW_IMPORTS


def test_systemd_accepts_the_unit_and_it_waits_for_the_network_and_for_users(site):
    unit = site.root / "jobnet.service"
    unit.write_text(site.jobnet("--state", 'a "b" 5% $c', "systemd-unit").stdout)
    keys = dict(line.split("=", 1) for line in unit.read_text().splitlines() if "=" in line)
    assert keys["Wants"] == "network-online.target"
    assert {"network-online.target", "nss-user-lookup.target"} <= set(keys["After"].split())
    verify = [require_program("systemd-analyze"), "verify", "--man=no", unit]
    done = subprocess.run(verify, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "jobnet.service" not in done.stderr
