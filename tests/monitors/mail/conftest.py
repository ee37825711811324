import mailbox
from functools import partial

import pytest

from engine.model.events import Mail, PathSpec
from engine.monitors.mail.accounts import Accounts
from engine.monitors.mail.monitor import monitor_mail
from tests.monitors.mail.dovecot import PASSWORD, Dovecot


@pytest.fixture
def maildir(tmp_path):
    return mailbox.Maildir(tmp_path / "Maildir")


@pytest.fixture
def watch(stepper):
    def make(url="Maildir", repeats=True, password=PASSWORD, **keys):
        monitor = partial(monitor_mail, accounts=Accounts())
        environ = {"P": password} if password else {}
        return stepper(monitor, Mail(PathSpec(url), "P", **keys), repeats=repeats, environ=environ)

    return make


@pytest.fixture
def server(open_folder):
    server = Dovecot(open_folder)
    yield server
    server.stop()
