import pytest

from engine.monitors.logs.forwarders import UNKNOWN, parse_record
from tests.monitors.forwarded import FORMS, Logged, nxlog_community, winlogbeat_6, winlogbeat_8

PLAIN = Logged(log="System", level=2, audit="")


@pytest.mark.parametrize("form", FORMS)
def test_a_record_reads_the_same_in_every_form(form):
    record = parse_record(form(Logged("ログオン")))
    assert record._replace(time="") == (
        4624,
        "Security",
        "information",
        "success",
        "Microsoft-Windows-Security-Auditing",
        "DC1.corp.example",
        "ログオン",
        "",
    )
    failed = parse_record(form(Logged(audit="failure")))
    assert (failed.level, failed.audit) == ("information", "failure")
    plain = [parse_record(form(PLAIN._replace(level=level))) for level in range(6)]
    levels = "information critical error warning information verbose"
    assert [record.level for record in plain] == levels.split()
    assert {record.audit for record in plain} == {"none"}


@pytest.mark.parametrize(
    ("keywords", "audit"),
    [
        (-9214364837600034816, "success"),
        ("9227875636482146304", "failure"),
        ("0x8020000000000000", "success"),
        ("0x80000000000000", "none"),
        (None, "none"),
    ],
)
def test_a_records_own_data_may_hide_nxlogs_event_type(keywords, audit):
    record = parse_record(nxlog_community(PLAIN, EventType="SetValue", Keywords=keywords))
    assert (record.level, record.audit) == ("error", audit)


def test_nxlogs_severity_value_counts_the_other_way():
    record = parse_record(nxlog_community(PLAIN, EventType=None, Severity=None, EventID="7"))
    assert (record.level, record.id) == ("error", 7)


def test_winlogbeat_writes_the_words_of_its_windows():
    assert parse_record(winlogbeat_8(PLAIN, level="エラー")).level == "error"
    assert parse_record(winlogbeat_6(PLAIN, level="Warnung")).level == "warning"
    assert parse_record(winlogbeat_8(PLAIN, level="virhe")).level == UNKNOWN
    assert parse_record(winlogbeat_8(Logged(), keywords=["Valvonta"])).audit == "success"
    assert parse_record(winlogbeat_6(Logged(), keywords=["失敗の監査"])).audit == "failure"
    assert parse_record(winlogbeat_6(Logged(), keywords=["Valvonta"])).audit == UNKNOWN
    oldest = parse_record(winlogbeat_6(Logged(), level="Audit Failure", keywords=None))
    assert (oldest.level, oldest.audit) == ("information", "failure")


@pytest.mark.parametrize(
    "line",
    [
        "plain text",
        "4624",
        "[]",
        "{}",
        '{"EventID": 1}',
        '{"EventID": [1], "Channel": "System"}',
        '{"EventID": true, "Channel": "System"}',
        '{"message": "an application log", "level": "error", "winlog": 3}',
        '{"EventTime": "2027-01-04 09:30:00", "Severity": "INFO", "SourceName": "nxlog"}',
        nxlog_community(PLAIN)[:-20],
        pytest.param("[" * 100_000, id="deep"),
        pytest.param('{"EventID": ' + "9" * 10_000 + "}", id="huge"),
    ],
)
def test_what_is_no_record(line):
    assert parse_record(line) is None


def test_text_is_made_fit_for_a_variable():
    record = parse_record('{"EventID": 1, "Channel": "a", "Message": "x\\u0000\\ud800\ty"}')
    assert record.message == "x\ufffd?\ty"
