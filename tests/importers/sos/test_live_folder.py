"""Files as they are found: in folders, in several encodings, broken, or too many."""

import os
import re
import tempfile
from datetime import date
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.importers.destination import write
from engine.importers.sos import live_folder, routes
from engine.importers.sos.jobnets import convert
from engine.model.errors import BadDefinition
from tests.importers.sos.xml_files import chain, daily, job, node, order, params, write_files

GOOD = {"good.job": job()}
PATTERNS = Path(__file__).parent / "patterns"
ODD = ["", "0", "-1", "31", "9" * 50, "25:00", "..", "/", "@", "${", "suspend", "entry", "x" * 300]


def test_folders_become_groups_and_namesakes_get_their_folders_name(sos):
    paths = ["top", "a/load", "b/in/load", "c/in/load", "_x [1]/odd@name"]
    result = sos({f"{path}.job": job() for path in paths})
    written = {str(path.relative_to(result.folder)) for path in result.folder.rglob("*.toml")}
    assert written == {
        *("_settings.toml", "top.toml", "a/a.load.toml", "x _1_/odd_name.toml"),
        *("b/in/b.in.load.toml", "c/in/c.in.load.toml"),
    }


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("declared", "saved"),
    [
        *(("ISO-8859-1", "latin-1"), ("UTF-8", "utf-8"), ("UTF-16", "utf-16")),
        *(("UTF-8", "utf-8-sig"), ("ISO-8859-1", "utf-8-sig")),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(sos, declared, saved, newline):
    script = '<script>echo é\n<include live_file="more.sh"/></script>'
    text = f'<?xml version="1.0" encoding="{declared}"?>\n<job>{script}</job>'
    more = "echo Grüße\necho end".replace("\n", newline).encode(saved.replace("16", "8"))
    result = sos({"j.job": text.replace("\n", newline).encode(saved), "more.sh": more})
    assert result.jobs["job"]["run"] == "echo é\necho Grüße\necho end"


def include(attribute):
    return job(inside=f"<params><include {attribute}/></params>")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (include('live_file="../secret.xml"'), "leads out"),
        (include('live_file="/../secret.xml"'), "leads out"),
        (include('live_file="link.xml"'), "leads out"),
        (include('live_file="up/secret.xml"'), "names no file"),
        (include('file="{outside}"'), "is not followed"),
        (include('live_file="ring.xml"'), "a ring"),
        (include('live_file="pipe.xml"'), "cannot be read"),
        (
            '<!DOCTYPE job [<!ENTITY e SYSTEM "{outside}">]><job><script>&e;</script></job>',
            "DOCTYPE",
        ),
        ("<job>" + "<a>" * 5000, "not well-formed"),
        ("", "not well-formed"),
        ("<lock/>", "cannot hold <lock>"),
        (" " * 2**20 + "<job/>", "over the limit"),
    ],
    ids=lambda value: value[:50],
)
def test_a_bad_file_is_reported_and_the_rest_converted(sos, tmp_path, content, cause):
    outside = tmp_path / "secret.xml"
    outside.write_text(params(password="hunter2"))
    ring = '<params><include live_file="ring.xml"/></params>'
    files = {"bad.job": content.format(outside=outside), "ring": ring}
    live = write_files(tmp_path / "live", GOOD | files)
    (live / "link.xml").symlink_to(outside)
    (live / "up").symlink_to(tmp_path)
    os.mkfifo(live / "pipe.xml")
    result = sos(live)
    assert cause in result.to_mend and result.jobnets["good"]["jobs"]["job"]["run"] == "true"
    assert "NOT IMPORTED" in result.jobnets["bad"]["jobs"]["job"]["description"]
    assert "hunter2" not in repr([result.jobnets, result.notes])


def test_whatever_has_no_effect_is_reported(sos):
    result = sos(
        {
            "j.job": job(inside="\n<settings><log_level>9</log_level></settings>"),
            "k.job": job(attributes='priority="idle"'),
            "spare.job": job(attributes='order="yes"'),
            "gone,o.order": order(),
            "stray": "<params/>",
        }
    )
    assert {(note.file, note.line, note.concern) for note in result.notes if note.file} == {
        ("j.job.xml", 2, "dropped"),
        ("k.job.xml", 1, "dropped"),
        ("spare.job.xml", 1, "dropped"),
        ("gone,o.order.xml", 1, "mend"),
        ("stray.xml", 0, "dropped"),
    }


def test_limits(sos, monkeypatch):
    monkeypatch.setattr(live_folder, "MAX_FILES", 10)
    with pytest.raises(BadDefinition, match="limit of 10 files"):
        sos({f"{number}.job": job() for number in range(11)})
    monkeypatch.setattr(routes, "MAX_UNITS", 500)
    nested = '<job_chain_node.job_chain state="{}" job_chain="{}"/>'
    files = {
        f"{level}.job_chain": chain(*(nested.format(state, level + 1) for state in range(20)))
        for level in range(8)
    }
    with pytest.raises(BadDefinition, match="limit of 500 units"):
        sos(files)


@given(random=st.randoms(use_true_random=True))
def test_whatever_its_attributes_hold_the_result_passes_check(random):
    files = {path.stem: path.read_text() for path in PATTERNS.iterdir()}
    files = {name: text for name, text in files.items() if not name.startswith(("own", "si"))}
    holidays = '<holidays><holiday date="2027-01-04"/></holidays>'
    files["nested,o.order"] = order(params(a="1") + daily("7:00", inside=holidays), 'state="a2"')
    source = '<file_order_source directory="/in" regex="a" next_state="b"/>'
    sink = '<file_order_sink state="z" move_to="/done"/>'
    files["f.job_chain"] = chain(
        source, node("a", 'delay="5"', "step"), node("b", "", "step"), sink
    )
    for _ in range(random.randint(2, 8)):
        name = random.choice(sorted(files))
        parts = re.split(r'(?<==)"([^"]*)"', files[name])
        values = parts[1::2]
        parts[random.randrange(1, len(parts), 2)] = random.choice(random.choice([ODD, values]))
        parts[1::2] = [f'"{value}"' for value in parts[1::2]]
        files[name] = "".join(parts)
    with tempfile.TemporaryDirectory() as scratch:
        live = live_folder.LiveFolder(write_files(Path(scratch, "in"), files))
        assert write(convert(live, date(2027, 1, 1)), Path(scratch, "out"))


@pytest.mark.parametrize(
    ("written", "value", "is_to_mend"),
    [
        (r"pa\$word \${x} C:\x", r"pa$word $${x} C:\x", False),
        ("$PATH:$FIRST/bin", "${PATH}:${FIRST}/bin", False),
        ("$SCHEDULER_HOME/bin", "${SCHEDULER_HOME}/bin", True),
    ],
)
def test_variables_in_the_environment_of_a_job(sos, written, value, is_to_mend):
    variables = f'<variable name="FIRST" value="1"/><variable name="E" value="{written}"/>'
    result = sos({"work.job": job(inside=f"<environment>{variables}</environment>")})
    assert result.jobs["job"]["env"]["E"] == value
    assert bool(result.mend) == is_to_mend
