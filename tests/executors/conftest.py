"""Sites for tests in which Unix users matter."""

import os
import shutil
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from tests.harness import JOBNET, Site, require_program, require_root


class PlainUsersSite(Site):
    """Its engine runs under a uid that nothing else uses, so limits and signals bind it.

    It may read everything, since Python may be installed under /root. It may also change its user,
    so that a job can do what `sudo -u` does.
    """

    def __init__(self, root):
        super().__init__(root)
        self.uid = 3_000_000 + os.getpid()
        self.env["PYTHONDONTWRITEBYTECODE"] = "1"
        for folder in (self.root, self.folder):
            os.chown(folder, self.uid, self.uid)

    def as_user(self):
        rights = "+dac_read_search,+setuid"
        ids = (f"--reuid={self.uid}", f"--regid={self.uid}", "--clear-groups")
        return ["setpriv", *ids, f"--inh-caps={rights}", f"--ambient-caps={rights}"]

    def spawn(self, *arguments, **options):
        options = {"cwd": self.root, "stdin": subprocess.DEVNULL} | options
        child = subprocess.Popen([*self.as_user(), JOBNET, *arguments], **options)
        self._children.append(child)
        return child

    def limit(self, pid, option):
        """Set a limit of a running process, as in `--nproc=10:`."""
        subprocess.run([*self.as_user(), "prlimit", f"--pid={pid}", option], check=True)


@pytest.fixture
def open_folder():
    """A folder that other users can enter, as pytest's own is not."""
    require_root()
    folder = Path(tempfile.mkdtemp(prefix="jobnet-users-"))
    folder.chmod(0o755)
    yield folder
    shutil.rmtree(folder)


@pytest.fixture
def roots_site(open_folder):
    with closing(Site(open_folder)) as site:
        yield site


@pytest.fixture
def users_site(open_folder):
    require_program("setpriv")
    with closing(PlainUsersSite(open_folder)) as site:
        yield site
