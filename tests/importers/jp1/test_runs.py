"""Imported jobnets at work."""

import email
import email.policy
import getpass
from pathlib import Path

import pytest

from tests.harness import sample, until

FIXTURES = Path(__file__).parent
STOCK_CHECK = FIXTURES / "stock_check.def"
BY_HAND = """
    [start.events.arrival]
    wait_file = "in/*.csv"
    pass = { INPUT = "path" }
    [start.events.approved]
    wait_event = { id = "100" }
    pass = { BY = "message" }
    [jobs.load]
    run = 'echo "$(basename "$INPUT") by $BY" >>loaded_by_hand'
"""


def statuses(generation):
    return {path: unit["status"] for path, unit in generation["units"].items()}


@pytest.mark.parametrize(("code", "result"), [(3, "succeeded"), (4, "warning"), (5, "failed")])
def test_the_stock_check_and_its_recovery_go_as_the_sample_does(jp1, sim, code, result):
    sim.define("imported", jp1(STOCK_CHECK.read_text()).file.read_text())
    sim.define("sample", sample("stock_check"))
    courses = []
    for name in ("imported", "sample"):
        target = sim.start(name)
        sim.finish_all(check_stock=code)
        if code == 5:
            sim.occur(f"{target}/cool_off")
            sim.finish_all()
        courses.append((sim.view(target).status, sim.statuses(target), sim.ran()))
    assert courses[0] == courses[1] and courses[0][0] == result


def test_the_stock_check_with_real_jobs(home):
    home.jobnet("import", "jp1", STOCK_CHECK, "--out", home.folder)
    home.serve(STOCK="4")
    assert home.ended(home.start("stock_check")).status == "warning"
    assert home.log("stock_check/purchase_order") == b"purchase order written\n"


def test_an_and_condition_pairs_as_one_written_by_hand(home):
    home.jobnet("import", "jp1", FIXTURES / "and_condition.def", "--out", home.folder)
    home.write("by_hand", BY_HAND)
    home.serve()
    until(lambda: [generation.status for generation in home.history()] == ["monitoring"] * 2)
    home.jobnet("event", "100", "--message", "Ann's $(team)")
    home.jobnet("event", "100", "--message", "second")
    assert len(home.history()) == 2
    expected = ["a b.csv by Ann's $(team)", "c.csv by second"]
    for number, name in enumerate(("a b.csv", "c.csv"), 1):
        home.write(f"in/{name}", "x")
        until(
            lambda lines=expected[:number]: (
                home.lines("loaded") == home.lines("loaded_by_hand") == lines
            )
        )


def test_a_start_event_without_counterpart_never_occurs(net, home):
    condition = "ty=rc;unit=log,,,;{ty=mqwj;}unit=e,,,;{ty=evwj;evwid=1;}"
    assert (
        "never occurs"
        in net("wc=un;wt=un;", folder=home.folder, c=condition, a='ty=j;te="true";').to_mend
    )
    home.serve()
    until(home.history)
    home.jobnet("event", "1")
    until(
        lambda: all(
            words in home.history()[0].reason for words in ("1 unpaired", "mqwj} is not set")
        )
    )
    assert [generation.status for generation in home.history()] == ["monitoring"]


def test_end_judgments_and_units_without_counterpart(net, home):
    cases = {
        "goes_on": ('te="false; false | true";', "succeeded"),
        "unset_in_shell": ('te="echo $UNSET";', "succeeded"),
        "unset_in_path": ('sc="$UNSET/bin/true";jd=nm;', "succeeded"),
        "not_in_path": ('sc="$UNSET/no/such";jd=nm;', "failed"),
        "early_match": ("te=\"cat /dev/zero | grep -qa -z ''\";", "succeeded"),
        "threshold": ('te="exit 2";tho=2;', "succeeded"),
        "only_warning": ('te="exit 9";wth=5;', "warning"),
        "typo": ('te="no_such_command";wth=5;', "failed"),
        "normal": ('te="exit 200";jd=nm;', "succeeded"),
        "cannot_start": ('sc="/no/such";jd=nm;', "failed"),
        "cannot_write": ('te="true";so="/no/such/file";jd=nm;', "failed"),
        "unset": ('te="echo ?AJS2NONE?";tho=200;', "failed"),
        "abnormal": ('te="exit 0";jd=ab;', "failed"),
        "exists": ('te="exit 7";jd=exf;jdf="old.txt";so="exists.out";', "succeeded"),
        "absent": ('te="true";jd=exf;jdf="none.txt";', "failed"),
        "changed": ('te="echo >new.txt; exit 1";jd=mdf;jdf="new.txt";', "succeeded"),
        "unchanged": ('te="true";jd=mdf;jdf="old.txt";', "failed"),
    }
    home.touch("old.txt")
    units = {name: f"ty=j;{params}" for name, (params, _) in cases.items()}
    result = net(
        "ar=(f=log,t=either);",
        folder=home.folder,
        power="ty=pwlj;",
        log="ty=mqwj;",
        either="ty=orj;",
        **units,
    )
    generation = home.json("run", result.file, code=1)
    failing = dict.fromkeys(("power", "log", "either"), "failed")
    assert statuses(generation) == {name: status for name, (_, status) in cases.items()} | failing
    assert generation["units"]["exists"]["code"] == 7
    assert "NOT_IMPORTED" in generation["units"]["log"]["reason"]
    assert "power control" in home.jobnet("log", "net/power").stdout
    assert "no unit sets AJS2NONE" in result.report


def test_streams_variables_passed_information_and_mail(net, home):
    home.write("my bin/say.sh", '#!/bin/sh\necho "$1|$A|$B|$(cat)"; echo oops >&2').chmod(0o755)
    home.write("bin/sendmail.sh", "#!/bin/sh\ncat >mail.eml").rename(home.folder / "bin/sendmail")
    (home.folder / "bin/sendmail").chmod(0o755)
    home.env["PATH"] = f"{home.folder}/bin:{home.env['PATH']}"
    home.write("vars.env", "# comment\r\nB=b $x\r\n")
    home.write("in.txt", "input")
    home.write("out.txt", "earlier\n")
    result = net(
        "ar=(f=say,t=set);ar=(f=set,t=mail);",
        folder=home.folder,
        say=f'ty=j;sc="{home.folder}/my bin/say.sh";prm="#"one two#"";'
        f'env="A=${{a}}";ev="vars.env";si="in.txt";'
        'so="out.txt";soa=add;se="err.txt";',
        set='ty=cpj;cty="AJSVAR";prm="-o SAID";env="AJS2SO_RE_SAID=^(one.*)";',
        mail='ty=mlsj;mladr=to:"a@example.com";mladr=cc:"b@example.com";'
        'mlsbj="件名\nBcc: x";mltxt="本文 ?AJS2SAID?";',
    )
    home.jobnet("run", result.file)
    said = "one two|${a}|b $x|input"
    assert (home.lines("out.txt"), home.lines("err.txt")) == (["earlier", said], ["oops"])
    mail = email.message_from_bytes(
        (home.folder / "mail.eml").read_bytes(), policy=email.policy.default
    )
    assert (mail["To"], mail["Cc"], mail["Bcc"]) == ("a@example.com", "b@example.com", None)
    assert mail["Subject"].startswith("件名") and mail.get_content() == f"本文 {said}\n"


def test_a_job_under_a_user_passes_information(net, home):
    result = net(
        "ar=(f=count,t=set);",
        folder=home.folder,
        count=f'ty=j;te="echo rows: 7";un="{getpass.getuser()}";wkp="/";',
        set='ty=cpj;cty="AJSVAR";prm="-o ROWS";env="AJS2SO_RE_ROWS=rows: (.*)";',
    )
    home.jobnet("run", result.file)
    assert home.jobnet("log", "net/set").stdout == "AJS2ROWS=7\n"


def test_a_jobs_files_are_found_from_its_working_folder(net, home):
    home.write("work/in.txt", "here\n")
    home.write("in.txt", "beside the jobnet\n")
    job = f'ty=j;te="cat";wkp="{home.folder}/work";si="in.txt";so="out.txt";jd=mdf;jdf="out.txt";'
    home.jobnet("run", net(folder=home.folder, a=job).file)
    assert home.lines("work/out.txt") == ["here"]


def test_units_that_wait_for_each_other_fail_and_the_rest_is_imported(net, home):
    job = 'ty=j;te="true";'
    result = net(folder=home.folder, a=f"{job}eun=b;", b=f"{job}eun=a;", free=job)
    assert "3 /g/net/a: its wait condition is NOT IMPORTED" in result.report
    assert "wait for each other in a ring" in result.to_mend
    ends = statuses(home.json("run", result.file, code=1))
    assert (ends["a"], ends["b"], ends["free"]) == ("blocked", "blocked", "succeeded")


def test_a_script_with_its_own_pipefail_runs_as_it_did(net, home):
    script = "set -o pipefail; cat in.txt | grep -q x && echo ${HOME} >said"
    home.write("in.txt", "x\n")
    result = net(folder=home.folder, a=f'ty=j;te="{script}";')
    home.jobnet("run", result.file)
    assert home.lines("said") == [str(home.folder)]
    assert "under its own pipefail" in result.report


def test_a_wait_condition_keeps_a_job_behind_another(net, home):
    units = {
        "late": 'ty=j;te="echo late >>order";eun=/g/net/early;',
        "early": 'ty=j;te="echo early >>order";ha=y;',
    }
    net(folder=home.folder, **units)
    target = home.serve().start("net")
    home.reaches(f"{target}/late waits", "running")
    home.jobnet("release", f"{target}/early")
    assert home.ended(target).status == "succeeded" and home.lines("order") == ["early", "late"]
