"""Follows one job from its start to its end, as its parent.

The job ends with its own process; a daemon that it leaves lives on. A job that is being stopped
ends only when all of its processes have. The keeper is a subreaper, so those are all below it.
"""

from __future__ import annotations

import os
import time
from contextlib import ExitStack
from typing import NamedTuple

from engine.executors.agent import processes, stages
from engine.executors.agent.claim import Claim, Header
from engine.executors.agent.inbox import Inbox
from engine.executors.agent.output import OutputStream, has_output
from engine.executors.agent.request import Request, Result
from engine.executors.agent.spawning import acting_as, spawn
from engine.executors.agent.stopping import Stopper


class Reaped(NamedTuple):
    statuses: dict[int, int]  # the wait status of each child that has ended, by its pid
    has_children: bool  # whether any is left


def reap() -> Reaped:
    statuses: dict[int, int] = {}
    while True:
        try:
            pid, status = os.waitpid(-1, os.WNOHANG)
        except ChildProcessError:
            return Reaped(statuses, has_children=False)
        if not pid:
            return Reaped(statuses, has_children=True)
        statuses[pid] = status


class RunningJob:
    """To make one starts the job. If that raises `CannotStart` or `OSError`, nothing has run."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self._required_before = self._stamp_of_required_file()
        self._stage_pipe: int | None = None
        with ExitStack() as always, ExitStack() as on_failure:
            reader, writer = os.pipe()
            always.callback(os.close, writer)
            on_failure.callback(os.close, reader)

            stage_writer = None
            if request.staged:
                self._stage_pipe, stage_writer = os.pipe()
                always.callback(os.close, stage_writer)
                on_failure.callback(os.close, self._stage_pipe)

            self.output = OutputStream(request, reader)
            on_failure.callback(self.output.close_transcript)
            self._pid = spawn(request, writer, stage_writer)
            on_failure.pop_all()

    def supervise(self, inbox: Inbox, claim: Claim, header: Header) -> Result:
        """Wait for the job's end, and stop it at a kill or its timeout."""
        request = self._request
        header["job"] = self._pid
        header["job_start"] = processes.start_time(self._pid)
        claim.update_header(header)

        deadline = request.deadline(began=time.monotonic())
        stopper = Stopper(_all_descendants, deadline, request.kill_grace)
        result = _result_of(self._wait_for_end(inbox, stopper, claim, header))
        result["ended"] = time.time()
        result.update(stopper.outcome)

        # With no engine about to commit it, the result is synced, and must not outlast the log.
        result.update(self.output.finish(sync=not inbox.has_asker))
        result["wrote_output"] = has_output(request.output)
        if self._stage_pipe is not None:
            stages.interpret(result, stages.read_lines(self._stage_pipe))
            os.close(self._stage_pipe)
        if request.require_file:
            result["unmet"] = self._judge_required_file()
        return result

    def _wait_for_end(self, inbox: Inbox, stopper: Stopper, claim: Claim, header: Header) -> int:
        """Return the wait status of the job's own process."""
        status = None
        inbox.note("")
        patience = 0.0 if inbox.kill_asked else stopper.patience()
        while True:
            if inbox.wait(patience, self.output.pipe):
                self.output.copy_some()

            # Before the stopper's step: a job that has ended by itself is neither killed nor late.
            reaped = reap()
            status = reaped.statuses.get(self._pid, status)
            awaits_others = stopper.has_begun and reaped.has_children
            if status is not None and not awaits_others:
                return status

            self._pass_on_signals(inbox)
            stopper.step(inbox.kill_asked)
            patience = stopper.patience()
            if stopper.stuck != header.get("stuck", ""):
                header["stuck"] = stopper.stuck
                claim.update_header(header)
                claim.sync()  # over NFS, nobody else would see it before
                inbox.note(stopper.stuck)

    def _pass_on_signals(self, inbox: Inbox) -> None:
        while inbox.signals_for_job:
            number = inbox.signals_for_job.pop(0)
            if self._request.staged:  # it is for `run`, and would end the wrapper
                processes.send(processes.children(self._pid), number)
            else:
                processes.send([self._pid], number)

    def _stamp_of_required_file(self) -> tuple[int, ...] | None:
        """A value that changes with the file. It is None if the job's user finds no file."""
        request = self._request
        if not request.require_file:
            return None
        try:
            with acting_as(request.user):
                status = os.stat(os.path.join(request.cwd, request.require_file))
        except (OSError, ValueError):
            return None
        return (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)

    def _judge_required_file(self) -> str:
        """Say why `require_file` is not met, if it is not."""
        stamp = self._stamp_of_required_file()
        if stamp is not None and stamp != self._required_before:
            return ""
        verb = "changed" if self._required_before else "made"
        return f"{self._request.require_file} was not {verb} by this attempt"


def _all_descendants() -> list[int]:
    return processes.descendants([os.getpid()])


def _result_of(status: int) -> Result:
    if os.WIFSIGNALED(status):
        number = os.WTERMSIG(status)
        return {"code": stages.SIGNAL_BASE + number, "signal": processes.signal_name(number)}
    return {"code": os.WEXITSTATUS(status)}
