"""From the text of a unit definition file to its tree of units."""

import re

from engine.importers.conversion import shorten
from engine.importers.jp1.units import STRING, Param, Unit, unquote
from engine.importers.source import Source
from engine.model.limits import MAX_DEPTH, MAX_UNITS, MAX_VARIABLE_BYTES

MAX_PARAMETERS = 2_000_000

_WINDOW = 2 * MAX_VARIABLE_BYTES  # a match takes memory by its length

_GAP = re.compile(r"\s+|/\*.*?\*/", re.DOTALL)
# A value goes on in the next line only inside a string or after a separator, so a lost ";" is noticed.
# (?>(?:x)*) stands for (?:x)*+, which Python before 3.11.5 gets wrong.
_STATEMENT = re.compile(
    rf'([A-Za-z]\w*+)[ \t]*=((?>(?:[^";\n{{}}]++|{STRING}|(?<=[,:])\n)*))\s*+(;?)'
)
_LONE_HASH = re.compile(r'"(?>(?:[^"#]++|#["#])*)#')


def parse(source: Source) -> list[Unit]:
    text = source.text
    if text.count("unit=") > MAX_UNITS:
        raise source.fault(0, f"this passes the limit of {MAX_UNITS:,} units in a file")
    if text.count(";") > MAX_PARAMETERS:
        raise source.fault(0, f"this passes the limit of {MAX_PARAMETERS:,} parameters in a file")
    tops: dict[str, Unit] = {}
    opened: list[Unit] = []
    announced: Unit | None = None  # its "{" comes next
    position, counted, line = 0, 0, 1
    while True:
        while gap := _GAP.match(text, position):
            position = gap.end()
        if position == len(text):
            break
        line, counted = line + text.count("\n", counted, position), position
        if announced:
            if text[position] != "{":
                raise source.fault(line, f'"{{" must follow unit={shorten(announced.name)}')
            opened.append(announced)
            announced, position = None, position + 1
        elif text[position] == "}" and opened:
            _close(source, opened.pop())
            position += 1
        else:
            param, position = _statement(source, position, line)
            if param.key == "unit":
                announced = _open(source, param, opened, tops)
            elif opened:
                _add(opened[-1], param)
            else:
                raise source.fault(
                    line, f'{param} is outside any unit; a definition begins with "unit=NAME,,,;"'
                )
    if unclosed := announced or (opened[-1] if opened else None):
        raise source.fault(
            unclosed.line, f'the file ends before the "}}" of unit={shorten(unclosed.name)}'
        )
    return list(tops.values())


def _statement(source: Source, position: int, line: int) -> tuple[Param, int]:
    text = source.text
    if not (found := _STATEMENT.match(text, position, position + _WINDOW)):
        shown = shorten(text[position : position + 100].partition("\n")[0], 40)
        if shown.startswith("/*"):
            raise source.fault(line, 'this comment has no "*/"')
        raise source.fault(
            line, '"}" closes no unit' if shown[0] == "}" else f'"{shown}" is not key=value;'
        )
    param = Param(found[1].lower(), found[2].strip(), line)
    if not found[3]:
        lacks = (
            "has a string without its closing quote"
            if text.startswith('"', found.end(2))
            else 'lacks its ";"'
        )
        is_cut = position + _WINDOW < len(text) and (
            found.end() == position + _WINDOW or "string" in lacks
        )
        limit = f", or passes the limit of {MAX_VARIABLE_BYTES >> 10} KB for a value" * is_cut
        raise source.fault(line, f"{shorten(param.key)} {lacks}{limit}")
    if len(param.raw) > MAX_VARIABLE_BYTES:
        raise source.fault(
            line,
            f"{shorten(param.key)} passes the limit of {MAX_VARIABLE_BYTES >> 10} KB for a value",
        )
    return param, found.end()


def _open(source: Source, param: Param, opened: list[Unit], tops: dict[str, Unit]) -> Unit:
    name, siblings = (
        unquote(param.raw).partition(",")[0].strip(),
        opened[-1].children if opened else tops,
    )
    if not name:
        raise source.fault(param.line, "this unit has no name")
    if len(name) > 255:
        raise source.fault(param.line, "this passes the limit of 255 characters for a name")
    if len(opened) >= MAX_DEPTH:
        raise source.fault(param.line, f"this passes the limit of nesting {MAX_DEPTH} deep")
    if name in siblings:
        raise source.fault(
            param.line, f"there is already a unit {name} here, at line {siblings[name].line}"
        )
    siblings[name] = Unit(name, param.line, opened[-1] if opened else None)
    return siblings[name]


def _add(unit: Unit, param: Param) -> None:
    unit.params.setdefault(param.key, []).append(param)
    if "#" in param.raw and any(map(_LONE_HASH.match, re.findall(STRING, param.raw))):
        unit.note(f"{param.key} has a lone #, which is kept; JP1 writes ## for it", param)


def _close(source: Source, unit: Unit) -> None:
    types = {param.text.lower() for param in unit.take_all("ty")}
    if len(types) != 1:
        raise source.fault(
            unit.line, f"{unit.name} needs one type (ty), and has {len(types) or 'none'}"
        )
    unit.type = types.pop()
