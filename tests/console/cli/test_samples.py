"""The sample jobnets do what their comments promise."""

import re
import shutil

import pytest

from tests.harness import SAMPLES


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
    result = samples.json(
        "run", samples.folder / "examples/flow/stock_check.toml", "-p", "STOCK=5", code=1
    )
    assert result["reason"] == "check_stock: exit 5"
    assert statuses(result) == {
        "check_stock": "failed",
        **dict.fromkeys(("stock_low", "purchase_order", "order_entry"), "blocked"),
        **dict.fromkeys(("cool_off", "page_buyer"), "succeeded"),
    }


@pytest.mark.parametrize(("rejects", "chosen"), [("2", "report_rejects"), ("0", "confirm")])
def test_file_judgment(samples, rejects, chosen):
    result = samples.json(
        "run", samples.folder / "examples/flow/file_judgment.toml", "-p", f"REJECTS={rejects}"
    )
    assert [path for path, status in statuses(result).items() if status == "succeeded"] == [
        *("validate", "any_rejects", chosen, "clean_up")
    ]


def test_restart_goes_on_at_its_step(samples):
    samples.jobnet("run", samples.folder / "examples/flow/restart_at_step.toml")
    log = samples.jobnet("log", "restart_at_step/close_books").stdout
    assert log == "step 1 was done before\nstep 2 was done before\nstep 3 done\n"


def test_flaky_nightly_is_mended_by_a_rerun(samples):
    samples.serve()
    failed = samples.json("start", "nightly", "-p", "FLAKY=yes", "-p", "PACE=0", "--wait", code=1)
    assert failed["reason"] == "load/stock: exit 7"
    assert samples.json("rerun", "nightly", "--wait")["units"]["load/orders"]["attempts"] == 1


def test_each_comment_names_its_own_file():
    for file in SAMPLES.rglob("*.toml"):
        named = re.findall(r"sample_jobnets/(\S+)", file.read_text())
        assert set(named) <= {str(file.relative_to(SAMPLES))}


def test_the_stores_night_spares_a_store_and_sends_the_prices_first(samples):
    file = samples.folder / "stores/store_night.toml"
    night = samples.json("run", file, "-p", "CLOSED=leeds", "-p", "PACE=0")
    units = night["units"]
    assert (night["status"], units["sales/leeds"]["status"]) == ("warning", "failed")
    assert units["till_prices"]["started"] < units["reports/shrinkage"]["started"]
    assert samples.json("status", "replenish")["status"] == "succeeded"
