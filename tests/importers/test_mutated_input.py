"""Whatever the input, the result passes `check`, or the input is refused for its own mistake."""

import re
import tempfile
from datetime import date
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.importers.crontab import jobnets as crontab
from engine.importers.destination import write
from engine.importers.jp1 import jobnets
from engine.importers.source import read_source
from engine.model.errors import BadDefinition

HERE = Path(__file__).parent
ODD = [
    *'"#;{}\n\0\x1b%\\/@*-~,²',
    *("", "${", "?AJS2X?", "..", "b", "y", "n", "un", "ud", "con", "x" * 300),
    *("0", "-1", "31", "99", "9" * 5000, "47:59", "9999/12/31"),
]
MEMBER_TYPES = [
    *("n", "rn", "rm", "j", "rj", "pj", "cpj"),
    *("jdj", "rjdj", "orj", "rorj", "tmwj", "rflwj", "ntwj"),
]
TYPES = [*MEMBER_TYPES, "g", "rc"]


def imports_or_refuses(convert, content):
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "in")
        out = Path(scratch, "out")
        path.write_bytes(content)
        try:
            conversion = convert(read_source(path))
        except BadDefinition as refusal:
            assert {mistake.file for mistake in refusal.mistakes} == {str(path)}
        else:
            assert sorted(write(conversion, out)) == sorted(out.iterdir())


def jp1(source):
    return jobnets.convert(source, date(2027, 1, 1))


@pytest.mark.parametrize(
    ("convert", "name"),
    [
        (jp1, "jp1/month_end.def"),
        (jp1, "jp1/and_condition.def"),
        (crontab.convert, "crontab/sample.crontab"),
    ],
)
@given(random=st.randoms(use_true_random=True))
def test_mutated_files(convert, name, random):
    words = re.findall(r"\w+|\W", (HERE / name).read_text())
    values = [position for position, word in enumerate(words) if word.isalnum()]
    for _ in range(random.randint(1, 4)):
        position = random.choice(values) if random.random() < 0.8 else random.randrange(len(words))
        words[position] = random.choice(random.choice([ODD, words, TYPES]))
    content = bytearray("".join(words).encode())
    if random.random() < 0.1:
        content[random.randrange(len(content))] = random.randrange(256)
    imports_or_refuses(convert, content)


@given(random=st.randoms(use_true_random=True))
def test_any_units_in_any_relations(random):
    size = random.randint(2, 7)
    types = [random.choice(MEMBER_TYPES) for _ in range(size)]
    text = "unit=net,,,;{ty=n;"
    chosen = set()
    for later in range(size):
        for earlier in random.sample(range(later), min(later, random.randint(0, 2))):
            conditional = types[earlier].endswith("jdj") and earlier not in chosen
            text += f"ar=(f=u{earlier},t=u{later},{'con' if conditional else 'seq'});"
            if conditional:
                chosen.add(earlier)
                break
    for number, kind in enumerate(types):
        waits = "".join(
            f"eun=u{random.randrange(size)};" for _ in range(random.choice([0, 0, 0, 1, 2]))
        )
        passing = 'cty="AJSVAR";prm="-o A";env="AJS2SO_RE_A=a";'
        waits += f"mm={random.choice(['and', 'or'])};"
        text += f'unit=u{number},,,;{{ty={kind};te="x";flwf="f";{passing}{waits}}}'
    imports_or_refuses(jp1, f"{text}}}".encode())
