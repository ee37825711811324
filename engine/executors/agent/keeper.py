"""The keeper: the parent of one job at a time, which outlives the engine.

A keeper runs in a session of its own. It starts the job, copies its output, enforces its limits,
kills it on request, and writes its result to disk, whether or not an engine is listening.

Asking a keeper is idempotent, so to adopt a job is simply to ask for it again. What a keeper does
with a request depends on the attempt's claim file (see `claim`):

    locked                  Another keeper has the job. Wait for the lock, and pass a kill on.
    fresh                   Take it, run the job, and record the result.
    with a result           Answer with that.
    anything else           The result is lost. Wait until the job has gone (see `orphans`).

A new keeper for each job would double the cost of a short job. So one whose job has left no
process behind serves the next request too.
"""

from __future__ import annotations

import ctypes
import errno
import os
import signal
import time

from engine.executors.agent import files, orphans, processes
from engine.executors.agent.claim import VERSION, Claim, Header
from engine.executors.agent.inbox import KILL_SIGNAL, Inbox, refusal
from engine.executors.agent.output import OutputStream, with_output
from engine.executors.agent.request import Request, Result, not_started, stopped_before_start
from engine.executors.agent.spawning import CannotStart
from engine.executors.agent.stopping import Stopper
from engine.executors.agent.supervision import RunningJob
from engine.shortages import is_shortage

_PR_SET_CHILD_SUBREAPER = 36


class Keeper:
    """It makes its process a subreaper: a job's orphans become its children, and not init's."""

    def __init__(self, inbox: Inbox) -> None:
        self._inbox = inbox
        self._identity: Header = {
            "version": VERSION,
            "boot": processes.boot_id(),
            "pid": os.getpid(),
            "start": processes.start_time(os.getpid()),
        }
        self._daemon_output: OutputStream | None = None
        self._has_children = False  # that its last job has left
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)

    def serve(self) -> None:
        """Answer requests until the asker goes, or this process is no longer fit for another."""
        while request := self._inbox.next_request():
            try:
                result = self.keep(request)
            except OSError as error:
                self._inbox.send(refusal(error))
                break
            reusable = self._daemon_output is None and not self._has_children
            self._inbox.send({"result": result, "reusable": reusable})
            if not reusable:
                break
        self._inbox.hang_up()
        self._follow_daemon()

    def keep(self, request: Request) -> Result:
        """Run or adopt one attempt. After an `OSError` the same request may be made again."""
        self._inbox.begin(request)
        with Claim(request.claim) as claim:
            self._await_lock(request, claim)
            result = self._result_for(request, claim)
        return with_output(result, request.output)

    def _await_lock(self, request: Request, claim: Claim) -> None:
        inbox = self._inbox
        if claim.try_lock():
            return
        # For when the claim is damaged, so that its keeper cannot be named and asked.
        stopper = Stopper(orphans.Orphan(request, {}).find_all, None, request.kill_grace)
        while not claim.try_lock():
            if request.attended and not inbox.has_asker:
                raise OSError(errno.EPIPE, "nobody waits for the result")
            header = claim.header()
            if inbox.kill_asked and header:
                ask_to_kill(header)
            elif inbox.kill_asked:
                stopper.step(kill_asked=True)
            inbox.note(header.get("stuck", ""))
            inbox.wait(orphans.BETWEEN_LOOKS)

    def _result_for(self, request: Request, claim: Claim) -> Result:
        if claim.is_fresh() or (request.claim_version == 1 and claim.is_empty()):
            result = self._run(request, claim)
        elif recorded := claim.result():
            return recorded
        else:
            result = orphans.outlast(request, self._inbox, claim, self._identity)
        result.setdefault("ended", time.time())
        claim.record(result)
        if not self._inbox.has_asker:  # no engine is about to commit it
            claim.sync()
        return result

    def _run(self, request: Request, claim: Claim) -> Result:
        header = self._identity.copy()
        header["began"] = time.monotonic()
        claim.take(header)
        if not request.may_start:
            return {"lost": request.lost}
        if self._inbox.kill_asked:
            return stopped_before_start(killed=True)
        if request.error:
            return not_started(request.error)

        try:
            _unpack_files(request)
            if request.is_overdue():
                return stopped_before_start(killed=False)
            job = RunningJob(request)
        except CannotStart as error:
            return not_started(str(error))
        except OSError:
            claim.make_fresh()
            raise

        result = job.supervise(self._inbox, claim, header)
        self._has_children = job.children.any_left
        if job.output.pipe is not None:
            self._daemon_output = job.output
        return result

    def _follow_daemon(self) -> None:
        """A daemon that the job has left may write to the log for as long as it likes."""
        if self._daemon_output:
            signal.signal(signal.SIGCHLD, signal.SIG_IGN)
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            self._daemon_output.follow_daemon()


def ask_to_kill(header: Header) -> None:
    """Have the keeper that a claim's header names kill its job, if that keeper is alive."""
    if "pid" in header and processes.start_time(header["pid"]) == header["start"]:
        processes.send([header["pid"]], KILL_SIGNAL)


def _unpack_files(request: Request) -> None:
    """An earlier try may have done this, and then have found no process to spare."""
    if not request.archive or not os.path.isdir(request.cwd):
        return
    unpacked_note = f"{request.archive}.unpacked"
    if os.path.exists(unpacked_note):
        return
    try:
        files.unpack(request.archive, request.cwd)
        files.write_private(unpacked_note, "")
    except OSError as error:
        if is_shortage(error):
            raise
        raise CannotStart(f"files: cannot write {error.filename}: {error.strerror}") from None
