import subprocess
import sys

from tests.harness import REPOSITORY


def harness(*arguments):
    command = [sys.executable, "-m", "tests.service.crashes.faults", *arguments]
    return subprocess.run(command, cwd=REPOSITORY, capture_output=True, text=True, check=False)


def test_no_job_is_doubled_lost_or_given_a_wrong_code():
    done = harness("--kills", "50")
    assert done.returncode == 0 and done.stdout.endswith(" 0 faults\n"), done.stdout + done.stderr


def test_the_harness_catches_a_launch_before_the_commit():
    done = harness("--kills", "20", "--launch-before-commit")
    assert done.returncode == 1 and "doubled: " in done.stdout, done.stdout + done.stderr
