"""What good files come to."""

import json
import subprocess
import textwrap
import tomllib

import jsonschema
import pytest

from engine.definitions.folder import load_one
from engine.definitions.root_files import root_files
from engine.definitions.tables import json_schema
from engine.model.copies import with_copies
from engine.model.durations import format_duration, parse_duration
from engine.model.events import PathSpec
from engine.model.variables import UnusableValue, expand, parse_output
from tests.harness import REPOSITORY, require_program

SAMPLES = sorted((REPOSITORY / "sample_jobnets").rglob("*.toml"))


def units(folder, **files):
    for name, text in files.items():
        (path := folder / f"{name.replace('__', '/')}.toml").parent.mkdir(exist_ok=True)
        path.write_text(textwrap.dedent(text))
    return {unit.path: unit for unit in with_copies(load_one(folder / "net.toml")[1].units)}


def test_a_file_saved_on_windows_reads_as_a_clean_one(tmp_path):
    text = 'overlap = "skip"\n[jobs.a]\nrun = """\necho 1\necho 2\n"""\ntimeout = "1h30m"\n'
    clean = units(tmp_path, net=text)
    odd = "\ufeff" + text.replace("\n", "\r\n").replace("skip", "SKIP").replace("1h30m", "1H 30M")
    (tmp_path / "net.toml").write_bytes(odd.encode())
    assert {unit.path: unit for unit in load_one(tmp_path / "net.toml")[1].units} == clean


def test_defaults_of_the_keys_for_stalls_and_notices(tmp_path):
    (tmp_path / "net.toml").write_text('notify.run = "x"\njobs.a.approval = "Pay?"')
    shared, jobnet = load_one(tmp_path / "net.toml")
    assert (shared.settings.stall_after, jobnet.stall_after, jobnet.written) == (900, None, ())
    assert jobnet.notify[0].repeat == 3600
    assert {"stalled", "recovered"} < set(jobnet.notify[0].on)
    assert not jobnet.units[1].kind.not_starter


def test_a_key_that_drops_starts_is_noted_even_with_its_default_value(tmp_path):
    (tmp_path / "_settings.toml").write_text('stall_after = "1h"')
    (tmp_path / "net.toml").write_text(
        'catch_up = "daily"\nstartup_window = "1h"\nstall_after = "2h"\n'
        'notify = { run = "x", repeat = "5m", on = "stalled" }\njobs.a.run = "x"'
    )
    shared, jobnet = load_one(tmp_path / "net.toml")
    assert jobnet.written == ("catch_up", "startup_window")
    assert (shared.settings.stall_after, jobnet.stall_after) == (3600, 7200)
    assert jobnet.notify[0].repeat == 300


def test_keys_of_jobs_hosts_and_event_jobs_reach_the_model(tmp_path):
    found = units(
        tmp_path,
        _settings='hosts.old = { ssh = "old", python = "python3.11" }',
        net="""
        jobs.job = { run = "x", sets = "rows" }
        jobs.ask.approval = { message = "Pay?", not_starter = true }
        jobs.file.wait_file = { path = "in/*", exclude = "*.md5", existing = "Always" }
        jobs.mail.wait_mail = { url = "imaps://op@mail/INBOX", token_command = ["token", "op"] }
        jobs.before.wait_jobnet = { target = "net", dates = "previous", starts = "last" }
        jobs.week.wait_jobnet = { target = "net/job", dates = "7D" }
        """,
    )
    sources = {path: getattr(unit.kind, "source", None) for path, unit in found.items()}
    assert found["job"].kind.sets == ("rows",)
    assert found["ask"].kind.not_starter
    assert (sources["file"].exclude, sources["file"].existing) == (("*.md5",), "always")
    assert sources["mail"].token_command == ("token", "op")
    assert (sources["before"].dates, sources["before"].starts) == ("previous", "last")
    assert (sources["week"].dates, sources["week"].starts) == (7, "all")
    assert load_one(tmp_path / "net.toml")[0].settings.hosts["old"].python == "python3.11"


def test_which_files_are_root_jobnets(tmp_path):
    for name in ("夜間 batch.toml", "a.b.toml", "_x.toml", ".#a.toml", "a.toml~", "notes.txt"):
        (tmp_path / name).touch()
    assert list(root_files(tmp_path).by_name) == ["a.b", "夜間 batch"]


def test_the_nearest_default_wins_a_template_beats_defaults_and_env_is_merged(tmp_path):
    found = units(
        tmp_path,
        _settings="""
        defaults = { timeout = "1h", kill_grace = "1s", fail_above = 1, env = { A = 0, B = 0 } }
        templates.sql = { run = "psql", fail_above = 4, env.C = "template" }
        """,
        net="""
        defaults = { kill_grace = "2s", env.B = "root" }
        jobs.w.wait = "1s"
        [jobs.n]
        defaults.fail_above = 3
        jobs.plain.run = "x"
        jobs.sql = { use = "sql", env.A = "own", timeout = "1m" }
        """,
    )
    plain, sql = found["n/plain"], found["n/sql"]
    assert (plain.timeout, plain.kind.kill_grace, plain.kind.fail_above) == (3600, 2, 3)
    assert (sql.timeout, sql.kind.run, sql.kind.fail_above) == (60, "psql", 4)
    assert sql.kind.env == {"A": "own", "B": "root", "C": "template"}
    assert found["w"].timeout is found["n"].timeout is None


def test_paths_start_from_the_file_that_gives_them(tmp_path):
    found = units(
        tmp_path,
        lib__load='jobs.a = { run = "./x", require_file = "out" }',
        net='defaults.stdin = "in"\njobs.i.include = "lib/load.toml"',
    )
    job = found["i/a"].kind
    assert (job.cwd, job.require_file, job.stdin) == (
        PathSpec("", "lib"),
        PathSpec("out", "lib"),
        PathSpec("in"),
    )


def test_for_each_makes_a_copy_for_each_value(tmp_path):
    found = units(
        tmp_path,
        net="""
        jobs.first.run = "x"
        [jobs.load]
        after = "first"
        hold = true
        timeout = "1m"
        for_each.STORE = ["001", 2]
        jobs.a.run = "x"
        """,
    )
    assert list(found) == ["", "first", "load", "load/001", "load/001/a", "load/2", "load/2/a"]
    whole, copy = found["load"], found["load/001"]
    assert (whole.after, whole.hold, whole.timeout) == (("first",), True, None)
    assert (copy.after, copy.hold, copy.timeout, copy.each) == ((), False, 60, {"STORE": "001"})


@pytest.mark.parametrize(
    ("text", "seconds"), [("500ms", 0.5), ("1m30s", 90), ("1h30m", 5400), ("2d", 172800)]
)
def test_durations(text, seconds):
    assert (parse_duration(text), format_duration(seconds)) == (seconds, text)


def test_a_value_is_put_in_as_it_is():
    values = {"V": "${V} $(x) \\1", "D": "2027-01-04"}
    assert expand("${V}|$${V}|$V|${D:%Y%m%d}", values) == "${V} $(x) \\1|${V}|$V|20270104"
    with pytest.raises(UnusableValue, match=r"\$\{NONE\} is not set"):
        expand("${NONE}", values)


def test_job_output_keeps_its_good_lines_and_names_the_first_bad_one():
    assert parse_output("A=1\r\n\nB= x=y \noops\nA=2") == (
        {"A": "2", "B": " x=y "},
        "$JOBNET_OUTPUT line 4: it is not NAME=value",
    )


def test_the_json_schema_takes_the_samples_and_refuses_an_unknown_key():
    validators = {
        settings: jsonschema.Draft202012Validator(json_schema(settings))
        for settings in (True, False)
    }
    for path in SAMPLES:
        data = json.loads(json.dumps(tomllib.loads(path.read_text()), default=str))
        validators[path.name == "_settings.toml"].validate(data)
    assert not validators[False].is_valid({"jobs": {"n": {"jobs": {"a": {"rn": "x"}}}}})


def test_graphs_keep_names_as_text(site):
    file = site.write(
        "net",
        """
        jobs.'a "b" \\\\'.run = "x"
        jobs."<n>" = { after = 'a "b" \\\\', jobs.end.run = "x" }
        jobs.r = { run = "x", recovers = "<n>" }
        """,
    )
    mermaid = site.jobnet("graph", file).stdout
    assert 'subgraph u2["#60;n#62;"]' in mermaid and 'u2 -.->|"recovers"| u4' in mermaid
    dot = site.jobnet("graph", file, "--format", "dot").stdout
    drawn = subprocess.run(
        [require_program("dot"), "-Tsvg"], input=dot, capture_output=True, text=True, check=True
    )
    assert (
        not drawn.stderr and "&lt;n&gt;" in drawn.stdout and "a &quot;b&quot; \\\\" in drawn.stdout
    )
