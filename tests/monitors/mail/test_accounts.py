"""Logins to a real Dovecot."""

import time

import pytest

from tests.harness import until
from tests.monitors.mail.dovecot import PASSWORD, TOKEN
from tests.monitors.mail.messages import letter


@pytest.fixture
def killed():
    return False


def test_many_waits_on_one_account_share_a_connection(site, server):
    with server.session("op") as session:
        session.create("other")
    site.env["P"] = PASSWORD
    url = f"imap://op@127.0.0.1:{server.port}"
    waits = [
        f'jobs.j{number} = {{ wait_mail = {{ url = "{url}/{folder}", password_env = "P" }},'
        ' interval = "100ms" }'
        for number, folder in enumerate(["missing", *["INBOX", "other"] * 7])
    ]
    site.write("net", "\n".join(waits))
    site.serve().start("net")
    until(lambda: "Mailbox doesn't exist: missing" in site.view("net/j0").reason)
    for folder in ("INBOX", "other"):
        server.deliver("op", letter("go"), folder=folder)
    until(lambda: list(site.statuses("net").values()).count("succeeded") == 14)
    own_logins = 3
    assert (server.folder / "log").read_text().count("Login: user=<op>") == own_logins + 1


@pytest.mark.parametrize("command", ["cat token", ("cat", "token")])
def test_a_token_from_a_command_logs_in(watch, server, tmp_path, command):
    (tmp_path / "token").write_text(f"{TOKEN}\n")
    monitor = watch(f"imap://op@127.0.0.1:{server.port}", password=None, token_command=command)
    server.deliver("op", letter("1"))
    assert (monitor.look("subject"), monitor.trouble) == (["1"], "")
    assert "method=XOAUTH2" in (server.folder / "log").read_text()


def test_trouble_with_a_token_names_its_cause_and_no_secret(watch, server):
    def trouble(command):
        monitor = watch(f"imap://op@127.0.0.1:{server.port}", token_command=command)
        monitor.look()
        return monitor.trouble

    assert trouble("echo expired-token") == (
        "127.0.0.1 refuses the login of op: [AUTHENTICATIONFAILED] Authentication failed."
    )
    assert (
        trouble('echo "bad key $P" >&2; exit 3') == "token_command ended with exit 3: bad key ***"
    )
    assert trouble("true") == "token_command must print the token alone, and printed 0 words"
    assert trouble(("./missing",)) == "cannot run token_command: No such file or directory"


def test_a_refused_login_is_not_tried_again_at_once(watch, server, tmp_path):
    command = "echo >> tries; echo expired-token"
    monitor = watch(f"imap://op@127.0.0.1:{server.port}", token_command=command)
    for _ in range(3):
        monitor.look()
    assert "refuses the login" in monitor.trouble
    assert (tmp_path / "tries").read_text() == "\n"


def test_mail_counts_from_a_time_before_the_wait_but_not_from_the_future(watch, server):
    server.deliver("op", letter("from before the clock was set back"), age=-60)
    server.deliver("op", letter("before the planned time"), age=7200)
    server.deliver("op", letter("during the outage"), age=600)
    monitor = watch(f"imap://op@127.0.0.1:{server.port}")
    monitor.since = time.time() - 3600
    assert monitor.look("subject") == ["during the outage"]
    server.deliver("op", letter("by a clock that is behind"), age=7200)
    assert monitor.look("subject") == ["by a clock that is behind"]
