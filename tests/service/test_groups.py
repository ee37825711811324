"""Groups under a running engine, and in the commands that take a file."""

import shutil

import pytest

from engine.api.queries import GetBoard
from engine.model.commands import Reload, Rename
from engine.model.errors import BadDefinition
from engine.model.problems import Topic
from tests.harness import until

SETTINGS = 'groups = ["finance", "shops/*"]\nparams.WORD = "shared"\n'
PAY = 'jobs.a = { run = "echo $WORD >> ran", once = true }\n'


def rows(site):
    return {view.name: view for view in site.ask(GetBoard()).jobnets}


def move(site, old, new):
    (site.folder / new).parent.mkdir(parents=True, exist_ok=True)
    (site.folder / old).rename(site.folder / new)
    site.tell(Reload())


def test_a_jobnet_keeps_its_history_and_its_ledger_from_group_to_group(site):
    site.write("_settings", SETTINGS)
    site.serve()
    site.write("shops/north/pay", PAY)  # both folders are new, and are noticed unasked
    until(lambda: "pay" in rows(site))
    site.jobnet("run", "pay.toml", cwd=site.folder / "shops/north")
    assert site.lines("shops/north/ran") == ["shared"]

    site.write("finance/pay", "jobs.b.run = 'true'")
    with pytest.raises(BadDefinition, match="names are unique across groups"):
        site.tell(Reload())
    site.restart()
    assert rows(site)["pay"].group == "shops/north"
    move(site, "shops/north/pay.toml", "finance/pay.toml")
    assert (rows(site)["pay"].group, site.problems()) == ("finance", [])

    site.tell(Rename("pay", "wages"))
    assert len(site.history("wages")) == 1
    refused = site.jobnet("run", site.folder / "finance/wages.toml", code=3)
    assert "--force" in refused.stderr

    site.define("_settings", "groups = []")
    assert rows(site)["wages"].missing and len(site.problems()) == 1
    site.define("_settings", SETTINGS)
    assert site.problems() == []

    (site.folder / "_settings.toml").unlink()
    site.restart()
    assert not rows(site)["wages"].missing
    refused = site.jobnet("run", site.folder / "finance/wages.toml", code=2)
    assert "_settings.toml: it is missing" in refused.stderr


def test_a_move_neither_repeats_nor_loses_what_a_start_condition_counts(site):
    text = """
        start.when = "any"
        start.events.file = { wait_file = { path = "../in/*", settle = "0" }, pass.SEEN = "name" }
        start.events.log = { wait_log.path = "../app.log", pass.SEEN = "line" }
        start.events.mail = { wait_mail = "../mail", pass.SEEN = "subject" }
        jobs.a.run = 'echo "$SEEN" >> "$JOBNET_DIR/seen"'
    """

    def arrive(word):
        site.write(f"in/{word}.csv", word)
        with (site.folder / "app.log").open("a") as log:
            log.write(f"{word} line\n")
        site.write(f"mail/tmp/{word}.x", f"Subject: {word} mail\n\n").rename(mail / "new" / word)
        return [f"{word} line", f"{word} mail", f"{word}.csv"]

    mail = site.folder / "mail"
    for name in ("new", "cur"):
        (mail / name).mkdir(parents=True)
    site.write("app.log", "old line\n")
    site.write("_settings", 'groups = ["finance", "sales"]')
    site.write("finance/feed", text)
    site.serve()
    expected = arrive("first")
    until(lambda: sorted(site.lines("seen")) == expected, lambda: site.lines("seen"))
    site.stop()
    expected += arrive("second")
    (site.folder / "finance").rename(site.folder / "sales")
    site.serve()
    expected += arrive("third")
    until(lambda: sorted(site.lines("seen")) == expected, lambda: site.lines("seen"))
    assert len(site.history("feed")) <= len(expected) + 1  # one only monitors

    shutil.copy(site.folder / "sales/feed.toml", site.folder / "sales/feed2.toml")
    site.tell(Reload())
    assert [problem.topic for problem in site.problems()] == [Topic.COPY]


def test_commands_find_the_definitions_folder_of_a_file_in_a_group(site):
    site.write("_settings", SETTINGS + "pools.db = 1")
    site.write("finance/pay", 'jobs.a = { run = ["echo", "${WORD}"], pools = "db" }')
    site.write("finance/bad", "\njobs.a.rum = 'x'")
    here = {"cwd": site.folder}
    site.jobnet("check", "finance/pay.toml", **here)
    assert site.jobnet("check", "finance", code=2, **here).stderr.startswith("finance/bad.toml:2:")
    site.jobnet("rehearse", "finance/pay.toml", **here)
    site.jobnet("graph", "finance/pay.toml", **here)
    alone = site.jobnet("-C", "finance", "--no-ui", code=2, **here)
    assert "is a group of" in alone.stderr
