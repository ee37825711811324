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
    """Only a kill at the right moment shows it, so that may take a few rounds."""
    sabotaged = ("--sabotage", "launch-before-commit", "--faults", "15", "--patience", "2")
    rounds = (harness(*sabotaged, "--long", "0", "--seed", str(seed)) for seed in range(20))
    assert any(done.returncode == 1 and "doubled: " in done.stdout for done in rounds)
