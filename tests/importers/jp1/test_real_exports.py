"""Real `ajsprint` output, from the folder that JOBNET_JP1_SAMPLES names. No command in it is run.

Without that variable, conftest.py leaves this module out.
"""

import os
from pathlib import Path

from engine.importers.jp1.syntax import parse
from engine.importers.source import read_source

FOLDER = Path(os.environ["JOBNET_JP1_SAMPLES"])
EXPORTS = sorted(
    path for path in FOLDER.rglob("*") if path.is_file() and b"unit=" in path.read_bytes()
)


def pytest_generate_tests(metafunc):
    assert EXPORTS, f"there is no unit definition in {FOLDER}"
    metafunc.parametrize(
        "source", [read_source(path) for path in EXPORTS], ids=[path.name for path in EXPORTS]
    )


def lost(unit, table, report):
    """The paths of the units in it that are neither in its table nor reported."""
    for name, child in unit.children.items():
        if name in table.get("jobs", {}):
            yield from lost(child, table["jobs"][name], report)
        elif child.kind == "rc" and ("start" in table or not child.children):
            yield from lost(child, {"jobs": table.get("start", {}).get("events", {})}, report)
        elif not any(
            f"{child.path}: {words}" in report for words in ("NOT IMPORTED", "it is now named")
        ):
            yield child.path


def test_it_passes_check_and_keeps_or_reports_each_unit(jp1, source):
    result = jp1(source.text)
    units = (unit for top in parse(source) for unit in top.walk())
    roots = [
        unit
        for unit in units
        if unit.is_jobnet and all(level.kind == "g" for level in list(unit.lineage())[1:])
    ]
    for root, table in zip(roots, result.jobnets.values(), strict=True):
        assert list(lost(root, table, result.report)) == []
