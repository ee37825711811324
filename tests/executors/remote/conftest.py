import pytest

from tests.harness import Site
from tests.lab.network import Lab
from tests.lab.slurm import Slurm


@pytest.fixture(scope="session")
def _lab(tmp_path_factory):
    lab = Lab(hidden=tmp_path_factory.getbasetemp())
    yield lab
    lab.close()


@pytest.fixture
def lab(_lab):
    with _lab.entered():
        yield _lab


@pytest.fixture
def site(lab, tmp_path):
    """Its engine is on the lab's network."""
    site = Site(tmp_path)
    yield site
    site.close()


def _host(name):
    @pytest.fixture(name=name)
    def fixture(lab):
        host = lab.host(name)
        host.reset()
        return host

    return fixture


db1, db2, db3 = map(_host, ("db1", "db2", "db3"))


@pytest.fixture(scope="session")
def _slurm(_lab):
    with _lab.entered():
        return Slurm(_lab)


@pytest.fixture
def slurm(lab, _slurm):
    _slurm.login.wipe_home()
    yield _slurm
    _slurm.login.mend()
    if left := _slurm.active():
        _slurm.ask("scancel", *left)
