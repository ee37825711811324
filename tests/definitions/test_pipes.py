"""`cat | grep -q` under pipefail, judged against what bash really does with a large file."""

import gzip
import subprocess

import pytest

from engine.definitions.pipes import find_inverted_test
from engine.model.units import Job
from tests.definitions.files import mistakes

SHELL = Job("").shell


@pytest.fixture(scope="module")
def exit_code(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pipes")
    content = b"BAD\n" + b"a good row\n" * 200_000
    (folder / "big").write_bytes(content)
    (folder / "big.gz").write_bytes(gzip.compress(content))

    def exit_code(script):
        return subprocess.run([*SHELL, script], cwd=folder, capture_output=True).returncode

    return exit_code


@pytest.mark.parametrize(
    "script",
    [
        "cat big | grep -q BAD",
        "if zcat big.gz | grep -q BAD; then exit 0; fi; exit 1",
        "if true; then LC_ALL=C gzip -dc big.gz 2>&1 | grep -iq bad; fi",
        '/bin/cat "big" | grep --quiet -e BAD',
        "zcat big.gz | tr a b | grep -Eq 'BAD|WORSE'",
        "cat big | grep -m1 BAD >/dev/null && exit 0; exit 1",
        "if cat big | grep -m 1 BAD; then exit 0; fi; exit 1",
        "row=$(cat big | grep --max-count=1 BAD) || exit 1",
        'test "$(cat big | grep -q BAD && echo yes)" = yes',
        "echo $# a#b\n(cat big | grep -q BAD)",
    ],
)
def test_what_is_refused_is_inverted_and_its_cure_is_not(exit_code, script):
    test = find_inverted_test(script, SHELL)
    mended = script.replace(test.written, test.mended)
    assert exit_code(script) != 0
    assert exit_code(mended) == 0
    assert find_inverted_test(mended, SHELL) is None


@pytest.mark.parametrize(
    "script",
    ["cat big |\n  # why\n  grep -q BAD", "cat big \\\n  |& grep -q BAD", "! cat big|grep -q BAD"],
)
def test_other_spellings(script):
    assert find_inverted_test(script, SHELL).mended == "cat big | grep BAD >/dev/null"


@pytest.mark.parametrize(
    "script",
    [
        "grep -q BAD big | cat",
        "echo BAD | grep -q BAD",
        "cat big | grep BAD",
        "cat big | grep -c -e -q -e BAD",
        "cat big | grep -v -- -q",
        "cat big | tail -1 | grep -q good",
        "cat big | grep -q BAD || true",
        "cat big >/dev/null || grep -q BAD big",
        "cat big | cat >/dev/null\ngrep -q BAD big",
        "(cat big || true) | grep -q BAD",
        "row=$(cat big | grep -m1 BAD || true)",
        'echo "$(cat big | grep -m1 BAD)"',
        "set +o pipefail\ncat big | grep -q BAD",
        "true # cat big | grep -q BAD",
        "echo 'x; cat big | grep -q BAD' \"$PWD; cat big | grep -q BAD\"",
        "sh -c 'cat big | grep -q BAD'",
        "cat <<END\ncat big | grep -q BAD\nEND",
        'cat <<"END"\ncat big | grep -q BAD\nEND',
    ],
)
def test_what_works_is_left_alone(exit_code, script):
    assert exit_code(script) == 0
    assert find_inverted_test(script, SHELL) is None


@pytest.mark.parametrize("key", ["pre", "run", "post"])
def test_it_is_a_mistake_that_gives_the_line_to_write(tmp_path, key):
    keys = {"run": "true", key: "zcat f.gz | grep -qi x"}
    job = "[jobs.a]\n" + "".join(f'{name} = "{text}"\n' for name, text in keys.items())
    (found,) = mistakes(tmp_path, net=job)
    assert found.startswith(f"net.toml:{len(keys) + 1}: {key}: ")
    assert found.endswith("write `zcat f.gz | grep -i x >/dev/null`")
    assert mistakes(tmp_path, net=job + 'shell = "sh"') == []
