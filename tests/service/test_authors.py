"""`jobnet changes` with a real engine, and with real git."""

import os
import pwd
import subprocess
import tempfile
from pathlib import Path

import pytest
import trio

from engine.api.past_queries import GetChanges
from engine.model.commands import Reload
from engine.service.git import last_changes
from tests.harness import gate, require_program, require_root, until

JOB = 'jobs.a.run = "true"\n'
NOBODY = 65534


def git(folder, *arguments, author="Author"):
    identity = ("-c", f"user.name={author}", "-c", "user.email=author@example.com")
    command = [require_program("git"), *identity, *arguments]
    environ = {"PATH": os.environ["PATH"]}
    done = subprocess.run(command, cwd=folder, env=environ, capture_output=True, check=True)
    return done.stdout.decode().strip()


def commit(folder, author, *paths):
    git(folder, "add", "--", *paths)
    git(folder, "commit", "-m", "edit", author=author)
    return git(folder, "rev-parse", "HEAD")


def test_a_change_names_its_own_commit_and_an_uncommitted_one_names_none(site):
    git(site.root, "init")
    site.write("_part", JOB)
    site.write("_settings", "params.A = 1\n")
    site.write("net", 'jobs.in.include = "_part.toml"\n')
    first = commit(site.folder, "First", ".")
    site.write("other", JOB)
    commit(site.folder, "Bystander", ".")
    site.serve().tell(Reload())
    site.write("_part", JOB + "# \u202e\tbeep\n")
    second = commit(site.folder, "Second \x1b[2J", ".")
    site.tell(Reload())
    site.define("net", 'jobs.in.include = "_part.toml"\n# by hand')
    site.write("_settings", "params.A = 2\n")
    third = commit(site.folder, "Third", "_settings.toml")
    site.tell(Reload())
    site.restart().stop()

    entries = site.json("changes", "net")
    assert [(entry["commit"], entry["author"], entry["uncommitted"]) for entry in entries] == [
        (first, "First", False),
        (second, "Second \x1b[2J", False),
        (None, None, True),
        (third, "Third", False),
    ]
    assert entries[0]["owner"] == pwd.getpwuid(os.getuid()).pw_name
    assert entries[0]["diff"].startswith("--- /dev/null\n+++ net.toml\n@@ -0,0 +1 @@\n+jobs.in")
    assert entries[2]["diff"].endswith("\n+# by hand\n\\ No newline at end of file\n")
    text = site.jobnet("changes").stdout
    assert "not committed" in text and "-params.A = 1\n+params.A = 2\n" in text
    assert text.replace("\n", "").isprintable()


def test_a_git_that_hangs_delays_no_job_and_the_next_engine_asks_again(site):
    git(site.folder, "init")
    site.write("net", JOB)
    head = commit(site.folder, "Author", ".")
    slow = site.root / "bin/git"
    slow.parent.mkdir()
    slow.write_text(f"#!/bin/sh\n{gate(site.root / 'open')}\n")
    slow.chmod(0o755)
    try:
        site.serve(PATH=f"{slow.parent}:{site.env['PATH']}")
        site.reaches(site.start("net"), "succeeded")
        assert site.ask(GetChanges()).rows[0].authorship.commit == ""
        site.restart()
    finally:
        (site.root / "open").touch()
    until(lambda: site.ask(GetChanges()).rows[0].authorship.commit == head)


@pytest.mark.parametrize("object_format", ["sha1", "sha256"])
def test_texts_are_known_through_merges_byte_order_marks_and_line_ends(tmp_path, object_format):
    git(tmp_path, "init", "-b", "main", f"--object-format={object_format}")
    lines = [f"# {number}\n" for number in range(9)]
    file = tmp_path / "夜間 *.toml"
    file.write_text("".join(lines))
    (tmp_path / "bom.toml").write_text("\ufeff" + JOB)
    commit(tmp_path, "First", ".")
    git(tmp_path, "checkout", "-b", "side")
    file.write_text("".join(lines[1:]))
    commit(tmp_path, "Side", ".")
    git(tmp_path, "checkout", "main")
    file.write_text("".join(lines[:-1]))
    commit(tmp_path, "Main", ".")
    git(tmp_path, "merge", "side", author="Merger")
    found = trio.run(last_changes, tmp_path, [file.name, "bom.toml", "new.toml"], os.getuid())
    assert {path: change.author for path, change in found.items()} == {
        file.name: "Merger",
        "bom.toml": "First",
    }
    assert found[file.name].has_text(file.read_text())
    assert found["bom.toml"].has_text(JOB.replace("\n", "\r\n"))
    assert not found["bom.toml"].has_text(JOB + "\n")

    git(tmp_path, "clone", "--depth=1", tmp_path.as_uri(), "shallow")
    cut_off = trio.run(last_changes, tmp_path / "shallow", ["bom.toml"], os.getuid())["bom.toml"]
    assert (cut_off.commit, cut_off.author) == (git(tmp_path, "rev-parse", "HEAD"), "")


def test_no_program_that_the_repository_names_is_run(tmp_path):
    git(tmp_path, "init")
    program = tmp_path / "program"
    program.write_text(f"#!/bin/sh\ntouch {tmp_path}/ran\n")
    program.chmod(0o755)
    (tmp_path / "net.toml").write_text(JOB)
    (tmp_path / ".gitattributes").write_text("* filter=own diff=own\n")
    commit(tmp_path, "Author", ".")
    signature = "\ngpgsig -----BEGIN PGP SIGNATURE-----\n -----END PGP SIGNATURE-----\n\n"
    signed = git(tmp_path, "cat-file", "commit", "HEAD").replace("\n\n", signature)
    (tmp_path / "signed").write_text(signed)
    git(tmp_path, "update-ref", "HEAD", git(tmp_path, "hash-object", "-wt", "commit", "signed"))
    git(tmp_path, "config", "log.showSignature", "true")
    keys = "core.fsmonitor core.pager gpg.program diff.external diff.own.textconv filter.own.clean"
    for key in keys.split():
        git(tmp_path, "config", key, program)
    assert trio.run(last_changes, tmp_path, ["net.toml"], os.getuid())["net.toml"].has_text(JOB)
    assert not (tmp_path / "ran").exists()
    git(tmp_path, "log")  # which shows that the trap works
    assert (tmp_path / "ran").exists()


def test_root_asks_as_the_folders_owner():
    require_root()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        git(folder, "init")
        (folder / "net.toml").write_text(JOB)
        commit(folder, "Author", ".")
        for path in (folder, *folder.rglob("*")):
            os.chown(path, NOBODY, NOBODY)
        assert trio.run(last_changes, folder, ["net.toml"], NOBODY)["net.toml"].author == "Author"
        assert trio.run(last_changes, folder, ["net.toml"], 0) is None  # git refuses a stranger
