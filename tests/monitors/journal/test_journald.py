"""The real journald, in a mount namespace whose /run and /var/log are folders of the test."""

import os
import subprocess
from pathlib import Path

import pytest

from engine.model.events import Journal, PathSpec
from engine.monitors.journal.monitor import monitor_journal
from tests.harness import require, require_program, require_root, until

JOURNALD = "/lib/systemd/systemd-journald"
MACHINE_ID = Path("/etc/machine-id")
CONFIG = "[Journal]\nReadKMsg=no\nAudit=no\nForwardToWall=no\n"


@pytest.fixture
def beside_journald(tmp_path):
    """Runs a command in its namespace. The folder `journal` shows both of its journals."""
    require_root()
    require(os.path.exists(JOURNALD), "systemd-journald")
    require(MACHINE_ID.exists() and MACHINE_ID.read_text().strip(), "a machine id")
    unshare = [require_program("unshare"), "--mount", "--net"]
    require(subprocess.run([*unshare, "true"]).returncode == 0, "namespaces")
    machine = MACHINE_ID.read_text().strip()
    for folder in ("run/systemd/journald.conf.d", "var/journal", "journal"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "run/systemd/journald.conf.d/test.conf").write_text(CONFIG)
    (tmp_path / "journal" / ("a" * 32)).symlink_to(tmp_path / "run/log/journal" / machine)
    (tmp_path / "journal" / ("b" * 32)).symlink_to(tmp_path / "var/journal" / machine)
    script = f"mount --bind run /run && mount --bind var /var/log && exec {JOURNALD}"
    with subprocess.Popen([*unshare, "sh", "-c", script], cwd=tmp_path) as journald:

        def run(*command):
            namespace = ["nsenter", f"--target={journald.pid}", "--mount", "--net"]
            subprocess.run([*namespace, *command], check=True)

        try:
            until(lambda: list(tmp_path.glob("run/log/journal/*/system.journal")))
            yield run
        finally:
            journald.terminate()


def test_each_record_counts_once_through_flushes_and_a_rotation(stepper, beside_journald):
    source = Journal(identifiers=("test",), directory=PathSpec("journal"))
    monitor = stepper(monitor_journal, source)
    found = monitor.look("message")

    def say_and_see(message):
        beside_journald("systemd-cat", "--identifier=test", "echo", message)
        until(lambda: found.extend(monitor.look("message")) or message in found)

    steps = ["--flush", "--rotate", "--relinquish-var", "--flush"]
    say_and_see("0")
    for number, step in enumerate(steps, 1):
        beside_journald("journalctl", step)
        say_and_see(str(number))
    assert (found, monitor.gaps, monitor.trouble) == (list("01234"), [], "")
