"""Lets imported shell text run as it did, even where `check` would refuse it in a new jobnet."""

from engine.definitions.pipes import find_inverted_test
from engine.importers.conversion import Table, shorten
from engine.model.variables import literal


def keep_inverted_test(job: Table, default_shell: str = "") -> str:
    """Make a job with `cat FILE | grep -q TEXT` under `pipefail` load, and return a note's text.

    No imported shell has `pipefail`, but a script may set it itself. The test then had its flaw in
    the old scheduler too, and one such job must not stop a whole import. So the shell and its text
    become an argument list, which runs the same and which `check` does not read as a script.
    """
    shell = job.get("shell", default_shell)
    shell_words = shell.split() if isinstance(shell, str) else shell
    test = find_inverted_test(job["run"], tuple(shell_words))
    if test is None:
        return ""
    job["run"] = [literal(word) for word in (*shell_words, job["run"])]
    job.pop("shell", None)
    return (
        f"under its own pipefail, `{shorten(test.written)}` is false on a large file although the "
        f"text is there, as it was before; write `{shorten(test.mended)}`"
    )
