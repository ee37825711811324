"""When two sightings are the same file, and what the core is told of each file that counts."""

import os
import shutil
import subprocess

import pytest

from engine.model.events import Files, PathSpec
from engine.monitors.files.finished import finished_files
from tests.monitors.rigs import append, next_tick


def files_of(occurrences):
    return [file for occurrence in occurrences for file in occurrence.files]


def take(monitor):
    return [file.fingerprint for file in files_of(monitor.look())]


def copy_in_place(folder, look=lambda: None):
    subprocess.run(["cp", "-a", folder, f"{folder}.new"], check=True)
    folder.rename(f"{folder}.old")
    look()
    os.rename(f"{folder}.new", folder)


def test_unfinished_uploads_are_passed_over_unless_the_pattern_names_them(watch, inbox):
    for name in ("a.part", "a.partial", "a.filepart", "a.crdownload", "a.TMP", "a.tmp", "depart"):
        (inbox / name).touch()
    monitor = watch()
    assert monitor.look("name") == ["depart"]
    assert watch("in/*.tmp").look("name") == watch("in/a.tmp").look("name") == ["a.tmp"]
    (inbox / "a.filepart").rename(inbox / "a")
    assert monitor.look("name") == ["a"]


@pytest.mark.parametrize("killed", [False])
def test_so_is_the_lock_file_of_an_open_workbook(watch, inbox):
    for name in ("~$a.xlsx", "~a.xlsx"):
        (inbox / name).touch()
    assert watch("in/*.xlsx").look("name") == ["~a.xlsx"]
    assert watch("in/~$*").look("name") == watch("in/~$a.xlsx").look("name") == ["~$a.xlsx"]


def test_so_is_a_folder_that_is_being_uploaded(watch, inbox):
    (inbox / "batch.tmp").mkdir()
    (inbox / "batch.tmp/a.csv").touch()
    monitor = watch("in/**/*.csv")
    assert monitor.look() == []
    assert finished_files(str(inbox), "*/*.csv").paths == ()
    assert watch("in/*.tmp/*").look("name") == ["a.csv"]
    assert finished_files(str(inbox / "batch.tmp"), "*").paths == (f"{inbox}/batch.tmp/a.csv",)
    (inbox / "batch.tmp").rename(inbox / "batch")
    assert monitor.look("path") == [f"{inbox}/batch/a.csv"]


@pytest.mark.parametrize("killed", [False])
@pytest.mark.parametrize("download", ["a.csv.part", "a.x-3Zk_9Q.csv.part"])
def test_a_placeholder_is_not_whole_while_its_download_goes_on(watch, inbox, download):
    for name in ("a.csv", "empty.csv"):
        (inbox / name).touch()
    for name in (download, "full.csv", "full.csv.part"):
        (inbox / name).write_text("1")
    monitor = watch("in/*.csv")
    assert monitor.look("name") == ["empty.csv", "full.csv"]
    (inbox / download).rename(inbox / "a.csv")
    assert (monitor.look("size"), monitor.look()) == (["1"], [])


@pytest.mark.parametrize("killed", [False])
@pytest.mark.parametrize("pattern", ["[^a]", "[!a]", "[[:digit:]]", "[^[:alpha:]]"])
def test_brackets_work_as_in_a_shell(watch, inbox, pattern):
    for name in "a1":
        (inbox / name).touch()
    assert watch(f"in/{pattern}").look("name") == ["1"]


@pytest.mark.parametrize("killed", [False])
@pytest.mark.parametrize("pattern", ["*.${END}", "done", "done/*", "in/done/*", "**/done/*"])
def test_exclude(watch, inbox, pattern):
    (inbox / "done").mkdir()
    for name in ("a.csv", "done/b.bak"):
        (inbox / name).touch()
    assert watch("in/**", variables={"END": "bak"}, exclude=(pattern,)).look("name") == ["a.csv"]


def test_a_file_that_an_edit_excludes_is_not_deleted(watch, inbox):
    (inbox / "a").touch()
    monitor = watch(on=("delete",))
    monitor.look()
    monitor.stop()
    monitor.source = Files(PathSpec("in/*"), on=("delete",), settle=0.0, exclude=("a",))
    assert monitor.look() == []


def test_a_rename_within_the_pattern_is_the_same_file(watch, inbox):
    (inbox / "a").write_text("1")
    monitor = watch(on=("create", "delete"))
    assert monitor.look("name") == ["a"]
    (inbox / "a").rename(inbox / "a.done")
    assert monitor.look() == []
    (inbox / "a").write_text("2")
    assert monitor.look("name") == ["a"]
    (inbox / "a").rename(inbox / "a.done")
    (inbox / "a").write_text("3")
    assert (monitor.look("name"), monitor.look()) == (["a"], [])


def test_so_is_one_that_is_compressed_in_place_but_not_another_of_that_name(watch, inbox):
    for name in "ab":
        (inbox / name).write_text("1")
    monitor = watch()
    assert monitor.look("name") == ["a", "b"]
    next_tick()
    subprocess.run(["gzip", inbox / "a"], check=True)
    (inbox / "b").unlink()
    (inbox / "b.gz").write_text("2")
    assert monitor.look("name") == ["b.gz"]
    assert monitor.look() == []


@pytest.mark.parametrize("script", ["gunzip a.gz", "mv b b.done; gzip b.done"])
def test_so_is_one_that_is_unpacked_or_is_renamed_and_compressed(watch, inbox, script):
    subprocess.run("echo 1 | gzip > a.gz; echo 2 > b", shell=True, cwd=inbox, check=True)
    monitor = watch()
    assert monitor.look("name") == ["a.gz", "b"]
    next_tick()
    subprocess.run(script, shell=True, cwd=inbox, check=True)
    assert monitor.look() == monitor.look() == []


def test_a_file_of_another_date_is_passed_over_when_it_has_been_compressed(watch, inbox):
    (inbox / "a").write_text("1")
    taken = take(watch())
    subprocess.run(["gzip", inbox / "a"], check=True)
    february = watch(taken=taken)
    assert february.look() == []
    assert february.note.startswith("a.gz is passed over")
    next_tick()
    (inbox / "a.gz").write_text("2")
    assert february.look("name") == ["a.gz"]


def test_a_file_that_left_and_returns_counts_again(watch, inbox, tmp_path):
    (inbox / "a").write_text("1")
    monitor = watch()
    assert monitor.look("name") == ["a"]
    (inbox / "a").rename(tmp_path / "a")
    assert monitor.look() == []
    (tmp_path / "a").rename(inbox / "a")
    assert monitor.look("name") == ["a"]


@pytest.mark.parametrize("seen_meanwhile", [False, True])
def test_an_inbox_that_is_copied_sends_nothing_anew(watch, inbox, seen_meanwhile):
    (inbox / "sub").mkdir()
    for name in ("a", "sub/b"):
        (inbox / name).write_text(name)
    monitor = watch("in/**")
    assert len(monitor.look()) == 2
    copy_in_place(inbox, monitor.look if seen_meanwhile else lambda: None)
    (inbox / "c").touch()
    assert (monitor.look("name"), monitor.look()) == (["c"], [])


@pytest.mark.parametrize("killed", [False])
def test_an_inbox_that_is_seen_while_it_is_removed_and_restored_by_tar(watch, inbox, tmp_path):
    (inbox / "a").write_text("1")
    monitor = watch()
    assert monitor.look("name") == ["a"]
    subprocess.run(["tar", "cf", "in.tar", "in"], cwd=tmp_path, check=True)
    (inbox / "a").unlink()
    assert monitor.look() == []
    inbox.rmdir()
    subprocess.run(["tar", "xf", "in.tar"], cwd=tmp_path, check=True)
    assert monitor.look() == []


def test_an_inbox_that_is_copied_to_a_new_path_sends_nothing_anew(watch, inbox, tmp_path):
    (inbox / "a").write_text("1")
    monitor = watch()
    assert monitor.look("name") == ["a"]
    monitor.stop()
    shutil.copytree(inbox, tmp_path / "moved")
    monitor.source = Files(PathSpec("moved/*"), settle=0.0)
    assert monitor.look() == []


def test_an_append_is_told_from_a_file_that_is_sent_anew(watch, inbox):
    file = inbox / "a"
    monitor = watch()

    def after(change):
        next_tick()
        change()
        [counted] = files_of(monitor.look())
        assert counted.changed_at == pytest.approx(next(inbox.iterdir()).stat().st_ctime, abs=1e-3)
        return counted.subject, counted.grew

    assert after(lambda: file.write_text("1\n")) == ("in/a", False)
    assert after(lambda: append(file, "2\n")) == ("in/a", True)
    assert after(lambda: file.write_text("other and longer\n")) == ("in/a", False)
    assert after(lambda: subprocess.run(["sed", "-i", "$a3", file])) == ("in/a", False)
    assert after(lambda: append(file.rename(inbox / "a.done"), "4\n")) == ("in/a", True)


def test_to_wait_for_a_change_of_size_is_to_expect_an_append(watch, inbox):
    (inbox / "a").write_text("1")
    monitor = watch(on=("size",))
    monitor.look()
    append(inbox / "a", "2")
    assert [file.grew for file in files_of(monitor.look())] == [False]


def test_an_occurrence_carries_all_its_files_and_their_host(watch, inbox):
    for name in "ab":
        (inbox / name).touch()
    [found] = watch(f"{inbox}/*", count=2, host="db1").look()
    assert [file.subject for file in found.files] == [f"db1:{inbox}/a", f"db1:{inbox}/b"]


@pytest.mark.parametrize("meanwhile", ["nothing", "rename", "copy", "chmod"])
def test_what_another_date_took_is_passed_over_until_it_changes(watch, inbox, meanwhile):
    file = inbox / "rates.csv"
    file.write_text("January")
    taken = take(watch())
    if meanwhile == "rename":
        file = file.rename(inbox / "rates.old")
    elif meanwhile == "copy":
        copy_in_place(inbox)
    elif meanwhile == "chmod":
        file.chmod(0o600)
    february = watch(taken=taken)
    assert (february.look(), february.look(), february.trouble) == ([], [], "")
    assert february.note.startswith(f"{file.name} is passed over: it was taken for another date")
    assert watch(taken=taken, existing="always").look("name") == [file.name]
    file.write_text("February")
    assert february.look("size") == ["8"]


def test_what_another_date_took_counts_when_it_has_left_and_returned(watch, inbox, tmp_path):
    (inbox / "a").touch()
    february = watch(taken=take(watch()))
    assert february.look() == []
    (inbox / "a").rename(tmp_path / "a")
    assert (february.look(), february.note) == ([], "")
    (tmp_path / "a").rename(inbox / "a")
    assert february.look("name") == ["a"]


@pytest.mark.parametrize("path", ["in/${DAY}.ok", "in/${DAY}/ready"])
def test_equal_markers_for_two_dates_are_two_files(watch, tmp_path, inbox, path):
    for day in "12":
        marker = tmp_path / path.replace("${DAY}", day)
        marker.parent.mkdir(exist_ok=True)
        marker.touch()
        os.utime(marker, (1, 1))
    taken = take(watch(path, variables={"DAY": "1"}))
    assert len(watch(path, variables={"DAY": "2"}, taken=taken).look()) == len(taken) == 1


def test_a_cursor_of_state_format_1_is_taken_up(watch, inbox):
    (inbox / "a").touch()
    monitor = watch()
    [fingerprint] = take(monitor)
    monitor.stop()
    monitor.cursor = {
        "pattern": "in/*",
        "files": {"a": " ".join(fingerprint.split()[:4]), "gone": "1 2 3 4", "open": ""},
        "base": [inbox.stat().st_ino, 1],
        "shelved": {"away": "5 6 7 8"},
    }
    (inbox / "b").touch()
    assert (monitor.look("name"), monitor.look()) == (["b"], [])
