import os
import textwrap
import time

import pytest
from hypothesis import HealthCheck, settings

from engine.schedules.clock import local
from tests.harness import Site
from tests.postgres import Engines, Server
from tests.sim import Sim, at

os.umask(0o022)
os.environ["TZ"] = "UTC"
time.tzset()

# Seeded and quick. `--hypothesis-profile deep` searches further, with new examples at each run.
_common = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("quick", derandomize=True, max_examples=120, **_common)
settings.register_profile("deep", max_examples=3000, **_common)
settings.load_profile("quick")


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path)
    yield site
    site.close()


@pytest.fixture(scope="session")
def postgres():
    server = Server()
    try:
        yield server.create()
    finally:
        server.close()


@pytest.fixture
def engines(tmp_path, postgres):
    engines = Engines(tmp_path, postgres)
    yield engines
    engines.close()


@pytest.fixture
def sim(tmp_path):
    return Sim(tmp_path)


@pytest.fixture
def net(sim):
    """The simulated engine, with ways to define and to watch one jobnet of one job."""

    class Net:
        def define(self, keys, now=None, name="net"):
            if now:
                sim.set_clock(at(now))
            sim.define(name, textwrap.dedent(keys) + '\n[jobs.work]\nrun = "true"\n')

        def listen(self, settings=""):
            sim.define("_settings", f'{settings}\n[[notify]]\nrun = "true"')

        def work_until(self, end):
            sim.finish_all()
            sim.run_until(at(end), sim.finish_all)
            sim.finish_all()

        def rows(self, name="net"):
            return [
                (f"{local(one.scheduled, 'UTC'):%m-%d %H:%M}", one.status)
                for one in sim.history(name)
            ]

        def ran(self, name="net"):
            """The planned times, in the order in which they were started."""
            targets = [
                target.partition("/")[0] for target in sim.launched if target.startswith(f"{name}@")
            ]
            return [f"{local(sim.view(target).scheduled, 'UTC'):%m-%d %H:%M}" for target in targets]

        def told(self):
            return [(notice.word, notice.target) for notice in sim.notices]

    return Net()
