"""Reads the text of a unit definition file into its tree of units.

    file  = { unit }
    unit  = "unit=" name [ "," attributes ] ";" "{" { param | unit } "}"
    param = key "=" value ";"

A value is any mix of bare text and quoted strings. Blanks and /* comments */ may stand between any
two statements. The parser keeps its own stack, so deep nesting meets a limit with a message, and
not Python's limit on recursion.
"""

import re

from engine.importers.conversion import shorten
from engine.importers.jp1.units import STRING, Param, Unit
from engine.importers.source import WHOLE_FILE, Source
from engine.model.errors import BadDefinition
from engine.model.limits import MAX_DEPTH, MAX_UNITS, MAX_VARIABLE_BYTES

MAX_PARAMETERS = 2_000_000
_MAX_NAME_LENGTH = 255
_VALUE_LIMIT = f"the limit of {MAX_VARIABLE_BYTES // 1024} KB for a value"

# A match takes memory by its length, so a statement is sought in only this much of the text.
_WINDOW = 2 * MAX_VARIABLE_BYTES
_QUOTED_LENGTH = 40

_BLANKS_OR_COMMENT = re.compile(r"\s+|/\*.*?\*/", re.DOTALL)
# A value goes on in the next line only inside a string or after a separator. That way a lost ";"
# is noticed in its own line.
_VALUE = rf'(?>(?:[^";\n{{}}]++|{STRING}|(?<=[,:])\n)*)'
_STATEMENT = re.compile(rf"(?P<key>[A-Za-z]\w*+)[ \t]*=(?P<value>{_VALUE})\s*+(?P<semicolon>;?)")
_STRING_WITH_LONE_HASH = re.compile(r'"(?>(?:[^"#]++|#["#])*)#')


def parse(source: Source) -> list[Unit]:
    """Return the outermost units of a file, or refuse it with the line of its first mistake."""
    if source.text.count("unit=") > MAX_UNITS:
        raise source.error_at(WHOLE_FILE, f"this passes the limit of {MAX_UNITS:,} units in a file")
    if source.text.count(";") > MAX_PARAMETERS:
        cause = f"this passes the limit of {MAX_PARAMETERS:,} parameters in a file"
        raise source.error_at(WHOLE_FILE, cause)
    return _Parser(source).parse()


class _Parser:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._text = source.text
        self._position = 0
        self._line = 1
        self._outermost: dict[str, Unit] = {}
        self._unclosed: list[Unit] = []

    def parse(self) -> list[Unit]:
        while character := self._next_character():
            if character == "}" and self._unclosed:
                self._close_unit()
                continue
            param = self._read_statement()
            if param.key == "unit":
                self._open_unit(param)
            else:
                self._add_param(param)
        if self._unclosed:
            unit = self._unclosed[-1]
            cause = f'the file ends before the "}}" of unit={shorten(unit.name)}'
            raise self._source.error_at(unit.line, cause)
        return list(self._outermost.values())

    def _advance_to(self, position: int) -> None:
        self._line += self._text.count("\n", self._position, position)
        self._position = position

    def _next_character(self) -> str:
        """Pass over blanks and comments, and return what comes next: nothing at the end."""
        while gap := _BLANKS_OR_COMMENT.match(self._text, self._position):
            self._advance_to(gap.end())
        return self._text[self._position : self._position + 1]

    def _error_here(self, cause: str) -> BadDefinition:
        return self._source.error_at(self._line, cause)

    def _read_statement(self) -> Param:
        statement = _STATEMENT.match(self._text, self._position, self._position + _WINDOW)
        if statement is None:
            raise self._error_here(self._why_no_statement())
        param = Param(statement["key"].lower(), statement["value"].strip(), self._line)
        if not statement["semicolon"]:
            raise self._error_here(f"{shorten(param.key)} {self._why_unfinished(statement)}")
        if len(param.raw) > MAX_VARIABLE_BYTES:
            raise self._error_here(f"{shorten(param.key)} passes {_VALUE_LIMIT}")
        self._advance_to(statement.end())
        return param

    def _why_no_statement(self) -> str:
        rest_of_line = self._text[self._position : self._position + _WINDOW].partition("\n")[0]
        if rest_of_line.startswith("/*"):
            return 'this comment has no "*/"'
        if rest_of_line.startswith("}"):
            return '"}" closes no unit'
        return f'"{shorten(rest_of_line, _QUOTED_LENGTH)}" is not key=value;'

    def _why_unfinished(self, statement: re.Match[str]) -> str:
        has_open_string = self._text.startswith('"', statement.end("value"))
        cause = "has a string without its closing quote" if has_open_string else 'lacks its ";"'
        window_end = self._position + _WINDOW
        ran_to_window_end = has_open_string or statement.end() == window_end
        if ran_to_window_end and window_end < len(self._text):
            return f"{cause}, or passes {_VALUE_LIMIT}"
        return cause

    def _open_unit(self, heading: Param) -> None:
        parent = self._unclosed[-1] if self._unclosed else None
        siblings = parent.children if parent else self._outermost
        name = heading.text.partition(",")[0].strip()
        if objection := self._objection_to_unit(name, siblings):
            raise self._source.error_at(heading.line, objection)
        siblings[name] = Unit(name, heading.line, parent)
        self._unclosed.append(siblings[name])

        character = self._next_character()
        if character == "{":
            self._position += 1
        elif character:
            raise self._error_here(f'"{{" must follow unit={shorten(name)}')

    def _objection_to_unit(self, name: str, siblings: dict[str, Unit]) -> str:
        if not name:
            return "this unit has no name"
        if len(name) > _MAX_NAME_LENGTH:
            return f"this passes the limit of {_MAX_NAME_LENGTH} characters for a name"
        if len(self._unclosed) >= MAX_DEPTH:
            return f"this passes the limit of nesting {MAX_DEPTH} deep"
        if name in siblings:
            return f"there is already a unit {name} here, at line {siblings[name].line}"
        return ""

    def _add_param(self, param: Param) -> None:
        if not self._unclosed:
            cause = f'{param} is outside any unit; a definition begins with "unit=NAME,,,;"'
            raise self._source.error_at(param.line, cause)
        unit = self._unclosed[-1]
        unit.params.setdefault(param.key, []).append(param)
        if _has_lone_hash(param.raw):
            unit.note(f"{param.key} has a lone #, which is kept; JP1 writes ## for it", param)

    def _close_unit(self) -> None:
        unit = self._unclosed.pop()
        types = {param.text.lower() for param in unit.take_all("ty")}
        if len(types) != 1:
            cause = f"{unit.name} needs one type (ty), and has {len(types) or 'none'}"
            raise self._source.error_at(unit.line, cause)
        unit.type = types.pop()
        self._position += 1


def _has_lone_hash(raw: str) -> bool:
    if "#" not in raw:
        return False
    return any(_STRING_WITH_LONE_HASH.match(string) for string in re.findall(STRING, raw))
