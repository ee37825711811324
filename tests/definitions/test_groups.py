"""Subfolders whose files are root jobnets too."""

import os

import pytest

from engine.definitions.folder import load
from engine.definitions.groups import definitions_folder_of
from tests.definitions.files import JOB, mistakes
from tests.harness import require_root

GROUPS = 'groups = ["finance", "shops/*"]\n'


def write(folder, files):
    return mistakes(folder, **{"_settings": GROUPS} | files)


def groups(folder):
    return {loaded.path.stem: loaded.file.group for loaded in load(folder)[1]}


def test_only_the_named_subfolders_are_groups(tmp_path):
    in_groups = ["top", "finance/pay", "shops/north/till"]
    others = ["finance/old/a", "shops/b", "shops/_parts/c", "shops/.git/d", "lib/e", "finance/_f"]
    assert write(tmp_path, dict.fromkeys(in_groups + others, JOB)) == []
    assert groups(tmp_path) == {"pay": "finance", "till": "shops/north", "top": ""}


@pytest.mark.parametrize("pattern", ["..", "a/../../b", "/etc", "~/x", ".", "**", "${X}", ""])
def test_a_pattern_that_is_no_subfolder_is_a_mistake_at_its_line(tmp_path, pattern):
    (found,) = mistakes(tmp_path, _settings=f'max_jobs = 2\ngroups = ["{pattern}"]')
    assert found.startswith("_settings.toml:2: groups: ")


def test_a_link_cannot_leave_the_folder_nor_give_a_group_twice(tmp_path):
    folder = tmp_path / "jobnets"
    mistakes(tmp_path, **{"outside/stray": JOB})
    write(folder, {"shops/north/till": JOB, "top": JOB})
    (folder / "shops/alias").symlink_to("north")
    (folder / "shops/up").symlink_to("..")
    assert mistakes(folder) == []
    (folder / "shops/out").symlink_to(tmp_path / "outside")
    (found,) = mistakes(folder)
    assert found.startswith("shops/out: this link leads out")
    assert groups(folder) == {"till": "shops/north", "top": ""}


def test_a_name_in_two_groups_is_a_mistake_whichever_file_is_checked(tmp_path):
    (found,) = write(tmp_path, {"finance/pay": JOB, "shops/north/pay": JOB})
    assert "the jobnet pay is in finance/pay.toml and shops/north/pay.toml" in found
    (second,) = load(tmp_path, [tmp_path / "shops/north/pay.toml"])[1]
    assert second.jobnet is None and second.mistakes


def test_a_missing_group_is_a_mistake_only_beside_a_folder_of_nearly_its_name(tmp_path):
    assert mistakes(tmp_path, _settings='groups = ["shop1", "shop2"]', **{"shop1/a": JOB}) == []
    (found,) = write(tmp_path, {"Finance/pay": JOB})
    assert found.startswith("finance: ") and 'did you mean "Finance"?' in found


def test_settings_in_a_group_are_not_ignored_in_silence(tmp_path):
    (found,) = write(tmp_path, {"finance/pay": JOB, "finance/_settings": "max_jobs = 1"})
    assert found.startswith("finance/pay.toml: finance is a group, so its own _settings.toml")


def test_paths_start_from_the_folder_of_the_file_that_writes_them(tmp_path):
    pay = """
        notify.run = "./tell.sh"
        jobs.own = { run = "x", stdin = "in.csv" }
        jobs.near.include = "_near.toml"
        jobs.shared.include = "../_shared.toml"
        jobs.other.include = "../shops/north/till.toml"
    """
    files = {
        "_settings": GROUPS + 'defaults.require_file = "done"',
        "_shared": JOB,
        "finance/_near": JOB,
        "finance/pay": pay,
        "shops/north/till": 'schedule.at = "03:00"\n' + JOB,  # a root too, so that has an effect
    }
    assert write(tmp_path, files) == []
    jobnet = load(tmp_path)[1][0].jobnet
    jobs = {unit.path: unit.kind for unit in jobnet.units if hasattr(unit.kind, "run")}
    assert {path: job.cwd.folder for path, job in jobs.items()} == {
        "own": "finance",
        "near/a": "finance",
        "shared/a": "",
        "other/a": "shops/north",
    }
    assert jobs["own"].stdin.folder == jobnet.notify[0].folder == "finance"
    assert jobs["own"].require_file.folder == ""


def test_jobnets_name_each_other_across_groups(tmp_path):
    files = {"finance/pay": 'jobs.w.wait_jobnet = "till/a"', "shops/north/till": JOB}
    assert write(tmp_path, files) == []
    assert load(tmp_path, [tmp_path / "finance/pay.toml"])[1][0].jobnet


def test_a_group_leads_to_its_definitions_folder_even_through_broken_settings(tmp_path):
    write(tmp_path, {"shops/north/till": JOB, "drafts/new": JOB})
    assert definitions_folder_of(tmp_path / "shops/north") == tmp_path
    assert definitions_folder_of(tmp_path / "drafts") == tmp_path / "drafts"
    write(tmp_path, {"_settings": GROUPS + "[oops"})
    assert definitions_folder_of(tmp_path / "shops/north") == tmp_path


def test_a_strangers_settings_above_a_folder_do_not_claim_it(tmp_path):
    require_root()
    write(tmp_path, {"finance/pay": JOB})
    os.chown(tmp_path / "_settings.toml", 12345, -1)
    assert definitions_folder_of(tmp_path / "finance") == tmp_path / "finance"
