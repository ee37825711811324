"""What a definition means beside what is in force already."""

import pytest

from tests.definitions.files import JOB

INBOX = """
jobs.a = {{ run = "true", cwd = "{cwd}" }}
start.events.it.wait_file = "{inbox}"
"""


def paused(site):
    return [row["name"] for row in site.json("status", code=None)["jobnets"] if row["paused"]]


@pytest.mark.parametrize("loss", ["is missing", "is empty"])
def test_check_and_plan_know_of_settings_that_have_gone_with_no_engine(site, loss):
    settings = site.write("_settings", "pools.db = 1")
    site.jobnet("run", site.write("net", 'jobs.a = { run = "true", pools = "db" }'))
    settings.write_text("")
    if loss == "is missing":
        settings.unlink()
    (mistake,) = site.json("check", code=2)
    assert loss in mistake["message"]
    assert loss in site.jobnet("plan", code=2).stderr

    site.write("../other/net.toml", JOB)
    site.jobnet("check", site.root / "other")


def test_a_state_in_the_home_of_no_user_is_refused_with_its_line(site):
    site.write("_settings", '# where it is\nstate = "~nobody_here/s"')
    del site.env["JOBNET_STATE"]
    said = site.jobnet("check", code=2).stderr
    assert "_settings.toml:2" in said and 'no user "nobody_here"' in said
    for command in (["--no-ui"], ["run", site.write("net", JOB)]):
        done = site.jobnet(*command, code=None)
        assert done.returncode != 0 and "_settings.toml:2" in done.stderr
    assert not (site.folder / "~nobody_here").exists()


def test_a_copy_is_paused_however_its_paths_are_spelled(site):
    site.write("pay", INBOX.format(cwd=".", inbox="in/*"))
    site.serve()
    site.write("dotted", INBOX.format(cwd="./", inbox="./in/*"))
    site.write("absolute", INBOX.format(cwd=site.folder, inbox=site.folder / "in/*"))
    site.write("other_inbox", INBOX.format(cwd=".", inbox="out/*"))
    site.define("other_cwd", INBOX.format(cwd="..", inbox="in/*"))
    assert sorted(paused(site)) == ["absolute", "dotted"]
    assert all("copy of pay" in entry["reason"] for entry in site.json("problems", code=None))


def test_equal_entries_of_a_crontab_are_no_copies(site):
    site.write("earlier", JOB)
    site.serve().stop()
    entries = ["0 0 * * * true", "0 0 * * * true", "@daily true", "# at night\n00 00 * * * true"]
    crontab = site.write("../old.crontab", "\n".join(entries) + "\n")
    site.jobnet("import", "crontab", crontab, "--out", site.folder)
    site.serve()
    assert len(site.json("status")["jobnets"]) == 1 + len(entries)
    assert paused(site) == []
