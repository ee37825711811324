"""The sample jobnets do what their comments promise."""

import shutil

import pytest

from tests.harness import REPOSITORY

SAMPLES = REPOSITORY / "sample_jobnets"


@pytest.fixture
def samples(site):
    shutil.copytree(SAMPLES, site.folder, dirs_exist_ok=True, copy_function=shutil.copyfile)
    for path in (site.folder, *site.folder.rglob("*/")):
        path.chmod(0o755)
    return site


def statuses(generation):
    return {path: unit["status"] for path, unit in generation["units"].items()}


def test_samples_have_no_mistakes(site):
    assert "no mistakes" in site.jobnet("check", SAMPLES).stdout


def test_stock_shortage_pages_the_buyer(samples):
    result = samples.json("run", samples.folder / "stock_check.toml", "-p", "STOCK=5", code=1)
    assert result["reason"] == "check_stock: exit 5"
    assert statuses(result) == {
        "check_stock": "failed",
        **dict.fromkeys(("stock_low", "purchase_order", "order_entry"), "blocked"),
        **dict.fromkeys(("cool_off", "page_buyer"), "succeeded"),
    }


@pytest.mark.parametrize(("rejects", "chosen"), [("2", "report_rejects"), ("0", "confirm")])
def test_file_judgment(samples, rejects, chosen):
    result = samples.json("run", samples.folder / "file_judgment.toml", "-p", f"REJECTS={rejects}")
    assert [path for path, status in statuses(result).items() if status == "succeeded"] == [
        *("validate", "any_rejects", chosen, "clean_up")
    ]


def test_restart_goes_on_at_its_step(samples):
    samples.jobnet("run", samples.folder / "restart_at_step.toml")
    log = samples.jobnet("log", "restart_at_step/close_books").stdout
    assert log == "step 1 was done before\nstep 2 was done before\nstep 3 done\n"


def test_flaky_nightly_is_mended_by_a_rerun(samples):
    samples.serve()
    failed = samples.json("start", "nightly", "-p", "FLAKY=yes", "-p", "PACE=0", "--wait", code=1)
    assert failed["reason"] == "load/stock: exit 7"
    assert samples.json("rerun", "nightly", "--wait")["units"]["load/orders"]["attempts"] == 1
