"""How the roles show in metrics, in the console and in a systemd unit."""

from tests.harness import until
from tests.postgres import PASSWORD
from tests.terminal import Terminal


def test_metrics_have_the_roles_and_whether_the_database_answers(engines, site):
    east, west = engines.serve("east", "west")
    roles = {
        "jobnet_database_up 1",
        "jobnet_standbys 1",
        'jobnet_engine_role{engine="east",role="active"} 1',
        'jobnet_engine_role{engine="west",role="standby"} 1',
    }
    assert roles | {"jobnet_active 1"} <= set(east.jobnet("metrics").stdout.splitlines())
    assert roles | {"jobnet_active 0"} <= set(west.jobnet("metrics").stdout.splitlines())
    assert "jobnet_standbys" not in site.jobnet("metrics").stdout

    engines.server.sql(f"ALTER DATABASE {engines.database} ALLOW_CONNECTIONS false")
    sessions = f"pg_stat_activity WHERE datname = '{engines.database}'"
    engines.server.sql(f"SELECT pg_terminate_backend(pid) FROM {sessions}")
    until(lambda: "jobnet_database_up 0" in west.jobnet("metrics").stdout)


def test_a_unit_has_the_engines_name_and_the_way_to_the_database_but_no_password(engines):
    east = engines.add("east")
    east.env |= {"PGPASSFILE": "/etc/jobnet/pgpass", "PGPASSWORD": PASSWORD}
    unit = east.jobnet("systemd-unit").stdout
    assert " JOBNET_HOST_NAME=east PGPASSFILE=/etc/jobnet/pgpass\n" in unit
    assert "postgresql.service" in unit
    assert PASSWORD not in unit


def test_the_console_offers_a_standby_shows_the_roles_and_switches(engines):
    engines.write("net", 'schedule = [{ every = "1m" }]\njobs.a.run = "true"')
    engines.serve("east")
    with Terminal.of(engines.add("west")) as terminal:
        terminal.wait_for("the database is served by east")
        terminal.wait_until_raw()
        terminal.press("y")
        terminal.wait_for("standby, east active")
        terminal.type(":switch\r")
        terminal.wait_for("west takes over")
        terminal.press("y")
        terminal.wait_for("west active, 1 standby")
