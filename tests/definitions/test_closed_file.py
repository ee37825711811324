"""Holiday lists as governments and spreadsheets save them."""

from datetime import date, timedelta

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
        return read_closed_file(tmp_path / "closed.csv").days

    return listed


@pytest.mark.parametrize("encoding", ["cp932", "euc_jp", "utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("text", [JAPANESE, "元日,2027年1月4日\n春分の日,令和９年３月２２日\n"])
def test_encodings(listed, text, encoding):
    assert listed(text, encoding) == DAYS


def test_a_western_encoding(listed):
    assert listed("Neujahr;04.01.2027\nFrühling;22.03.2027", "cp1252") == DAYS


def test_a_range_is_refused_although_a_false_reading_of_its_bytes_shows_none(listed):
    with pytest.raises(BadDefinition, match="not one whole date"):
        listed("2027/1/4から6\n2027/3/22", "cp932")


@pytest.mark.parametrize(
    "text",
    [
        "2027-01-04\n2027-03-22",
        "name,date\nNew year,2027-01-04\nGood Friday,2027-03-22",
        "1,New year,2027-01-04\n2,Spring,2027-03-22\nTotal,2",
        "1 May,2027-01-04\nMay 1,2027-03-22",
        "New year: 4 January 2027\nSpring: March 22, 2027",
        "Monday, 4 January 2027\nMonday, 22 March 2027",
        "January 4, 2027;New year\nMarch 22, 2027;Spring",
        "04-Jan-2027\n2027-Mar-22",
        "令和9年1月4日\nR9.3.22",
        "2027年12月1日現在\n日付,名称\n2027-01-04,初め\n2027-03-22,振替休日",
        "Holidays 2027-01-01 to 2027-12-31\ndate,name\n2027-01-04,a\ndate,name\n2027-03-22,b",
        "from,name,to\n2027-01-04,New year,2027-01-04\n2027-03-22,Spring,",
        "date,name,fixed\n2027-01-04,New year,true\n2027-03-22,Spring,false",
        "| Date | Name |\n|---|---|\n| 2027-01-04 | a |\n| 2027-03-22 | b |",
        "Source Day,2027-01-04\nSpring,2027-03-22\nNote: we close at 13:00 on the day before",
        "##########\n2027-01-04,Revised New Year\n2027-03-22,Page Day",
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
        ("2027-01-04\n,2027-04-02", 2, "where the other rows have"),
        ("2027-01-04\nClosed: 2027-03-26\n2027-04-02", 2, "where the other rows have"),
        ("Valid from 1 January 2027\nNew year 4 January 2027", 1, "not one whole date"),
        ("2027-01-04\n#REF!\n2027-04-02", 2, "not one whole date"),
        ("#N/A,Easter\n2027-01-04,New year", 1, "not one whole date"),
        ("2027-01-04,New year\n########,Easter", 2, "not one whole date"),
        ("2027-01-04,New year\n,Easter", 2, "not one whole date"),
        ("2027-01-04\nTBD", 2, "not one whole date"),
        ("2027-01-04\nClosed on the 26th of March", 2, "not one whole date"),
        ("2027-01-04\n令和九年三月二十二日", 2, "not one whole date"),
        ("New year,2027-01-04\nEaster,", 2, "not one whole date"),
        ("New year,4 Jnauary 2027\nSpring,22 March 2027", 1, "not one whole date"),
        ("from,name,to\n2027-08-13,Summer,2027-08-16", 2, "second date beside it"),
        ("from,name,to\n2027-08-13,Summer,16 Aug", 2, "second date beside it"),
        ("2027-08-13,Summer,2027-08-32", 1, "second date beside it"),
        ("date,name,days\n2027-01-04,New year,1\n2027-08-13,Summer,4", 3, "number of days"),
        ("25 & 26 December 2027", 1, "not one whole date"),
        ("24 Dec - 2 Jan 2028", 1, "not one whole date"),
        ("2027年1月1日、2日", 1, "not one whole date"),
        ("Thursday, 26 March 2027", 1, "2027-03-26 is a Friday"),
        ("2027-01-03T15:00:00Z", 1, "may lie on the next day"),
        ("2027-01-04,closed\n2027-03-27,open", 2, "says that its day is open"),
        ("date,isOffDay\n2027-01-04,true\n2027-03-27,false", 2, "column 2 is a flag"),
        ('[{"date": "2027-01-04"}]', 0, "this is JSON"),
        ('{"2027-01-04": "New year"}', 0, "this is JSON"),
        ("<html><td>2027-01-04</td></html>", 0, "this is XML or HTML"),
        ("PK\x03\x04 2027-01-04", 0, "this is a spreadsheet"),
        ("2027-01-01 - 2027-01-03", 1, "not one whole date"),
        ("from,to\n2027-08-13,2027-08-16", 2, "second date beside it"),
        ("2027/1/1～3", 1, "not one whole date"),
        ("1-3 January 2027", 1, "not one whole date"),
        ("Jan 1\n2027-01-04", 1, "not one whole date"),
        ("1 Jnauary 2027\n2027-01-04", 1, "not one whole date"),
        ("2027-01-04\n1/2/27", 2, "not one whole date"),
        ("46391", 1, "not one whole date; if that is a spreadsheet's number"),
        ('2027-01-04,"New year\n2027-03-22,Spring\n', 2, "not valid CSV"),
        ("", 0, "there is no date"),
    ],
)
def test_what_is_in_doubt_gets_a_message(listed, text, line, cause):
    with pytest.raises(BadDefinition) as caught:
        listed(text)
    mistake = caught.value.mistakes[0]
    assert mistake.file.endswith("closed.csv")
    assert mistake.line == line
    assert cause in mistake.message


@pytest.mark.parametrize("length", [14, 365])
@pytest.mark.parametrize(("closed", "opened"), [("1", "0"), ("Y", "N"), ("x", "")])
def test_a_row_for_every_day_with_a_flag_is_refused(listed, length, closed, opened):
    with pytest.raises(BadDefinition, match="column 2 is a flag"):
        listed(every_day(length, closed, opened))


def test_so_is_one_with_words_for_flags_or_none(listed):
    with pytest.raises(BadDefinition, match="column 2 may be a flag"):
        listed(every_day(31, "frei", "Werktag"))
    with pytest.raises(BadDefinition, match="nearly every day"):
        listed(every_day(365, "", ""))


def test_a_long_shutdown_is_no_calendar_of_every_day(listed):
    assert len(listed(every_day(31, "Shutdown", "Shutdown"))) == 31
    assert len(listed(every_day(14, "Holiday", "Shutdown"))) == 14


def every_day(length, closed, opened):
    days = [date(2027, 1, 1) + timedelta(number) for number in range(length)]
    return "\n".join(f"{day},{closed if day.weekday() > 4 else opened}" for day in days)


def icalendar(*events):
    lines = ["BEGIN:VCALENDAR", "VERSION:2.0"]
    for number, event in enumerate(events):
        lines += ["BEGIN:VEVENT", f"UID:{number}", *event.split(), "END:VEVENT"]
    return "\r\n".join([*lines, "END:VCALENDAR", ""])


NEW_YEAR = "DTSTART;VALUE=DATE:20270104"


@pytest.mark.parametrize(
    "spring",
    [
        "DTSTART;VALUE=DATE:20270322 DTEND;VALUE=DATE:20270323 SUMMARY:Frühling",
        "DTSTART;VALUE=DATE:20270322 DTEND;VALUE=DATE:20270322",
        "DTSTART:20270322 DURATION:P1D",
        "DTSTART;TZID=Asia/Tokyo:20270322T000000 DTEND;TZID=Asia/Tokyo:20270323T000000",
    ],
)
def test_icalendar(listed, spring):
    assert listed(icalendar(NEW_YEAR, spring, "DTSTART:20270501 STATUS:CANCELLED")) == DAYS


def test_icalendar_with_plain_line_ends_and_trailing_spaces(listed):
    assert listed(icalendar(NEW_YEAR).replace("\r\n", " \n")) == DAYS[:1]


def test_icalendar_events_that_last_or_repeat(tmp_path):
    path = tmp_path / "closed.ics"
    christmas = "DTSTART:20261225 RRULE:FREQ=YEARLY EXDATE;VALUE=DATE:20281225"
    path.write_text(icalendar(christmas, "DTSTART:20270813 DTEND:20270815"))
    holidays = read_closed_file(path)
    expected = ["2026-12-25", "2027-08-13", "2027-08-14", "2027-12-25", "2029-12-25"]
    assert list(map(str, holidays.days[:5])) == expected
    assert holidays.known_until == date(2027, 8, 14)


@pytest.mark.parametrize(
    ("events", "known_until"),
    [
        (["DTSTART:20260403 RDATE;VALUE=DATE:20270326,20280414"], date(2028, 4, 14)),
        (["DTSTART:20270326", "DTSTART:20300101 STATUS:CANCELLED"], date(2027, 3, 26)),
        (
            ["DTSTART:20201225 RRULE:FREQ=YEARLY", "RECURRENCE-ID:20211225 DTSTART:20211227"],
            date(2075, 12, 25),
        ),
    ],
)
def test_how_far_an_icalendar_file_reaches(tmp_path, events, known_until):
    path = tmp_path / "closed.ics"
    path.write_text(icalendar(*events).replace("UID:1\r\nRECURRENCE", "UID:0\r\nRECURRENCE"))
    assert read_closed_file(path).known_until == known_until


def test_a_cancelled_event_without_a_date_is_refused_with_its_line(listed):
    with pytest.raises(BadDefinition, match=r"closed\.csv:7: this event cannot be read"):
        listed(icalendar(NEW_YEAR, "STATUS:CANCELLED"))


@pytest.mark.parametrize(
    ("event", "cause"),
    [
        ("DTSTART:20270230", "cannot be read"),
        ("SUMMARY:Easter", "cannot be read"),
        ("DTSTART:20271224T130000 DTEND:20271224T180000", "whole days"),
        ("DTSTART:20270101 RRULE:FREQ=SECONDLY", "must repeat by days"),
        ("DTSTART:20270101 DTEND:89990101", "over a year"),
        ("DTSTART:20270214 DESCRIPTION:Observance", "no day off"),
    ],
)
def test_an_icalendar_event_in_doubt_is_refused_with_its_line(listed, event, cause):
    with pytest.raises(BadDefinition, match=f"closed.csv:7: this event .*{cause}"):
        listed(icalendar(NEW_YEAR, event))


def test_an_icalendar_file_that_is_cut_off_is_refused(listed):
    with pytest.raises(BadDefinition, match="not valid iCalendar"):
        listed(icalendar(NEW_YEAR, NEW_YEAR).removesuffix("END:VEVENT\r\nEND:VCALENDAR\r\n"))


def test_a_list_closes_days_and_is_reported_once_when_it_runs_out(sim, net):
    (sim.folder / "closed.csv").write_text("2027-01-05\n2027-01-06\n2027-01-08")
    net.listen('calendar = "shop"\n[calendars.shop]\nclosed_file = "closed.csv"\nopen = 2027-01-06')
    for name in ("net", "other"):
        net.define(f'params.WHO = "{name}"\n[[schedule]]\nat = "05:00"', name=name)
    net.work_until("2027-01-07 04:00")
    assert not sim.notices
    sim.restart(at("2027-01-07 06:00"))
    net.work_until("2027-01-10 06:00")
    assert net.ran() == [f"01-{day} 05:00" for day in ("06", "07", "09", "10")]
    assert net.told() == [("error", "net")] and "ends on 2027-01-08" in sim.notices[0].reason
