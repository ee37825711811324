"""A database that an engine cannot use is refused in one clear line, without its password."""

import pytest

from tests.postgres import PASSWORD, free_port

NET = 'jobs.a.run = "true"'


def refusal(site, *arguments, code=3):
    """What a command says, by default an engine as it starts."""
    done = site.jobnet(*(arguments or ["--no-ui"]), code=code)
    said = done.stdout + done.stderr
    assert PASSWORD not in said
    assert len(said.splitlines()) == 1, said
    return said


def use(site, address):
    site.write("_settings", f'database = "{address}"')


@pytest.fixture
def east(engines):
    engines.write("net", NET)
    return engines.add("east")


def test_a_wrong_address_is_refused(east):
    server = f"127.0.0.1:{free_port()}"
    use(east, f"postgresql://jobnet:{PASSWORD}@{server}/batch")
    for arguments in ([], ["history"], ["backup", "backup.tar.gz"]):
        said = refusal(east, *arguments)
        assert f"cannot use the database postgresql://jobnet:***@{server}/batch" in said
        assert "Connection refused" in said

    use(east, f"postgresql://jobnet@{server}/batch?password={PASSWORD}&no_such_option=1")
    assert "is not an address that libpq reads" in refusal(east, code=2)


def test_a_wrong_password_or_name_of_the_database_is_refused(engines, east):
    use(east, engines.server.address(engines.database, password=f"not-{PASSWORD}"))
    assert 'password authentication failed for user "jobnet"' in refusal(east)
    use(east, engines.server.address("missing"))
    assert 'database "missing" does not exist' in refusal(east)


def test_a_database_that_cannot_be_written_is_refused(engines, east):
    alter = f"ALTER DATABASE {engines.database}"
    engines.server.sql(f"{alter} SET default_transaction_read_only = on")
    assert "is read-only; name the primary" in refusal(east)
    engines.server.sql(f"{alter} RESET ALL; {alter} OWNER TO admin")
    engines.server.sql("REVOKE CREATE ON SCHEMA public FROM public", engines.database)
    assert "permission denied for schema public" in refusal(east)


def test_a_namesake_another_estate_and_a_newer_format_are_refused(engines, east):
    east.serve().ended(east.start("net"))
    west = engines.add("west")
    west.env["JOBNET_HOST_NAME"] = "east"
    assert 'is named "east"; give each its own host_name' in refusal(west)

    stranger = engines.add("stranger")
    (stranger.folder / "net.toml").rename(stranger.folder / "other.toml")
    assert "has another estate's state: it has jobnets such as net" in refusal(stranger)
    assert east.json("status")["engines"] == [{"name": "east", "role": "active"}]
    assert east.faults() == []
    east.stop()

    use(stranger, engines.server.address(engines.server.new_database()))
    stranger.serve().stop()
    use(stranger, engines.address)
    assert "has another estate than the one that" in refusal(stranger)

    engines.server.sql("UPDATE jobnet_head SET format = 99", engines.database)
    for arguments in ([], ["history"]):
        assert "has format 99, from a newer release" in refusal(east, *arguments)


def test_a_state_with_its_own_history_does_not_become_a_standby(engines, east):
    east.serve()
    west = engines.add("west")
    west.write("_settings", "")
    west.jobnet("run", west.folder / "net.toml")
    use(west, engines.address)
    assert "has a state of its own" in refusal(west)
    assert [row["status"] for row in west.json("history")] == ["succeeded"]
