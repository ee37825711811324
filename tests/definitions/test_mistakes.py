"""Each mistake is reported with its file, its line and its cause."""

import os
import tomllib
from random import Random

import pytest
import tomli_w
from hypothesis import given
from hypothesis import strategies as st

from engine.definitions.folder import load
from tests.definitions.files import JOB, mistakes
from tests.harness import REPOSITORY
from tests.random_jobnets import SETTINGS, random_jobnet


def test_every_mistake_is_reported_at_once(tmp_path):
    found = mistakes(
        tmp_path,
        net="""\
        max_runing = 2
        [jobs.load]
        run = "x"
        timeout = 30
        retry = { count = 2, dealy = "1s" }

        [jobs.report]
        command = "y"
        after = [
          "laod",
        ]
        """,
    )
    assert found == [
        'net.toml:1: unknown key "max_runing"; did you mean "max_running"?',
        'net.toml:4: timeout: 30 has no unit; write a duration like "30s" or "30m"',
        'net.toml:5: unknown key "dealy"; did you mean "delay"?',
        'net.toml:8: unknown key "command"; did you mean "run"?',
        'net.toml:9: report: after names "laod", which is not a unit beside it; '
        'did you mean "load"?',
    ]


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("", 1, "has no units"),
        ("[jobs]\n", 1, "has no units"),
        ("[jobs.n.jobs]\n", 1, "without units"),
        ("[jobs.a]\n", 1, "does nothing"),
        ('jobs.a = "ls"', 1, "must be a table"),
        ('[[jobs]]\nrun = "x"', 1, "must be a table"),
        (JOB + "timeout = 10m", 3, "need straight double quotes"),
        (JOB + 'timeout =\xa0"10m"', 3, "no-break or full-width space"),
        (JOB.replace("\n", "\r"), 1, "end in CR alone"),
        (f"```toml\n{JOB}```", 1, "remove the ``` lines"),
        (JOB + "warn_above = 200", 1, "no code would warn"),
        (JOB + 'for_each.S = "${LIST}"', 3, "takes no ${NAME}"),
        (JOB + 'env.S = "1"\nfor_each.S = [1, 2]', 4, "all copies would do the same"),
        (JOB + JOB, 3, "given twice"),
        ('[jobs.夜間]\nrun = "x"', 1, "needs quotes"),
        (JOB + 'wait = "1s"', 3, "of one kind"),
        (JOB + "max_running = 2", 3, "belongs at the top of the file"),
        ("max_jobs = 2\n" + JOB, 1, "belongs in _settings.toml"),
        (JOB + 'hold = "yes"', 3, "true or false"),
        (JOB + 'timeout = "0s"', 3, "longer than zero"),
        (JOB + "warn_above = 4\nfail_above = 3", 3, "below fail_above"),
        (JOB + 'env = { "A-B" = "1" }', 3, "not a variable name"),
        (JOB + 'env.JOBNET_DATE = "1"', 3, "set by the engine"),
        (JOB + 'cwd = "${A:-b}"', 3, "write $${"),
        (JOB + 'capture.N = "no group"', 3, "needs a (group)"),
        (JOB + 'capture.N = "(a"', 3, "not a regular expression"),
        (JOB + "secrets.P = {}", 3, 'either "file" or "env"'),
        (JOB + 'pools = "db"', 3, 'no pool "db"'),
        (JOB + 'use = "sql"', 3, 'no template "sql"'),
        (JOB + 'on = "db1"', 3, 'no host or workgroup or cluster "db1"'),
        ('[jobs.w]\nwait = "1s"\nretry = 1', 3, 'does not go with "wait"'),
        ('[jobs."a/b"]\nrun = "x"', 1, "cannot hold '/'"),
        ('[jobs."a\\u001b"]\nrun = "x"', 1, "cannot hold"),
        (f'[jobs.{"n" * 201}]\nrun = "x"', 1, "at most 200"),
        (JOB + 'after = "a"', 3, "ring, so none can start: a -> a"),
        (JOB + 'after = "b"\n[jobs.b]\nrun = "x"\nrecovers = "a"', 3, "ring"),
        (JOB + '[jobs.j]\njudge.code = 1\nthen = "a"', 4, "exactly one predecessor"),
        (JOB + '[jobs.j]\njudge.file = "f"', 4, 'needs "then"'),
        (JOB + '[jobs.j]\njudge = { file = "f", code = 1 }\nthen = "a"', 4, "is one test"),
        (JOB + '[jobs.j]\njudge.code = "5..2"\nthen = "a"', 4, "empty range"),
        (
            JOB + '[jobs.j]\njudge.file = "f"\nthen = "a"\n[jobs.z]\nrun = "x"\nafter = "a"',
            8,
            'write after = "j"',
        ),
        (
            JOB + '[jobs.r]\nrun = "x"\nrecovers = "a"\n[jobs.z]\nrun = "x"\nafter = ["a", "r"]',
            8,
            "both recovery and",
        ),
        (JOB + '[jobs.o]\nany_of = "a"', 4, "takes event jobs"),
        (JOB + 'next = "a"', 3, "belongs in a chain"),
        ("chain = true\n" + JOB + 'after = "a"', 4, "does not belong in a chain"),
        ("chain = true\n" + JOB + 'on_error = "nowhere"', 4, '"nowhere", which is not a unit'),
        (
            "chain = true\n" + JOB + '[jobs.e]\nend = "failed"',
            4,
            "no next, on_error or on_code leads",
        ),
        (
            "chain = true\n" + JOB + 'on_code = { "1..5" = "a", 5 = "a" }',
            4,
            "code 5 has two routes",
        ),
        ('initiates = "nett"\n' + JOB, 1, 'did you mean "net"'),
        ('initiates = "net"\n' + JOB, 1, "ring, which would never end"),
        ('[jobs.w]\nwait_jobnet = "net/b"', 2, 'has no unit "b"'),
        ('[jobs.w]\nwait_jobnet = "net"', 2, 'dates = "previous"'),
        ('jobs.w.wait_jobnet = { target = "net", dates = "month" }', 1, "its own end"),
        ('jobs.w.wait_jobnet = { target = "x", dates = "401d" }', 1, '"1d" to "400d"'),
        ('jobs.w.wait_jobnet = { target = "x", dates = 7 }', 1, '"1d" to "400d"'),
        (
            'jobs.w.wait_jobnet = { target = "net", dates = "previous", match = "set" }',
            1,
            'does not go with match = "set"',
        ),
        ('jobs.w.wait_file = { path = "x", existing = "yes" }', 1, 'or "always"'),
        (
            'jobs.w.wait_mail = { url = "imap://a@b", password_env = "P", token_command = "t" }',
            1,
            "either password_env or token_command",
        ),
        (JOB + 'sets = "a-b"', 3, "not a variable name"),
        (JOB + 'if_closed = "after"', 3, 'needs "days"'),
        ('[jobs.i]\ninclude = "lib/none.toml"', 2, "there is no file"),
        ('[jobs.i]\ninclude = "net.toml"', 2, "includes form a ring"),
        (JOB + 'for_each.X = ["1", 1]', 3, "lists a value twice"),
        ("[" + "jobs.n." * 31 + 'jobs.a]\nrun = "x"', 1, "nesting 30 deep"),
        (
            f"[jobs.n]\nfor_each.X = {list(range(400))}\n"
            f"[jobs.n.jobs.a]\nrun = 'x'\nfor_each.Y = {list(range(400))}",
            2,
            "100,000",
        ),
        (b'[jobs.a]\nrun = "\x93\xfa"', 2, "not UTF-8"),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_a_mistake(tmp_path, text, line, cause):
    (found,) = mistakes(tmp_path, net=text)
    assert found.startswith(f"net.toml:{line}: ") and cause in found, found


def test_a_mistake_in_the_settings_or_an_included_file_is_reported_once_where_it_stands(tmp_path):
    found = mistakes(
        tmp_path,
        _settings='[defaults]\npools = "bd"\n[pools]\ndb = 1',
        _lib='[params]\nTABLE = ""\n' + JOB + "retri = 1",
        net='jobs.i = { include = "_lib.toml", params.TABEL = "x" }\njobs.k.include = "_lib.toml"',
    )
    assert [mistake.partition(" ")[0] for mistake in found] == [
        "_settings.toml:2:",
        "net.toml:1:",
        "_lib.toml:5:",
    ]


def test_what_is_too_large_or_no_file_is_refused_unread(tmp_path):
    with (tmp_path / "big.toml").open("wb") as file:
        file.truncate(33 * 2**20)
    os.mkfifo(tmp_path / "pipe.toml")
    (tmp_path / "link.toml").symlink_to("nowhere")
    found = mistakes(tmp_path, deep="a = " + "[" * 5000, dots="[" + "a." * 50_000 + "a]")
    causes = ["32 MB", "30 deep", "30 deep", "No such file", "not a regular file"]
    assert all(cause in mistake for cause, mistake in zip(causes, found, strict=True)), found


def test_includes_that_double_at_each_level_meet_the_limit(tmp_path):
    levels = {
        f"_l{n}": f'jobs.a.include = "_l{n + 1}.toml"\njobs.a.for_each.X = [1, 2, 3]'
        for n in range(12)
    }
    (found,) = mistakes(tmp_path, net='jobs.a.include = "_l0.toml"', _l12=JOB, **levels)
    assert "100,000 units" in found


ODD = [
    0,
    -1,
    1.5,
    float("nan"),
    True,
    "",
    " ",
    "x",
    "${",
    "\0",
    "25:99",
    10**30,
    [],
    [[]],
    [1, "a"],
    {},
    {"a": {}},
    [{}],
]
TEXTS = [path.read_text() for path in sorted((REPOSITORY / "sample_jobnets").rglob("*.toml"))]


def tables_in(value):
    if isinstance(value, dict):
        yield value
    for inner in (
        value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    ):
        yield from tables_in(inner)


@given(st.integers(0, 2**32))
def test_any_value_under_any_key_gives_a_jobnet_or_mistakes(tmp_path_factory, seed):
    from engine.definitions import keys

    random, folder = Random(seed), tmp_path_factory.mktemp("odd")
    names = sorted(
        {name for table in vars(keys).values() for name in getattr(table, "__optional_keys__", ())}
    )
    files = {
        "net": random.choice([random_jobnet(random)[0], random.choice(TEXTS)]),
        "_settings": SETTINGS,
    }
    for name in ("net", "net", "net", "_settings")[: random.randint(1, 4)]:
        data = tomllib.loads(files[name])
        table = random.choice(list(tables_in(data)))
        odd = random.choice([*ODD, {random.choice(names): random.choice(ODD)}])
        table[random.choice(names if random.random() < 0.5 or not table else list(table))] = odd
        files[name] = tomli_w.dumps(data)
    found = mistakes(folder, **files)
    assert not [mistake for mistake in found if "met a bug" in mistake]
    assert bool(found) == (load(folder)[1][0].jobnet is None)


def test_a_line_of_values_with_many_dots_is_no_deep_key(tmp_path):
    addresses = ", ".join(f'"10.0.0.{number}"' for number in range(100))
    assert mistakes(tmp_path, net=f"{JOB}for_each.HOST = [\n  {addresses}\n]") == []


@pytest.mark.parametrize("net", ['jobs.a.use = "laod"', 'defaults.use = "laod"\n[jobs.a]'])
def test_a_misspelt_template_is_the_one_mistake_of_a_job_that_has_its_run_there(tmp_path, net):
    found = mistakes(tmp_path, _settings='templates.load.run = "x"', net=net)
    assert found == ['net.toml:1: there is no template "laod"; did you mean "load"?']
