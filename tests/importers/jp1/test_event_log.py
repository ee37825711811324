"""The job that monitors a Windows event log."""

import pytest

from tests.harness import until
from tests.monitors.forwarded import Logged, nxlog_community, winlogbeat_8
from tests.monitors.rigs import append, has_looked, outage

ON_SUCCESS_AUDIT = 'ty=ntwj;ntlgt=sec;ntevt=s;ex="dc1";jpoif=?AJS2WHO?:NEDETAIL;'
NOTE = 'ty=j;te="echo ?AJS2WHO? >>runs";'


@pytest.mark.parametrize(
    ("params", "keys"),
    [
        ("", {}),
        ("ntevt=v:i:w:e:s:c:f;ntnsr=n;ntncl=n;ntnei=n;", {}),
        ("ntevt=w:e;", {"level": ["error", "warning"]}),
        ("ntevt=s:f;", {"audit": ["success", "failure"]}),
        ("ntevt=i;", {"level": "information", "audit": "none"}),
        ("ntevt=i:e:f;", {"level": ["error", "information"], "audit": ["failure", "none"]}),
        ("ntevt=i:w:e:s:f;", {"level": ["error", "warning", "information"]}),
        ("ntlgt=dns;nteid=0;", {"log": "DNS Server", "id": 0}),
        ('ntlgt=oth;ntolg="Setup";ntdis="a.*b";', {"log": "Setup", "message": "a.*b"}),
        ('ntsrc=".NET Runtime";', {"source": ".NET Runtime"}),
        ('ex="../up";', {"path": "eventlog/_._up/*"}),
    ],
)
def test_its_conditions_are_carried_over(net, params, keys):
    result = net(a=f"ty=ntwj;{params}")
    usual = {"path": "eventlog/localhost/*", "log": "System"}
    assert result.jobs["a"] == {"wait_eventlog": usual | keys}
    assert "have NXLog or Winlogbeat write" in result.to_mend
    assert "is not carried over" not in result.report and not result.settings.get("hosts")


@pytest.mark.parametrize(
    ("params", "cause"),
    [
        ('ntcls="Logon";', "category"),
        ('ntnsr=n;ntsrc="Disk";', "all but one ntsrc"),
        ("ntnei=n;nteid=7;", "all but one nteid"),
        ('ntsrc="^Di.*";', "not by a pattern"),
        ("ntevt=e:f;", "a wait each"),
        ("nteid=70000;", "0 to 65535"),
        ("ntlgt=oth;", "no ntolg"),
    ],
)
def test_what_cannot_be_exact_is_not_imported(net, params, cause):
    result = net(a=f"ty=ntwj;{params}")
    assert cause in result.jobs["a"]["run"][-1] and "NXLog" not in result.report


@pytest.mark.parametrize(
    ("form", "names"),
    [(nxlog_community, ["events.json"] * 3), (winlogbeat_8, ["w-1", "w-1-1", "w-1-2"])],
    ids=["nxlog", "winlogbeat"],
)
def test_a_success_audit_runs_the_next_job_through_rotations_and_a_crash(net, home, form, names):
    """NXLog renames the file that is full, and Winlogbeat goes on in one with a new name."""
    folder = home.folder / "eventlog/dc1"
    folder.mkdir(parents=True)
    files = [folder / name for name in names]

    def log(file, message):
        others = (Logged(audit="failure"), Logged(log="Application"))
        append(file, "".join(map(form, (*others, Logged(message)))))

    def rotate(number):
        if files[number].exists():
            files[number].rename(f"{files[number]}.{number}")

    condition = f"ty=rc;unit=logon,,,;{{{ON_SUCCESS_AUDIT}}}"
    net("wc=un;wt=un;", folder=home.folder, condition=condition, note=NOTE)
    flow = net("ar=(f=logon,t=note);", logon=ON_SUCCESS_AUDIT, note=NOTE.replace("runs", "once"))
    home.write("flow", flow.file.read_text())
    log(files[0], "old")
    has_looked(home.serve())
    log(files[0], "first")
    rotate(1)
    log(files[1], "second")
    until(lambda: len(home.lines("runs")) == 2)

    home.start("flow")
    has_looked(home, "flow/logon")
    with outage(home):
        log(files[1], "third")
        rotate(2)
        log(files[2], "fourth")
    log(files[2], "last")
    until(lambda: "last" in home.lines("runs"))
    assert home.lines("runs") == ["first", "second", "third", "fourth", "last"]
    assert (home.ended("flow").status, home.lines("once")) == ("succeeded", ["third"])
    assert home.problems() == []
