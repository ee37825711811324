"""The samples with schedules, through the installed command."""

import pytest

from tests.harness import sample


@pytest.fixture
def samples(site):
    for name in ("_settings", "payroll", "month_end"):
        site.write(name, sample(name))
    return site


def test_payroll(samples):
    plan = samples.json("plan", "payroll", "--from", "2027-03-01", "--count", 2)
    assert [row["date"] for row in plan] == ["2027-03-23", "2027-04-21"]
    assert samples.json("run", samples.folder / "payroll.toml")["status"] == "succeeded"


def test_month_end(samples):
    file = samples.folder / "month_end.toml"
    assert samples.json("run", file)["status"] == "succeeded"
    for day, status in (("2027-07-29", "bypassed"), ("2027-07-30", "succeeded")):
        assert (
            samples.json("rehearse", file, "--date", day)["units"]["close/lock_period"]["status"]
            == status
        )


def test_month_end_sends_februarys_invoices(samples):
    rehearsal = samples.json("rehearse", samples.folder / "month_end.toml", "--date", "2027-02-26")
    assert rehearsal["units"]["invoice"]["status"] == "succeeded"
