from contextlib import closing

import pytest

from tests.harness import Site, require, require_root
from tests.service.crashes.troubles import SmallDisk


@pytest.fixture
def disk(tmp_path):
    require_root()
    with closing(SmallDisk(tmp_path / "disk", megabytes=3)) as disk:
        require(disk.is_mounted, "the right to mount a tmpfs")
        yield disk


@pytest.fixture
def small(tmp_path, disk):
    """A site whose state is on `disk`."""
    with closing(Site(tmp_path, state=disk.folder / "state")) as site:
        yield site
