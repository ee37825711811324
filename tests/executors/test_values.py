"""What a job passes on arrives whole, or the job fails. It gets nothing that nobody gave it."""

import pytest

from engine.model.variables import OutputRules, parse_output
from tests.executors.running import failures, run
from tests.harness import gate, until

FULL_BASE64_LINE = "QUJD" * 19


@pytest.mark.parametrize(
    ("text", "writes"),
    [
        ("A<<END\none\n\nB=2\nEND\nC=3\n", {"A": "one\n\nB=2", "C": "3"}),
        ("A<<END\nEND\n", {"A": ""}),
        ("\ufeffA<<END\r\none\r\ntwo\r\nEND\r\n", {"A": "one\ntwo"}),
        ("A<<END\none\r\nEND", {"A": "one\r"}),
        ("A=1<<2\n", {"A": "1<<2"}),
        (f"SUM={'0f' * 32}\nERR=\n", {"SUM": "0f" * 32, "ERR": ""}),
        ("PATHS=1\nMY_HOME=2\nLDAP=3\n", {"PATHS": "1", "MY_HOME": "2", "LDAP": "3"}),
    ],
)
def test_ordinary_output_is_read(text, writes):
    assert parse_output(text) == (writes, "")


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("A=1\nB<<END\none\n", "line 2: no line END ends this value"),
        ("B<<END\noneEND\n", "line 1: no line END ends this value"),
        ("B<<\n\n", "line 1: << needs a word"),
        ("ROWS=day=1\nday=2\n", "line 2: day has lower-case letters, so the job must have sets = "),
        (f"B={FULL_BASE64_LINE}\nQQ==\n", "line 2: it goes on with the base64 before it"),
        (f"B={FULL_BASE64_LINE}\nMTIzNA==\n", "line 2: it goes on with the base64 before it"),
        (f"B=Basic {FULL_BASE64_LINE}\nMTI=\n", "line 2: it goes on with the base64 before it"),
        (f"ZEROS={'A' * 76}\nAA==\n", "line 2: it goes on with the base64 before it"),
        (f"OPENSSL={'A' * 64}\nAAA=\n", "line 2: it goes on with the base64 before it"),
        (f"B={FULL_BASE64_LINE}\nQUJD\n", "line 2: it is not NAME=value"),
        ("K<<END\nan open sesame\nEND\n", "line 1: it holds a secret"),
        ("A<<END\n" + "line\n" * 20_000 + "END\n", "line 1: A is over the limit of 64 KB"),
    ],
    ids=lambda value: value[:20],
)
def test_output_that_may_be_cut_is_refused(text, fault):
    output = parse_output(text, OutputRules(secrets=["open sesame"]))
    assert output.fault.startswith(f"$JOBNET_OUTPUT {fault}")


@pytest.mark.parametrize(
    "name", ["day", "PATH", "IFS", "BASH_ENV", "LD_PRELOAD", "PYTHONPATH", "PERL5LIB", "GIT_DIR"]
)
def test_a_guarded_name_is_passed_on_only_if_it_is_listed_or_the_definition_is_older(name):
    text = f"{name}=x\nPLAIN=y\n"
    refused = parse_output(text)
    assert refused.writes == {"PLAIN": "y"} and f'sets = ["{name}"]' in refused.fault
    for rules in (OutputRules(sets=[name]), OutputRules(allows_any=True)):
        assert parse_output(text, rules) == ({name: "x", "PLAIN": "y"}, "")


def test_a_job_under_user_must_list_all_but_the_schedule_names():
    output = parse_output("A=1\nSCHEDULE_STEP=2\nB=3", OutputRules(sets=["A"], is_other_user=True))
    assert output.writes == {"A": "1", "SCHEDULE_STEP": "2"} and "line 3: B " in output.fault


def test_values_of_several_lines_arrive_and_a_spoilt_output_file_harms_only_its_job(site):
    site.write("elsewhere.txt", "LINKED=1\n")
    units = run(
        site,
        r"""
        jobs.list.run = '{ echo "STORES<<END"; printf "a\nb\n"; echo END; } >> "$JOBNET_OUTPUT"'
        jobs.listed = { run = 'echo day=1 >> "$JOBNET_OUTPUT"', sets = ["day"] }
        jobs.edits.run = 'echo V=old >> "$JOBNET_OUTPUT"; sed -i s/old/new/ "$JOBNET_OUTPUT"'
        jobs.removes.run = 'rm "$JOBNET_OUTPUT"'
        jobs.use = { after = ["list", "listed", "edits"], run = 'echo "$STORES $day $V"' }
        jobs.cut.run = 'echo "ROWS=$(printf "day=1\nday=2")" >> "$JOBNET_OUTPUT"'
        jobs.folder.run = 'rm "$JOBNET_OUTPUT"; mkdir -p "$JOBNET_OUTPUT/deep"'
        jobs.pipe.run = 'rm "$JOBNET_OUTPUT"; mkfifo "$JOBNET_OUTPUT"'
        jobs.link.run = 'ln -sf "$PWD/elsewhere.txt" "$JOBNET_OUTPUT"'
        """,
    )
    assert site.log("net/use") == b"a\nb 1 new\n"
    reasons = failures(units)
    assert "day has lower-case letters" in reasons.pop("cut")
    spoilt = "$JOBNET_OUTPUT is no longer a plain file"
    assert reasons == {"folder": spoilt, "pipe": spoilt, "link": spoilt}
    until(lambda: not list((site.state / "spool").iterdir()))
    assert site.lines("elsewhere.txt") == ["LINKED=1"]


def test_an_engine_starts_beside_spoilt_output_files_of_running_and_of_ended_jobs(site):
    spoil = 'rm "$JOBNET_OUTPUT"; $MAKE "$JOBNET_OUTPUT"; touch $MAKE'
    site.write(
        "net",
        f"jobs.a = {{ for_each.MAKE = ['mkdir', 'mkfifo'], run = '{spoil}; {gate('go')}' }}",
    )
    site.serve().start("net")
    until(lambda: (site.folder / "mkdir").exists() and (site.folder / "mkfifo").exists())
    site.crash()
    (site.state / "spool/earlier.out/deep").mkdir(parents=True)
    site.serve().touch("go")
    for name in ("mkdir", "mkfifo"):
        assert "no longer a plain file" in site.reaches(f"net/a/{name}", "failed").reason
    until(lambda: not list((site.state / "spool").iterdir()))


def test_capture_takes_what_the_job_wrote_and_not_what_its_log_shows(site):
    units = run(
        site,
        r"""
        [jobs.holds_secret]
        run = "echo total=1471100"
        capture.TOTAL = 'total=(\d+)'
        secrets.PIN.env = "PIN"
        [jobs.beside_secret]
        run = 'echo "pin=$PIN rows=5"'
        capture.A = 'pin=\d+ rows=(\d+)'
        secrets.PIN.env = "PIN"
        [jobs.latin]
        run = 'printf "name=M\374ller\n"'
        capture.B = 'name=(.*)'
        [jobs.tee]
        run = 'echo n=1; exec > >(sleep 0.3; tee my.log); echo n=2'
        capture.C = 'n=(\d)'
        [jobs.past_the_limit]
        run = 'echo n=1; seq 100000; echo n=3; seq 400000'
        capture.D = 'n=(\d)'
        max_log = "10KB"
        [jobs.many]
        run = 'seq 3000000'
        capture.E = '^(\d+)$'
        [jobs.daemon]
        run = 'echo n=4; sleep 300 &'
        capture.F = 'n=(\d)'
        [jobs.use]
        after = ["beside_secret", "latin", "tee", "past_the_limit", "many", "daemon"]
        run = 'echo "$A $B $C $D $E $F"'
        """,
        PIN="4711",
    )
    assert site.log("net/use") == b"5 M\xfcller 2 3 3000000 4\n"
    assert failures(units) == {
        "holds_secret": "capture: TOTAL: it holds a secret, and variables are stored"
    }
    assert site.log("net/holds_secret") == b"total=1***00\n"


def test_capture_works_and_the_engine_lives_when_no_log_can_be_written(site):
    site.write(
        "net",
        r"""
        jobs.a = { run = "echo n=7", capture.N = 'n=(\d)' }
        jobs.b = { run = 'echo "$N" > got', after = "a" }
        """,
    )
    site.serve()
    if (site.state / "logs").is_dir():
        (site.state / "logs").rmdir()
    (site.state / "logs").touch()
    assert site.ended(site.start("net")).status == "succeeded"
    assert site.lines("got") == ["7"] and "its log is incomplete" in site.view("net/a").reason


def test_an_unset_variable_fails_a_job_before_it_does_harm(site):
    site.write("work/precious.txt", "")
    units = run(
        site,
        """
        jobs.run.run = 'rm -rf "work/${BATCH}"'
        jobs.pre = { run = "true", pre = 'rm -rf "work/${BATCH}"' }
        jobs.post = { run = "true", post = 'rm -rf "work/${BATCH}"' }
        jobs.default = { run = 'echo "${BATCH:-none}"', pre = 'echo "${BATCH:-}"' }
        [jobs.lenient]
        shell = ["bash", "-e", "-o", "pipefail", "-c"]
        pre = 'echo "$BATCH"'
        run = 'echo "$BATCH"'
        """,
    )
    assert failures(units).keys() == {"run", "pre", "post"}
    assert (site.folder / "work/precious.txt").exists()


@pytest.mark.parametrize("given", [{}, {"LC_CTYPE": "C"}])
def test_a_job_gets_no_locale_of_pythons_and_cannot_read_the_engines_environment(site, given):
    site.env = {name: value for name, value in site.env.items() if name[:3] not in ("LAN", "LC_")}
    site.write("asks", 'jobs.a = { run = "true", secrets.P.env = "TOKEN" }')
    ancestors = "cat /proc/$pid/environ; pid=$(ps -o ppid= -p $pid | tr -d ' ')"
    run(
        site,
        f"""
        jobs.locale.run = 'echo "${{LC_CTYPE-unset}} $PLAIN"'
        jobs.peek.run = "pid=$PPID; for _ in keeper server engine; do {ancestors}; done"
        """,
        TOKEN="open sesame",
        PLAIN="kept",
        **given,
    )
    assert site.log("net/locale") == f"{given.get('LC_CTYPE', 'unset')} kept\n".encode()
    assert b"JOBNET_STATE=" in site.log("net/peek") and b"sesame" not in site.log("net/peek")
