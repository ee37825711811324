"""Saving attachments, apart from any mailbox."""

import os

from engine.monitors.mail.attachments import Attachment, save_all
from engine.monitors.mail.mailbox import Delivery


def test_namesakes_try_each_name_once_and_are_recognised_when_read_again(tmp_path, monkeypatch):
    tried = []
    lexists = os.path.lexists
    monkeypatch.setattr(os.path, "lexists", lambda path: tried.append(path) or lexists(path))
    delivery = Delivery("key", time=1e9, size=0, load=None, account_for=None)
    attachments = [Attachment("a.csv", b"the same")] * 20
    paths = save_all(tmp_path, delivery, attachments)
    assert len(tried) == len(set(paths)) == 20
    assert save_all(tmp_path, delivery, attachments) == paths
