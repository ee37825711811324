import pytest

from engine.model.events import LogLines, PathSpec
from engine.monitors.logs.monitor import monitor_logs


@pytest.fixture
def log(tmp_path):
    """It lies deep, since the folders beside a log's are searched, and those are other tests'."""
    folder = tmp_path / "var" / "log"
    folder.mkdir(parents=True)
    (folder / "app.log").write_text("E old\n")
    return folder / "app.log"


@pytest.fixture
def watch(stepper, log):
    def make(*paths, match=(("E",),), folder=log.parent, first_look=True, **keys):
        source = LogLines(tuple(map(PathSpec, paths or ["app.log"])), match, **keys)
        monitor = stepper(monitor_logs, source, folder)
        assert not first_look or monitor.look() == []
        return monitor

    return make
