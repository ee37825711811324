import shlex
from pathlib import Path

import pytest

from engine.importers.conversion import Conversion
from engine.importers.destination import write
from engine.importers.source import read_source
from engine.model.errors import BadDefinition, Misuse

HERE = Path(__file__).parent
MONTH_END = HERE / "jp1/month_end.def"
CRONTAB = HERE / "crontab/sample.crontab"


def test_the_report_says_what_to_see_to_and_how_to_try_it(site):
    report = site.jobnet("import", "jp1", MONTH_END, "--out", "new folder/deep").stdout
    assert "line 93: /経理/月次/帳票/印刷: pr=3 is not carried over" in report
    plan, rehearse = (
        shlex.split(line)[1:] for line in report.splitlines() if line.startswith("  jobnet ")
    )
    assert "日次" in site.jobnet(*plan).stdout
    assert "集計" in site.jobnet(*rehearse, code=None).stdout


def test_json_the_definitions_folder_and_a_private_crontab(site):
    private = site.root / "crontab"
    private.write_bytes(CRONTAB.read_bytes())
    private.chmod(0o600)
    report = site.json("import", "crontab", private, "--out", site.folder)
    assert report["jobnets"] == ["backup", "invoice", "mail", "warm_cache"]
    assert {Path(file).stat().st_mode & 0o777 for file in report["files"]} == {0o600}
    mend = [note for note in report["notes"] if note["concern"] == "mend"]
    assert [(note["line"], note["unit"]) for note in mend] == [(13, "warm_cache"), (0, "")]
    assert "is your definitions folder" in mend[-1]["message"]


def test_the_report_puts_what_will_not_run_first_and_ends_with_the_counts(site):
    (site.root / "in").write_text("unit=n,,,;{ty=n;pr=1;\nunit=a,,,;{ty=pwlj;}}")
    _, mend, check, dropped, ending = site.jobnet(
        "import", "jp1", "in", "--out", "out"
    ).stdout.split("\n\n")
    assert "line 2: /n/a: NOT IMPORTED" in mend and "no schedule" in check and "pr=1" in dropped
    assert ending.startswith("1 to mend, 4 to check, 1 not carried over.")


def test_a_crontab_lifts_the_limit_on_jobs_or_says_that_it_could_not(site):
    def notes_on_limit(command, folder):
        (site.root / "in").write_text(f"@daily {command}")
        notes = site.json("import", "crontab", "in", "--out", folder)["notes"]
        return [note["concern"] for note in notes if "max_jobs" in note["message"]]

    assert notes_on_limit("first", "new") == ["check"]
    assert notes_on_limit("second", "new") == []
    assert (site.root / "new/_settings.toml").read_text() == "max_jobs = 1000000\n"

    (site.root / "new/_settings.toml").write_text('timezone = "UTC"')
    assert notes_on_limit("third", "new") == ["mend"]
    assert (site.root / "new/_settings.toml").read_text() == 'timezone = "UTC"'


def test_a_crontab_is_utf_8_unless_told_and_recoding_is_reported(site):
    (site.root / "in").write_bytes("@daily /home/Müller/run\n".encode("latin-1"))
    assert (
        "in:1: this is not utf-8"
        in site.jobnet("import", "crontab", "in", "--out", "out", code=2).stderr
    )
    assert (
        "now in UTF-8"
        in site.jobnet("import", "crontab", "in", "--out", "out", "--encoding", "latin-1").stdout
    )
    assert "/home/Müller/run" in (site.root / "out/run.toml").read_text()


def test_a_folder_that_is_being_served_is_refused(site):
    site.serve()
    refusal = site.jobnet(
        "import", "crontab", CRONTAB, "--out", site.folder, "--state", site.root / "other", code=3
    )
    assert "an engine is serving" in refusal.stderr and not list(site.folder.iterdir())


def test_bad_input_leaves_nothing(site):
    (site.root / "bad").write_text("unit=a,,,;\n{\nty=n\n}")
    assert (
        site.jobnet("import", "jp1", "bad", "--out", "out", code=2).stderr
        == 'bad:3: ty lacks its ";"\n'
    )
    assert not (site.root / "out").exists()


def test_no_file_is_overwritten_or_written_through_a_link(cron, tmp_path):
    (tmp_path / "mail.toml").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(Misuse, match=r"already has mail\.toml"):
        cron(CRONTAB.read_text(), folder=tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["mail.toml"]


def test_a_result_that_fails_check_is_taken_back(tmp_path):
    with pytest.raises(BadDefinition, match="nothing was written"):
        write(Conversion({"good": {"jobs": {"a": {"run": "x"}}}, "bad": {}}), tmp_path / "a/b")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp932", "euc-jp", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, encoding, newline):
    text = MONTH_END.read_text()
    (tmp_path / "in").write_bytes(text.replace("\n", newline).encode(encoding))
    assert read_source(tmp_path / "in").text == text


@pytest.mark.parametrize(("name", "encoding"), [("ｷｭｳﾖ", "cp932"), ("在庫確認", "euc-jp")])
def test_a_file_that_fits_two_encodings_needs_one_named(site, name, encoding):
    (site.root / "in").write_bytes(f"unit={name},,,;{{ty=n;}}".encode(encoding))
    refusal = site.jobnet("import", "jp1", "in", "--out", "out", code=2).stderr
    assert "could be cp932 or euc-jp" in refusal and "--encoding" in refusal
    report = site.json("import", "jp1", "in", "--out", "out", "--encoding", encoding)
    assert report["jobnets"] == [name]


def test_the_encoding_can_be_named(tmp_path):
    (tmp_path / "in").write_bytes("@daily x\n# café\n".encode("latin-1"))
    assert "café" in read_source(tmp_path / "in", "latin-1").text
    with pytest.raises(BadDefinition, match="in:2: this is not utf-8"):
        read_source(tmp_path / "in", "utf-8")
    with pytest.raises(Misuse, match="not an encoding"):
        read_source(tmp_path / "in", "base64")


@pytest.mark.parametrize("group", ["finance", "shops/new"])
def test_a_group_of_another_folder_is_refused(cron, tmp_path, group):
    (tmp_path / "finance").mkdir()
    (tmp_path / "_settings.toml").write_text('groups = ["finance", "shops/*"]')
    with pytest.raises(Misuse, match="is a group of"):
        cron("@daily work", folder=tmp_path / group)
    assert [path.name for path in tmp_path.rglob("*.toml")] == ["_settings.toml"]
    assert cron("@daily work", folder=tmp_path / "no group").file.exists()


def test_no_group_is_written_through_a_link(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/sales").symlink_to(tmp_path)
    conversion = Conversion({"load": {"jobs": {"a": {"run": "true"}}}}, groups={"load": "sales"})
    with pytest.raises(Misuse, match="a link leads"):
        write(conversion, tmp_path / "out")
    assert not (tmp_path / "load.toml").exists()


def test_a_namesake_with_its_suffix_in_capitals_is_left_alone(cron, tmp_path):
    (tmp_path / "work.TOML").write_text('jobs.a.run = "true"')
    with pytest.raises(Misuse, match=r"already has work\.TOML"):
        cron("@daily work", folder=tmp_path)


@pytest.mark.parametrize(
    ("content", "text"),
    [(b"a\r\nb\r\r\nc\r", "a\nb\nc"), (b"a\rb\r", "a\nb\n"), (b"tr -d '\r'\r\n", "tr -d '\r'\n")],
)
def test_a_carriage_return_stays_only_within_a_line(tmp_path, content, text):
    (tmp_path / "in").write_bytes(content)
    assert read_source(tmp_path / "in", "utf-8").text == text
