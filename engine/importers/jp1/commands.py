"""Converts the units that run a command: UNIX, PC, queue and flexible jobs.

Such a unit has command text (`te`), or a program (`sc`) with arguments (`prm`), or both. What JP1
did around the command and jobnet has no key for becomes shell text in `pre` and `post`. It is kept
out of `run`, because a failure in `pre` fails the job whatever its thresholds are.
"""

import re

from engine.importers.conversion import Table, without_empty
from engine.importers.jp1 import endings, macros
from engine.importers.jp1.agents import Hosts, agent_of
from engine.importers.jp1.units import NoCounterpart, Unit
from engine.importers.jp1.values import check_path, is_relative, optional_path
from engine.importers.scripts import keep_inverted_test

# JP1 goes on after a command that fails, and takes an unset shell variable for empty.
SHELL = "bash -c"

_KEYS_WITH_PATHS = ("sc", "prm", "ev", "si", "so", "se", "jdf")
_KEYS_READ_BY_THE_SHELL = ("te", "sc", "prm", "so", "se", "ev", "jdf")

# This value of `so` asks JP1 to keep the output for a passing-information job. The log does that.
_TEMPORARY_OUTPUT = "$JP1AJS2_JPQSTDOUTTEMP$"
_REDIRECTIONS = {"new": ">", "add": ">>"}

_INTERPRETER_LINE = re.compile(r"#!(.*)")
_BOURNE_SHELL = re.compile(r"(\S*/env )?\S*\b(ba|da|k|z)?sh( -[a-z]+)?")
_SHELL_SYNTAX = re.compile(r"[;&|<>`#\n]|\$\(")
_READS_TEXT_AGAIN = re.compile(r"(?<![\w.-])(eval|ssh|rsh|su|(ba|da|k|z|c)?sh +-[a-z]*c)\s")
_WINDOWS_WORD = re.compile(r'(?:"[^"]*"?|[^" \t\n])+')

# Exports each NAME=value line of the file that is named after it. The file is not run as a script.
_EXPORT_LINES_OF = (
    'while IFS= read -r line || [ "$line" ]; do '
    "case $line in [A-Za-z_]*=*) export \"${line%$'\\r'}\";; esac; "
    "done <"
)


def convert_command(unit: Unit, hosts: Hosts, *, is_captured: bool) -> Table:
    """Convert a unit into a job. `is_captured` says that a passing-information job follows it."""
    text = unit.text("te").rstrip()
    program = _program(unit)
    job = _run_and_shell(unit, text, program)
    for param in unit.peek_each(*_KEYS_WITH_PATHS):
        if param.text != _TEMPORARY_OUTPUT:
            check_path(unit, param)
    job |= _host_user_and_folder(unit, hosts)
    job |= without_empty({"env": _environment(unit)})
    if input_file := unit.text("si"):
        job["stdin"] = _working_folder_prefix(input_file, job) + macros.template(input_file)

    before = _preparations(unit)
    ending = endings.convert_ending(unit, job["run"])
    job |= ending.keys
    if "require_file" in job:
        job["require_file"] = _working_folder_prefix(unit.text("jdf"), job) + job["require_file"]
    if program and not text and endings.tolerates_missing_program(job):
        before.append(_test_that_it_exists(program))

    if message := keep_inverted_test(job, SHELL):
        unit.note(message)

    after = list(ending.steps_after)
    _redirect_output(unit, before, after, is_captured=is_captured)
    return job | without_empty({"pre": "\n".join(before), "post": "\n".join(after)})


def _run_and_shell(unit: Unit, text: str, program: str) -> Table:
    lines = []
    if text:
        lines.append(macros.shell_text(text))
    if program:
        lines.append(f"{program} {_arguments(unit)}".rstrip())
    if not lines:
        raise NoCounterpart("it has no command (te or sc)")
    if text and program:
        unit.note("it has both te and sc; te runs first, which is not confirmed for JP1")

    job = {"run": "\n".join(lines)}
    if first_line := _INTERPRETER_LINE.match(text):
        interpreter = first_line[1].strip()
        if not _BOURNE_SHELL.fullmatch(interpreter):
            raise NoCounterpart("its command text is not for a Bourne shell; move it into a script")
        job["shell"] = f"{interpreter} -c"
    return job


def _is_for_windows(unit: Unit) -> bool:
    program = unit.text("sc").strip().lower()
    return unit.kind == "pj" or "\\" in program or program.endswith((".exe", ".bat", ".cmd"))


def _program(unit: Unit) -> str:
    """Return the unit's program as shell text, or nothing if it has none."""
    param = unit.take("sc")
    if param is None or not param.text.strip():
        return ""
    program = param.text.strip()
    if _is_for_windows(unit):
        unit.needs_mending(f"{param} was for Windows, and is now started on Linux", param)
        return macros.shell_word(program)
    if "/" not in program and "." in program:
        unit.note(
            f"{param} is looked up in PATH; write ./ before it if it lies in the working folder",
            param,
        )

    first_word, *other_words = program.split()
    needs_expansion = "$" in program or program.startswith("~")
    is_command_line = bool(other_words) and "/" not in first_word
    if needs_expansion or is_command_line:
        return macros.shell_text(program)
    if other_words:
        unit.note(f"{param} is taken as one file's name, spaces and all", param)
    return macros.shell_word(program)


def _arguments(unit: Unit) -> str:
    text = unit.text("prm").strip()
    if _is_for_windows(unit):
        # No Unix shell has read these, so only blanks and double quotes are special.
        words = [word.replace('"', "") for word in _WINDOWS_WORD.findall(text)]
        return " ".join(macros.shell_word(word) or "''" for word in words)
    if _SHELL_SYNTAX.search(text):
        param = unit.peek("prm")
        unit.note(f"{param} is read as shell text, which is not confirmed for JP1", param)
    return macros.shell_text(text)


def _host_user_and_folder(unit: Unit, hosts: Hosts) -> Table:
    user = unit.text("un").strip()
    agent = agent_of(unit)
    if macros.MACRO.search(user):
        unit.refuse("un", because="a job's user cannot be a variable")
    runs_as = unit.peek("eu")
    if runs_as and runs_as.text == "ent":  # Whoever registered it, which is JP1's default.
        runs_as.carried = True
    folder = optional_path(unit, "wkp")

    if agent:  # On a host, a job starts in the home folder anyway.
        return without_empty({"on": hosts.name_for(unit, agent, user), "cwd": folder})
    if user:
        message = f'user = "{user}" needs an engine that runs as root, or as that user'
        unit.note(message, unit.peek("un"))
    return without_empty({"user": user, "cwd": folder or f"~{user}"})


def _working_folder_prefix(path: str, job: Table) -> str:
    """Return what makes a path start from the job's working folder, as it did in JP1.

    For a job on this machine, jobnet would start a relative path from the jobnet's folder.
    """
    if "on" in job or not is_relative(path):
        return ""
    working_folder: str = job["cwd"]
    return working_folder.rstrip("/") + "/"


def _environment(unit: Unit) -> Table:
    variables = {}
    for param in unit.take_all("env"):
        name, equals, value = param.text.partition("=")
        if not equals:
            raise NoCounterpart(f"{param} is not NAME=value")
        variables[name.strip()] = macros.template(value)
    return variables


def _preparations(unit: Unit) -> list[str]:
    """Return the steps that insist on the job's macro variables, and read its file of variables."""
    steps = []
    shell_text = " ".join(param.text for param in unit.peek_each(*_KEYS_READ_BY_THE_SHELL))
    if names := macros.variables_in(shell_text):  # The shell would take an unset one for empty.
        steps.append(": " + " ".join(f'"${{{name}?is not set}}"' for name in names))
        if reader := _READS_TEXT_AGAIN.search(shell_text):
            unit.note(
                f"`{reader[1]}` reads its arguments as shell text, so as in JP1, "
                "a macro's value among them can run as a command"
            )
    if variables_file := unit.text("ev"):
        steps.append(_EXPORT_LINES_OF + macros.shell_word(variables_file))
        if unit.peek("env"):
            message = "where ev's file and env set the same variable, the file wins"
            unit.note(message, unit.peek("ev"))
    return steps


def _test_that_it_exists(program: str) -> str:
    test = f"type -- {program} >/dev/null"
    if "$" in program:  # `pre` fails on an unset variable, which the command takes for empty.
        return f"(set +u; {test})"
    return test


def _redirect_output(unit: Unit, before: list[str], after: list[str], *, is_captured: bool) -> None:
    """Add the steps that send the job's output and errors to the files that it names."""
    output_file = _output_file(unit, "so")
    error_file = _output_file(unit, "se")
    redirections = []
    if output_file:
        redirections.append(unit.choice("soa", _REDIRECTIONS) + output_file)
    if error_file:
        arrow = unit.choice("sea", _REDIRECTIONS)
        redirections.append("2>&1" if error_file == output_file else f"2{arrow}{error_file}")
    if not redirections:
        return

    if is_captured and output_file:
        after.append(f"cat -- {output_file}")
    if after:  # `capture` must see what these steps print, so they write to the log again.
        before.append("exec {log}>&1")
        after.insert(0, "exec >&$log")
    before.append(f"exec {' '.join(redirections)}")


def _output_file(unit: Unit, key: str) -> str:
    path = unit.text(key)
    if path == _TEMPORARY_OUTPUT:
        return ""
    return macros.shell_word(path)
