"""The upper-case keys and their dialogs, against a real engine."""

import string

from textual import events

from engine.api.queries import GetAudit, GetBoard
from engine.model.commands import Rerun
from tests.harness import gate


def actions(site):
    return [row.record.action for row in site.ask(GetAudit()) if row.record.action != "reload"]


def test_r_y_mends_the_failure_and_runs_what_it_listed(night, console):
    operator = console()
    operator.sees("1 failed", "stock * failed * exit 7", "ERROR duplicate key", "failed: exit 7")
    listed = night.json("rerun", "nightly@1", "--dry-run")
    operator.press("R").sees("Rerun nightly@1?", f"Will run: {', '.join(listed)}")
    operator.type("k").sees("> Everything", "Will run: extract, orders, stock, merge")
    night.touch("mended")
    operator.type("j").press("y").sees("@1 * succeeded").misses("1 failed")
    assert {unit.path: unit.attempts for unit in night.view("nightly@1").units} == {
        "extract": 1,
        "orders": 1,
        "stock": 2,
        "merge": 1,
    }
    assert listed == ["stock", "merge"]


def test_only_y_confirms_and_lower_case_changes_nothing(night, console):
    operator = console().goes_to("nightly@1/stock")
    operator.type("R<enter>").sees("Rerun nightly@1/stock?")
    operator.type("<escape>").misses("Rerun")
    operator.type("Sn").type("Mn").type("An")
    for letter in string.ascii_lowercase.replace("q", ""):
        operator.type(f"{letter}y<escape>")
    operator.post(events.Paste("Ry"))
    operator.goes_to("nightly@1/merge").type("H").sees("held nightly@1/merge")
    assert actions(night) == ["start", "hold"]


def test_a_dialog_is_refused_if_its_target_has_run_again(night, console):
    operator = console().goes_to("nightly@1/stock").type("R").sees("Will run: stock, merge")
    night.tell(Rerun(target="nightly@1"))
    night.ended("nightly@1")
    operator.type("y").sees("has run again since you looked")
    assert night.view("nightly@1/stock").attempts == 2


def test_r_on_a_blocked_unit_repairs_its_cause(night, console):
    night.touch("mended")
    operator = console().goes_to("nightly@1/merge").sees("blocked merge", "failed stock: exit 7")
    operator.type("Ry")
    ended = night.reaches("nightly@1", "succeeded")
    assert [unit.attempts for unit in ended.units] == [1, 1, 2, 1]


def test_tomorrows_run_is_held_skipped_and_delayed_beforehand(night, console):
    operator = console().sees("@next 01-05")
    operator.type("jl").sees("extract * waiting")
    operator.type("j").is_at("nightly@next/extract")
    operator.type("H").sees("extract * held by", "=1 held")
    operator.type("H").misses("held by")
    operator.type("jM").sees("Change nightly@2/orders?", "> Skip")
    operator.type("y").sees("orders * will be bypassed")
    operator.type("6").sees("01-05 02:00 * nightly * orders skipped")
    operator.type("M").sees("> Undo the skip")
    operator.type("y").misses("will be bypassed")
    operator.type("kkMjy").sees("Delay nightly@2?")
    operator.type("<ctrl+u>soon<enter>y").sees('"soon" is not a duration')
    operator.type("<enter><ctrl+u>90m<enter>y").sees("01-05 03:30 * delayed")
    operator.type("M").sees("> Undo the delay")
    operator.type("y").misses("delayed")
    assert actions(night) == ["start", "hold", "release", "skip", "skip", "delay", "delay"]


def test_pause_mark_and_acknowledge(night, console):
    operator = console().sees("H pause")
    operator.type("H").sees("nightly * paused by", "paused nightly")
    operator.type("g").sees("H resume")
    operator.type("H").misses("paused by")
    operator.type("X").sees("nightly@1 has already ended: failed")
    operator.type("A").sees("Acknowledge nightly@1?")
    operator.type("y").misses("1 failed").sees("acknowledged")
    operator.goes_to("nightly@1/stock").type("Mj").sees("> Mark warning")
    operator.type("y").sees("`jobnet rerun")
    assert night.view("nightly@1/stock").status == "warning"
    operator.type("<escape>5").sees("mark * nightly@1/stock", "ack * nightly@1", "pause * nightly")


def test_the_start_form_takes_text_as_text(night, console):
    operator = console().type("S").sees("Start nightly?", "REGION * east")
    operator.type("<tab><ctrl+u>[b]y $(西)<left><left>x<enter>y").sees("started nightly@2")
    assert night.ended("nightly@2").params == {"REGION": "[b]y $(x西)"}
    operator.goes_to("nightly@2/extract").sees("extracted [b]y $(x西)")


def test_kill_interrupt_and_marks(site, console):
    jobs = "".join(f"jobs.{name}.run = '{gate('go')}'\n" for name in "abc")
    site.write("net", jobs + "jobs.z = { after = 'c', run = 'true' }")
    site.serve()
    operator = console().sees("net * never run")
    operator.type("X").sees("net has not run yet; S starts it")
    operator.type("S").sees("Start net?")
    operator.type("y").sees("c * running")
    operator.goes_to("net@1/a")
    operator.type("  j ").sees("3 marked")
    operator.type("X").sees("Kill these 2?", "For: net@1/a, net@1/b", "Left out: net@1/z")
    operator.type("y").sees("a * killed", "b * killed").misses("marked")
    operator.goes_to("net@1/c").type("I").sees("Interrupt net@1?")
    operator.type("y").sees("interrupted net@1")
    site.touch("go")
    operator.sees("@1 * interrupted", "c * succeeded")
    operator.goes_to("net@1/a").type("  R")
    operator.sees("Will run for net@1/a: a", "Will run for net@1/b: b")
    operator.type("y")
    operator.sees("a * succeeded", "b * succeeded")
    assert [unit.attempts for unit in site.view("net@1").units[:3]] == [2, 2, 1]


def test_approve_reject_and_send_an_event(site, console):
    site.write(
        "pay",
        """
        jobs.first.approval = "Pay December?"
        jobs.second = { after = "first", approval = "Really?" }
        jobs.bank = { wait_event = { id = "READY" }, pass = { WHO = "who" } }
        jobs.tell = { after = "bank", run = 'echo "$WHO"' }
        """,
    )
    site.serve().start("pay")
    operator = console().sees("1 to approve")
    operator.goes_to("pay@1/first").sees("A approve")
    operator.type("A").sees("Approve or reject pay@1/first?", "Pay December?")
    operator.type("y").sees("second * Really?")
    operator.goes_to("pay@1").type("Aj").sees("> Reject")
    operator.type("y").sees("second * failed * rejected by")
    operator.goes_to("pay@1/bank").type("E").sees("id * READY")
    operator.type("<up><up>who<enter>y").sees("write attributes like")
    operator.type('<enter>="a b"<enter>y').sees("tell * succeeded")
    assert site.log("pay@1/tell") == b"a b\n"


def test_the_menu_and_the_palette(night, console):
    operator = console().goes_to("nightly@1/stock").type("a")
    operator.sees("> R Rerun", "M Mark succeeded", "A Acknowledge")
    assert not operator.shows("X Kill")
    operator.type("<enter>").sees("Rerun nightly@1/stock?")
    operator.type("<escape>")
    operator.type(":<enter>").sees("Hold nightly@1/stock?")
    operator.type("<escape>aH").sees("Hold nightly@1/stock?")
    assert actions(night) == ["start"]
    operator.type("y").sees("held nightly@1/stock")
    operator.type(":nonsense").sees("Nothing matches")
    operator.type("<ctrl+u>free<enter>").sees("Freeze?")
    operator.type("y").sees("FROZEN by")
    assert night.ask(GetBoard()).frozen
    operator.type(":thaw<enter>y").misses("FROZEN")
    operator.type("?").sees("Lower-case keys never change a job", "† killed")
    operator.type("?").misses("Lower-case")


def test_read_only_says_why_and_changes_nothing(night, console):
    operator = console(read_only=True).sees("jobnets  read-only")
    for key in "HRXISMEAa":
        operator.type(key).sees("this console is read-only")
    assert actions(night) == ["start"]


def test_the_empty_state_writes_a_first_jobnet_that_runs(site, console):
    site.serve()
    operator = console(size=(160, 24)).sees("There are no jobnets yet", "NAME.toml")
    operator.press("enter").sees("hello.toml?")
    assert not list(site.folder.iterdir())
    operator.type("y").sees("hello * never run")
    operator.type("Sy").sees("disk * succeeded")


def test_quitting_asks_about_a_hosted_engine(site, console):
    site.serve()
    for keys, stops in (("q<enter>", False), ("qs", True)):
        operator = console(hosts_engine=lambda: True).type("q").sees("> q Keep it running")
        operator.type("<escape>").type(keys)
        operator.waits(lambda: operator.app.return_value is stops)  # noqa: B023


def test_a_marked_job_that_follows_another_runs_once_and_is_not_called_undone(site, console):
    job = "run = 'echo $JOBNET_UNIT >> ran'"
    site.write("net", f"jobs.a.{job}\njobs.b = {{ after = 'a', {job} }}\njobs.c.{job}")
    site.serve().ended(site.start("net"))
    operator = console()
    for unit in "abc":
        operator.goes_to(f"net@1/{unit}").type(" ")
    operator.type("Ry").sees("net@1/b runs again with net@1/a")
    assert not operator.shows("Not done")
    site.ended("net@1")
    assert sorted(site.lines("ran")) == list("aabbcc")
