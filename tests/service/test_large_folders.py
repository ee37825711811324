"""A large folder: a restart reads only what has changed, and a change comes in portions."""

import os
import time

import pytest

from engine.api.queries import GetBoard
from engine.core.inputs import FilesRead
from engine.service import news
from engine.service.folder_reader import FolderReader, Look
from engine.service.news import News
from engine.service.readings import NANO, Signature, signature_of
from tests.harness import until
from tests.rigged import Rig
from tests.sim import Sim

JOB = 'jobs.a.run = "echo"'
DAILY = f'schedule.at = "03:00"\n{JOB}'
FIRST_LOOK = {"last_good_settings": None, "is_automatic": True, "all_at_once": True}


@pytest.fixture
def saved(site, monkeypatch):
    """The readings of three jobnets that an earlier engine has put in force and saved."""
    monkeypatch.setattr(Signature, "is_young", lambda *_: False)
    site.state.mkdir()
    site.write("_settings", 'calendars.shop.closed_file = "closed.txt"')
    site.write("closed.txt", "2027-01-01\n")
    site.write("_part", JOB)
    site.write("plain", JOB)
    site.write("including", 'jobs.part.include = "_part.toml"')
    site.write("waiting", 'jobs.a.wait_jobnet = "plain"')
    reader = FolderReader(site.folders)
    reader.look(Look(known={}, **FIRST_LOOK))
    reader.sources.clear()
    reader.save()
    return reader.readings


def restart(site, saved, **in_force):
    """Returns the new engine's reader, and the names of the files that it has read."""
    digests = {name: reading.digest for name, reading in saved.items()} | in_force
    reader = FolderReader(site.folders)
    findings = reader.look(Look(dict.fromkeys(saved, ""), in_force=digests, **FIRST_LOOK))
    return reader, set(findings.jobnets)


def test_a_restart_reads_no_file_that_is_as_it_was(site, saved):
    reader, read = restart(site, saved)
    assert (reader.readings, read) == (saved, set())


@pytest.mark.parametrize(
    ("file", "text", "read"),
    [
        ("plain", 'jobs.a.run = "true"', {"plain"}),
        ("_part", 'jobs.a.run = "true"', {"including"}),
        ("new", JOB, {"new"}),
        ("_settings", 'defaults.kill_grace = "1s"', {"plain", "including", "waiting"}),
        ("closed.txt", "2027-01-02\n", {"plain", "including", "waiting"}),
    ],
)
def test_a_restart_reads_all_that_an_edit_bears_on(site, saved, file, text, read):
    site.write(file, text)
    assert restart(site, saved)[1] == read


def test_a_restart_reads_a_file_whose_time_was_put_back(site, saved):
    before = (site.folder / "plain.toml").stat()
    until(lambda: site.write("plain", 'jobs.a.run = "true"').stat().st_ctime > before.st_ctime)
    os.utime(site.folder / "plain.toml", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert restart(site, saved)[1] == {"plain"}


def test_a_restart_reads_a_file_whose_definition_is_not_in_force(site, saved):
    assert restart(site, saved, plain="as after a restore")[1] == {"plain"}


def test_a_restart_in_another_zone_reads_all(site, saved, monkeypatch):
    monkeypatch.setenv("TZ", "Pacific/Chatham")
    assert restart(site, saved)[1] == set(saved)


def test_a_link_that_is_pointed_back_is_read_under_the_settings_that_came_meanwhile(site):
    site.write("_settings", 'params.DB = "old"')
    first = site.write("releases/first.toml", JOB)
    second = site.write("releases/second.toml", DAILY)
    link = site.folder / "net.toml"
    link.symlink_to(first)
    reader = FolderReader(site.folders)
    reader.look(Look(known={}, **FIRST_LOOK))

    link.unlink()
    link.symlink_to(second)
    site.write("_settings", 'params.DB = "new"')
    assert not reader.look(Look({"net": ""}, None, is_automatic=False, at_once="other")).jobnets

    link.unlink()
    link.symlink_to(first)
    reader.look(Look(known={"net": ""}, **FIRST_LOOK))
    assert reader.readings["net"].jobnet().params == {"DB": "new"}


@pytest.mark.parametrize("content", [b"", b'{"context": 1}', b"\xff\x00"])
def test_damaged_readings_only_cost_a_reading(site, saved, content):
    (site.state / "readings.json").write_bytes(content)
    assert restart(site, saved)[1] == set(saved)


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_a_saved_reading_is_not_trusted_once_others_can_write_its_folder(site, monkeypatch):
    monkeypatch.setattr(Signature, "is_young", lambda *_: False)
    site.state.mkdir()
    part = site.write("parts/part.toml", JOB)
    site.write("net", 'jobs.part.include = "parts/part.toml"')
    reader = FolderReader(site.folders)
    reader.look(Look(known={}, **FIRST_LOOK))
    reader.sources.clear()
    reader.save()
    part.parent.chmod(0o777)
    (mistake,) = restart(site, reader.readings)[0].readings["net"].mistakes
    assert "others can write" in mistake.message


def test_a_signature_is_young_for_as_long_as_its_file_systems_clock_may_stand_still():
    fine = Signature(ctime=100 * NANO + 1)
    coarse = Signature(ctime=100 * NANO)
    assert fine.is_young(now=100 * NANO + 10**7)
    assert not fine.is_young(now=101 * NANO)
    assert coarse.is_young(now=101 * NANO)
    assert not coarse.is_young(now=103 * NANO)


def test_a_file_that_was_just_written_is_not_saved(site, monkeypatch):
    monkeypatch.setattr(Signature, "is_young", lambda *_: True)
    site.state.mkdir()
    site.write("net", JOB)
    reader = FolderReader(site.folders)
    reader.look(Look(known={}, **FIRST_LOOK))
    reader.sources.clear()
    reader.save()
    assert restart(site, reader.readings)[1] == {"net"}


def deploy(sim, site, **files):
    """Put files in force as an engine does, and return how many inputs that took."""
    for name, text in files.items():
        site.write(name, text)
    readings = FolderReader(site.folders).look(Look(known={}, **FIRST_LOOK)).jobnets
    changed = News(FilesRead(), {name: readings[name] for name in files})
    inputs = list(changed.inputs(defined=set(sim.registry.jobnets)))
    for portion in inputs:
        sim.handle(portion)
    return len(inputs)


def paused(sim):
    return {name for name, state in sim.registry.jobnets.items() if state.paused}


def test_an_ordinary_deployment_comes_into_force_at_one_moment(site):
    assert deploy(Sim(site.folder), site, **{f"net{number}": JOB for number in range(100)}) == 1


def test_portions_tell_copies_as_one_input_would(site, monkeypatch):
    monkeypatch.setattr(news, "_PORTION", 1)
    sim = Sim(site.folder)
    assert deploy(sim, site, east=DAILY, west=DAILY, zulu=JOB) == 3
    assert paused(sim) == set()
    edited = DAILY.replace("echo", "date")
    other = DAILY.replace("echo", "true")
    deploy(sim, site, zulu=edited, alpha=edited, pay=other, old_pay=other)
    assert paused(sim) == {"alpha", "old_pay"}


def test_an_engine_that_took_saved_readings_still_checks_one_file_against_another(site):
    site.write("base", JOB)
    site.write("waiting", f'description = "{"long " * 30_000}"\n\njobs.a.wait_jobnet = "base/a"')
    file = site.folder / "waiting.toml"
    until(lambda: not signature_of(file).is_young(time.time_ns()))
    site.serve().stop()
    assert "waiting" in (site.state / "readings.json").read_text()
    site.write("base", 'jobs.b.run = "echo"')
    (problem,) = site.serve().problems()
    assert 'waiting.toml:3: base has no unit "a"' in problem.reason
    site.define("base", JOB)
    assert not site.problems()


def test_jobs_start_after_a_start_that_was_slow_enough_to_be_a_hold_up(site):
    site.write("net", JOB)
    Rig(site).set(slow_input="CaughtUp")
    assert site.serve().ended(site.start("net")).status == "succeeded"


def test_a_board_has_only_what_has_changed_since_the_last(site):
    for name in ("one", "two"):
        site.write(name, JOB)
    last = site.serve().ask(GetBoard())

    def news_since_last():
        nonlocal last
        last = site.ask(GetBoard(instance=last.instance, since=last.revision))
        return last.names, [view.name for view in last.jobnets]

    site.ended(site.start("two"))
    assert news_since_last() == (None, ["two"])
    assert news_since_last() == (None, [])
    site.define("three", JOB)
    assert news_since_last() == (["one", "three", "two"], ["three"])
