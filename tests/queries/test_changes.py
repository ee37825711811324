"""The record of what has been put in force."""

import pytest

from engine.api.past_queries import GetChanges
from engine.core.inputs import PruneRecords
from engine.model.commands import Rename
from engine.model.durations import DAY
from engine.queries.past import editions

JOB = 'jobs.a.run = "x"\n'


def rows(sim, name="", **options):
    found = []
    page = sim.ask(GetChanges(name, **options))
    while page.cursor is not None:
        found += page.rows
        page = sim.ask(GetChanges(name, cursor=page.cursor, **options))
    return found


def names(row):
    return [(file.old_name, file.new_name) for file in row.files]


def test_each_edit_has_one_entry_with_the_files_that_differ(sim, monkeypatch):
    monkeypatch.setattr(editions, "_MOST_ROWS", 2)
    sim.define("_part", JOB)
    sim.define("net", 'jobs.in.include = "_part.toml"')
    sim.restart()
    sim.read_folder()
    sim.define("_part", "# only a comment\n" + JOB)
    sim.advance(60)
    sim.define("_settings", "params.A = 1")
    sim.define("net", JOB)
    first, comment, settings, by_settings, last = rows(sim)
    assert names(first) == [("", "net.toml"), ("", "_part.toml")]
    assert (names(comment), comment.digest) == ([("_part.toml", "_part.toml")], first.digest)
    assert (settings.jobnet, settings.files[0].new_text) == ("", "params.A = 1")
    assert by_settings.files == [] and by_settings.digest != first.digest
    assert names(last) == [("net.toml", "net.toml"), ("_part.toml", "")]
    assert last.digest == sim.registry.jobnets["net"].definition
    assert rows(sim, "_settings") == [settings]
    assert rows(sim, "net", since="30s") == [by_settings, last]


def test_entries_follow_a_rename_and_a_group(sim):
    sim.define("_settings", 'groups = "*"')
    sim.define("top", JOB)
    sim.define("finance/old", JOB)
    (sim.folder / "finance/old.toml").rename(sim.folder / "finance/new.toml")
    sim.do(Rename("old", "new"))
    sim.read_folder()
    assert list(map(names, rows(sim, "new"))) == [
        [("", "finance/old.toml")],
        [("finance/old.toml", "finance/new.toml")],
    ]
    assert [row.jobnet for row in rows(sim, group="finance")] == ["", "new", "new"]


def test_old_entries_go_with_their_texts_but_for_the_one_then_in_force(sim):
    sim.define("twin", "# 1\n" + JOB)
    for number in (1, 2, 3):
        sim.define("net", f"# {number}\n{JOB}")
    sim.handle(PruneRecords(sim.now + 399 * DAY))
    assert len(rows(sim, "net")) == 3
    sim.set_clock(sim.now + 401 * DAY)
    sim.define("net", "# 4\n" + JOB)
    sim.handle(PruneRecords(sim.now))
    texts = [(row.files[0].old_text[:3], row.files[0].new_text[:3]) for row in rows(sim)]
    assert texts == [("", "# 1"), ("", "# 3"), ("# 3", "# 4")]
    assert sim.store.connection.execute("SELECT count(*) FROM texts").fetchone() == (3,)


def test_a_password_that_has_become_a_secret_is_masked_in_old_entries_too(sim, monkeypatch):
    monkeypatch.setenv("API_TOKEN", "tok-12345")
    (sim.folder / "db.key").write_text("hunter2-db\n")
    sim.define("_settings", 'params.KEY = "db.key"  # tok-12345')
    sim.define("net", 'jobs.a.run = "load hunter2-db tok-12345 ftp://me:swordfish@host/"')
    sim.define("net", JOB + 'jobs.a.secrets = { A.file = "${KEY}", B.env = "API_TOKEN" }')
    shown = repr(rows(sim))
    assert "load *** *** ftp://me:***@host/" in shown
    assert not any(secret in shown for secret in ("hunter2", "tok-12345", "swordfish"))


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("ftp://me:p@ss@host/a@b", "ftp://me:***@host/a@b"),
        ("smtp://me@example.com:pass@host", "smtp://me@example.com:***@host"),
        (f"https://aws:{'token' * 300}@host/", "https://aws:***@host/"),
        (
            "postgresql://db/batch?password=pass&user=me",
            "postgresql://db/batch?password=***&user=me",
        ),
        ("ftp://me:${KEY}@host/?password=$KEY", "ftp://me:${KEY}@host/?password=$KEY"),
        ("https://me@host:8080/a@b", "https://me@host:8080/a@b"),
    ],
    ids=lambda url: url[:20],
)
def test_a_password_in_a_url_is_masked_whole_and_nothing_else_is(sim, written, shown):
    sim.define("net", f'jobs.a.run = "load {written}"')
    assert f'"load {shown}"' in rows(sim, "net")[0].files[0].new_text


def test_the_password_of_the_database_is_not_even_stored(sim):
    sim.define("_settings", 'database = "postgresql://jobnet:swordfish@db/batch"')
    assert "jobnet:***@db" in rows(sim)[0].files[0].new_text
    assert "swordfish" not in "".join(sim.store.connection.iterdump())
