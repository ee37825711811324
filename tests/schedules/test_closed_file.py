"""Holiday lists as governments and spreadsheets save them."""

from datetime import date

import pytest

from engine.definitions.closed_file import read_closed_file
from engine.model.errors import BadDefinition
from tests.sim import at

DAYS = [date(2027, 1, 4), date(2027, 3, 22)]
JAPANESE = (
    "国民の祝日・休日月日,国民の祝日・休日名称\r\n2027/1/4,仕事始めの日\r\n2027/3/22,振替休日\r\n"
)


@pytest.fixture
def listed(tmp_path):
    def listed(text, encoding="utf-8"):
        (tmp_path / "closed.csv").write_bytes(text.encode(encoding))
        return read_closed_file(tmp_path / "closed.csv")

    return listed


@pytest.mark.parametrize("encoding", ["cp932", "euc_jp", "utf-8", "utf-8-sig", "utf-16"])
def test_encodings(listed, encoding):
    assert listed(JAPANESE, encoding) == DAYS


@pytest.mark.parametrize(
    "text",
    [
        "2027-01-04\n2027-03-22",
        "2027-01-04\r2027-03-22\r",
        "date,observed\n2027-01-04,2027/1/4\n2027-03-22,\n",
        "Bank holidays 2027;;\n;;\nDate;Name\n04.01.2027;Neujahr\n22.03.2027;Frühling\n",
        "Holidays 2026/27\n\n1/4/2027\tfirst\n3/22/2027\tsecond\nSource: HR, 2026-12-01\n",
        "2027年 休業日\n２０２７年１月４日（月）\n2027年3月22日 振替休日\n",
        ',Closed\n,"Monday, January 4, 2027"\n,22nd March 2027\n',
        "Mon 04/01/2027\nMon 22/03/2027",
        "# closed\n20270104\nSpring 2027\n20270322",
        "2027-01-04 00:00:00\n2027-03-22T00:00:00.000+09:00",
        "2027-01-04 the long name of a day on which nobody at all comes to work\n2027-03-22",
    ],
)
def test_forms(listed, text):
    assert listed(text) == DAYS


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("date\n01/02/2027\n03/04/2027", 2, "could be 2027-02-01 or 2027-01-02"),
        ("Fri 01/02/2027", 1, "could be"),
        ("13/01/2027\n01/13/2027\n02/03/2027", 3, "could be"),
        ("2027-01-04\n2027-02-30", 2, "not one whole date"),
        ("2027-01-04\n2027-04-3O", 2, "not one whole date"),
        ("2027-01-04\n,2027-04-02", 2, "the first column holds dates"),
        ("2027-01-01 - 2027-01-03", 1, "not one whole date"),
        ("from,to\n2027-08-13,2027-08-16", 2, "second date beside it"),
        ("1,New year,2027-01-04", 1, "the first column holds dates"),
        ("2027/1/1～3", 1, "not one whole date"),
        ("1-3 January 2027", 1, "not one whole date"),
        ("Jan 1\n2027-01-04", 1, "not one whole date"),
        ("1 Jnauary 2027\n2027-01-04", 1, "not one whole date"),
        ("2027-01-04\n1/2/27", 2, "not one whole date"),
        ("46391", 1, "not one whole date"),
        ('2027-01-04,"New year\n2027-03-22,Spring\n', 2, "not valid CSV"),
        ("name,date\nNew year,2027-01-04", 0, "no date in the first column"),
        ("", 0, "no date in the first column"),
    ],
)
def test_what_is_in_doubt_gets_a_message(listed, text, line, cause):
    with pytest.raises(BadDefinition) as caught:
        listed(text)
    mistake = caught.value.mistakes[0]
    assert (mistake.file.endswith("closed.csv"), mistake.line) == (
        True,
        line,
    ) and cause in mistake.message


def test_a_list_closes_days_and_is_reported_once_when_it_runs_out(sim, net):
    (sim.folder / "closed.csv").write_text("2027-01-05\n2027-01-06\n2027-01-08")
    net.listen('calendar = "shop"\n[calendars.shop]\nclosed_file = "closed.csv"\nopen = 2027-01-06')
    for name in ("net", "other"):
        net.define('[[schedule]]\nat = "05:00"', name=name)
    net.work_until("2027-01-07 04:00")
    assert not sim.notices
    sim.restart(at("2027-01-07 06:00"))
    net.work_until("2027-01-10 06:00")
    assert net.ran() == [f"01-{day} 05:00" for day in ("06", "07", "09", "10")]
    assert net.told() == [("error", "net")] and "ends on 2027-01-08" in sim.notices[0].reason
