import subprocess
from pathlib import Path

import pytest

from engine.importers.jp1.macros import shell_text
from engine.model.errors import BadDefinition

FIXTURES = Path(__file__).parent
JOB = 'ty=j;te="true";'


def test_a_little_of_everything(jp1):
    result = jp1((FIXTURES / "month_end.def").read_text())
    jobs = result.jobs
    assert list(result.jobnets) == ["月次", "日次"]
    assert result.settings["hosts"] == {
        "batch1": {"ssh": "batch1"},
        "batch1-batch": {"ssh": "batch@batch1"},
    }
    assert result.starts(3) == ["27-01-21 09:00", "27-01-30 01:30", "27-02-27 01:30"]
    assert jobs["到着"] == {
        "wait_file": {
            "path": "/data/in/*.csv",
            "on": ["create", "mtime"],
            "existing": False,
            "host": "batch1",
        },
        "interval": "30s",
        "pass": {"AJS2FILE": "path"},
        "timeout": "60m",
        "on_timeout": "warning",
    }
    log = jobs["ログ"]["wait_log"]
    assert (log["match"], log["exclude"]) == ([["abc", "def"], "ghi"], ["test"])
    assert jobs["どちらか"] == {"any_of": ["到着", "ログ"]}
    assert jobs["集計"]["retry"] == {"count": 3, "delay": "2m", "codes": [10, 11, 12]}
    assert (jobs["集計"]["on"], jobs["集計"]["capture"]) == (
        "batch1-batch",
        {"AJS2ROWS": "rows: ([0-9]+)"},
    )
    assert jobs["判定"] == {
        "after": "件数",
        "then": "帳票",
        "judge": {"var": "AJS2ROWS", "number": "1..100"},
    }
    assert jobs["帳票"]["jobs"]["印刷 waits"] == {"wait_jobnet": "日次/取込"}
    assert jobs["通知"]["send_event"] == {
        "id": "100",
        "severity": "info",
        "message": "rows ${AJS2ROWS}",
    }
    assert jobs["連絡"]["recovers"] == "集計"
    assert "93 /経理/月次/帳票/印刷: pr=3 is not carried over" in result.report


@pytest.mark.parametrize(
    ("params", "test"),
    [
        ("", {"code": "> 0"}),
        ("ej=le;ejc=3;", {"code": "<= 3"}),
        ("ej=ri;ejl=1;ejh=5;eju=lt;", {"code": "1..4"}),
        ("ej=ro;ejl=1;ejh=5;", {"code": "not 1..5"}),
        ('ej=ef;ejf="/a/?AJS2N?";', {"file": "/a/${AJS2N}"}),
        ('ej=ef;ejf="/a/[1]?";', {"file": "/a/[[]1][?]"}),
        ('ej=nf;ejf="/a/${x}";', {"no_file": "/a/$${x}"}),
        ("ej=vne;ejv=?AJS2N?;eji=7;", {"var": "AJS2N", "number": "!= 7"}),
        ('ej=sce;ejv=?AJS2N?;ejt="a;b";', {"var": "AJS2N", "equals": "a;b"}),
        ('ej=spn;ejv=?AJS2N?;ejt="x";', {"var": "AJS2N", "lacks": "x"}),
        ("ej=snl;ejv=?AJS2N?;", {"var": "AJS2N", "set": False}),
    ],
)
def test_judgments(net, params, test):
    jobs = net("ar=(f=a,t=j);ar=(f=j,t=b,con);", a=JOB, j=f"ty=jdj;{params}", b=JOB).jobs
    assert jobs["j"] == {"after": "a", "then": "b", "judge": test}


def test_a_file_that_is_there_counts_in_every_run(net):
    monitor = 'ty=flwj;flwf="/in/go";flco=y;'
    result = net("wc=un;wt=un;", a=monitor, c=f"ty=rc;unit=e,,,;{{{monitor}}}")
    assert result.jobs["a"]["wait_file"]["existing"] == "always"
    assert result.root["start"]["events"]["e"]["wait_file"]["existing"] is True
    assert "/g/net/c/e: a file that stays counts once" in result.report


@pytest.mark.parametrize(("path", "is_reported"), [("/in/*", True), ("/in/go.tmp", False)])
def test_what_a_wildcard_passes_over_is_reported(net, path, is_reported):
    assert ("passes over" in net(a=f'ty=flwj;flwf="{path}";').report) == is_reported


def test_events_and_mail(net):
    jobs = net(
        e='ty=evwj;evwid=0000010a:00000002;evhst="^db1$";evwsv=er:wr;evwms="^x";evesc=5;jpoif=?AJS2K?:EV:KEY;',
        m='ty=mlwj;mladr="a@x.jp";mladr="b@x.jp";mlsbj="(go)";mlsfd="/in";jpoif=?AJS2S?:MLRCVSUBJECT;',
    ).jobs
    wanted = {
        "id": "10A:2",
        "host": "db1",
        "severity": ["error", "warning"],
        "message": "^x",
        "lookback": "5m",
    }
    assert jobs["e"] == {"wait_event": wanted, "pass": {"AJS2K": "KEY"}}
    mail = {
        "url": "~/Maildir",
        "sender": r"a@x\.jp|b@x\.jp",
        "subject": r"\(go\)",
        "save_to": "/in",
    }
    assert jobs["m"] == {"wait_mail": mail, "pass": {"AJS2S": "subject"}}


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("ty=mqwj;", "message queue"),
        ("ty=pwlj;", "power control"),
        ("ty=zzz;", "ty=zzz"),
        ('ty=evwj;evwid=1;evusr="root";', "too many would fit"),
        ('ty=evwj;evwms="(a)\\1";', "RE2"),
        ('ty=lfwj;lffnm="/l";lftpd="a":!"b";lftpd="c";', "negate different"),
        ('ty=j;te="x";tho=many;', "tho=many is not a number"),
        ('ty=j;te="x";env="1=2";', "not a variable name"),
        ('ty=j;te="x";ex="-oProxyCommand=x";', "destination for ssh"),
        ('ty=j;sc="x";prm="$DIR$/in";', "defined on the agent"),
        ('ty=flwj;flwf="$DIR$/in";', "defined on the agent"),
        ('ty=rj;te="x";', "follows nothing"),
        ("ty=jdj;", "one dependent"),
        ("ty=orj;", "must follow event jobs"),
    ],
)
def test_a_unit_without_counterpart_keeps_its_place(net, body, cause):
    result = net("ar=(f=u,t=next);", u=body, next=JOB)
    assert cause in result.jobs["u"]["run"][-1] and result.jobs["next"]["after"] == "u"
    assert cause in next(
        line for line in result.report.splitlines() if line.startswith("3 /g/net/u: NOT IMPORTED")
    )
    for param in body.split(";")[1:-1]:
        assert f"{param} is not carried over" in result.report


@pytest.mark.parametrize(
    "body",
    [
        "ty=n;unit=lost,,,;{ty=rc;unit=e,,,;{ty=tmwj;}}",
        f"{JOB}unit=lost,,,;{{ty=tmwj;}}",
    ],
)
def test_a_unit_in_a_place_where_none_can_be_is_reported(net, body):
    assert "/g/net/a/lost: NOT IMPORTED" in net(a=body).report


def test_a_windows_programs_arguments_do_not_become_shell_text(net):
    arguments = r"""C:\in\*.csv ##1 a&b;c #"two  words#" #"#" it's $HOME x?AJS2V?"""
    run = net(a=f'ty=pj;sc="printf";prm="[%s] {arguments}";').jobs["a"]["run"]
    done = subprocess.run(["bash", "-c", run], env={"AJS2V": "1 2"}, capture_output=True, text=True)
    assert done.stdout == r"[C:\in\*.csv][#1][a&b;c][two  words][][it's][$HOME][x1 2]"


@pytest.mark.parametrize("key", ["so", "se", "ev", "si", "wkp", "jdf"])
def test_a_windows_path_needs_mending(net, key):
    assert "Windows path" in net(a=f'{JOB}{key}="D:\\x";').to_mend


def test_wait_conditions(net):
    result = net(
        "ar=(f=a,t=r);",
        a=JOB,
        b=JOB,
        both=f"{JOB}eun=/top/g/net/a;eun=b;",
        either=f"{JOB}eun=a;eun=b;mm=or;",
        r='ty=rj;te="x";eun=b;',
        lost=f"{JOB}eun=/other/net;",
    )
    jobs = result.jobs
    assert jobs["both waits-2"] == {"wait_jobnet": "net/b", "after": "both waits"}
    assert (
        jobs["both waits"] == {"wait_jobnet": "net/a"} and jobs["both"]["after"] == "both waits-2"
    )
    assert jobs[jobs["either"]["after"]] == {"any_of": ["either waits", "either waits-2"]}
    assert jobs[jobs["r"]["after"]] == {"wait_jobnet": "net/b", "recovers": "a"}
    assert "last date before if it has no plan" in result.report
    assert "no job or jobnet in this file" in jobs[jobs["lost"]["after"]]["run"][-1]


def test_names_are_valid_distinct_and_stay_in_the_folder(jp1):
    names = ("../../up", "_settings", "a@b", "a_b", "same")
    roots = "".join(f"unit={name},,,;{{ty=n;unit=x/y,,,;{{{JOB}}}}}" for name in names)
    result = jp1(f"unit=g,,,;{{ty=g;{roots}}}unit=same,,,;{{ty=n;}}")
    assert list(result.jobnets) == ["up", "settings", "a_b", "a_b-2", "g.same", "same"]
    assert list(result.jobs) == ["x_y"] and len(list(result.folder.iterdir())) == 6


def test_strings_and_comments(jp1):
    result = jp1(
        '/* a;{ */unit=n,,,;{TY=N;/**/cm="#"q#" ## # c:\\ /* };\nx";cm2=1;\n'
        'unit=a,,,;{ty=j;te="x";te="y";}}'
    )
    assert result.root["description"] == '"q" # # c:\\ /* };\nx' and result.jobs["a"]["run"] == "y"
    assert all(
        text in result.report for text in ("lone #", "2 /n: cm2=1 is not", '3 /n/a: te="x" is not')
    )


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("unit=a,,,;\n{\nty=n\ncm=1;}", 3, 'lacks its ";"'),
        ('unit=a,,,;{ty=n;\ncm="x;\n}', 2, "closing quote"),
        ("\nunit=a,,,;{ty=n;\n", 2, "ends before"),
        ("unit=a,,,;{ty=n;}\n}", 2, "closes no unit"),
        ("unit=a,,,;\nty=n;", 2, '"{" must follow'),
        ("\n/* x", 2, 'no "*/"'),
        ("ty=n;", 1, "outside any unit"),
        ("unit=a,,,;{}", 1, "needs one type"),
        ("unit=a,,,;{ty=n;}\nunit=a,,,;{ty=n;}", 2, "already a unit"),
        ("unit=a,,,;{ty=n;\nar=(f=x,t=y);}", 2, "names x"),
        ("unit=a,,,;{ty=n;\nar=(f=x,t=x);unit=x,,,;{ty=j;}}", 2, "ring"),
        ("unit=a,,,;{ty=g;}", 0, "no jobnet"),
        pytest.param("unit=a,,,;{ty=n;\n" * 5000, 31, "nesting 30 deep", id="deep"),
        pytest.param("unit=a,,,;{ty=n;}" * 100_001, 0, "100,000 units", id="many"),
    ],
)
def test_a_mistake_is_named_with_its_line(jp1, text, line, cause):
    with pytest.raises(BadDefinition) as refusal:
        jp1(text)
    assert [(mistake.line, cause in mistake.message) for mistake in refusal.value.mistakes] == [
        (line, True)
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("printf '[%s]' ?AJS2V.1? a?AJS2V.1?b", "[{0}][a{0}b]"),
        (
            "printf '[%s]' \"it's ?AJS2V.1?\" 'a \"?AJS2V.1?' \\'?AJS2V.1?",
            "[it's {0}][a \"{0}]['{0}]",
        ),
        (
            'printf \'[%s]\' "$(printf %s ?AJS2V.1?) ?AJS2V.1?" "`printf %s ?AJS2V.1?`"',
            "[{0} {0}][{0}]",
        ),
        ("# it's ?AJS2V.1?\nprintf '[%s]' a#?AJS2V.1? '\\' ?AJS2V.1?", "[a#{0}][\\][{0}]"),
        ("cat <<END\nit's ?AJS2V.1?\nEND\nprintf '[%s]' ?AJS2V.1?", "it's {0}\n[{0}]"),
        ("cat <<!\nv=?AJS2V.1?\n!\nprintf '[%s]' ?AJS2V.1?", "v={0}\n[{0}]"),
        ("cat <<END-1\nv\nEND-1\nprintf '[%s]' ?AJS2V.1?", "v\n[{0}]"),
        ("cat <<'E D'\nit's\nE D\nprintf '[%s]' ?AJS2V.1?", "it's\n[{0}]"),
        ("cat <<END\n$(printf '[%s]' ?AJS2V.1? '?AJS2V.1?')\nEND", "[{0}][{0}]\n"),
        ('n=2; echo $((1<<n)) "<<a"\nprintf \'[%s]\' ?AJS2V.1? "<<b"', "4 <<a\n[{0}][<<b]"),
        ("printf '[%s]' $'it\\'s\\t?AJS2V.1?\\t' ?AJS2V.1?", "[it's\t{0}\t][{0}]"),
        ("(#it's\nprintf '[%s]' \"\\$?AJS2V.1?\")", "[${0}]"),
    ],
)
def test_a_macros_value_stays_one_literal_word(text, expected):
    value = "a  b * 'c' \"d\" $(echo no)\n;e"
    done = subprocess.run(
        ["bash", "-c", shell_text(text)], env={"AJS2V_1": value}, capture_output=True, text=True
    )
    assert done.stdout == expected.format(value)


@pytest.mark.parametrize(
    "text",
    [
        "echo $?AJS2V?",
        "echo $'\\?AJS2V?'",
        "cat <<END\nC:\\?AJS2V?\nEND",
        "cat <<END\n$?AJS2V?\nEND",
    ],
)
def test_a_macro_that_no_variable_can_stand_for_is_reported(net, text):
    assert "just before ?AJS2V?" in net(a=f'ty=j;te="{text}";').to_mend


def test_brackets_in_the_name_of_a_log_are_plain_text(net):
    assert net(a='ty=lfwj;lffnm="/l[1]";').jobs["a"]["wait_log"]["path"] == "/l[[]1]"


@pytest.mark.parametrize(("what", "is_unset"), [("FLFNAME", False), ("FLOTHER", True)])
def test_a_macro_whose_value_cannot_be_passed_is_to_be_mended(net, what, is_unset):
    result = net(
        "ar=(f=a,t=b);",
        a=f'ty=flwj;flwf="/in";jpoif=?AJS2F?:{what};jpoif=?AJS2UNUSED?:FLOTHER;',
        b='ty=j;te="echo ?AJS2F?";',
    )
    assert ("no unit sets AJS2F, so b" in result.to_mend) == is_unset
    assert "UNUSED" not in result.to_mend


@pytest.mark.parametrize(
    ("command", "is_named"),
    [
        ("te=\"su - app -c 'load ?AJS2F?'\";", True),
        ('sc="/bin/sh";prm="-c ?AJS2F?";', True),
        ('te="load.sh -c ?AJS2F?";', False),
        ('te="sh -c load";', False),
    ],
)
def test_a_macro_that_a_second_shell_may_read_is_reported(net, command, is_named):
    assert ("can run as a command" in net(a=f"ty=j;{command}").report) == is_named


@pytest.mark.parametrize(("successor", "is_named"), [("rj", True), ("j", False)])
def test_a_recovery_that_a_placeholder_sets_off_is_reported(net, successor, is_named):
    result = net("ar=(f=a,t=b);", a="ty=htpj;", b=f'ty={successor};te="undo";')
    assert ("its recovery unit runs" in result.to_mend) == is_named
