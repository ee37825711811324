"""A short run of the fault harness with three engines. docs/figures.md has the long one."""

import subprocess
import sys

from tests.harness import REPOSITORY, require_namespaces, require_program
from tests.postgres import program


def test_three_engines_keep_their_promises_under_faults():
    require_namespaces()
    require_program("nft")
    program("postgres")
    command = [sys.executable, "-m", "tests.service.standby.faults", "--faults", "5"]
    done = subprocess.run(command, cwd=REPOSITORY, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.endswith(" 0 violations\n")
