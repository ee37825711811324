"""Whatever a file names or is, it comes out as a mistake, and other files are read."""

import os

import pytest

from engine.definitions import units
from engine.definitions.folder import load, load_one
from engine.definitions.root_files import root_files
from tests.definitions.files import JOB, mistakes

ODD_PATHS = [
    ("~nobody_here/x.toml", 'there is no user "nobody_here"'),
    ("x" * 300, "File name too long"),
    ("x/" * 3000 + "x", "File name too long"),
    ("a\\u0000b", "NUL"),
    ("loop", "Too many levels of symbolic links"),
    ("dangling", "there is no file"),
    ("fifo", "not a regular file"),
    ("folder", "not a regular file"),
    ("plain/x", "Not a directory"),
    ("huge", "32 MB"),
]
each_odd_path = pytest.mark.parametrize(("path", "cause"), ODD_PATHS, ids=lambda text: text[:12])


def make_odd_files(folder):
    (folder / "loop").symlink_to("loop")
    (folder / "dangling").symlink_to("nowhere")
    (folder / "folder").mkdir()
    (folder / "plain").touch()
    os.mkfifo(folder / "fifo")
    with (folder / "huge").open("wb") as file:
        file.truncate(33 * 2**20)


@each_odd_path
def test_an_odd_include(tmp_path, path, cause):
    make_odd_files(tmp_path)
    (found,) = mistakes(tmp_path, net=f'[jobs.i]\ninclude = "{path}"')
    assert found.startswith("net.toml:2: include: ")
    assert cause in found


@each_odd_path
def test_an_odd_closed_file(tmp_path, path, cause):
    make_odd_files(tmp_path)
    (found,) = mistakes(tmp_path, _settings=f'[calendars.bank]\nclosed_file = "{path}"')
    assert found.startswith("_settings.toml:2: ")
    assert cause in found


def test_an_engine_starts_and_works_beside_odd_includes(site):
    make_odd_files(site.folder)
    for number, (path, _) in enumerate(ODD_PATHS):
        site.write(f"odd{number}", f'jobs.i.include = "{path}"')
    (site.folder / "ring.toml").symlink_to("ring.toml")
    site.write("good", 'jobs.a.run = "true"')
    site.serve()
    assert site.json("start", "good", "--wait")["status"] == "succeeded"


def test_a_jobnet_that_is_a_loop_of_links_hides_no_other(tmp_path):
    (tmp_path / "loop.toml").symlink_to("loop.toml")
    (found,) = mistakes(tmp_path, good=JOB)
    assert found.startswith("loop.toml: cannot be read: Too many levels")


@pytest.mark.parametrize(
    ("function", "file"),
    [
        ("engine.definitions.units.wire_flow", "net.toml"),
        ("engine.definitions.includes.read_text", "_part.toml"),
        ("engine.definitions.settings.build_calendar", "_settings.toml"),
        ("engine.definitions.closed_file.read_rows", "closed.csv"),
        ("engine.definitions.cross_checks.WaitRings", "net.toml"),
    ],
)
def test_any_exception_is_the_mistake_of_the_file_being_read(tmp_path, monkeypatch, function, file):
    monkeypatch.setattr(function, lambda *arguments: 1 / 0)
    (tmp_path / "closed.csv").write_text("2027-01-04")
    (found,) = mistakes(
        tmp_path,
        _settings='calendars.bank.closed_file = "closed.csv"',
        _part=JOB,
        net='jobs.i.include = "_part.toml"\njobs.w.wait_jobnet = "net/i"',
    )
    assert found.startswith(f"{file}: jobnet met a bug in reading this file: ZeroDivisionError")


def test_an_include_bomb_is_refused_before_any_unit_is_built(tmp_path, monkeypatch):
    monkeypatch.delattr(units, "build_kind")
    twice = 'jobs.a.include = "_{0}.toml"\njobs.b.include = "_{0}.toml"'
    levels = {f"_{level}": twice.format(level + 1) for level in range(25)}
    (found,) = mistakes(tmp_path, net=twice.format(0), _25=JOB, **levels)
    assert "100,000 units" in found


def test_a_suffix_in_upper_case_makes_a_jobnet_like_any_other(tmp_path):
    (tmp_path / "UP.TOML").write_text(JOB)
    assert mistakes(tmp_path, net='initiates = "UP"\njobs.w.wait_jobnet = "other"', other=JOB) == []
    assert root_files(tmp_path).by_name["UP"].path == tmp_path / "UP.TOML"
    assert load_one(tmp_path / "UP.TOML")[1] == load(tmp_path)[1][2].jobnet


def test_no_file_is_ignored_for_its_letter_case(tmp_path):
    (tmp_path / "up.TOML").write_text(JOB)
    (tmp_path / "_Settings.toml").write_text("max_jobs = 1")
    assert mistakes(tmp_path, up=JOB) == [
        "_Settings.toml: to be the settings, it must be _settings.toml",
        "up.TOML: up.toml is the jobnet up too; remove or rename one of them",
    ]
