"""How a job whose keeper has died is told from another process with its pid."""

import subprocess

import pytest

from engine.executors.agent import processes
from engine.executors.agent.orphans import Orphan
from engine.executors.agent.request import Request


@pytest.fixture
def pid():
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as process:
        yield process.pid


def known_alive(pid, job_start):
    return Orphan(Request(token="t"), {"job": pid, "job_start": job_start}).known_alive()


def test_a_job_is_known_by_a_moment_after_its_start_or_by_its_start_itself(pid):
    assert known_alive(pid, processes.present_time()) == [pid]
    assert known_alive(pid, processes.start_time(pid)) == [pid]


def test_a_process_that_was_given_the_pid_later_is_not_the_job(pid):
    just_before = str(int(processes.start_time(pid)) - 1)
    assert known_alive(pid, just_before) == []
    assert known_alive(pid, "") == []  # release 0.1.0 noted that of a job that had ended already
