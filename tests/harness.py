"""A real engine in scratch folders, driven as its user would drive it."""

import json
import os
import shutil
import signal
import subprocess
import sys
import textwrap
import time
from contextlib import closing, suppress
from pathlib import Path

import pytest

from engine.api.client import Client
from engine.api.folders import Folders
from engine.api.queries import GetBoard, GetGeneration, GetHealth, GetHistory, GetLog, GetProblems
from engine.model.commands import Reload, Start
from engine.model.errors import JobnetError
from engine.model.target import parse_target

REPOSITORY = Path(__file__).parents[1]
SAMPLES = REPOSITORY / "sample_jobnets"
JOBNET = str(Path(sys.executable).with_name("jobnet"))


def sample(name):
    """The text of a sample, in whichever group it is."""
    (file,) = SAMPLES.rglob(f"{name}.toml")
    return file.read_text()


def until(condition, what="the condition", seconds=40):
    """Returns the condition's first true value. The limit only ends a test that has failed."""
    give_up = time.monotonic() + seconds
    error = None
    while time.monotonic() < give_up:
        try:
            if value := condition():
                return value
        except (JobnetError, FileNotFoundError) as caught:
            error = caught
        time.sleep(0.02)
    raise AssertionError(
        f"{what() if callable(what) else what} did not come about; last error: {error}"
    )


def require(available, what):
    """On a user's machine a test without its server is skipped. In CI it fails."""
    if not available:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def require_program(name):
    require(path := shutil.which(name, path=os.environ["PATH"] + ":/usr/sbin:/sbin"), name)
    return path


def require_root():
    require(os.geteuid() == 0, "root")


def require_namespaces():
    require_root()
    command = [require_program("unshare"), "--pid", "--fork", "--mount-proc", "true"]
    require(subprocess.run(command, check=False).returncode == 0, "the right to make namespaces")


def is_alive(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    return False


class Site:
    """`folder` holds the definitions, and is also where jobs run and leave their files."""

    def __init__(self, root, state=None):
        self.root = Path(root)
        self.folder = self.root / "jobnets"
        self.state = Path(state or self.root / "state")
        self.folder.mkdir(0o755, parents=True, exist_ok=True)
        # By the state alone, since tests swap the folder, or see it from outside its host.
        self.folders = Folders(self.folder, self.state, definitions_are_named=False)
        inherited = {
            key: value
            for key, value in os.environ.items()
            if not key.startswith(("JOBNET_", "PYTHONUNB"))
        }
        self.env = inherited | {
            "JOBNET_DIR": str(self.folder),
            "JOBNET_STATE": str(self.state),
            "XDG_STATE_HOME": str(self.root / "xdg-state"),
            "XDG_CONFIG_HOME": str(self.root / "xdg-config"),
            "PATH": f"{Path(JOBNET).parent}:{os.environ['PATH']}",
            "TZ": "UTC",
        }
        self.command = [JOBNET]  # a test may put another release, or a wrapper, in its place
        self.engine = None
        self._children = []

    def write(self, name, text):
        """A definition, or with a suffix any file."""
        path = self.folder / (name if Path(name).suffix else f"{name}.toml")
        path.parent.mkdir(0o755, parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))
        path.chmod(0o644)
        return path

    def define(self, name, text):
        """Write a definition and, if an engine serves, put it in force at once."""
        path = self.write(name, text)
        if self.engine:
            self.tell(Reload())
        return path

    def lines(self, name):
        path = self.folder / name
        return path.read_text(errors="surrogateescape").splitlines() if path.exists() else []

    def touch(self, name):
        (self.folder / name).touch()

    def spawn(self, *arguments, **options):
        options = {"env": self.env, "cwd": self.root, "stdin": subprocess.DEVNULL} | options
        child = subprocess.Popen([*self.command, *map(str, arguments)], **options)
        self._children.append(child)
        return child

    def jobnet(self, *arguments, code=0, **options):
        """Runs the installed command. `code=None` takes any exit code."""
        options = {
            "env": self.env,
            "cwd": self.root,
            "stdin": subprocess.DEVNULL,
            "text": True,
        } | options
        done = subprocess.run(
            [*self.command, *map(str, arguments)], capture_output=True, timeout=120, **options
        )
        assert "Traceback" not in str(done.stderr), done.stderr
        assert code in (None, done.returncode), (
            f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
        )
        return done

    def json(self, *arguments, code=0):
        return json.loads(self.jobnet(*arguments, "--json", code=code).stdout)

    def serve(self, **env):
        with (self.root / "engine.err").open("ab") as log:
            self.engine = engine = self.spawn("--no-ui", env=self.env | env, stderr=log)
        until(
            lambda: engine.poll() is not None or self.ask(GetBoard(glance=True)).pid == engine.pid,
            "the engine",
        )
        assert engine.poll() is None, self.engine_log()
        return self

    def engine_log(self):
        path = self.root / "engine.err"
        return path.read_text(errors="replace") if path.exists() else ""

    def stop(self, how=signal.SIGTERM):
        self.engine.send_signal(how)
        self.engine.wait(30)
        self.engine = None

    def crash(self):
        self.stop(signal.SIGKILL)

    def restart(self, **env):
        self.crash()
        return self.serve(**env)

    def ask(self, query):
        with closing(Client(self.folders)) as client:
            return client.ask(query)

    def tell(self, command):
        with closing(Client(self.folders)) as client:
            return client.tell(command)

    def tell_once(self, command, request_id):
        """Raises `NoEngine` at once if the reply is lost. Repeated with one id, it acts once."""
        with closing(Client(self.folders)) as client:
            return client.tell(command, request_id=request_id)

    def start(self, name, **params):
        """Returns the target."""
        return self.tell(Start(name, params)).target

    def view(self, target):
        """Of the generation, or of the unit if the target names one."""
        generation = self.ask(GetGeneration(target))
        path = parse_target(target).unit
        if not path:
            return generation
        return next(unit for unit in generation.units if unit.path == path)

    def statuses(self, target):
        return {unit.path: unit.status for unit in self.view(target).units}

    def history(self, name=""):
        """Oldest first."""
        return self.ask(GetHistory(name, 10_000))[::-1]

    def problems(self):
        return [row.problem for row in self.ask(GetProblems())]

    def faults(self):
        """What `jobnet health` would list."""
        return self.ask(GetHealth(metrics=False)).faults

    def log(self, target, attempt=None):
        return self.ask(GetLog(target, attempt)).data

    def reaches(self, target, status):
        def is_there():
            return view if (view := self.view(target)).status == status else None

        return until(is_there, lambda: f"{target} {status} (it is {self.view(target)})")

    def ended(self, target):
        return until(
            lambda: (view := self.view(target)).has_ended and view,
            lambda: f"the end of {self.view(target)}",
        )

    def processes(self):
        """Those of this site, whoever their parent is now. Their environment names its state."""
        marker = f"\0JOBNET_STATE={self.state}\0".encode()
        found = []
        for entry in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if marker in b"\0" + (entry / "environ").read_bytes():
                    found.append(int(entry.name))
        return found

    def close(self):
        for child in self._children:
            if "COVERAGE_PROCESS_CONFIG" in self.env:  # a killed engine would not save its figures
                child.terminate()
                with suppress(subprocess.TimeoutExpired):
                    child.wait(10)
            child.kill()
            child.wait()
        # Without the spool, no keeper starts a job after this.
        shutil.rmtree(self.state / "spool", ignore_errors=True)
        while pids := self.processes():
            for pid in pids:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
        assert "Traceback" not in self.engine_log(), self.engine_log()


def gate(name):
    """Shell text that waits until the test makes this file."""
    return f"until [ -e {name} ]; do sleep 0.02; done"
