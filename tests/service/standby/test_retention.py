"""Old history leaves the database, and every machine's logs."""

from engine.model.limits import MIN_GENERATIONS_KEPT
from tests.harness import until
from tests.hurried import hurry

JOB = 'jobs.a.run = "echo output"'
OLD = 2


def logs_on(site):
    return len(list(site.state.glob("logs/*/*/*.log")))


def test_a_pruned_generation_leaves_nothing_even_with_an_engine_that_was_away(engines):
    def count(rows):
        ((number,),) = engines.server.sql(f"SELECT count(*) FROM {rows}", engines.database)
        return number

    engines.write("net", JOB)
    east = hurry(engines.add("east")).serve()
    for _ in range(OLD + MIN_GENERATIONS_KEPT):
        east.ended(east.start("net"))
    west = engines.add("west").serve()
    until(lambda: logs_on(west) == OLD + MIN_GENERATIONS_KEPT, "the copies of the logs")
    west.stop()

    east.define("net", f'keep = "0.1s"\n{JOB}')
    until(lambda: count("jobnet_logs") == MIN_GENERATIONS_KEPT, "the pruning")
    assert count("jobnet_rows WHERE name = 'generations' AND deleted IS NOT NULL") == OLD
    for site in (east, west.serve()):
        assert logs_on(site) == MIN_GENERATIONS_KEPT
        assert min(view.generation for view in site.history("net")) == OLD + 1
        assert site.log("net/a") == b"output\n"
