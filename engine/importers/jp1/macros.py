"""Macro variables. JP1 pastes their values into the text; here they stay variables."""

import re
import shlex

from engine.importers.conversion import shorten
from engine.importers.jp1.units import NoCounterpart
from engine.model.variables import literal

MACRO = re.compile(r"\?(AJS2[A-Z0-9._]{0,60})\?")
_SHELL_TOKEN = re.compile(
    rf"""{MACRO.pattern}|\\[^?]|\$\(|<<<|<<-?[ \t]*(?P<quote>["'\\]?)(?P<end>[A-Za-z_]\w*)["']?|[()'"`#\n]"""
)


def variable(macro: str) -> str:
    """From `?AJS2IN.FILE?` to `AJS2IN_FILE`."""
    if not (found := MACRO.fullmatch(macro.strip())):
        raise NoCounterpart(f'"{shorten(macro)}" is not a macro variable')
    return found[1].replace(".", "_")


def variables_in(text: str) -> list[str]:
    return list(dict.fromkeys(variable(found[0]) for found in MACRO.finditer(text)))


def template(text: str) -> str:
    """For a path, an `env` value or a message."""
    if re.search(rf"\${MACRO.pattern}", text):
        raise NoCounterpart(f'"{shorten(text)}" has a $ just before a macro variable')
    return MACRO.sub(lambda found: f"${{{variable(found[0])}}}", literal(text))


def shell_word(text: str) -> str:
    parts = MACRO.split(text)
    return "".join(
        f'"${{{variable(f"?{part}?")}}}"' if position % 2 else shlex.quote(part)
        for position, part in enumerate(parts)
        if part
    )


def shell_text(text: str) -> str:
    """Each macro becomes a variable that is quoted just once, whatever quotes it stands in."""
    if not MACRO.search(text):
        return text
    pieces: list[str] = []
    within = [""]  # the quotes, substitutions and comment that are open
    documents: list[re.Match[str]] = []  # the here-documents that begin on the next line
    position = 0
    while found := _SHELL_TOKEN.search(text, position):
        token, state = found[0], within[-1]
        if state in ("'", "#") and not found[1]:
            token = token[0]  # nothing is special here but the end
        pieces.append(text[position : found.start()])
        position = found.start() + len(token)
        if found[1]:
            name = f"${{{variable(token)}}}"
            if state != "'" and pieces[-1].endswith("\\"):
                raise NoCounterpart(f"there is a backslash just before {token}")
            pieces.append({'"': name, "'": f"'\"{name}\"'"}.get(state, f'"{name}"'))
            continue
        pieces.append(token)
        if token == {"(": ")", "#": "\n"}.get(state, state):
            within.pop()
        elif state in ("'", "#"):
            continue
        elif token in ("$(", "`") or (state != '"' and token in ("(", "'", '"')):
            within.append(token[-1])
        elif state != '"' and token == "#" and text[found.start() - 1 : found.start()] in " \t\n;":
            within.append(token)
        elif state != '"' and found["end"]:
            documents.append(found)
        while token == "\n" and state != '"' and documents:
            body = _here_document(text[position:], documents[0])
            position += len(body)
            if documents.pop(0)["quote"] and MACRO.search(body):
                raise NoCounterpart(
                    "a macro variable stands in a quoted here-document, where no variable is read"
                )
            pieces.append(MACRO.sub(lambda macro: f"${{{variable(macro[0])}}}", body))
    return "".join(pieces) + text[position:]


def _here_document(rest: str, opening: re.Match[str]) -> str:
    end = re.search(rf"^\t*{opening['end']}$\n?", rest, re.MULTILINE)
    return rest[: end.end()] if end else rest
