"""A command that jobnet suggests reaches the estate that the user is looking at, and no other."""

import re
import shlex
from contextlib import closing
from pathlib import Path

import pytest

from engine.api.folders import Folders, locate
from engine.api.suggestions import addressed, addressed_answer
from engine.api.views import Advice, Cause, Why
from engine.model.state import Note
from engine.model.status import Status
from tests.console.tui.pilot import Operator
from tests.harness import Site, until

STAGING = Folders(Path("/jobnets"), Path("/state"), profile="staging")


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("see `jobnet why a`", "see `jobnet --profile staging why a`"),
        (
            "`jobnet`, `jobnet --no-ui`",
            "`jobnet --profile staging`, `jobnet --profile staging --no-ui`",
        ),
        ("run `jobnet -C /other bind`", None),
        ("`jobnet --profile staging stop` ends it", None),
        ("only a `jobnet run` is serving", None),
        ("the jobnet start is in `jobnets`", None),
    ],
)
def test_a_suggestion_gets_the_profile_once(written, shown):
    assert addressed(written, STAGING) == (shown or written)


def test_users_text_stays_as_it_is():
    text = "try `jobnet thaw`"
    why = Why(
        causes=[Cause(target="a@1", status=Status.HELD, reason=text)],
        runbook=text,
        notes=(Note(time=0, user="ops", text=text),),
        advice=[Advice("jobnet thaw", "lets jobs start")],
    )
    shown = addressed_answer(lambda: why, STAGING)
    assert shown.causes[0].reason == "try `jobnet --profile staging thaw`"
    assert shown.advice == [Advice("jobnet --profile staging thaw", "lets jobs start")]
    assert (shown.runbook, shown.notes) == (text, why.notes)
    assert why.causes[0].reason == text


def test_options_are_repeated_unless_a_variable_says_the_same(tmp_path, monkeypatch):
    folder = tmp_path / "my jobnets"
    state = str(tmp_path / "state")
    monkeypatch.delenv("JOBNET_PROFILE", raising=False)
    monkeypatch.setenv("JOBNET_DIR", str(tmp_path / "production"))
    monkeypatch.setenv("JOBNET_STATE", str(tmp_path / "production-state"))
    monkeypatch.chdir(tmp_path)
    assert locate().command == "jobnet"
    assert locate("production", "production-state").command == "jobnet"
    assert locate(profile="").command == "jobnet --profile ''"
    assert locate("my jobnets", "state").command == f"jobnet -C '{folder}' --state {state}"


def suggested(text):
    """In backticks, or as a line of advice."""
    return re.findall(r"`(jobnet[^`]*)`", text) + re.findall(r"(?m)^ *(jobnet .*?) +#", text)


def test_every_way_out_names_staging_and_productions_stays_plain(site):
    site.write("_settings", "[[notify]]\nrun = 'echo \"$JOBNET_REASON\" >> told$JOBNET_PROFILE'")
    site.write("_settings.staging.toml", "triggers = false")
    site.write("net", "[jobs.a]\nrun = 'echo \\`jobnet thaw\\`; exit 1'")
    site.write("broken", "".join(f"wrong{number} = 1\n" for number in range(30)))
    options = ["--state", str(site.root / "staging"), "--profile", "staging"]
    to_staging = shlex.join(["jobnet", *options])

    def commands_of(*given):
        text = ""
        for line in ("why net", "problems", "status", "ack net@1 --all", "ack"):
            done = site.jobnet(*given, *line.split(), code=None)
            assert suggested(done.stdout + done.stderr), line
            text += done.stdout + done.stderr
        return suggested(text) + [
            each["command"] for each in site.json(*given, "why", "net")["advice"]
        ]

    with closing(Site(site.root, state=site.root / "staging")) as staging:
        site.serve()
        staging.serve(JOBNET_PROFILE="staging")
        for each in (site, staging, staging):
            each.ended(each.start("net"))
        assert not any("--profile" in line or "--state" in line for line in commands_of())
        assert all(line.startswith(to_staging) for line in commands_of(*options))
        assert "`jobnet thaw`" in site.jobnet(*options, "grep", "thaw").stdout

        staging.folders = staging.folders._replace(profile="staging")
        with closing(Operator(staging, size=(200, 40))) as operator:
            operator.goes_to("net@2").type("4").sees("jobnet --profile staging rerun net@2")

        advice = site.json(*options, "why", "net@1")["advice"]
        rerun = next(each["command"] for each in advice if " rerun " in each["command"])
        site.jobnet(*shlex.split(rerun)[1:])
        assert (site.view("net@1").reruns, staging.view("net@1").reruns) == (0, 1)

        until(lambda: "`jobnet --profile staging check`" in " ".join(site.lines("toldstaging")))
        until(lambda: "`jobnet check`" in " ".join(site.lines("told")))
        staging.ended("net@1")
        staging.stop()
        assert all(line.startswith(to_staging) for line in commands_of(*options))
