"""Fixtures for the console's tests: consoles to open, and a failed night to open them on."""

import pytest

from tests.console.tui.pilot import Operator

NIGHTLY = r"""
    [params]
    REGION = "east"
    [[schedule]]
    at = "02:00"
    days = 2060-01-05
    [jobs.extract]
    run = 'echo "extracted $REGION"'
    [jobs.orders]
    after = "extract"
    run = "echo orders loaded"
    [jobs.stock]
    after = "extract"
    run = '''echo "try $JOBNET_ATTEMPT"
        [ -e mended ] || { printf "\033[31mERROR\033[0m duplicate key\n"; exit 7; }'''
    [jobs.merge]
    after = ["orders", "stock"]
    run = "echo merged"
"""


@pytest.fixture
def console(site, monkeypatch):
    """Opens consoles on the site."""
    for name in ("NO_COLOR", "COLORFGBG", "JOBNET_THEME"):
        monkeypatch.delenv(name, raising=False)
    opened = []

    def open_one(**options):
        opened.append(Operator(site, **options))
        return opened[-1]

    yield open_one
    for operator in opened:
        operator.close()


@pytest.fixture
def night(site):
    """A site at which nightly@1 has failed at stock."""
    site.write("nightly", NIGHTLY)
    site.serve().ended(site.start("nightly"))
    return site
