"""One rule says whether the machine is only short of something."""

import errno
import os
import subprocess
import sys

import pytest

from engine.executors.agent import batch, job
from engine.executors.ssh import shipping
from engine.monitors.agent import file_probe
from engine.shortages import is_shortage
from tests.harness import REPOSITORY


def error_of(name):
    number = getattr(errno, name)
    return OSError(number, os.strerror(number))


@pytest.mark.parametrize("name", ["EAGAIN", "EMFILE", "ENFILE", "ENOLCK", "ENOMEM", "ENOBUFS"])
def test_what_passes_by_itself_is_a_shortage(name):
    assert is_shortage(error_of(name))


def test_what_tells_of_a_file_a_disk_or_a_bug_is_none():
    errors = [*map(error_of, ["ENOENT", "EACCES", "ENOSPC", "EIO"]), OSError("no number")]
    assert not any(map(is_shortage, [*errors, RuntimeError("a bug"), ValueError(errno.EMFILE)]))


def test_this_pythons_own_error_for_a_thread_that_cannot_start_is_a_shortage():
    program = """if True:
        import threading
        from engine.shortages import is_shortage
        threading.stack_size(2**60)
        try:
            threading.Thread().start()
        except Exception as error:
            print(is_shortage(error))
    """
    assert subprocess.check_output([sys.executable, "-c", program], cwd=REPOSITORY) == b"True\n"


@pytest.mark.parametrize("module", [job, batch, file_probe])
def test_the_rule_is_sent_to_other_hosts(module):
    assert "engine.shortages" in shipping.with_imports(module.__name__)
