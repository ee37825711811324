"""Notices reach real receivers, through their outages and the engine's."""

import email
import email.policy
import json
import socketserver
import threading
from http.server import BaseHTTPRequestHandler

import pytest

from engine.api.queries import GetAudit, GetBoard, GetHealth
from engine.store.either import open_for_reading
from engine.store.reader import Reader
from tests.harness import gate, until
from tests.rigged import Rig

FAILS = 'jobs.work.run = "exit 7"'


class Http(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.received.append(
            json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        )
        self.send_response(200)
        self.end_headers()


class Smtp(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"220 ready\r\n")
        for line in self.rfile:
            if line.upper().startswith(b"RCPT") and b"unknown@" in line:
                self.server.refusals += 1
                self.wfile.write(b"550 no such user\r\n")
                continue
            if line.upper().startswith(b"DATA"):
                self.wfile.write(b"354 go on\r\n")
                text = b"".join(iter(self.rfile.readline, b".\r\n"))
                self.server.received.append(
                    email.message_from_bytes(text, policy=email.policy.default)
                )
            self.wfile.write(b"221 bye\r\n" if line.upper().startswith(b"QUIT") else b"250 ok\r\n")


class Receiver(socketserver.ThreadingTCPServer):
    """It has its port from the start, and refuses connections until it comes up."""

    daemon_threads = True

    def __init__(self, handler):
        super().__init__(("127.0.0.1", 0), handler, bind_and_activate=False)
        self.server_bind()
        self.received = []
        self.refusals = 0
        self.is_up = False
        self.address = "{}:{}".format(*self.server_address)

    def come_up(self):
        self.server_activate()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        self.is_up = True
        return self


@pytest.fixture
def receiver(site):
    site.env |= {"no_proxy": "127.0.0.1"}
    made = []
    yield lambda handler: made.append(Receiver(handler)) or made[-1]
    for server in made:
        if server.is_up:
            server.shutdown()
        server.server_close()


def outbox(site):
    return Reader(open_for_reading(site.state)).count_notices()


def trouble(site):
    return [line for line in site.ask(GetHealth()).faults if "notice" in line]


def appends(file):
    return f"""[[notify]]\nrun = 'echo "$JOBNET_NOTICE $JOBNET_TARGET" >> {file}'\n"""


def test_http_through_its_outage_and_a_restart(site, receiver):
    steady, flaky = receiver(Http).come_up(), receiver(Http)
    site.env["PAGER_URL"] = f"json://user:hunter2@{flaky.address}/ json://{steady.address}/"
    site.write("_settings", '[[notify]]\nurl_env = "PAGER_URL"')
    site.write("net", """jobs.work.run = 'echo "${PAGER_URL-unset}"; exit 7'""")
    site.write("other", FAILS)  # a repeat in one jobnet would only be counted
    site.serve()
    site.ended(site.start("net"))
    site.ended(site.start("other"))
    until(lambda: trouble(site) and len(steady.received) == 2)
    site.restart()
    until(lambda: trouble(site) and len(steady.received) == 4)
    flaky.come_up()
    until(lambda: not outbox(site) and not trouble(site))
    assert [post["message"].splitlines()[0] for post in flaky.received] == [
        f"{name}@1 failed: work: exit 7" for name in ("net", "other")
    ]
    assert [post["title"] for post in steady.received] == ["net@1 failed", "other@1 failed"] * 2
    assert site.log("net@1/work") == b"unset\n" and "hunter2" not in site.engine_log()
    assert not any(
        b"hunter2" in path.read_bytes() for path in site.state.rglob("*") if path.is_file()
    )


def test_users_text_stays_text_in_a_mail(site, receiver):
    server = receiver(Smtp).come_up()
    site.env["MAIL_URL"] = f"mailto://{server.address}?from=batch@example.org&to=ops@example.org"
    units = 'jobs."承認 <b>".approval = "Pay?\\r\\nBcc: other@example.org\\r\\n.\\r\\n<script>"'
    site.write("給与", f'{units}\n[[notify]]\nurl_env = "MAIL_URL"')
    site.serve().start("給与")
    (mail,) = until(lambda: server.received)
    assert (mail["Subject"], mail["To"], mail["Bcc"]) == (
        "給与@1/承認 <b> approval",
        "ops@example.org",
        None,
    )
    assert "Bcc: other@example.org" in mail.get_body(["plain"]).get_content()
    assert not any(
        "<script>" in part.get_content()
        for part in mail.walk()
        if part.get_content_subtype() == "html"
    )


def test_a_command_gets_the_words_it_asks_for_as_variables(site):
    site.write("_settings", appends("all"))
    site.write(
        "net",
        """
        jobs.ask.approval = "$(touch pwned)"
        [[notify]]
        on = ["succeeded", "approval"]
        run = 'echo "$JOBNET_NOTICE|$JOBNET_REASON" >> own'
        """,
    )
    site.serve().start("net")
    site.jobnet("approve", "net@1/ask")
    until(
        lambda: site.lines("own") == ["approval|needs approval: $(touch pwned)", "succeeded|"],
        lambda: site.lines("own"),
    )
    until(lambda: not outbox(site))
    assert site.lines("all") == ["approval net@1/ask"] and not (site.folder / "pwned").exists()


def test_a_notice_carries_the_date_the_owner_the_runbook_and_the_log(site, receiver):
    server = receiver(Http).come_up()
    site.env["PAGER_URL"] = f"json://{server.address}/"
    site.write(
        "_settings",
        """
        [[notify]]
        url_env = "PAGER_URL"
        [[notify]]
        run = '''
        set -u
        said=$([ -z "$JOBNET_LOG" ] || cat "$JOBNET_LOG")
        echo "$JOBNET_TARGET|$JOBNET_DATE|$JOBNET_OWNER|$JOBNET_RUNBOOK|$said" >> told
        '''
        """,
    )
    site.write(
        "net",
        """
        owner = "finance"
        runbook = "https://wiki.example.com/load?a=1&b=2"
        jobs.box.jobs.work = { run = "echo no rows; exit 7", owner = "$(touch pwned) <b>" }
        """,
    )
    site.write("silent", FAILS)
    site.serve().jobnet("start", "net", "--date", "2026-03-04")
    until(lambda: site.lines("told") and server.received)
    site.jobnet("start", "silent", "--date", "2026-03-05")
    until(lambda: len(site.lines("told")) == 2)

    assert site.lines("told") == [
        "net@1|2026-03-04|$(touch pwned) <b>|https://wiki.example.com/load?a=1&b=2|no rows",
        "silent@1|2026-03-05|||",
    ]
    assert server.received[0]["message"].splitlines()[1:] == [
        "Business date: 2026-03-04",
        "Owner: $(touch pwned) <b>",
        "Runbook: https://wiki.example.com/load?a=1&b=2",
    ]
    assert not (site.folder / "pwned").exists()


def test_an_engine_that_a_receiver_has_started_passes_nothing_of_the_notice_on(site):
    names = ("NOTICE", "TARGET", "REASON", "DATE", "OWNER", "RUNBOOK", "LOG")
    site.write("net", 'jobs.work.run = "env"')
    site.serve(**{f"JOBNET_{name}": "of-the-notice" for name in names})
    site.ended(site.start("net"))
    assert b"JOBNET_DATE=" in site.log("net/work") and b"of-the-notice" not in site.log("net/work")


def test_a_receiver_that_hangs_delays_no_job_and_no_other_receiver(site):
    site.write(
        "_settings", f'[[notify]]\nrun = "{gate("go")}; echo told >> slow"\n{appends("quick")}'
    )
    site.write("net", FAILS)
    site.write("other", FAILS)
    site.serve()
    for name in ("net", "other"):
        site.ended(site.start(name))
    until(lambda: site.lines("quick") == ["failed net@1", "failed other@1"])
    site.touch("go")
    until(lambda: site.lines("slow") == ["told", "told"])


def test_edited_receivers_each_inherit_their_own_notices(site):
    broken = '[[notify]]\nrun = "exit 1"\n[[notify]]\nrun = ["./nowhere"]\n'
    site.write("_settings", appends("steady") + broken)
    site.write("net", FAILS)
    site.serve().start("net")
    until(lambda: len(trouble(site)) == 2)
    site.define("_settings", appends("steady") + appends("first") + appends("second"))
    until(lambda: not outbox(site) and not trouble(site))
    assert site.lines("steady") == site.lines("first") == site.lines("second") == ["failed net@1"]


def test_the_notice_of_a_removed_receiver_is_dropped_on_the_record(site):
    site.write("_settings", appends("steady"))
    site.write("net", f'{FAILS}\n[[notify]]\nurl_env = "NOT_SET"')
    site.serve().start("net")
    assert "NOT_SET" in until(lambda: trouble(site))[0]
    site.define("net", FAILS)
    until(lambda: not outbox(site) and not trouble(site))
    (dropped,) = (row.record for row in site.ask(GetAudit()) if row.record.action == "drop notice")
    assert dropped.target == "net@1" and "exit 7" in dropped.detail
    assert site.lines("steady") == ["failed net@1"]


def test_a_run_tells_of_its_failure_before_it_ends(site):
    site.jobnet("run", site.write("net", f"{FAILS}\n{appends('told')}"), code=1)
    assert site.lines("told") == ["failed net@1"] and not outbox(site)


def test_an_addressee_who_is_refused_costs_the_other_no_second_copy(site, receiver):
    addressees = "to=unknown@example.org,ops@example.org"
    server = receiver(Smtp).come_up()
    site.env["MAIL_URL"] = f"mailto://{server.address}?from=batch@example.org&{addressees}"
    site.write("_settings", 'notify = { url_env = "MAIL_URL", on = "failed" }')
    site.write("net", FAILS)
    site.serve().start("net")
    until(lambda: server.refusals >= 3)
    assert [(mail["To"], mail["Subject"]) for mail in server.received] == [
        ("ops@example.org", "net@1 failed")
    ]
    assert trouble(site)


def test_a_command_is_run_by_a_python_without_memfd_create(site):
    Rig(site).set(no_memfd=True)
    site.write("net", f"{FAILS}\n{appends('told')}")
    site.serve().start("net")
    assert until(lambda: site.lines("told")) == ["failed net@1"]


@pytest.mark.parametrize(
    "command", ['"echo hunter2 >&2; exit 9"', '["./hunter2"]', '["echo", "hunter2${NEVER_SET}"]']
)
def test_a_failing_command_is_not_shown_to_readers(site, command):
    site.write("_settings", f"notify.run = {command}")
    site.write("net", FAILS)
    site.serve().start("net")
    assert "receiver 1 of the settings" in until(lambda: trouble(site))[0]
    assert "hunter2" not in repr([site.ask(GetHealth()), site.problems(), site.ask(GetBoard())])


def test_escapes_and_newlines_reach_neither_a_receiver_nor_the_engines_log(site):
    site.write("_settings", """notify.run = 'echo "$JOBNET_TARGET $JOBNET_REASON" >> told'""")
    site.write("net", 'params.TEXT = ""\njobs.ask.approval = "Pay ${TEXT}?"')
    site.write("bad\x1b[2J\nname", "[jobs")
    site.serve().start("net", TEXT="\x1b]0;title\x07\x9b2J\r\nforged line")
    until(lambda: "forged" in site.engine_log() and len(site.lines("told")) >= 2)
    assert len(site.lines("told")) == 2
    for text in (site.engine_log(), (site.folder / "told").read_bytes().decode()):
        lines = text.split("\n")
        assert all(line.isprintable() for line in lines)
        assert not any(line.startswith(("forged", "name")) for line in lines)
