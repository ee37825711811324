import pytest

from tests.harness import sample, until
from tests.monitors.rigs import has_looked

NAMES = ("csv_inbox", "log_alarm", "approved_payments", "feed_events")


@pytest.fixture
def samples(site):
    for name in NAMES:
        site.write(name, sample(name))
    yield site.serve()
    assert sorted(path.stem for path in site.folder.iterdir()) == sorted(NAMES)


def test_the_samples_start_when_fed_and_also_by_hand(samples):
    has_looked(samples)
    samples.start("feed_events", PACE="0")
    until(lambda: "1 unpaired" in samples.view("approved_payments@1").reason)
    samples.jobnet("event", "approved", "--message", "checked")
    for target, words in {
        "csv_inbox@3/load": b"2 rows loaded",
        "log_alarm@2/page": b"disk sdb:",
        "approved_payments@2/transfer": b"1.txt (checked)",
    }.items():
        samples.reaches(target, "succeeded")
        assert words in samples.log(target)
    assert samples.view("log_alarm@1").reason.endswith("1 started; 1 only counted")
    for name in NAMES[:3]:
        assert samples.ended(samples.start(name)).status == "succeeded"
