"""Mail in a Maildir, and on a real Dovecot."""

import mailbox
import sys
from pathlib import Path

import pytest

from engine.model.codec import encode
from engine.model.events import PathSpec
from engine.monitors.mail import accounts
from tests.harness import until
from tests.monitors.mail.dovecot import PASSWORD
from tests.monitors.mail.messages import letter
from tests.monitors.rigs import expect_runs, monitor, outage

live = pytest.mark.parametrize("killed", [False])


def test_only_mail_that_arrives_counts_and_once_although_it_is_read(watch, maildir, tmp_path):
    maildir.add(letter("old"))
    monitor = watch()
    key = maildir.add(letter("請求書", body="本文\n"))
    [found] = monitor.look()
    assert found.information == {
        "sender": "ann@example.com",
        "subject": "請求書",
        "body": "本文",
        "attachments": "",
    }
    (tmp_path / "Maildir/new" / key).rename(tmp_path / "Maildir/cur" / f"{key}:2,S")
    assert (monitor.look(), monitor.look()) == ([], [])


def test_a_message_stores_little_beside_many_old_ones(watch, maildir, tmp_path):
    for number in range(500):
        (tmp_path / f"Maildir/cur/{number}.old:2,S").touch()
    monitor = watch()
    assert monitor.look() == []
    key = maildir.add(letter("new"))
    assert monitor.look("subject") == ["new"]
    [sighting] = monitor.sightings
    assert len(encode([sighting.cursor, sighting.parts])) < 400
    assert monitor.look() == []
    assert key in str(monitor.parts)


@live
def test_a_message_that_has_gone_leaves_the_stored_parts(watch, maildir, tmp_path):
    for number in range(300):
        (tmp_path / f"Maildir/cur/{number}.old:2,S").touch()
    monitor = watch()
    monitor.look()
    (tmp_path / "Maildir/cur/299.old:2,S").unlink()
    assert monitor.look() == monitor.look() == []
    assert "298.old" in str(monitor.parts)
    assert "299.old" not in str(monitor.parts)


@pytest.mark.parametrize("count", [0, 300])
def test_a_cursor_of_state_format_1_is_taken_up(watch, maildir, tmp_path, count):
    seen = [f"{number}.old" for number in range(count)]
    for key in seen:
        (tmp_path / "Maildir/new" / key).touch()
    maildir.add(letter("unseen"))
    monitor = watch()
    monitor.cursor = {"in": "Maildir", "at": seen}
    assert (monitor.look("subject"), monitor.look()) == (["unseen"], [])


def test_old_mail_does_not_count_when_its_maildir_appears_late(watch, tmp_path):
    unmounted = mailbox.Maildir(tmp_path / "unmounted")
    unmounted.add(letter("old"))
    monitor = watch()
    assert monitor.look() == []
    unmounted.add(letter("new"))
    monitor.since += 3600  # as in the next period of a start condition
    (tmp_path / "unmounted").rename(tmp_path / "Maildir")
    assert (monitor.look("subject"), monitor.look()) == (["new"], [])


@live
def test_a_folder_that_is_no_maildir_is_trouble(watch, maildir, tmp_path):
    monitor = watch("Maildir/new")
    assert (monitor.look(), monitor.trouble) == ([], "")
    maildir.add(letter("unseen"))
    assert monitor.look() == []
    assert monitor.trouble == f"{tmp_path}/Maildir/new is no Maildir: it has no folder new or cur"


@live
def test_what_fits(watch, maildir):
    monitor = watch(sender=r"^ann@example\.com$", subject="^pay", body="now")
    maildir.add(letter("pay 1", '"ann@example.com" <eve@example.org>', "now"))
    maildir.add(letter("pay 2", body="later"))
    maildir.add(letter("no", body="now"))
    maildir.add(letter("pay 3", "ANN@example.com", "now"))
    assert monitor.look("subject") == ["pay 3"]


@live
def test_malformed_mail_stops_nothing(watch, maildir):
    monitor = watch()
    maildir.add(
        b"From: <<@\xff\nSubject: \xe8\xab\x8b\xff\n"
        b"Content-Type: text/plain; charset=nonesuch\n\n\0\xff"
    )
    maildir.add(
        b"".join(
            b"Content-Type: multipart/mixed; boundary=%d\n\n--%d\n" % (n, n) for n in range(1100)
        )
    )
    maildir.add(letter("good"))
    assert sorted(monitor.look("subject")) == ["good", "請\ufffd"]
    assert ["is malformed" in gap for gap in monitor.gaps] == [True]


def test_attachments_stay_under_save_to_overwrite_nothing_and_are_saved_once(
    watch, maildir, tmp_path
):
    (saved := tmp_path / "saved").mkdir()
    (saved / "a.csv").write_text("mine")
    monitor = watch(save_to=PathSpec("saved"))
    monitor.look()
    before, names = (
        monitor.cursor,
        ["../x", "/tmp/y", "..", "-rf", "a.csv", "a.csv", "長" * 200 + ".txt"],
    )
    maildir.add(letter("files", files=[(name, b"data") for name in names]))
    [paths] = monitor.look("attachments")
    expected = ["x", "y", "attachment", "rf", "a-2.csv", "a-3.csv", "長" * 66 + ".txt"]
    assert paths.split("\n") == [str(saved / name) for name in expected]
    monitor.stop()
    monitor.cursor = before  # as after a crash just before the commit
    assert monitor.look("attachments") == [paths]
    contents = {path.name: path.read_text() for path in saved.iterdir()}
    assert contents == dict.fromkeys(expected, "data") | {"a.csv": "mine"}


def test_mail_waits_while_its_attachments_cannot_be_saved(watch, maildir, tmp_path):
    (tmp_path / "saved").touch()
    monitor = watch(save_to=PathSpec("saved"))
    maildir.add(letter("files", files=[("a", b"1")]))
    assert (monitor.look(), monitor.trouble) == (
        [],
        f"cannot save attachments in {tmp_path}/saved: File exists",
    )
    (tmp_path / "saved").unlink()
    assert monitor.look("subject") == ["files"]


@live
def test_an_event_job_saves_only_the_first_message(watch, maildir, tmp_path):
    monitor = watch(f"maildir://{tmp_path}/Maildir", repeats=False, save_to=PathSpec("saved"))
    for name in "ab":
        maildir.add(letter(name, files=[(name, b"1")]))
    assert list(map(Path, monitor.look("attachments"))) == list((tmp_path / "saved").iterdir())


def test_imaps_starts_one_generation_a_message_and_marks_none_as_read(site, server):
    server.deliver("op", letter("old"), age=60)
    site.env |= {"P": PASSWORD, "SSL_CERT_FILE": server.certificate}
    url = f"imaps://op@localhost:{server.tls_port}/INBOX"
    monitor(
        site, f'wait_mail = {{ url = "{url}", password_env = "P" }}\ninterval = "50ms"', "subject"
    )
    server.deliver("op", letter("1"))
    expect_runs(site, "1")
    with outage(site):
        server.deliver("op", letter("2"), letter("3"))
    expect_runs(site, "1", "2", "3")
    with server.session("op") as session:
        session.select(readonly=True)
        assert session.search(None, "UNSEEN")[1] == [b"1 2 3 4"]
    assert not any(
        PASSWORD.encode() in path.read_bytes() for path in site.state.rglob("*") if path.is_file()
    )


def test_an_event_job_that_cannot_log_in_is_an_error_until_it_can(site, server):
    url = f"imap://op@127.0.0.1:{server.port}"
    site.write("net", f'jobs.mail.wait_mail = {{ url = "{url}", password_env = "P" }}')
    site.serve(P="wrong").start("net")
    (problem,) = until(site.problems)
    assert (problem.target, problem.kind) == ("net@1", "error")
    assert "Authentication failed" in site.jobnet("health", code=1).stdout
    site.restart(P=PASSWORD)
    until(lambda: not site.problems() and not site.faults())


def test_a_server_that_vanishes_is_trouble_and_loses_nothing(watch, server):
    monitor = watch(f"imap://op@127.0.0.1:{server.port}")
    server.deliver("op", letter("before the first look"))
    assert monitor.look("subject") == ["before the first look"]
    server.deliver("op", letter("2"))
    server.stop()
    assert (monitor.look(), monitor.trouble) == (
        [],
        "cannot read mail on 127.0.0.1: Connection refused",
    )
    server.start()
    assert (monitor.look("subject"), monitor.trouble) == (["2"], "")


@live
def test_a_renumbered_folder_is_a_gap_and_repeats_nothing(watch, server):
    with server.session("op") as session:
        session.create("orders")
        monitor = watch(f"imap://op@127.0.0.1:{server.port}/orders")
        server.deliver("op", letter("1"), folder="orders")
        assert monitor.look("subject") == ["1"]
        monitor.stop()
        session.delete("orders")
        session.create("orders")
    server.deliver("op", letter("1"), age=60, folder="orders")
    server.deliver("op", letter("2"), age=-60, folder="orders")
    assert (monitor.look("subject"), len(monitor.gaps)) == (["2"], 1)


@live
def test_the_password_goes_only_to_a_verified_server(watch, server, monkeypatch):
    def trouble(url, **options):
        (monitor := watch(url, **options)).look()
        monitor.stop()
        return monitor.trouble

    plain = f"imap://op@localhost:{server.port}"
    monkeypatch.setattr(accounts, "is_loopback", lambda address: False)  # as if it stood elsewhere
    assert "self-signed certificate" in trouble(f"imaps://op@localhost:{server.tls_port}")
    assert "self-signed certificate" in trouble(plain)
    monkeypatch.setenv("SSL_CERT_FILE", server.certificate)
    assert "not valid for '127.0.0.1'" in trouble(f"imaps://op@127.0.0.1:{server.tls_port}")
    assert trouble(plain) == ""
    assert trouble(f"{plain}/none").endswith("Mailbox doesn't exist: none.")
    assert trouble(plain, password="wrong") == (
        "localhost refuses the login of op: [AUTHENTICATIONFAILED] Authentication failed."
    )
    assert "P is not set" in trouble(plain, password=None)
    server.stop()
    server.start(ssl="no")
    assert "offers no STARTTLS" in trouble(plain)


@live
def test_without_the_extra_the_trouble_says_what_to_install(watch, server, monkeypatch):
    monkeypatch.setitem(sys.modules, "imapclient.exceptions", None)
    monitor = watch(f"imap://op@127.0.0.1:{server.port}")
    assert monitor.look() == []
    assert monitor.trouble.startswith("IMAP needs jobnet's mail extra")
    assert "pipx install" in monitor.trouble
