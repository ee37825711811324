import os
import time

import pytest
from hypothesis import HealthCheck, settings

from tests.harness import Site
from tests.sim import Sim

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


@pytest.fixture
def sim(tmp_path):
    return Sim(tmp_path)
