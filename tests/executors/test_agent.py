"""What is sent to other hosts."""

import ast
import sys

import pytest

from engine.executors.agent import batch, job, neighbour, relay, replica, slurm_commands
from engine.executors.ssh import shipping


def test_the_agent_needs_only_the_standard_library_and_what_is_sent_before_it():
    for entry in (batch, job, neighbour, relay, replica):
        sent = set()
        for module in shipping.with_imports(entry.__name__):
            for node in ast.walk(ast.parse(shipping.source_of(module), feature_version=(3, 8))):
                if isinstance(node, ast.Import):
                    names = [alias.name for alias in node.names]
                elif isinstance(node, ast.ImportFrom) and node.module.endswith(".agent"):
                    names = [f"{node.module}.{alias.name}" for alias in node.names]
                elif isinstance(node, ast.ImportFrom):
                    names = [node.module]
                else:
                    continue
                assert set(names) <= sent | sys.stdlib_module_names, module
            sent.add(module)


def test_no_other_code_is_sent():
    with pytest.raises(ValueError, match="no part of the agent"):
        shipping.with_imports("engine.model.codec")


def test_a_job_that_a_federation_has_revoked_here_is_sought_in_the_other_clusters(
    tmp_path, monkeypatch
):
    squeue = tmp_path / "squeue"
    squeue.write_text(
        "#!/bin/sh\necho 'jobnet-a|7|REVOKED||None'\n"
        "case $* in *--federation*) echo 'jobnet-a|7|RUNNING|far1|None'; esac\n"
    )
    squeue.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    states = {row["state"] for row in slurm_commands.list_jobs()["jobnet-a"]}
    assert states == {"REVOKED", "RUNNING"}
