"""Short runs of the fault harness. docs/figures.md has the long one."""

import subprocess
import sys

from tests.harness import REPOSITORY


def harness(*arguments):
    command = [sys.executable, "-m", "tests.service.crashes.faults", *arguments]
    return subprocess.run(command, cwd=REPOSITORY, capture_output=True, text=True, check=False)


def test_the_engine_keeps_its_promises_under_faults():
    done = harness("--faults", "40")
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.endswith(" 0 violations\n")


def test_the_harness_catches_a_launch_before_the_commit():
    done = harness("--faults", "30", "--sabotage", "launch-before-commit")
    assert done.returncode == 1 and "doubled: " in done.stdout, done.stdout + done.stderr
