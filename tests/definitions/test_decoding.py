import pytest

from engine.definitions.decoding import UnclearEncoding, decode, plausible_readings

KANA = "2027-01-04,ｷｭｳﾖ\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp932", "euc-jp"])
def test_text_with_one_reading_is_decoded(encoding):
    text = "unit=日次処理,,,;{ty=n;}\n"
    assert decode(text.encode(encoding)).text == text


@pytest.mark.parametrize("text", ["", "plain\n", "{;=}[#]|~\\^" * 40, "charset=euc-jp 給与"])
def test_utf_8_is_read_however_odd_it_looks(text):
    assert decode(text.encode()).text == text


def test_readings_that_differ_are_refused():
    with pytest.raises(UnclearEncoding, match="could be cp932 or euc-jp"):
        decode(KANA.encode("cp932"))


def test_bytes_without_a_reading_are_refused():
    with pytest.raises(UnclearEncoding, match="not text"):
        decode(b"\x81\x20\xff\x81")


def test_all_readings_can_be_had():
    texts = {reading.encoding: reading.text for reading in plausible_readings(KANA.encode("cp932"))}
    assert texts["cp932"] == KANA
    assert texts["euc_jp"] != KANA
