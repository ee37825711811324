"""Finding one's way: the tree, the filter, the panes, the mouse, and screens of every kind."""

import os
import re
import shutil
import signal
from pathlib import Path

from rich.cells import cell_len

from console.tui import controller
from console.tui.data import folds
from engine.model.commands import Ack, Freeze, Pause
from tests.harness import gate

SCREENS = Path(__file__).with_name("screens")


def test_moving_and_folding(night, console):
    operator = console().sees("merge * blocked").is_at("nightly")
    for key, target in (
        ("j", "nightly@next"),
        ("down", "nightly@1"),
        ("l", "nightly@1/extract"),
        ("G", "nightly@1/merge"),
        ("k", "nightly@1/stock"),
        ("up", "nightly@1/orders"),
        ("left", "nightly@1"),
        ("g", "nightly"),
        ("pagedown", "nightly@1/merge"),
        ("pageup", "nightly"),
    ):
        assert operator.press(key).cursor == target
    operator.press("h").misses("@1 ").sees("▸ nightly * stock: exit 7")
    operator.press("right").sees("merge * blocked")
    operator.press("j", "j", "enter").misses("merge")
    operator.press("enter").sees("merge * blocked")


def test_the_cursor_follows_its_unit_and_older_generations_come_on_demand(site, console):
    site.write("net", "jobs.a.run = 'echo \"from $JOBNET_GENERATION\"'\nmax_running = 50")
    site.serve().ended(site.start("net"))
    operator = console(size=(120, 50)).goes_to("net@1/a")
    for target in [site.start("net") for _ in range(34)]:
        site.ended(target)
    operator.sees("@35 * succeeded", "from 1").is_at("net@1/a")
    assert not operator.shows("@30 ")
    operator.type("G").sees("> * older generations")
    operator.type("<enter>").sees("@30 ", "@6 ")
    operator.type("G<enter>").sees("@2 ").misses("older generations")


def test_what_has_ended_well_folds_again_but_not_under_the_cursor(site, console, monkeypatch):
    monkeypatch.setattr(folds, "_LINGER", 0)
    monkeypatch.setattr(controller, "_IDLE_AFTER", 0)
    for name in ("here", "there"):
        site.write(name, f"jobs.{name}_job.run = '{gate('go')}'")
    site.serve().start("here")
    site.start("there")
    operator = console().sees(" here_job * running", "there_job * running")
    site.touch("go")
    operator.sees("▸ there * succeeded", " here_job * succeeded")
    operator.type("G").sees("▸ here * succeeded")


def test_filter_problems_and_next(night, console):
    night.define("quiet", "jobs.Backup.run = 'true'\njobs.other.run = 'true'")
    night.define("zed", "jobs.nest.jobs.deep.run = 'false'")
    night.ended(night.start("quiet"))
    night.ended(night.start("zed"))
    night.write("broken", "jobs.a.run = 'true'\njobs.a.afer = 'x'")
    night.jobnet("reload", code=2)
    operator = console().sees("! ERROR: broken.toml:2", "1 error", "2 failed")
    operator.type("Gghjh")
    operator.goes_to("zed").type("hg").misses("deep * failed")
    operator.type("n").sees("afer")
    for key, target in (
        ("n", "nightly@1/stock"),
        ("n", "zed@1/nest/deep"),
        ("N", "nightly@1/stock"),
    ):
        operator.type(key).is_at(target)
    operator.type("!").sees("problems only", "stock * failed", "deep * failed").misses("quiet")
    operator.misses("merge")
    operator.type("!/backup<enter>").sees("Backup * succeeded").is_at("quiet@1/Backup")
    operator.misses("nightly")
    assert not operator.shows("other")
    operator.type("<escape>").sees("nightly", "other").is_at("quiet@1/Backup")
    operator.type("/failed<enter>").sees("/failed").misses("quiet")
    operator.type("n").sees("stock * failed")
    operator.type("/<ctrl+u>Sy").sees('Nothing matches "Sy"')
    operator.type("<escape>").sees("quiet")
    assert len(night.history()) == 3


def test_panes_tab_and_zoom(night, console):
    operator = console().goes_to("nightly@1/merge")
    operator.type("4z")
    operator.sees(
        "[4 Info]", "why * blocked merge", "failed stock: exit 7", "jobnet rerun nightly@1"
    )
    operator.misses("NAME")
    operator.type("z").sees("NAME")
    operator.type("t").misses("4 Info")
    operator.type("<escape>").sees("4 Info")
    operator.type("1<tab><tab>").sees("[2 Flow]", "Esc back")
    operator.type("k").is_at("nightly@1/stock")
    operator.type("<enter>").sees("[1 Log]", "ERROR")
    operator.type("<tab>" * 5).sees("[6 Plan]", "Mon 01-05 02:00 UTC")
    operator.type("<shift+tab>").sees("[5 Events]", "start nightly@1")
    night.tell(Ack(target="nightly@1"))
    operator.sees("ack * nightly@1")
    operator.type("w").sees("that key is for the Log pane")
    operator.type("<tab>" * 4).sees("H hold")
    operator.type("3").sees("nightly@1  took", "stock * ▓", "extract *█")
    assert re.search(r"extract +\*█", operator.text)


def test_on_a_large_screen_the_log_stands_below_the_graph(night, console):
    operator = console(size=(120, 28)).goes_to("nightly@1/stock").type("2")
    operator.sees("├─╯", "ERROR duplicate key")
    operator.type("<tab>k").sees("├─╯", "orders loaded")
    operator.type("w").sees("no wrap")
    operator.resize(120, 27).misses("orders loaded").sees("├─╯")


def test_what_unfolds_at_the_bottom_comes_into_view(site, console):
    for name in "abcdefghijklmn":
        site.write(name, "jobs.first.run = 'true'\njobs.last.run = 'false'")
    site.serve()
    operator = console().sees("a * never run")
    operator.type("GSy").sees("first * succeeded", "  last * failed").is_at("n")


def test_a_jobnet_in_another_time_zone_says_so(site, console):
    site.write("far", "timezone = 'Asia/Tokyo'\nschedule = [{ at = '02:00' }]\njobs.a.run = 'true'")
    site.write("near", "schedule = [{ at = '03:00' }]\njobs.a.run = 'true'")
    site.serve()
    console().sees("far * next *02:00 JST\n", "near * next *03:00\n")


def test_a_forecast_shows_once_there_is_history(site, console):
    site.write("net", f"jobs.a.run = '{gate('go')}'\njobs.b = {{ after = 'a', wait = '1s' }}")
    site.serve().start("net")
    operator = console(size=(160, 24)).type("3").sees("no history yet, so no forecast", "now")
    site.touch("go")
    site.ended("net@1")
    (site.folder / "go").unlink()
    site.start("net")
    operator.sees("@2 * ends about", "a * running * usually", "b * ░")


def test_rows_tell_of_monitors_and_orders(site, console):
    site.write(
        "both",
        """
        start.events.one.wait_event = "ONE"
        start.events.two.wait_event = "TWO"
        jobs.a.run = "true"
        """,
    )
    site.write(
        "order",
        f"""
        chain = true
        jobs.a.run = 'true'
        jobs.b = {{ run = '{gate("go")}', next = 'done' }}
        jobs.done.end = 'warning'
        """,
    )
    site.serve().start("order")
    operator = console(size=(200, 24))
    operator.sees("both * monitoring * event ONE and event TWO", "b * running * the order is here")
    operator.type("Ey").sees("event ONE (1 unpaired)")
    operator.goes_to("order")
    site.touch("go")
    operator.sees("@1 * warning * ended at done")


def test_the_mouse(night, console):
    operator = console().click("orders").sees("orders loaded").is_at("nightly@1/orders")
    operator.click("2 Flow").sees("[2 Flow]")
    operator.click("│ ✗").is_at("nightly@1/stock").sees("Esc back")
    operator.click("▾ @1").sees("▸ @1")
    operator.click("@1 ", times=2).sees("▾ @1", "merge * blocked")
    operator.turn_wheel(10, 3).is_at("nightly@1/stock")
    operator.turn_wheel(10, 3, down=False).is_at("nightly@1")
    operator.click("extract", control=True).sees("1 marked")
    operator.click("Esc clear").misses("marked")
    operator.click("stock   ", button=3).sees("R Rerun")
    operator.click("Esc close").click("R rerun").click("Only this")
    operator.sees("> Only this")
    operator.click("y yes").sees("rerunning nightly@1")
    assert night.ended("nightly@1") and night.view("nightly@1/stock").attempts == 2


def test_every_size_down_to_a_tiny_one(night, console):
    operator = console().goes_to("nightly@1/stock")
    for size in ((1, 1), (12, 4), (39, 13), (120, 8)):
        operator.resize(*size)
        for keys in (*"12345678?s1a:SREBL/", "z", "2", "3", "1"):
            operator.type(keys)
            assert all(cell_len(line) <= size[0] for line in operator.lines)
            if operator.app.controller.dialog:
                operator.type("<escape>")
        operator.type("z")
    operator.resize(30, 8).type("<escape>").sees("stock * failed")
    operator.type("<enter>").sees("ERROR")
    operator.type("<escape>").resize(120, 30).sees("NAME * [1 Log]")
    operator.resize(119, 30).misses("NAME * [1 Log]")


def test_ascii_draws_nothing_else(night, console):
    operator = console(size=(130, 24), ascii_only=True).goes_to("nightly@1/merge").sees("x failed")
    signs = ("failed stock", "|-.", "###", "why", "start", "Mon", "x nightly * x", "(all)", "Keys")
    for key, sign in zip("12345678?", signs, strict=True):
        assert operator.type(key).sees(sign).text.isascii()
    operator.type("<escape>1")
    for key in "aRS:s":
        assert operator.type(f"<escape>{key}").sees("Esc c").text.isascii()


def test_japanese_names_line_up_and_no_name_is_markup(site, console):
    names = ("在庫", "[red]x", "とても長い名前の夜間バッチジョブその二")
    site.write("夜間", "".join(f'jobs."{name}".run = "false"\n' for name in names))
    site.serve().ended(site.start("夜間"))
    operator = console().sees("在庫", "[red]x", "とても長い名*…")
    failed = [line for line in operator.lines if "✗ failed " in line]
    status_columns = {cell_len(line.partition("✗ failed ")[0]) for line in failed}
    assert len(status_columns) == 1


def test_themes(night, console, monkeypatch):
    def ground(operator):
        return sum(list(operator.strips[12])[-1].style.bgcolor.get_truecolor())

    operator = console()
    assert ground(operator) < 100
    operator.type("d").waits(lambda: ground(operator) > 700)
    monkeypatch.setenv("COLORFGBG", "0;15")
    assert ground(console()) > 700


def test_a_suspended_or_lost_engine_is_shown_and_keys_still_answer(site, console):
    site.write("_settings", "max_jobs = 50")
    site.write("big", "".join(f"jobs.j{n}.run = ['sleep', '600']\n" for n in range(500)))
    site.serve().start("big")
    operator = console().sees("j5 * running")
    site.engine.send_signal(signal.SIGSTOP)
    operator.type("G").is_at("big@1/j499").sees("STALE: * old", "the engine does not answer")
    operator.type("H").sees("nothing was sent")
    site.crash()
    operator.sees("no engine; trying again", "j499 * queued")
    operator.type("H").sees("no engine is serving; quit, and `jobnet").type("<escape>")
    site.serve()
    operator.misses("STALE")
    operator.type("H").sees("j499 * held")


def test_stored_screens(night, console):
    """`STORE_SCREENS=1 pytest` writes them anew. Times and durations are blanked out."""
    operator = console().goes_to("nightly@1/stock")
    for name, size, keys, last in (
        ("narrow", (80, 24), "", "failed: exit 7"),
        ("rerun", (80, 24), "R", "Will run: stock"),
        ("wide_flow", (140, 14), "<escape>2", "NAME * Flow]*\n*\n*\n*\n*\n*├─╯"),
    ):
        text = operator.resize(*size).type(keys).sees(last).text
        text = "\n".join(line.ljust(size[0]) for line in text.split("\n"))
        text = re.sub(r"\d\d:\d\d \d[\dms ]{5}", "hh:mm took  ", text)
        text = re.sub(r"\d\d:\d\d UTC", "hh:mm UTC", text)
        text = re.sub(r"@1 \d\d-\d\d", "@1 MM-DD", text)
        text = re.sub(r" +$", "", text, flags=re.M) + "\n"
        if os.environ.get("STORE_SCREENS"):
            (SCREENS / f"{name}.txt").write_text(text)
        assert text == (SCREENS / f"{name}.txt").read_text()


def test_a_waiting_unit_shows_its_expanded_path_and_its_progress(site, console):
    site.write("net", "params.FROM = 'east'\njobs.a.wait_file = { path = '${FROM}-*', count = 3 }")
    site.touch("east-1")
    site.serve().start("net")
    console(size=(119, 24)).sees(" a * 1 of 3", " a * east-")


def test_the_events_are_those_of_the_present_engine_although_its_trail_is_shorter(night, console):
    night.tell(Pause("nightly"))
    operator = console().type("5").sees("pause")
    night.stop()
    shutil.rmtree(night.state)
    night.serve().tell(Freeze())
    operator.sees("freeze").misses("pause*nightly")
