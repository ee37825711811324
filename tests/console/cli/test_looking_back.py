"""`report`, `stats`, `history`, `grep` and `show`, after one bad night on a real engine."""

import csv
import io
import json
import re
from contextlib import closing

import pytest

from console.cli.spreadsheet import print_csv
from engine.model.commands import LeaveNote, Rerun
from tests.harness import Site

SECRET = "hunter2-of-the-bank"
ODD_NAME = "=1+<b>&"
ODD_NOTE = "<script>alert(1)</script> \x1b[2J\u202e"
LOAD = """
    [jobs.load]
    run = '''
    printf "login $TOKEN\\n\\033]0;title\\007ERROR try $JOBNET_ATTEMPT\\n"
    [ "$JOBNET_ATTEMPT" = 2 ]
    '''
    secrets = { TOKEN = { env = "BANK_TOKEN" } }
    env = { URL = "https://${TOKEN}@bank" }
"""


@pytest.fixture(scope="module")
def night(tmp_path_factory):
    with closing(Site(tmp_path_factory.mktemp("night"))) as site:
        site.write("_settings", 'groups = ["shops"]\ntimezone = "Asia/Tokyo"')
        site.write("shops/sales", LOAD)
        site.write(ODD_NAME, 'jobs.a.run = "exit 3"')
        site.serve(BANK_TOKEN=SECRET)
        site.ended(site.start(ODD_NAME))
        site.ended(site.start("sales"))
        site.tell(Rerun(target="sales@1"))
        site.ended("sales@1")
        site.tell(LeaveNote(target=f"{ODD_NAME}@1", text="在庫"))
        site.tell(LeaveNote(target="sales@1", text=ODD_NOTE))
        yield site


def printed(site, *arguments, code=0):
    output = site.jobnet(*arguments, code=code).stdout
    assert SECRET not in output and "\x1b" not in output and "\u202e" not in output
    return output


def test_report_in_json_and_html(night):
    file = night.root / "report.html"
    report = night.json("report", "--html", file)
    lists = ("ran", "failed", "mended", "late", "dropped", "problems")
    assert {name: [entry["jobnet"] for entry in report[name]] for name in lists} == {
        "ran": [ODD_NAME, "sales"],
        "failed": [ODD_NAME, "sales"],
        "mended": ["sales"],
        "late": [],
        "dropped": [],
        "problems": [ODD_NAME],
    }
    assert report["mended"][0]["mended"]["how"] == "rerun"
    assert report["actions"][-1]["note"] == ODD_NOTE
    html = file.read_text()
    assert html.count("<rect") == 2 and "=1+&lt;b&gt;&amp;" in html and "&lt;script&gt;" in html
    assert not re.search(f"<script|<b>|<link|src=|href=|url\\(|http://|\x1b|\u202e|{SECRET}", html)


def test_report_of_a_group_in_text(night):
    text = printed(night, "report", "--group", "shops")
    assert "1 run of 1 jobnet: 1 ended well. 1 mended. No problem is open." in text
    assert "by a rerun" in text and "<script>" in text and ODD_NAME not in text


def test_history_as_csv(night):
    output = printed(night, "history", "--status", "Failed,killed", "--csv")
    (row,) = csv.DictReader(io.StringIO(output))
    assert (row["jobnet"], row["failures"], row["reason"]) == (f"'{ODD_NAME}", "1", "a: exit 3")


@pytest.mark.parametrize(("form", "read"), [("--csv", bytes.decode), ("--json", json.loads)])
def test_data_loses_no_character_in_a_locale_that_lacks_it(night, form, read):
    env = night.env | {"PYTHONIOENCODING": "latin-1"}
    assert "在庫" in str(read(night.jobnet("history", ODD_NAME, form, env=env, text=False).stdout))


def test_the_audit_trail_is_in_the_zone_of_the_settings(night):
    time = night.json("audit")[0]["time"]
    assert time.endswith("+09:00")
    assert time[:19].replace("T", " ") in printed(night, "audit")


def test_grep(night):
    assert printed(night, "grep", "-i", "error|login").count("sales@1/load") == 4
    assert printed(night, "grep", SECRET, "--json", code=1) == "[]\n"


def test_show(night):
    text = printed(night, "show", "sales/load", "--attempt", "1")
    assert "failed: exit 1" in text and "URL=https://${TOKEN}@bank" in text
    assert re.search(f"folder +{night.folder}/shops\n", text)


def test_all_is_answered_without_an_engine(night):
    if night.engine:
        night.stop()
    assert "no engine is serving" in night.jobnet("problems").stderr
    (unit,) = night.json("stats", "sales")
    assert (unit["name"], unit["runs"], unit["failures"], unit["trend"]) == ("load", 1, 1, None)
    (line,) = night.json("grep", "try 2$")
    assert (line["target"], line["attempt"], line["number"]) == ("sales@1/load", 2, 2)
    assert line["line"].endswith("ERROR try 2")


@pytest.mark.parametrize(
    ("text", "cell"),
    [
        *((text, f"'{text}") for text in ("=1+1", "+1", "-1", "@SUM(A1)", "  =1", "＝1")),
        ("a;=1", "a;'=1"),
        ("\t=1\r\n=2", r"\t=1\r\n=2"),
        *((text, text) for text in ("a=1; b, c", "2027-01-04", "在庫")),
    ],
)
def test_no_cell_is_a_formula(capsys, text, cell):
    print_csv(["text"], [{"text": text}])
    assert list(csv.reader(io.StringIO(capsys.readouterr().out))) == [["text"], [cell]]
