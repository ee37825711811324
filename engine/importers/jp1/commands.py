"""The units that become jobs: commands, mail to send, and passing information."""

import re
import shlex

from engine.importers.conversion import Table, one_or_many
from engine.importers.jp1 import macros
from engine.importers.jp1.agents import Agents
from engine.importers.jp1.events import is_relative, path_of, pattern_of, see_to_path
from engine.importers.jp1.units import NoCounterpart, Unit
from engine.model.patterns import compile_pattern

COMMAND_TYPES = ("j", "pj", "qj", "fxj")
SHELL = "bash -c"  # JP1 goes on after a command that fails

_ANY_CODE = 255
_NOT_FOUND = 126
_LARGEST = 2**32
_TEMPORARY_OUTPUT = "$JP1AJS2_JPQSTDOUTTEMP$"
_READ_VARIABLES = 'while IFS= read -r line || [ "$line" ]; do case $line in [A-Za-z_]*=*) export "${line%$\'\\r\'}";; esac; done <'
_SEND_MAIL = """\
printf '%s\\n' {headers} \\
  "Subject: =?UTF-8?B?$(printf %s "$SUBJECT" | base64 -w0)?=" \\
  'MIME-Version: 1.0' 'Content-Type: text/plain; charset=UTF-8' 'Content-Transfer-Encoding: 8bit' '' "$TEXT" |
  PATH=$PATH:/usr/sbin sendmail -i -t"""


def command(unit: Unit, agents: Agents, captured: bool) -> Table:
    """`captured`: a passing-information job reads its output."""
    text, program = unit.text("te").rstrip(), _program(unit)
    lines = [macros.shell_text(text), f"{program} {_arguments(unit)}".rstrip() if program else ""]
    job: Table = {"run": "\n".join(filter(None, lines))}
    if not job["run"]:
        raise NoCounterpart("it has no command (te or sc)")
    if text and program:
        unit.note("it has both te and sc; te runs first, which is not confirmed for JP1")
    if interpreter := re.match(r"#!(.*)", text):
        if not re.fullmatch(r"(\S*/env )?\S*\b(ba|da|k|z)?sh( -[a-z]+)?", interpreter[1].strip()):
            raise NoCounterpart("its command text is not for a Bourne shell; move it into a script")
        job["shell"] = f"{interpreter[1].strip()} -c"
    for param in filter(None, map(unit.peek, ("sc", "prm", "ev", "si", "so", "se", "jdf"))):
        if param.text != _TEMPORARY_OUTPUT:
            see_to_path(unit, param)
    job |= _place(unit, agents) | _environment(unit)
    if file := unit.text("si"):
        job["stdin"] = _in_working_folder(file, job)
    # What must fail the job whatever its thresholds are goes into `pre`.
    before, after = _preparations(unit), list[str]()
    _end_judgment(unit, job, after)
    if program and not text and job.get("fail_above", 0) >= _NOT_FOUND:
        before.append(f"type -- {program} >/dev/null")
    if redirections := _redirections(unit):
        if captured and (file := _output_file(unit, "so")):
            after.append(f"cat -- {file}")
        before += ["exec {log}>&1"] * bool(after) + [f"exec {redirections}"]
        after[:0] = ["exec >&$log"] * bool(after)
    job |= {key: "\n".join(steps) for key, steps in (("pre", before), ("post", after)) if steps}
    return job


def _is_for_windows(unit: Unit) -> bool:
    program = unit.text("sc").strip().lower()
    return unit.kind == "pj" or "\\" in program or program.endswith((".exe", ".bat", ".cmd"))


def _arguments(unit: Unit) -> str:
    text = unit.text("prm").strip()
    if _is_for_windows(unit):  # no Unix shell read them: only blanks and double quotes are special
        words = re.findall(r'(?:"[^"]*"?|[^" \t\n])+', text)
        return " ".join(macros.shell_word(word.replace('"', "")) or "''" for word in words)
    if re.search(r"[;&|<>`#\n]|\$\(", text):
        unit.note(
            f"{unit.peek('prm')} is read as shell text, which is not confirmed for JP1",
            unit.peek("prm"),
        )
    return macros.shell_text(text)


def _in_working_folder(file: str, job: Table) -> str:
    """For a local job, jobnet would start a relative path from the jobnet's folder instead."""
    folder = job["cwd"].rstrip("/") + "/" if "on" not in job and is_relative(file) else ""
    return folder + macros.template(file)


def _program(unit: Unit) -> str:
    if not (param := unit.take("sc")) or not (program := param.text.strip()):
        return ""
    if _is_for_windows(unit):
        unit.needs_mending(f"{param} was for Windows, and is now started on Linux", param)
        return macros.shell_word(program)
    if "/" not in program and "." in program:
        unit.note(
            f"{param} is looked up in PATH; write ./ before it if it lies in the working folder",
            param,
        )
    first_word, *others = program.split()
    is_one_path = (
        "$" not in program and not program.startswith("~") and ("/" in first_word or not others)
    )
    if is_one_path and others:
        unit.note(f"{param} is taken as one file's name, spaces and all", param)
    return macros.shell_word(program) if is_one_path else macros.shell_text(program)


def _place(unit: Unit, agents: Agents) -> Table:
    user, agent = unit.text("un").strip(), agents.of(unit)
    if macros.MACRO.search(user):
        unit.refuse("a job's user cannot be a variable", "un")
    if (who := unit.peek("eu")) and who.text == "ent":
        unit.take("eu")
    folder = path_of(unit, "wkp")
    if agent:
        return {"on": agents.host(unit, agent, user)} | ({"cwd": folder} if folder else {})
    if user:
        unit.note(
            f'user = "{user}" needs an engine that runs as root, or as that user', unit.peek("un")
        )
    return ({"user": user} if user else {}) | {"cwd": folder or f"~{user}"}


def _environment(unit: Unit) -> Table:
    env = {}
    for param in unit.take_all("env"):
        name, equals, value = param.text.partition("=")
        if not equals:
            raise NoCounterpart(f"{param} is not NAME=value")
        env[name.strip()] = macros.template(value)
    return {"env": env} if env else {}


def _preparations(unit: Unit) -> list[str]:
    steps = []
    texts = [
        param.text
        for key in ("te", "sc", "prm", "so", "se", "ev", "jdf")
        if (param := unit.peek(key))
    ]
    if names := macros.variables_in(" ".join(texts)):  # the shell would take an unset one for empty
        steps.append(": " + " ".join(f'"${{{name}?is not set}}"' for name in names))
    if file := unit.text("ev"):
        steps.append(_READ_VARIABLES + macros.shell_word(file))
        if unit.peek("env"):
            unit.note(
                "where ev's file and env set the same variable, the file wins", unit.peek("ev")
            )
    return steps


def _output_file(unit: Unit, key: str) -> str:
    return "" if (file := unit.text(key)) == _TEMPORARY_OUTPUT else macros.shell_word(file)


def _redirections(unit: Unit) -> str:
    output, errors = _output_file(unit, "so"), _output_file(unit, "se")
    arrows = {"new": ">", "add": ">>"}
    parts = [unit.choice("soa", arrows) + output] if output else []
    if errors:
        arrow = unit.choice("sea", arrows)
        parts.append("2>&1" if errors == output else f"2{arrow}{errors}")
    return " ".join(parts)


def _end_judgment(unit: Unit, job: Table, after: list[str]) -> None:
    match unit.choice("jd", {word: word for word in ("cod", "nm", "ab", "exf", "mdf")}):
        case "cod":
            job |= _thresholds(unit)
            job |= _retry(unit, job.get("fail_above", 0))
        case "ab":
            job["run"] = f"(\n{job['run']}\n)\necho 'always abnormal (jd=ab)'; exit 1"
        case "nm":
            job["fail_above"] = _ANY_CODE
        case "mdf":
            job |= {
                "fail_above": _ANY_CODE,
                "require_file": _in_working_folder(unit.required("jdf").text, job),
            }
        case "exf":  # by way of `capture`, so that a judgment still sees the command's own code
            after.append(
                f"if [ -e {macros.shell_word(unit.required('jdf').text)} ]; then echo jdf exists; fi"
            )
            job |= {"fail_above": _ANY_CODE, "capture": {"END_JUDGMENT": "(jdf exists)$"}}


def _thresholds(unit: Unit) -> Table:
    warn, fail = (min(unit.number(key, 0, 0, _LARGEST), _ANY_CODE) for key in ("wth", "tho"))
    if not unit.peek("wth"):
        return {"fail_above": fail} if fail else {}
    if not unit.peek("tho"):
        fail = max(warn, _NOT_FOUND - 1)
        unit.note(
            f"wth without tho is taken as no abnormal threshold, but codes above {fail} fail",
            unit.peek("wth"),
        )
    if warn >= fail:
        unit.note(
            f"{unit.peek('wth')} has no effect: no code is above it without being abnormal",
            unit.peek("wth"),
        )
        return {"fail_above": fail}
    return {"warn_above": warn, "fail_above": fail}


def _retry(unit: Unit, fail_above: int) -> Table:
    if not unit.flag("abr"):
        return {}
    retry: Table = {
        "count": unit.number("rec", 1, 1, 12),
        "delay": f"{unit.number('rei', 1, 1, 10)}m",
    }
    failing = range(fail_above + 1, _ANY_CODE + 1)
    low, high = unit.number("rjs", 1, 0, _LARGEST), unit.number("rje", _LARGEST, 0, _LARGEST)
    if not (codes := [code for code in failing if low <= code <= high]):
        unit.note("it is not retried: no failing code lies between rjs and rje", unit.peek("abr"))
        return {}
    if unit.peek("etm"):
        unit.note("a timeout is retried too", unit.peek("etm"))
    return {"retry": retry | ({"codes": one_or_many(codes)} if len(codes) < len(failing) else {})}


def send_mail(unit: Unit) -> Table:
    unit.refuse("only plain text can be mailed", "mlatf", "mlafl", "mlftx")
    receivers: dict[str, list[str]] = {}
    for param in unit.take_all("mladr"):
        if not (
            found := re.fullmatch(
                r"(?:(to|cc|bcc):)?([\w.+=-]+(?:@[\w.-]+)?)", param.text, re.IGNORECASE
            )
        ):
            raise NoCounterpart(f"{param} is not a plain mail address")
        receivers.setdefault((found[1] or "to").title(), []).append(found[2])
    if not receivers:
        raise NoCounterpart("it has no address (mladr)")
    unit.note("the mail goes through `sendmail` on the engine's machine")
    headers = shlex.join(
        f"{header}: {', '.join(addresses)}" for header, addresses in receivers.items()
    )
    env = {
        "SUBJECT": macros.template(unit.text("mlsbj")),
        "TEXT": macros.template(unit.text("mltxt")),
    }
    return {"run": _SEND_MAIL.format(headers=headers), "env": env}


def passes_information(unit: Unit) -> bool:
    return unit.kind == "cpj" and (param := unit.peek("cty")) is not None and param.text == "AJSVAR"


def passed_names(unit: Unit) -> list[str]:
    return re.findall(r"-o\s+([A-Z0-9._]{1,60})", param.text) if (param := unit.peek("prm")) else []


def pass_information(unit: Unit, source: Table | None) -> Table:
    """The job before it, `source`, captures the values. The unit itself only shows them."""
    if source is None:
        raise NoCounterpart("it must follow exactly one command, whose output it reads")
    patterns = {param.text.partition("=")[0]: param for param in unit.take_all("env")}
    capture = {}
    for name in passed_names(unit):
        if not (param := patterns.pop(f"AJS2SO_RE_{name}", None)):
            raise NoCounterpart(f"it has no pattern AJS2SO_RE_{name}")
        pattern = pattern_of(unit, param, param.text.partition("=")[2])
        capture[macros.variable(f"?AJS2{name}?")] = (
            pattern if compile_pattern(pattern).groups else f"({pattern})"
        )
    if not capture:
        raise NoCounterpart("it names no variable (prm)")
    for param in patterns.values():
        param.carried = False
    for key in ("cty", "prm", "sc"):
        unit.take(key)
    source["capture"] = source.get("capture", {}) | capture
    unit.note(
        "the job before it now has `capture`: it takes the last match in its log, and fails if there is none"
    )
    return {"run": ["echo", *(f"{name}=${{{name}}}" for name in capture)]}
