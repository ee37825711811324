import os
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from engine.monitors.agent import file_probe
from tests.harness import require_root
from tests.monitors.rigs import Stepper


@pytest.fixture(params=[False, True], ids=["live", "killed"])
def killed(request):
    return request.param


@pytest.fixture
def stepper(tmp_path, killed):
    made = []

    def make(watch, source, folder=tmp_path, **options):
        made.append(Stepper(watch, source, folder, killed, **options))
        return made[-1]

    yield make
    for one in made:
        one.stop()


@pytest.fixture
def looked_at(monkeypatch):
    """The paths whose stamps the probes have taken."""
    paths = []
    stamp_of = file_probe.stamp_of

    def note_look(path, status):
        paths.append(path)
        return stamp_of(path, status)

    monkeypatch.setattr(file_probe, "stamp_of", note_look)
    return paths


@pytest.fixture
def open_folder():
    """One that other users can enter."""
    folder = Path(tempfile.mkdtemp(prefix="jobnet-test-"))
    folder.chmod(0o755)
    yield folder
    shutil.rmtree(folder)


@pytest.fixture
def as_nobody():
    """Root can read everything, and lease every file."""
    require_root()

    @contextmanager
    def block():
        os.seteuid(65534)
        try:
            yield
        finally:
            os.seteuid(0)

    return block
