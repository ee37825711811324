"""Debian's Dovecot on loopback, with a certificate for localhost. Any user name will do."""

import imaplib
import os
import socket
import subprocess
import time
from contextlib import ExitStack

from tests.harness import require_program, require_root, until

PASSWORD = 'p"a ss'
TOKEN = "ya29.good-token"
_CONFIG = """
base_dir = {folder}/run
state_dir = {folder}/state
log_path = {folder}/log
protocols = imap
listen = 127.0.0.1
ssl = {ssl}
ssl_cert = <{folder}/cert.pem
ssl_key = <{folder}/key.pem
auth_failure_delay = 0
auth_mechanisms = plain xoauth2
mail_location = maildir:~/Maildir
mail_fsync = never
passdb {{
  driver = passwd-file
  args = username_format=anyone {folder}/passwords
}}
passdb {{
  driver = static
  args = password={token}
  mechanisms = xoauth2
}}
userdb {{
  driver = static
  args = uid=nobody gid=nogroup home={folder}/home/%u
}}
service anvil {{
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
service imap-login {{
  inet_listener imap {{
    port = {port}
  }}
  inet_listener imaps {{
    port = {tls_port}
  }}
}}
"""


class Dovecot:
    def __init__(self, folder):
        require_root()
        self.program, self.folder, self.certificate = (
            require_program("dovecot"),
            folder,
            str(folder / "cert.pem"),
        )
        request = (
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes"
            " -keyout key.pem -out cert.pem"
        )
        names = "-subj /CN=localhost -addext subjectAltName=DNS:localhost"
        command = [require_program("openssl"), *request.split(), *names.split()]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        (folder / "passwords").write_text(f"anyone:{{PLAIN}}{PASSWORD}\n")
        (folder / "home").mkdir()
        os.chown(folder / "home", 65534, 65534)
        with ExitStack() as stack:
            free = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(2)]
            self.port, self.tls_port = (one.getsockname()[1] for one in free)
        self.start()

    def start(self, ssl="yes"):
        config = self.folder / "dovecot.conf"
        config.write_text(
            _CONFIG.format(
                token=TOKEN, folder=self.folder, port=self.port, tls_port=self.tls_port, ssl=ssl
            )
        )
        self.process = subprocess.Popen([self.program, "-F", "-c", config], start_new_session=True)

        def listens():
            assert self.process.poll() is None, "dovecot has ended"
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", self.port)) == 0

        until(listens)

    def stop(self):
        if self.process.poll() is None:
            os.killpg(self.process.pid, 9)
            self.process.wait()
            (self.folder / "run/master.pid").unlink(missing_ok=True)

    def session(self, user):
        session = imaplib.IMAP4("127.0.0.1", self.port)
        session.login(user, PASSWORD)
        return session

    def deliver(self, user, *messages, age=0, folder="INBOX"):
        with self.session(user) as session:
            for message in messages:
                date = imaplib.Time2Internaldate(time.time() - age)
                assert session.append(folder, None, date, message)[0] == "OK"
