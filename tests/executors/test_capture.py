"""The search from the end gives what one search of the whole output would, and reads little."""

from types import SimpleNamespace

import pytest
import trio

from engine.executors.agent import transcript
from engine.executors.agent.masking import Masker
from engine.executors.capture import Printed, capture
from engine.model.units import Job

FILLER = b"nothing here\n"


def search(pattern, data, start=0, killed=False):
    """Returns what is captured, and how many bytes were read for it."""
    sizes = []

    async def read(first, end):
        sizes.append(end - first)
        await trio.sleep(0.6 if killed else 0)
        return data[first:end]

    attempt = SimpleNamespace(job=Job("", capture={"V": pattern}), killed=trio.Event(), report=None)
    if killed:
        attempt.killed.set()
    captured = trio.run(capture, attempt, Printed(start, len(data), read), Masker([]))
    return captured, sum(sizes)


@pytest.mark.parametrize("edge", [2**17 - 2**14, 2**17, 2**17 + 2**20])
@pytest.mark.parametrize("filler", [b"\n", b" "])
def test_no_edge_of_a_window_cuts_a_value(edge, filler):
    for shift in range(-9, 3):
        data = b"111 " + filler * 200_000 + b"1471100" + filler * (edge + shift)
        assert search(r"(\d+)", data)[0].values == {"V": "1471100"}


@pytest.mark.parametrize(
    ("pattern", "value"),
    [
        (r"\A(\w+)", "first"),
        (r"(\w+)\n\z", "last"),
        (r"(?s)BEGIN.*sum=(\d+)", "2"),
        ("(x)?sum", ""),
    ],
)
def test_anchors_and_long_matches_mean_the_whole_output(pattern, value):
    block = b"BEGIN sum=1\n" + FILLER * 70_000 + b"sum=2\n"
    data = b"first\n" + FILLER * 100_000 + block + FILLER * 50_000 + b"last\n"
    assert search(pattern, data)[0].values == {"V": value}


def test_only_the_end_is_read_if_the_last_match_is_there():
    captured, bytes_read = search(r"n=(\d)", b"n=1\n" * 3_000_000 + b"n=2\n")
    assert captured.values == {"V": "2"} and bytes_read <= 2**17


def test_a_kill_ends_a_long_search():
    captured, bytes_read = search("(none)", FILLER * 2_000_000, killed=True)
    assert captured.fault == "a kill stopped the search" and bytes_read < 2**22


def test_a_match_that_may_have_been_dropped_is_not_denied():
    captured, _ = search("(early)", b"early" + FILLER * 200_000, start=2**19)
    assert captured.fault == "nothing in the last 1 MB of the output matches (early) for V"


def test_the_transcript_is_bounded_and_keeps_the_newest_output(tmp_path):
    path = tmp_path / "transcript"
    ring = transcript.Transcript(str(path), capacity=10)
    for piece in (b"0123456", b"789abcdefghijklmn", b"op"):
        ring.write(piece)
    ring.close()
    assert (ring.size, path.stat().st_size) == (26, 10)
    assert transcript.read(str(path), 10, 16, 26) == b"ghijklmnop"


def test_placeholders_hide_secrets_however_the_output_is_split_and_can_be_undone():
    secrets = ["open sesame", "secret", "0"]
    text = b"say open sesame, 0 secrets, open"
    for split in range(len(text)):
        masker = Masker(secrets)
        pieces = (masker.release(text[:split]), masker.release(text[split:]), masker.release_rest())
        stored = b"".join(map(masker.with_placeholders, pieces))
        assert b"sesame" not in stored
        assert Masker(secrets).without_placeholders(stored) == text
