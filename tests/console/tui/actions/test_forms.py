"""The actions that ask for values, notes, and acting on all that a filter has found."""

from engine.api.queries import GetAudit, GetBoard
from engine.model.commands import Freeze, Rerun


def notes(site):
    return {row.record.action: row.record.note for row in site.ask(GetAudit()) if row.record.note}


def test_priority_and_a_rerun_with_other_parameters(night, console):
    operator = console().goes_to("nightly@1/stock").type("P").sees("-100 to 100; now 0")
    operator.type("101<enter>y").sees("a priority is a whole number from -100 to 100")
    operator.type("<enter><backspace><enter>y4z").sees("priority * 10")
    operator.type("z").goes_to("nightly@1/extract").type("P").sees("takes no priority")
    operator.type("Rjjj").sees("> The same, with other parameters", "Will run: extract, orders")
    operator.type("y<enter>y").sees("no parameter has been changed")
    operator.type("<enter><ctrl+u>west<tab>wrong region<enter>y1").sees("extracted west")
    assert notes(night) == {"rerun": "wrong region"}


def test_a_pause_and_freezes_with_times(night, console):
    operator = console().type("Usoon<enter>y").sees('"soon" is not a time')
    operator.type("<enter><ctrl+u>2h<enter>y").sees("paused nightly: * until")
    assert night.ask(GetBoard()).jobnets[0].paused_until
    operator.type(":call off<enter>").sees("no freeze is planned")
    operator.type(":freeze<enter><tab>1h<tab>3h<enter>y").sees("live  freeze at")
    operator.type("<escape>:freeze<enter>").sees("A freeze is planned by")
    operator.type("<tab><tab>30m<tab>new disks<enter>y").sees("FROZEN by * until *:* (new disks)")
    operator.type(":call off<enter>").sees("once the one in force has ended")
    operator.type(":thaw<enter>y").misses("FROZEN").sees("still planned")
    operator.type("<escape>:thaw<enter>").sees("Call off the next freeze?")
    operator.type("y").misses("freeze at")
    assert not night.ask(GetBoard()).planned_freezes


def test_a_backfill_lists_its_starts_first(site, console):
    site.write("_settings", "triggers = false")
    site.write("daily", "schedule = [{ at = '02:00' }]\njobs.a.run = 'true'")
    site.write("loose", "jobs.a.run = 'true'")
    site.serve()
    operator = console().sees("triggers off")
    operator.type("B<ctrl+u>2020-03-01<tab><ctrl+u>2020-03-02<enter>y")
    operator.sees("Backfill daily?", "Will run: 2 starts, for 2020-03-01, 2020-03-02")
    assert not site.history()
    operator.type("y").sees("@2 03-02 * succeeded")
    site.define("_settings", "triggers = true")
    site.tell(Freeze(start="1s", until="2d"))
    operator.type("6").sees("delayed by a freeze until")
    operator.goes_to("loose").type("B").sees("loose has no schedule")


def test_notes_go_with_commands_and_are_shown(night, console):
    operator = console().goes_to("nightly@1/stock").type("L<enter>y").sees("needs some text")
    operator.type("<enter>[b]asked the DBA<enter>y").sees('@1 * "[b]asked the DBA"')
    operator.type("R").sees("noted: [b]asked the DBA", "Tab note")
    operator.type("<tab>any key<enter>").sees("Note: any key")
    assert night.view("nightly@1/stock").attempts == 1
    operator.type("y4z").sees("[b]asked the DBA", "with rerun stock: any key")
    assert notes(night) == {"note": "[b]asked the DBA", "rerun": "any key"}


def test_all_that_a_filter_finds_is_repaired_at_once_and_each_refusal_is_told(site, console):
    names = [f"net{letter}" for letter in "abcdef"]
    for name in names:
        site.write(name, "jobs.first.run = 'true'\njobs.load.run = '[ -e mended ]'")
    site.serve()
    for target in [site.start(name) for name in names]:
        site.ended(target)
    operator = console(size=(80, 20)).sees("6 failed").type("*").sees("first use / or !")
    operator.type("/load<enter>").sees("mark all").type("G").is_at("netf@1/load")
    operator.type("*").sees("6 marked").type("*").misses("marked")
    operator.type("<escape>!*R").sees("Rerun these 6?", "For: neta@1, netb@1", "(PgDn)")
    operator.type("<pagedown>").sees("Will run for net*@1: load")
    for name in names[:2]:
        site.tell(Rerun(target=f"{name}@1"))
        site.ended(f"{name}@1")
    site.touch("mended")
    operator.type("y").sees("4 of 6 done", "Not done: neta@1 has run", "Not done: netb@1 has run")
    operator.type("<escape>").sees("2 failed")


def test_y_on_many_problems_neither_approves_nor_repeats_what_went_well(site, console):
    site.write("a_pay", "jobs.ask.approval = 'Pay?'")
    site.write("b_late", "deadline = '1s'\njobs.slow.wait = '1h'")
    site.write("c_failed", "jobs.good.run = 'true'\njobs.bad.run = 'false'")
    site.serve().start("a_pay")
    site.start("b_late")
    site.ended(site.start("c_failed"))
    operator = console().sees("1 late", "ask * Pay?").type("!*").sees("3 marked")
    operator.type("R").sees("> Failed jobs, and what they blocked")
    operator.type("<escape>A").sees("Acknowledge these 2?", "Left out: a_pay@1/ask")
    operator.type("y").misses("1 failed").sees("1 to approve")


def test_what_follows_several_reruns_runs_once(site, console):
    site.write(
        "net",
        """
        jobs.load = { for_each = { N = ["n1", "n2", "n3", "n4", "n5", "n6"] }, run = ["true"] }
        jobs.report = { after = "load", run = "echo ran >> reports" }
        """,
    )
    site.serve().ended(site.start("net"))
    operator = console().goes_to("net@1/report").type("/load/n<enter>*Ry").sees("6 of 6 done")
    operator.sees("@1 * succeeded")
    site.ended("net@1")
    assert site.lines("reports") == ["ran", "ran"]
    actions = [row.record.action for row in site.ask(GetAudit("net"))]
    assert actions[-8:] == ["hold", *["rerun"] * 6, "release"]
