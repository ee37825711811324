"""Mail as real mail programs write it."""

from base64 import b64encode
from urllib.parse import quote

import pytest

from engine.model.events import Mail, PathSpec
from engine.monitors.mail.message import UnreadableMessage, content_if_it_fits


def read(data, **keys):
    return content_if_it_fits(Mail(PathSpec("Maildir"), **keys), data)


def message(label, text):
    word = f"=?{label}?B?{b64encode(text).decode()}?="
    return (
        f"From: a@b\nSubject: {word}\nContent-Type: multipart/mixed; boundary=x\n\n"
        f"--x\nContent-Type: text/plain; charset={label}\nContent-Transfer-Encoding: base64\n\n"
        f"{b64encode(text).decode()}\n"
        f'--x\nContent-Disposition: attachment; filename="{word}"\n\n1\n'
        f"--x\nContent-Disposition: attachment; filename*={label}''{quote(text)}\n\n2\n--x--\n"
    ).encode()


@pytest.mark.parametrize(
    ("label", "codec", "text"),
    [
        ("Windows-31J", "cp932", "請求書"),
        ("Shift_JIS", "cp932", "㈱山田 請求書①"),
        ("x-sjis", "cp932", "請求書"),
        ("cp932", "cp932", "㈱山田"),
        ("ISO-2022-JP", "iso2022_jp_ext", "ｾｲｷｭｳ 請求書"),
        ("ks_c_5601-1987", "cp949", "똠 청구서"),
        ("gb2312", "gbk", "镕 发票"),
        ("iso-8859-1", "cp1252", "5 € due"),
    ],
)
def test_a_label_means_what_mail_programs_mean_by_it(label, codec, text):
    content = read(message(label, text.encode(codec)), subject=text, body=text)
    names = [attachment.name for attachment in content.attachments]
    assert [content.subject, content.body, *names] == [text] * 4


@pytest.mark.parametrize(
    ("label", "text"), [("nonesuch", b"\x90\xbf\x8b\x81"), ("ISO-2022-JP", b"\x1b$B-j\x1b(B")]
)
@pytest.mark.parametrize("key", ["subject", "body"])
def test_what_cannot_be_read_is_not_passed_over_in_silence(label, text, key):
    data = message(label, text).replace(b"filename*=", b"name=")
    with pytest.raises(UnreadableMessage, match=f"its {key} cannot be read in full"):
        read(data, **{key: "請求|㈱"})
    assert read(data, sender="somebody else", **{key: "請求"}) is None


def test_one_unknown_character_spoils_no_others():
    text = b"\x1b$B-j\x1b(B" + "請求書".encode("iso2022_jp")
    data = message("ISO-2022-JP", text).replace(b"filename*=", b"name=")
    assert read(data, subject="請求書", body="請求書").subject == "\ufffd請求書"


@pytest.mark.parametrize(
    ("written", "address"),
    [
        ("Bank, Inc. <a@b>", "a@b"),
        ("Bank [Tokyo]: Payments; <a@b>", "a@b"),
        ('"Bank, Inc." <a@b>', "a@b"),
        ("a@b (Bank, Inc.)", "a@b"),
        ("A <a@b>, C <c@d>", "a@b"),
        ("a@b <eve@example.org>", "eve@example.org"),
        ('"<a@b>" <eve@example.org>', "eve@example.org"),
        ("root (Cron Daemon)", "root"),
    ],
)
def test_the_sender_is_the_address(written, address):
    assert read(f"From: {written}\n\n".encode()).sender == address
