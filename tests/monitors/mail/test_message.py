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


def word(label, data):
    return f"=?{label}?B?{b64encode(data).decode()}?="


def multipart(kind, *parts):
    pieces = "".join(f"--x\n{part}\n" for part in parts)
    return f"Content-Type: multipart/{kind}; boundary=x\n\n{pieces}--x--\n".encode()


@pytest.mark.parametrize(
    "written",
    [
        "\r\n Daily statement",
        " Daily\r\n\tstatement ",
        "\r\n =?utf-8*en?Q?Daily_statement?=",
        " =?Windows-31J?Q?Daily statement?=",
    ],
)
def test_a_subject_reads_the_same_however_it_is_folded(written):
    assert read(f"Subject:{written}\r\n\r\n".encode()).subject == "Daily statement"


@pytest.mark.parametrize("label", ["utf-8", "shift_jis", "iso-2022-jp"])
def test_a_character_may_be_split_between_two_words(label):
    data = "請求書です".encode(label)
    subject = f"{word(label, data[:7])}\n {word(label, data[7:])}"
    assert read(f"Subject: {subject}\n\n".encode()).subject == "請求書です"


@pytest.mark.parametrize(
    ("data", "body"),
    [
        ("Content-Type: text/plain; charset=ANSI_X3.4-1968\n\nMüller".encode(), "Müller"),
        ("\n\ufeffpaid".encode(), "paid"),
        (multipart("mixed", "\n1", "Content-Type: image/png; name=a\n\nP", "\n2"), "1\n2"),
        (
            multipart(
                "mixed", "Content-Type: text/html\n\n1", "Content-Type: text/plain; name=a\n\n2"
            ),
            "1",
        ),
        (multipart("alternative", "Content-Type: text/html\n\n<p>1", "\n1"), "1"),
        (multipart("alternative", "\n ", "Content-Type: text/html\n\n<p>1"), "<p>1"),
    ],
)
def test_the_body_is_what_a_mail_program_shows(data, body):
    assert read(data).body == body


FLOWED = "text/plain; format=Flowed"


@pytest.mark.parametrize(
    ("kind", "text", "pattern", "fits"),
    [
        ("text/html", "M&uuml;ller&nbsp;&amp; S&#246;hne", "Müller & Söhne", True),
        ("text/html", "<p>A &amp; B", "<p>A &amp; B", True),
        ("text/plain", "A &amp; B", "A & B", False),
        (FLOWED, "is \nnow \n From us", "^is now From us$", True),
        (FLOWED, "> is \n> paid", "is paid", True),
        (f"{FLOWED}; DelSp=Yes", "請求 \n書 is  \npaid", "請求書 is paid", True),
        (FLOWED, "is \npaid", "(?m)^paid", True),
        (FLOWED, "is\npaid", "is ?paid", False),
        (FLOWED, "> is \npaid", "is paid", False),
        (FLOWED, "-- \npaid", "-- paid", False),
        ("text/plain", "is \npaid", "is paid", False),
    ],
)
def test_a_body_is_matched_as_it_is_written_and_as_it_is_shown(kind, text, pattern, fits):
    content = read(f"Content-Type: {kind}\n\n{text}".encode(), body=pattern)
    assert (content is not None) == fits
    assert not fits or content.body == text


@pytest.mark.parametrize(
    "data",
    [
        b"Content-Type: application/pkcs7-mime\n\nsecret",
        b"Content-Type: multipart/mixed; boundary=y\n\n--x\n\ntext\n--x--",
        b"Content-Type: text/plain; charset=iso-2022-jp\n\n\x0e>2\x0f",
    ],
)
def test_a_body_that_cannot_be_opened_is_not_passed_over_in_silence(data):
    with pytest.raises(UnreadableMessage, match="its body cannot be read in full"):
        read(data, body="ｾｲ")


def attached(name="a", encoding="base64", content="MSwy"):
    headers = f"Content-Disposition: attachment; filename={name}\nContent-Transfer-Encoding:"
    return multipart("mixed", f"{headers} {encoding}\n\n{content}")


@pytest.mark.parametrize("name", ["請求 1.csv", word("utf-8", "請求 1.csv".encode())])
@pytest.mark.parametrize("encoding", ["base64 ", "\n base64"])
def test_an_attachment_from_a_careless_script_arrives_whole(name, encoding):
    assert read(attached(name, encoding)).attachments == [("請求 1.csv", b"1,2")]


def test_an_attachment_that_cannot_be_decoded_is_not_saved_as_its_code():
    with pytest.raises(UnreadableMessage, match="its attachments cannot be read in full"):
        read(attached(content="MSwyL"), save_to=PathSpec("saved"))
