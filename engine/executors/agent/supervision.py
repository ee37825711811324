"""Follows one job from its start to its end, as its parent.

The job ends with its own process; a daemon that it leaves lives on. A job that is being stopped
ends only when all of its processes have. The keeper is a subreaper, so those are all below it.
"""

from __future__ import annotations

import os
import time

from engine.executors.agent import processes, stages
from engine.executors.agent.claim import Claim, Header
from engine.executors.agent.inbox import Inbox
from engine.executors.agent.memory import MemoryGauge
from engine.executors.agent.output import OutputStream, has_output
from engine.executors.agent.request import PAST_MAX_MEMORY, PAST_MAX_SILENCE, Request, Result
from engine.executors.agent.silence import Silence
from engine.executors.agent.spawning import CannotStart, acting_as, spawn
from engine.executors.agent.stopping import Stopper
from engine.executors.agent.usage import Children, own_children


class RunningJob:
    """To make one starts the job. If that raises `CannotStart` or `OSError`, nothing has run."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self._required_before = self._stamp_of_required_file()
        self._stages: stages.Progress | None = None
        self._began = time.monotonic()
        self._pid = self._start()
        self.children = Children()
        self._memory = MemoryGauge(own_children, request.max_memory)
        self._silence = Silence(request.max_silence)

    def _start(self) -> int:
        """Make the job's pipes and its process. If that fails, nothing stays open."""
        request = self._request
        to_close: list[int] = []
        try:
            reader, writer = os.pipe()
            to_close += (reader, writer)
            stage_writer = None
            if request.staged:
                stage_reader, stage_writer = os.pipe()
                to_close += (stage_reader, stage_writer)
                self._stages = stages.Progress(stage_reader)

            self.output = OutputStream(request, reader)
            try:
                pid = spawn(request, writer, stage_writer)
            except (CannotStart, OSError):
                self.output.close_transcript()
                raise
            to_close.remove(reader)
            if request.staged:
                to_close.remove(stage_reader)
            return pid
        finally:
            for fd in to_close:
                os.close(fd)

    def supervise(self, inbox: Inbox, claim: Claim, header: Header) -> Result:
        """Wait for the job's end, and stop it at a kill or at one of its limits."""
        request = self._request
        header["job"] = self._pid
        header["job_start"] = processes.present_time()  # to read its own would cost much more
        claim.update_header(header)

        deadline = request.deadline(began=time.monotonic())
        stopper = Stopper(_all_descendants, deadline, request.kill_grace)
        result = _result_of(self._wait_for_end(inbox, stopper, claim, header))
        ended = time.monotonic()
        result["ended"] = time.time()
        result["took"] = ended - self._began
        result.update(stopper.outcome)
        result.update(self.children.usage(self._memory.peak))

        # With no engine about to commit it, the result is synced, and must not outlast the log.
        result.update(self.output.finish(sync=not inbox.has_asker))
        result["wrote_output"] = has_output(request.output)
        if self._stages:
            self._stages.conclude(result, ended)
        if request.require_file:
            result["unmet"] = self._judge_required_file()
        return result

    def _wait_for_end(self, inbox: Inbox, stopper: Stopper, claim: Claim, header: Header) -> int:
        """Return the wait status of the job's own process."""
        status = None
        inbox.note("")
        patience = 0.0 if inbox.kill_asked else stopper.patience()
        while True:
            self._listen(inbox, min(patience, self._memory.patience(), self._silence.patience()))
            self._memory.step()

            # Before the stopper's step: a job that has ended by itself is neither killed nor late.
            status = self.children.reap().get(self._pid, status)
            awaits_others = stopper.has_begun and self.children.any_left
            if status is not None and not awaits_others:
                return status

            self._pass_on_signals(inbox)
            stopper.step(inbox.kill_asked, self._limit_passed())
            patience = stopper.patience()
            if stopper.stuck != header.get("stuck", ""):
                header["stuck"] = stopper.stuck
                claim.update_header(header)
                claim.sync()  # over NFS, nobody else would see it before
                inbox.note(stopper.stuck)

    def _listen(self, inbox: Inbox, seconds: float) -> None:
        """Wait at most so long for something to happen, and take in what the job has written."""
        stage_pipe = self._stages.pipe if self._stages else None
        began = time.monotonic()
        ready = inbox.wait(seconds, self.output.pipe, stage_pipe)
        self._silence.go_on(meant=seconds, took=time.monotonic() - began)
        if self._stages and stage_pipe in ready:
            self._stages.read_some()
        if self.output.pipe in ready and self.output.copy_some():
            self._silence.end()

    def _limit_passed(self) -> str:
        if self._memory.is_past_limit:
            return PAST_MAX_MEMORY
        if self._silence.is_past_limit:
            return PAST_MAX_SILENCE
        return ""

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
