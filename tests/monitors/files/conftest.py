import pytest

from engine.model.events import Files, PathSpec
from engine.monitors.files.monitor import monitor_files


@pytest.fixture
def inbox(tmp_path):
    (tmp_path / "in").mkdir()
    return tmp_path / "in"


@pytest.fixture
def watch(stepper, tmp_path):
    def make(path="in/*", folder=tmp_path, variables=None, settle=0.0, taken=(), **keys):
        source = Files(PathSpec(path), settle=settle, **keys)
        return stepper(monitor_files, source, folder, taken=taken, **variables or {})

    return make
