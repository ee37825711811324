"""Converts macro variables, such as `?AJS2IN.FILE?`, into jobnet's variables.

JP1 pastes a macro's value into the text, so a file name with a blank or a semicolon changes the
command. Here a macro stays a variable, quoted so that the shell takes its value as plain text. The
right quotes depend on those that the macro already stands in, so `shell_text` follows as much of
the shell's grammar as it takes to know them.
"""

import re
import shlex
from enum import Enum

from engine.importers.conversion import shorten
from engine.importers.jp1.units import NoCounterpart
from engine.model.variables import literal

MACRO = re.compile(r"\?(?P<macro>AJS2[A-Z0-9._]{0,60})\?")

_SHELL_TOKEN = re.compile(
    MACRO.pattern
    + r"""
    | \\[^?]     # an escaped character
    | \$\$       # the shell's process id, which leaves no $ for what follows
    | \$\(
    | <<<        # a here-string, which must not be taken for a here-document
    | <<-?[ \t]* (?P<delimiter> (?: '[^'\n]*' | "[^"\\\n]*" | \\. | [^\s;&|<>()'"`\\?] )+ )
    | [()'"`#\n]
    """,
    re.VERBOSE,
)
_BEFORE_A_COMMENT = ("", " ", "\t", "\n", ";", "&", "|", "(")


def variable(macro: str) -> str:
    """Return the name of a macro's variable: `AJS2IN_FILE` for `?AJS2IN.FILE?`."""
    found = MACRO.fullmatch(macro.strip())
    if found is None:
        raise NoCounterpart(f'"{shorten(macro)}" is not a macro variable')
    return _name(found)


def variables_in(text: str) -> list[str]:
    """Return the variable of each macro in a text, once, in the order of their first use."""
    return list(dict.fromkeys(map(_name, MACRO.finditer(text))))


def template(text: str) -> str:
    """Convert text for a key in which jobnet expands `${NAME}`: a path, `env` or a message."""
    if re.search(rf"\${MACRO.pattern}", text):  # "$${" would be read as a literal "${".
        raise NoCounterpart(f'"{shorten(text)}" has a $ just before a macro variable')
    return MACRO.sub(_reference, literal(text))


def shell_word(text: str) -> str:
    """Convert text into one word for the shell, in which nothing but the macros is special."""
    pieces = []
    position = 0
    for macro in MACRO.finditer(text):
        pieces.append(_quoted(text[position : macro.start()]))
        pieces.append(f'"{_reference(macro)}"')
        position = macro.end()
    pieces.append(_quoted(text[position:]))
    return "".join(pieces)


def shell_text(text: str) -> str:
    """Convert shell text, so that each macro is a variable that is quoted exactly once."""
    if not MACRO.search(text):
        return text
    return _ShellRewriter(text).rewrite()


def _name(macro: re.Match[str]) -> str:
    return macro["macro"].replace(".", "_")


def _reference(macro: re.Match[str]) -> str:
    return "${" + _name(macro) + "}"


def _quoted(text: str) -> str:
    return shlex.quote(text) if text else ""


class _Context(Enum):
    """What a position in shell text lies inside. The value ends in the token that ends it."""

    PLAIN = ""
    PARENTHESES = ")"
    BACKQUOTES = "`"
    DOUBLE_QUOTES = '"'
    SINGLE_QUOTES = "'"
    ESCAPING_QUOTES = "$'"  # single quotes in which a backslash escapes
    COMMENT = "\n"
    HERE_DOCUMENT = "<<"  # No token ends it, since its body is rewritten by itself.


_OPENED_ANYWHERE = {"$(": _Context.PARENTHESES, "`": _Context.BACKQUOTES}
_OPENED_OUTSIDE_QUOTES = {
    "(": _Context.PARENTHESES,
    '"': _Context.DOUBLE_QUOTES,
    "'": _Context.SINGLE_QUOTES,
}
# Nothing in these is special but the end.
_VERBATIM = (_Context.SINGLE_QUOTES, _Context.ESCAPING_QUOTES, _Context.COMMENT)
# In these a variable is read and stays one word, and a quote opens nothing.
_QUOTING = (_Context.DOUBLE_QUOTES, _Context.HERE_DOCUMENT)


class _ShellRewriter:
    """Copies shell text token by token, and keeps a stack of the contexts that are open."""

    def __init__(self, text: str, context: _Context = _Context.PLAIN) -> None:
        self._text = text
        self._position = 0
        self._pieces: list[str] = []
        self._contexts = [context]
        self._coming_documents: list[str] = []  # the delimiters of those on the next line

    def rewrite(self) -> str:
        while token := _SHELL_TOKEN.search(self._text, self._position):
            self._copy_until(token.start())
            if token["macro"]:
                self._replace_macro(token)
            elif self._contexts[-1] in _VERBATIM:
                self._copy_verbatim_character()
            else:
                self._copy_token(token)
        self._copy_until(len(self._text))
        return "".join(self._pieces)

    def _copy_until(self, end: int) -> None:
        self._pieces.append(self._text[self._position : end])
        self._position = end

    def _replace_macro(self, macro: re.Match[str]) -> None:
        context = self._contexts[-1]
        reference = _reference(macro)
        character_before = self._pieces[-1][-1:]
        is_special = character_before == "\\" and context is _Context.ESCAPING_QUOTES
        if context not in _VERBATIM:
            is_special = character_before in ("\\", "$")
        if is_special:
            raise NoCounterpart(f"there is a {character_before} just before {macro[0]}")

        if context in (_Context.SINGLE_QUOTES, _Context.ESCAPING_QUOTES):
            self._pieces.append(f'\'"{reference}"{context.value}')
        elif context in _QUOTING:
            self._pieces.append(reference)
        else:
            self._pieces.append(f'"{reference}"')
        self._position = macro.end()

    def _copy_verbatim_character(self) -> None:
        character = self._text[self._position]
        self._copy_until(self._position + 1)
        if character == "\\" and self._contexts[-1] is _Context.ESCAPING_QUOTES:
            self._copy_until(self._position + 1)
        elif self._contexts[-1].value.endswith(character):
            closed = self._contexts.pop()
            if closed is _Context.COMMENT:
                self._copy_here_documents()

    def _copy_token(self, token: re.Match[str]) -> None:
        context = self._contexts[-1]
        if token["delimiter"] and (context in _QUOTING or self._is_in_arithmetic()):
            self._copy_until(token.start("delimiter"))  # This << begins no here-document.
            return
        self._copy_until(token.end())
        if token[0] == context.value:
            self._contexts.pop()
        elif token[0] in _OPENED_ANYWHERE:
            self._contexts.append(_OPENED_ANYWHERE[token[0]])
        elif context not in _QUOTING:
            self._follow_unquoted(token)

    def _is_in_arithmetic(self) -> bool:
        if self._contexts[-2:] != [_Context.PARENTHESES, _Context.PARENTHESES]:
            return False
        return self._text.rfind("((", 0, self._position) > self._text.rfind("))", 0, self._position)

    def _follow_unquoted(self, token: re.Match[str]) -> None:
        character_before = self._text[token.start() - 1 : token.start()]
        if token[0] == "'" and self._pieces[-2].endswith("$"):
            self._contexts.append(_Context.ESCAPING_QUOTES)
        elif token[0] in _OPENED_OUTSIDE_QUOTES:
            self._contexts.append(_OPENED_OUTSIDE_QUOTES[token[0]])
        elif token[0] == "#" and character_before in _BEFORE_A_COMMENT:
            self._contexts.append(_Context.COMMENT)
        elif token["delimiter"]:
            self._coming_documents.append(token["delimiter"])
        elif token[0] == "\n":
            self._copy_here_documents()

    def _copy_here_documents(self) -> None:
        """Copy the bodies that begin here. Quotes in a delimiter make all of its body plain."""
        for written in self._coming_documents:
            delimiter = "".join(shlex.split(written))
            last_line = re.compile(rf"^\t*{re.escape(delimiter)}$\n?", re.MULTILINE)
            closing = last_line.search(self._text, self._position)
            end = closing.end() if closing else len(self._text)
            body = self._text[self._position : end]
            if MACRO.search(body):
                body = self._rewritten_document(body, is_quoted=delimiter != written)
            self._pieces.append(body)
            self._position = end
        self._coming_documents.clear()

    def _rewritten_document(self, body: str, *, is_quoted: bool) -> str:
        if is_quoted:
            raise NoCounterpart(
                "a macro variable stands in a quoted here-document, where no variable is read"
            )
        if self._contexts[0] is _Context.HERE_DOCUMENT:
            raise NoCounterpart("a macro variable stands in a here-document within another")
        return _ShellRewriter(body, _Context.HERE_DOCUMENT).rewrite()
