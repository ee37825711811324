"""Prerequisites and orders, on a real engine."""

from engine.model.commands import Rerun, Start
from tests.harness import until


def test_a_prerequisite_waits_through_failures_for_the_same_business_date_and_takes_no_slot(site):
    site.write("_settings", "max_jobs = 1")
    site.write(
        "daily", "jobs.load.run = 'test -e mended'\njobs.rest = { run = 'true', hold = true }"
    )
    site.write("report", "jobs.part.wait_jobnet = 'daily/load'\njobs.whole.wait_jobnet = 'daily'")
    site.serve()
    site.jobnet("start", "report", "--date", "2027-01-05")
    site.jobnet("start", "daily", "--date", "2027-01-05")
    site.reaches("daily/load", "failed")
    until(lambda: site.view("report/part").reason == "waits for daily/load: daily@1/load is failed")
    assert "jobnet rerun daily@1" in site.jobnet("why", "report/part").stdout
    site.restart().touch("mended")
    site.tell(Rerun(target="daily"))
    site.reaches("report/part", "succeeded")
    assert site.view("report/whole").status == "running"
    site.jobnet("release", "daily/rest")
    assert site.ended("report").status == "succeeded"
    site.jobnet("start", "report", "--date", "2027-01-06")
    until(lambda: "no generation for 2027-01-06" in site.view("report/whole").reason)


def test_a_prerequisite_by_set(site):
    site.write("first", "jobs.a.run = 'true'")
    site.write("second", "jobs.w.wait_jobnet = { target = 'first', match = 'set' }")
    site.serve().ended(site.start("first"))
    site.tell(Start("second", set_id=100_001))
    until(lambda: "has not run in set 100001" in site.view("second/w").reason)
    site.tell(Start("first", set_id=100_001))
    assert site.ended("second").status == "succeeded"


def test_a_thousand_orders_never_exceed_a_pool_nor_see_anothers_payload(site):
    site.write("_settings", "pools.two = 2")
    site.write(
        "orders",
        """
        chain = true
        max_running = 50
        params.ORDER = ""
        defaults.shell = "sh"
        jobs.take.run = 'echo "SEEN=$ORDER" >> "$JOBNET_OUTPUT"'
        jobs.narrow.pools = "two"
        jobs.narrow.run = '''
            echo + >> pool
            echo "$JOBNET_GENERATION $ORDER $SEEN" >> seen
            echo - >> pool
        '''
        """,
    )
    site.serve()
    for order in range(1, 1001):
        site.start("orders", ORDER=str(order))
    until(lambda: len(site.lines("pool")) == 2000, "all orders", seconds=150)
    assert sorted(site.lines("seen")) == sorted(f"{n} {n} {n}" for n in range(1, 1001))
    inside = 0
    for line in site.lines("pool"):
        inside += 1 if line == "+" else -1
        assert inside <= 2
