"""What keeps a payment from being made twice, or for other values than were approved."""

from engine.model.commands import Rerun, RerunMode

PAY = """jobs.pay = { once = true, run = 'echo "$JOBNET_DATE" >> paid' }"""


def test_a_spent_job_is_repeated_only_after_a_second_and_different_answer(site, console):
    site.write("net", PAY)
    site.serve().ended(site.start("net"))
    operator = console().sees("net * succeeded")
    operator.type("R").sees("Only if forced")
    assert not operator.shows("--force")
    operator.type("y").sees("Force it?", "> No, leave it")
    assert not operator.shows("--force")
    operator.type("y").sees("nothing was repeated")
    assert len(site.lines("paid")) == 1

    operator.type("Ry").sees("Force it?").type("j").sees("Will run: pay")
    operator.type("y").sees("rerunning net@1")
    site.ended("net@1")
    operator.type("Sy").sees("Force it?").type("jy").sees("started net@2")
    site.ended("net@2")
    assert len(site.lines("paid")) == 3


def test_a_start_can_name_its_date(site, console):
    site.write("net", PAY)
    site.serve()
    operator = console().sees("net * never run").type("Sjy").sees("date, if not today")
    operator.type("soon<enter>y").sees('"soon" is not')
    operator.type("<enter><ctrl+u>2020-01-06<enter>y").sees("started net@1")
    site.ended("net@1")
    assert site.lines("paid") == ["2020-01-06"]


def test_an_approval_shows_its_values_and_says_when_it_is_void(site, console):
    site.write(
        "net",
        """
        jobs.sum.run = 'echo "SUM=${JOBNET_ATTEMPT}00" >> "$JOBNET_OUTPUT"'
        jobs.ok = { after = "sum", approval = "Pay ${SUM}?" }
        jobs.pay = { after = "ok", run = "true" }
        """,
    )
    site.serve().start("net")
    operator = console().sees("ok * needs approval").is_at("net")
    operator.type("A").sees("Approve or reject net@1/ok?", "│ needs approval: Pay 100?")
    operator.type("y")
    site.reaches("net@1", "succeeded")
    site.tell(Rerun(RerunMode.ONLY, target="net@1/sum"))
    site.ended("net@1")
    operator.goes_to("net@1/ok").sees("ok * VOID").type("A").sees("is void")
    operator.type("<escape>Ry").sees("1 to approve", "ok * Pay 200?")
