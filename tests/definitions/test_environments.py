"""Shared parameters, and a profile's file over the settings."""

import textwrap

import pytest

from engine.core.inputs import FilesRead
from engine.definitions.folder import load
from engine.model.commands import Start
from engine.model.effects import StartMonitor
from engine.model.errors import NeedsForce
from tests.definitions.files import JOB, mistakes

BASE = """\
max_jobs = 4
params = { DB = "live", SHOP = "1" }
[[notify]]
run = "page"
[hosts.db]
ssh = "db1"
max_jobs = 2
[defaults]
warn_above = 0
secrets.KEY.file = "live.key"
"""


def staging(folder, overlay, base=BASE):
    (folder / "_settings.toml").write_text(base)
    (folder / "_settings.staging.toml").write_text(textwrap.dedent(overlay))
    (folder / "net.toml").write_text(JOB)
    shared, (loaded,) = load(folder, profile="staging")
    found = [str(mistake).removeprefix(f"{folder}/") for mistake in shared.mistakes]
    return shared.settings, loaded.jobnet, found


def test_tables_are_merged_and_all_else_is_replaced(tmp_path):
    overlay = """
        triggers = false
        notify = []
        params.DB = "test"
        hosts.db.ssh = "db2"
        defaults = { codes.warning = 3, secrets.KEY.env = "TEST_KEY" }
    """
    settings, jobnet, found = staging(tmp_path, overlay)
    assert found == []
    assert (settings.max_jobs, settings.triggers, settings.notify) == (4, False, ())
    assert (settings.hosts["db"].ssh, settings.hosts["db"].max_jobs) == ("db2", 2)
    assert jobnet.params == {"DB": "test", "SHOP": "1"}
    job = jobnet.units[1].kind
    assert (job.warn_above, job.codes.warning, job.secrets["KEY"].file) == (None, (3,), None)
    assert load(tmp_path)[1][0].jobnet.params["DB"] == "live"


def test_a_profile_has_a_standby_copy_of_its_own(tmp_path):
    base = BASE + "[workgroups.spare]\nhosts = 'db'\nreplicate = 'standby/'"
    assert staging(tmp_path, "", base)[0].workgroups["spare"].replicate == "standby.staging"
    own = staging(tmp_path, "workgroups.spare.replicate = 'mine'", base)[0]
    assert own.workgroups["spare"].replicate == "mine"


def test_a_receiver_that_is_written_as_a_table_is_replaced_whole(tmp_path):
    settings, _, found = staging(tmp_path, 'notify.url_env = "CHAT"', base='notify.run = "page"')
    assert (found, settings.notify[0].run) == ([], "")


@pytest.mark.parametrize(
    ("overlay", "base", "where"),
    [
        ('\n\nmax_jobs = "many"', BASE, "_settings.staging.toml:3: max_jobs"),
        ("\n[hosts.db]\nshh = 'x'", BASE, '_settings.staging.toml:3: unknown key "shh"'),
        ("\n[hosts.new]\nmax_jobs = 1", BASE, "_settings.staging.toml:2: hosts.new needs"),
        ("[[notify]]\nrun = 'a'\n[[notify]]\n", BASE, "_settings.staging.toml:3: a [[notify]]"),
        ("\n\n[oops", BASE, "_settings.staging.toml:3: not valid TOML"),
        ("hosts.db.ssh = 'x'", BASE.replace("= 2", "= 0"), "_settings.toml:7: hosts.db.max_jobs"),
        ("max_jobs = 1", BASE + "on = 'web'", "_settings.toml:11: there is no host"),
    ],
)
def test_a_mistake_names_the_file_in_which_it_is_written(tmp_path, overlay, base, where):
    _, jobnet, (found,) = staging(tmp_path, overlay, base)
    assert jobnet is None and found.startswith(where)


def test_an_unknown_profile_is_the_only_mistake(tmp_path):
    staging(tmp_path, "pools.db = 1")
    (tmp_path / "net.toml").write_text(JOB + 'pools = "db"')
    shared, (loaded,) = load(tmp_path, profile="stageing")
    (mistake,) = shared.mistakes + loaded.mistakes
    assert 'no profile "stageing"' in mistake.message and 'mean "staging"?' in mistake.message


def test_a_shared_parameter_must_be_one_that_a_jobnet_could_have(tmp_path):
    (found,) = mistakes(tmp_path, _settings="[params]\nA = 1\nJOBNET_DATE = 2")
    assert found.startswith("_settings.toml:3: params.JOBNET_DATE: JOBNET_DATE is set by")


def test_shared_parameters_lie_beneath_those_of_jobnets_and_includes(sim):
    sim.define("_settings", 'params = { A = "shared", B = "shared", C = "shared", D = "shared" }')
    sim.define("_part", 'params.C = "part"\n' + JOB)
    sim.define("net", 'params.B = "own"\njobs.in = { include = "_part.toml", params.D = "${B}!" }')
    values = sim.variables(sim.start("net") + "/in/a")
    assert [values[name] for name in "ABCD"] == ["shared", "own", "part", "own!"]


def test_a_start_condition_follows_an_edit_of_the_parameter_in_its_path(sim):
    def inboxes():
        monitors = [effect for effect in sim.watching.values() if isinstance(effect, StartMonitor)]
        return [monitor.variables["INBOX"] for monitor in monitors]

    sim.define("_settings", 'params.INBOX = "/old"')
    sim.define("net", 'start.events.file.wait_file = "${INBOX}/*"\n' + JOB)
    assert inboxes() == ["/old"]
    sim.define("_settings", 'params.INBOX = "/new"')
    assert inboxes() == ["/new"]


def test_neither_a_shared_parameter_nor_a_move_between_groups_makes_work_new(sim):
    sim.define("_settings", 'groups = "*"\nparams.DB = "old"')
    sim.define("a/net", 'schedule.at = "10:00"\n' + JOB + "once = true")
    sim.advance(3600)
    sim.finish_all()
    assert sim.ran() == ["a"]
    (sim.folder / "a").rename(sim.folder / "b")
    sim.define("_settings", 'groups = "*"\nparams = { DB = "new", MORE = "x" }')
    sim.restart()
    with pytest.raises(NeedsForce):
        sim.do(Start("net"))
    assert sim.ran() == []
    sim.advance(24 * 3600)
    assert sim.variables("net/a")["DB"] == "new" and sim.ran() == ["a"]


def test_a_file_with_a_once_job_that_is_renamed_into_a_group_begins_paused(sim):
    sim.define("_settings", 'groups = "*"')
    sim.define("pay", 'notify.run = "tell"\n' + JOB + "once = true")
    sim.start("pay")
    sim.finish_all()
    (sim.folder / "finance").mkdir()
    (sim.folder / "pay.toml").rename(sim.folder / "finance/wages.toml")
    sim.handle(FilesRead(missing=("pay",)))
    sim.read_folder()
    assert sim.registry.jobnets["wages"].paused
