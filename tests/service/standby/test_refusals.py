"""A database that an engine cannot use is refused in one clear line, without its password."""

import pytest

from tests.postgres import PASSWORD, free_port, roles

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
    for arguments in ([], ["backup", "backup.tar.gz"]):
        said = refusal(east, *arguments)
        assert f"cannot use the database postgresql://jobnet:***@{server}/batch" in said
        assert "Connection refused" in said

    use(east, f"postgresql://jobnet@{server}/batch?password={PASSWORD}&no_such_option=1")
    assert "is not an address that libpq reads" in refusal(east, code=2)


def test_a_wrong_password_is_refused(engines, east):
    use(east, engines.server.address(engines.database, password=f"not-{PASSWORD}"))
    assert 'password authentication failed for user "jobnet"' in refusal(east)


def test_a_read_only_database_is_refused(engines, east):
    alter = f"ALTER DATABASE {engines.database}"
    engines.server.sql(f"{alter} SET default_transaction_read_only = on")
    assert "is read-only; name the primary" in refusal(east)


def test_a_namesake_another_estate_and_a_newer_format_are_refused(engines, east):
    east.serve().ended(east.start("net"))
    west = engines.add("west")
    west.env["JOBNET_HOST_NAME"] = "east"
    assert 'is named "east"; give each its own host_name' in refusal(west)

    stranger = engines.add("stranger")
    (stranger.folder / "net.toml").rename(stranger.folder / "other.toml")
    assert "has another estate's state: it has jobnets such as net" in refusal(stranger)

    elder = engines.add("elder")
    elder.write("_settings", "")
    elder.jobnet("run", elder.folder / "net.toml")
    use(elder, engines.address)
    assert "has a state of its own" in refusal(elder)
    assert (elder.state / "state.db").exists()
    assert roles(east) == {"east": "active"}
    assert east.faults() == []
    east.stop()

    engines.server.sql("UPDATE jobnet_head SET estate = 'another'", engines.database)
    assert "has another estate than the one that" in refusal(east)

    engines.server.sql("UPDATE jobnet_head SET format = 99", engines.database)
    assert "has format 99, from a newer release" in refusal(east)
