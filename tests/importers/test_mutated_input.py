"""Whatever the input, the result passes `check`, or the input is refused for a fault of its own."""

import re
import tempfile
from datetime import date
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.importers import crontab
from engine.importers.destination import write
from engine.importers.jp1 import jobnets
from engine.importers.source import read_source
from engine.model.errors import BadDefinition

HERE = Path(__file__).parent
ODD = [
    *(
        "",
        '"',
        "#",
        ";",
        "{",
        "}",
        "\n",
        "\0",
        "\x1b",
        "%",
        "\\",
        "${",
        "?AJS2X?",
        "/",
        "@",
        "..",
        "*",
        "-",
        "~",
        ",",
    ),
    *(
        "0",
        "-1",
        "31",
        "99",
        "9" * 5000,
        "²",
        "b",
        "y",
        "n",
        "un",
        "ud",
        "con",
        "47:59",
        "9999/12/31",
        "x" * 300,
    ),
]
TYPES = [
    "n",
    "rn",
    "rm",
    "g",
    "rc",
    "j",
    "rj",
    "pj",
    "jdj",
    "rjdj",
    "orj",
    "rorj",
    "tmwj",
    "rflwj",
    "ntwj",
    "cpj",
]


def imports_or_refuses(convert, content):
    with tempfile.TemporaryDirectory() as scratch:
        path, out = Path(scratch, "in"), Path(scratch, "out")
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
        (crontab.convert, "sample.crontab"),
    ],
)
@given(random=st.randoms(use_true_random=True))
def test_mutated_files(convert, name, random):
    words = re.findall(r"\w+|\W", (HERE / name).read_text())
    values = [place for place, word in enumerate(words) if word.isalnum()]
    for _ in range(random.randint(1, 4)):
        place = random.choice(values) if random.random() < 0.8 else random.randrange(len(words))
        words[place] = random.choice(random.choice([ODD, words, TYPES]))
    content = bytearray("".join(words).encode())
    if random.random() < 0.1:
        content[random.randrange(len(content))] = random.randrange(256)
    imports_or_refuses(convert, content)


@given(random=st.randoms(use_true_random=True))
def test_any_units_in_any_relations(random):
    size = random.randint(2, 7)
    types = [random.choice(TYPES[:3] + TYPES[5:]) for _ in range(size)]
    text, chosen = "unit=net,,,;{ty=n;", set()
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
        text += f'unit=u{number},,,;{{ty={kind};te="x";flwf="f";{passing}{waits}mm={random.choice(["and", "or"])};}}'
    imports_or_refuses(jp1, f"{text}}}".encode())
