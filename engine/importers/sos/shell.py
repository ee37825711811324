"""Converts a job's script, and what JobScheduler gave a script in its environment."""

import posixpath
import re
import shlex
from typing import NamedTuple

from engine.importers.conversion import Concern, Table
from engine.importers.scripts import keep_inverted_test
from engine.importers.sos.elements import Element
from engine.importers.sos.live_folder import LiveFolder
from engine.importers.sos.parameters import PREFIX, guard

SHELL = "/bin/sh -c"

# A script hands values to its order as `name=value` lines in a file. Any program that it calls may
# do so, so each job of a chain gets the file.
RETURN_VALUES_PRE = """\
SCHEDULER_RETURN_VALUES=$(mktemp)
export SCHEDULER_RETURN_VALUES
trap 'rm -f "$SCHEDULER_RETURN_VALUES"' EXIT"""
_RETURN_VALUES_POST = """\
awk '/[^ \\t\\r]/ {
  gsub(/^[ \\t\\r]+|[ \\t\\r]+$/, ""); sub(/[ \\t\\r]*=[ \\t\\r]*/, "=")
  at = index($0, "=")
  print "SCHEDULER_PARAM_" toupper(substr($0, 1, at)) substr($0, at + 1)
}' "$SCHEDULER_RETURN_VALUES" >>"$JOBNET_OUTPUT"
"""

DEFAULTS = {"shell": SHELL, "cwd": "~"}
CHAIN_DEFAULTS = DEFAULTS | {"pre": RETURN_VALUES_PRE, "post": _RETURN_VALUES_POST}

_MAX_SCRIPT_BYTES = 127 * 2**10  # Linux takes 128 KB in one argument.
_SHELLS = ("sh", "bash", "dash", "ksh", "zsh")
_WINDOWS_COMMANDS = re.compile(
    r"^[ \t]*(@echo |@rem |exit /b|if (not )?errorlevel )|%(SCHEDULER_\w+|ERRORLEVEL)%",
    re.IGNORECASE | re.MULTILINE,
)
_VARIABLE = re.compile(r"\$\{?(?P<name>SCHEDULER_\w+)(?P<has_default>:?[-=+])?", re.ASCII)
_AS_FOLDER = re.compile(
    r"""\$\{?(SCHEDULER_\w+)\}?"?/ | \bcd[ \t]+"?\$\{?(SCHEDULER_\w+)\b(?!:?[-=+])""",
    re.ASCII | re.VERBOSE,
)
_ASSIGNED = re.compile(r"\b(\w+)[ \t]*=", re.ASCII)


class Script(NamedTuple):
    """A converted script, and the variables of JobScheduler's that its text uses."""

    keys: Table
    names_read: set[str]
    names_needed: set[str]  # those that it reads without a default of its own
    names_optional: set[str]  # those for which it has a default that an empty value leaves in force
    folders: set[str]  # those that it takes for a folder
    parameters_returned: set[str]  # as far as the text shows


def convert_script(live: LiveFolder, script: Element) -> Script:
    text = _text_of(live, script)
    keys = {"run": text} | _interpreter(text)
    if message := keep_inverted_test(keys, SHELL):
        script.note(message)
    if not text.isascii():
        script.note("its script is now in UTF-8, which does not fit files in another encoding")

    assigned = set(_ASSIGNED.findall(text))
    references = list(_VARIABLE.finditer(text))
    needed = {found["name"] for found in references if not found["has_default"]}
    returned = set()
    if "SCHEDULER_RETURN_VALUES" in text:
        returned = {PREFIX + name.upper() for name in assigned}
    read = {found["name"] for found in references}
    folders = {found[1] or found[2] for found in _AS_FOLDER.finditer(text)}
    optional = {found["name"] for found in references if found["has_default"] in (":-", ":=", ":+")}
    return Script(keys, read, needed - assigned, optional, folders, returned)


def _text_of(live: LiveFolder, script: Element) -> str:
    if java_class := script.text("java_class"):
        raise script.refusal(f"Java code has no counterpart: {java_class[-80:]}")
    if script.word("language") not in ("", "shell"):
        raise script.refusal(f"only a shell script can be run, and not {script.quote('language')}")
    script.allow_only("include")
    script.children("include")
    parts = []
    for part in script.content:
        parts.append(part if isinstance(part, str) else live.included_text(part))
    text = "".join(parts).replace("\r\n", "\n").strip()
    if not text:
        raise script.refusal("the script is empty")
    if len(text.encode()) > _MAX_SCRIPT_BYTES:
        raise script.refusal("the script is too long for `run`; keep it in a file, and call that")
    # /bin/sh would go on past each such command, and might end with 0.
    if not text.startswith("#!") and _WINDOWS_COMMANDS.search(text):
        raise script.refusal("this is a Windows batch file")
    return text


def _interpreter(text: str) -> Table:
    """JobScheduler ran a script as a file, so its `#!` line chose the program."""
    if not text.startswith("#!"):
        return {}
    # The kernel hands on all that follows the program as one argument.
    words = text.partition("\n")[0].removeprefix("#!").strip().split(maxsplit=1)
    if not words:
        return {}
    program, *options = words
    is_env = posixpath.basename(program) == "env"
    is_shell = posixpath.basename(program) in _SHELLS
    takes_text = is_shell and all(re.fullmatch("-[aeuvx]+", option) for option in options)
    if takes_text or (is_env and words[-1] in _SHELLS):
        return {"shell": [*words, "-c"]}
    through_file = (
        "script=$(mktemp) || exit; trap 'rm -f \"$script\"' EXIT; "
        f'printf \'%s\\n\' "$1" >"$script" && {shlex.join(words)} "$script"'
    )
    return {"shell": ["/bin/sh", "-c", through_file, "script"]}


def guard_for(script: Element, name: str) -> str:
    """Return a line of `pre` that keeps a script from running without a variable that it had."""
    script.note(
        f"nothing sets {name} here, so the job fails; add it to [params] in the settings",
        Concern.MEND,
    )
    return guard(name)
