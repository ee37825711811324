"""No path in a definition makes the engine open its database as a plain file."""

import os
from pathlib import Path

from engine.store.database import DATABASE


def locked_inodes(pid):
    rows = (line.split() for line in Path("/proc/locks").read_text().splitlines())
    return {int(row[5].rpartition(":")[2]) for row in rows if row[1:5:3] == ["POSIX", str(pid)]}


def test_the_engine_keeps_its_locks_whatever_is_named(site):
    site.serve()
    locked = {os.stat(site.state / f"{DATABASE}{suffix}").st_ino for suffix in ("", "-shm")}
    assert locked_inodes(site.engine.pid) == locked
    (site.folder / "db").symlink_to(site.state / DATABASE)
    os.link(site.state / f"{DATABASE}-shm", site.folder / "shm")
    site.define(
        "net",
        """
        jobs.secret = { run = "true", secrets = { A.file = "db", B.file = "shm" } }
        jobs.input = { run = "true", stdin = "db", require_file = "shm" }
        jobs.output.run = 'ln -f shm "$JOBNET_OUTPUT"'
        jobs.lines = { wait_log = { path = "*", match = "never" }, timeout = "300ms" }
        jobs.file = { wait_file = "../state/*db*", timeout = "300ms" }
        """,
    )
    site.ended(site.start("net"))
    assert "own database" in site.view("net/secret").reason

    site.write("includes", 'jobs.a.include = "db"')
    site.write("_settings", 'calendars.shop.closed_file = "shm"')
    (site.folder / "linked.toml").symlink_to("db")
    said = site.jobnet("reload", code=2).stderr
    assert said.count("own database") == 3, said
    assert locked_inodes(site.engine.pid) == locked
