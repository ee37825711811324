"""Converts the sources that make an order for each file, and the sinks that clear the file away."""

import glob
import re

from engine.importers.checking import check_unit
from engine.importers.conversion import Table, without_empty
from engine.importers.sos.elements import Element
from engine.importers.sos.jobs import TRIGGER_FILES
from engine.importers.sos.parameters import PREFIX, as_template
from engine.importers.sos.periods import exact_duration

FILE_PATH = PREFIX + "SCHEDULER_FILE_PATH"
PASSED = {FILE_PATH: "path", TRIGGER_FILES: "path"}

_IF_THERE_IS_A_FILE = f'[ ! -e "${FILE_PATH}" ] || '  # A scheduled order has none.
_REMOVE = _IF_THERE_IS_A_FILE + f'rm -- "${FILE_PATH}"'
_MOVE = _IF_THERE_IS_A_FILE + f'mv -f -- "${FILE_PATH}" "$MOVE_TO/"'

_WINDOWS_PATH = re.compile(r"[A-Za-z]:|.*\\")
_ATOM = re.compile(
    r"""
    (?: (?P<any> \. )
      | (?P<digit> \\d )
      | (?P<set> \[ [\w.-]+ \] )
      | \\ (?P<escaped> [^\w/] )
      | (?P<plain> [^\\.\[\](){}*+?|^$/] )
    )
    (?: \{ (?P<count> [0-9]{1,2} ) \} | (?P<repeated> [*+] ) )?
    """,
    re.VERBOSE,
)


def convert_source(source: Element, host: str) -> Table:
    """Return the event of a start condition. Raises `NotImported`."""
    pattern = f"{glob.escape(_folder(source, 'directory'))}/{_wildcards(source)}"
    wait_file = without_empty({"path": pattern, "host": host})
    if settle := source.seconds("check_steady_state_interval"):
        wait_file["settle"] = exact_duration(settle)
    event = {"wait_file": wait_file, "pass": PASSED}
    try:
        check_unit(event)
    except ValueError as error:
        raise source.refusal(str(error)) from None
    source.note(
        "its wildcards pass over hidden files and the endings of unfinished ones, such as .tmp; "
        "and a file that is there when the jobnet is first served starts it"
    )
    return event


def convert_sink(sink: Element, host: str) -> Table:
    """Return the job that removes or moves an order's file. Raises `NotImported`."""
    if sink.flag("remove"):
        job: Table = {"run": _REMOVE}
    elif sink.text("move_to"):
        job = {"run": _MOVE, "env": {"MOVE_TO": _folder(sink, "move_to").removeprefix("~/")}}
    else:
        raise sink.refusal("a sink must either remove its file, or move it")
    return job | without_empty({"on": host})


def _folder(element: Element, attribute: str) -> str:
    """A relative path starts where the jobs do."""
    written = element.required(attribute)
    if _WINDOWS_PATH.match(written):
        raise element.refusal(f"{element.quote(attribute)} is a Windows path")
    folder = as_template(written)
    if "${" in folder:
        element.note(f"see that the engine has the variables in {element.quote(attribute)}")
    if not folder.startswith(("/", "${")):
        folder = f"~/{folder}"
    return folder.rstrip("/")


def _wildcards(source: Element) -> str:
    """Return wildcards that match the names in which the source's regex is found, and no others."""
    regex = source.text("regex")
    is_anchored_at_end = regex.endswith("$") and not regex.endswith("\\$")
    body = regex.removeprefix("^")
    if is_anchored_at_end:
        body = body.removesuffix("$")
    parts = [] if regex.startswith("^") else ["*"]
    position = 0
    while position < len(body):
        atom = _ATOM.match(body, position)
        if atom is None or (atom["repeated"] and not atom["any"]):
            raise source.refusal(f"{source.quote('regex')} cannot be written with wildcards")
        parts.append(_wildcards_of_atom(atom))
        position = atom.end()
    if not is_anchored_at_end:
        parts.append("*")
    return re.sub(r"\*+", "*", "".join(parts))


def _wildcards_of_atom(atom: re.Match[str]) -> str:
    if atom["repeated"]:
        return "*" if atom["repeated"] == "*" else "?*"
    if atom["any"]:
        single = "?"
    elif atom["digit"]:
        single = "[0-9]"
    elif atom["escaped"] == "$":
        single = "[$]"  # or it could begin a variable
    else:
        single = atom["set"] or glob.escape(atom["escaped"] or atom["plain"])
    return single * int(atom["count"] or 1)
