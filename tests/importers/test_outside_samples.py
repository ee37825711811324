"""Other people's files, if they lie beside the repository. Their commands are never run."""

import pytest

from engine.importers.source import read_source
from tests.harness import REPOSITORY

DATA = REPOSITORY.parent / "shared/data"
pytestmark = pytest.mark.skipif(not DATA.is_dir(), reason="needs the outside sample files")


def units_in(jobs):
    return sum(1 + units_in(job.get("jobs", {})) for job in jobs.values())


@pytest.mark.parametrize("path", sorted(DATA.glob("jp1/*/[!L]*")), ids=lambda path: path.name)
def test_a_jp1_file_converts_the_same_in_each_encoding(jp1, tmp_path, path):
    text = read_source(path).text
    for encoding in ("utf-8", "cp932", "euc-jp"):
        (tmp_path / encoding).write_bytes(text.encode(encoding))
        assert read_source(tmp_path / encoding).text == text
    assert jp1(text).jobs


def test_the_large_file_keeps_each_unit(jp1):
    result = jp1(read_source(DATA / "jp1/vscode-ajsbutler/sample1_large_utf8").text)
    groups, unused_conditions = 97, 48 * 3
    empty = result.report.count("it is empty")
    assert (
        sum(1 + units_in(root["jobs"]) for root in result.jobnets.values()) - empty == 868 - groups - unused_conditions
    )


def test_crontabs(cron):
    assert cron(read_source(DATA / "crontabs/fbopen").text).starts(1) == ["27-01-01 06:14"]
    daily_jobs = cron(read_source(DATA / "crontabs/cronie-dailyjobs").text, system=True)
    assert list(daily_jobs.jobnets) == ["cron.daily", "cron.weekly", "cron.monthly"]
