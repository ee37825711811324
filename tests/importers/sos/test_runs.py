"""Imported chains with real jobs."""

import stat

from tests.harness import until
from tests.importers.sos.xml_files import chain, job, node, order, params, write_files

TEXT = """it's "$(touch oops)" `touch oops` ${ \\ ''' é"""
SHOW = 'printf "%s\\n" "$SCHEDULER_JOB_NAME:$SCHEDULER_PARAM_A:$SCHEDULER_PARAM_B" >>seen'
CONFIG = f"""
    <settings><job_chain><order>
        <process state="2">{params(a="node " + TEXT, b="<${a}>")}</process>
    </order></job_chain></settings>
"""


def test_parameters_return_values_and_interpreters(home):
    returns = 'echo " a = x=y " >>"$SCHEDULER_RETURN_VALUES"'
    files = {
        "sub/c.job_chain": chain(*(node(state, job=name) for state, name in enumerate("pqprpst"))),
        "sub/c.config": CONFIG,
        "sub/c,1.order": order(params(b="unused")),
        "sub/c,2.order": order(),
        "sub/p.job": job(f"false\n: $UNSET\n{SHOW}", params(a=TEXT, b="of the job")),
        "sub/q.job": job(SHOW),
        "sub/r.job": job(f"#!/bin/bash\n[[ $BASH ]] && {returns}"),
        "sub/s.job": job('#!/usr/bin/awk -f\nBEGIN { print "awk" >>"seen" }'),
        "sub/t.job": job('echo "$SCHEDULER_PARAM_TOP/logs" >>seen'),
    }
    live = write_files(home.root / "live", files)
    (live / "sub/q.job.xml").chmod(0o600)
    report = home.json("import", "sos", live, "--out", home.folder)
    (note,) = [note for note in report["notes"] if note["concern"] == "mend" and note["file"]]
    assert (note["file"], note["line"]) == ("sub/t.job.xml", 2)
    file = home.folder / "sub/c.toml"
    assert stat.S_IMODE(file.stat().st_mode) == 0o600

    generation = home.json("run", file, "-p", "SCHEDULER_PARAM_B=order", code=1)
    assert generation["units"]["6"]["reason"].startswith("pre failed")
    assert home.lines("seen") == [
        f"p:{TEXT}:order",
        "q::order",
        f"p:node {TEXT}:<node {TEXT}>",
        "p:x=y:order",
        "awk",
    ]
    assert not (home.folder / "oops").exists()


def test_file_orders_and_their_sinks(home):
    nodes = (
        r'<file_order_source directory="in" regex="\.csv$" next_state="load"/>',
        node("other"),
        node("load", 'error_state="bad"'),
        '<file_order_sink state="good" remove="yes"/>',
        '<file_order_sink state="bad" move_to="rejected"/>',
    )
    load = job('grep good "$SCHEDULER_PARAM_SCHEDULER_FILE_PATH"')
    live = write_files(home.root / "live", {"c.job_chain": chain(*nodes), "work.job": load})
    assert (
        "c.job_chain.xml:2: c: " in home.jobnet("import", "sos", live, "--out", home.folder).stdout
    )
    for name, text in {"a $(b).csv": "good", "-c.csv": "poor", "d.txt": "good"}.items():
        home.write(f"in/{name}", text)
    (home.folder / "rejected").mkdir()
    home.serve()
    expected = {("succeeded", "good"), ("failed", "bad")}
    until(lambda: expected <= {(run.status, run.end_state) for run in home.history("c")})
    left = {str(path.relative_to(home.folder)) for path in home.folder.glob("*/*.*")}
    assert left == {"in/d.txt", "rejected/-c.csv"}
