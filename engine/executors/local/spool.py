"""The spool: the folder with the scratch files of this machine's attempts.

    TOKEN               the claim
    TOKEN.out           $JOBNET_OUTPUT
    TOKEN.transcript    the output of a job with `capture`

A job can replace its output file by anything, so none of these is opened without care here.
"""

import os
from contextlib import suppress
from pathlib import Path

from engine.executors.agent import claim, files, orphans
from engine.executors.agent.claim import Claim
from engine.executors.agent.request import Request
from engine.executors.interface import Attempt, belongs_to
from engine.executors.launches import Launches

# Other users cannot enter the state folder. Here they can write their own file, but not replace it.
_OTHER_USERS_OUTPUT = Path("/run/jobnet")


class Spool:
    def __init__(self, folder: Path, launches: Launches) -> None:
        self._folder = str(folder)
        self._launches = launches
        folder.mkdir(0o700, exist_ok=True)

    def locate(self, request: Request, attempt: Attempt) -> Request:
        """Fill in the paths of a request's files, and whether their absence proves anything."""
        stem = f"{self._folder}/{request.token}"
        output = f"{stem}.out"
        if request.user or request.error:
            other_users = f"{_OTHER_USERS_OUTPUT}/{request.token}.out"
            # The user of a job that is adopted may have gone from the user database since.
            if request.user or os.path.exists(other_users):
                output = other_users
        return request._replace(
            claim=stem,
            output=output,
            transcript=f"{stem}.transcript",
            log=attempt.log,
            may_start=not attempt.untraceable,
            lost=attempt.untraceable,
        )

    def prepare(self, request: Request) -> None:
        """See that there is a claim. It is fresh only if the job has surely not been started."""
        try:
            self._prepare(request)
        except FileNotFoundError:
            Path(self._folder).mkdir(0o700, exist_ok=True)
            self._prepare(request)

    def has_result(self, token: str) -> bool:
        with suppress(OSError):
            return claim.read_result(f"{self._folder}/{token}") is not None
        return False

    def remove(self, request: Request) -> None:
        files.remove(request.claim)
        files.remove(request.output)
        if request.transcript_capacity:
            files.remove(request.transcript)
        self._launches.discard(request.token)

    def sweep(self, alive: set[str]) -> None:
        """Remove what an engine has left that died between a commit and `remove`."""
        with suppress(OSError):  # the next engine will try again
            for name in os.listdir(self._folder):
                if not belongs_to(name, alive):
                    files.remove(f"{self._folder}/{name}")

    def _prepare(self, request: Request) -> None:
        if request.token in self._launches:
            # If the claim has been removed, an empty one tells the keeper that nothing is known.
            with Claim(request.claim, os.O_RDWR | os.O_CREAT):
                return
        is_first_try = _create_output(request)
        with Claim(request.claim, os.O_RDWR | os.O_CREAT) as unknown:
            if unknown.try_lock() and unknown.is_empty():
                if is_first_try or not _has_left_traces(request):
                    unknown.make_fresh()
        self._launches.add(request.token)


def _create_output(request: Request) -> bool:
    """Returns false if something is there already."""
    if request.user:
        _OTHER_USERS_OUTPUT.mkdir(exist_ok=True)
        _OTHER_USERS_OUTPUT.chmod(0o711)
    try:
        os.close(os.open(request.output, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600))
        is_new = True
    except FileExistsError:
        is_new = False
    if request.user:
        os.chown(request.output, request.user.uid, request.user.gid)
    return is_new


def _has_left_traces(request: Request) -> bool:
    """The launch record may be missing too, as after an upgrade. Then the job itself must tell."""
    return os.path.exists(request.log) or bool(orphans.search(request))
