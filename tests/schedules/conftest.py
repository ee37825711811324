import textwrap
from itertools import islice

import pytest

from engine.definitions.folder import load
from engine.schedules.clock import local
from engine.schedules.plan import starts_after
from tests.sim import at

BANK = """
[calendars.bank]
closed = ["sat", "sun"]
holidays = "JP"
"""


@pytest.fixture
def read(tmp_path):
    """The timing of a jobnet with these keys, and all mistakes."""

    def read(keys, settings=BANK):
        (tmp_path / "_settings.toml").write_text(textwrap.dedent(settings))
        (tmp_path / "net.toml").write_text(textwrap.dedent(keys) + '\n[jobs.work]\nrun = "true"\n')
        common, (loaded,) = load(tmp_path)
        return loaded.jobnet and loaded.jobnet.timing, [*common.mistakes, *loaded.mistakes]

    return read


@pytest.fixture
def starts(read):
    """The first starts after a time, as the jobnet's own wall clock shows them."""

    def starts(keys, after, count, form="%m-%d %H:%M", settings=BANK):
        timing, mistakes = read(keys, settings)
        assert not mistakes
        found = islice(starts_after(timing, at(after)), count)
        return [local(start.time, timing.timezone).strftime(form) for start in found]

    return starts
