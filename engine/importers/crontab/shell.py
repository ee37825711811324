"""Splits a command line into its simple commands, well enough to give advice about it.

Nothing that is run depends on this: a command is always copied as it was written. So the grammar is
a small part of the shell's, and text that it does not understand only costs a note.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import PurePosixPath

# Every closing quote or bracket is optional, so that an unclosed one is not sought again and again.
_TOKEN = re.compile(
    r"""
      (?P<comment> \#.* )
    | (?P<word>
          \[\[ \s .*? (?:\]\]|$)                        # a test, which has operators of its own
        | \(\( .*? (?:\)\)|$)                           # arithmetic
        | (?: '[^']*'? | "(?:\\.|[^"\\])*"? | `[^`]*`?  # quoted text
            | \$\( (?:[^()]|\([^()]*\))* \)?            # a substitution
            | \\. | [<>]& | &>                          # an escape; the & of a redirection
            | [^\s;&|()]
          )+
      )
    | (?P<operator> && | \|\| | \|&? | [;&()] )
    """,
    re.VERBOSE,
)
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_OPENERS = ("(", "{")
_CLOSERS = (")", "}")


@dataclass
class Step:
    """A simple command, or a bracket that opens or closes a group of them."""

    joined_by: str  # The operator before it, such as "&&". It is ";" for the first in a group.
    words: list[str] = field(default_factory=list)

    @property
    def opens_group(self) -> bool:
        return self.words[0] in _OPENERS

    @property
    def closes_group(self) -> bool:
        return self.words[0] in _CLOSERS

    @property
    def program(self) -> str:
        """The name of what it runs, without the folder."""
        return PurePosixPath(self.words[0]).name


def steps_of(command: str) -> Iterator[Step]:
    """Yield the steps of a command line. Variables that are set for one step are left out."""
    step = Step(joined_by=";")
    for token in _TOKEN.finditer(command):
        text = token[0]
        is_brace = text in ("{", "}") and not step.words
        if is_brace or text in ("(", ")"):
            if step.words:
                yield step
            yield Step(step.joined_by, [text])
            step = Step(joined_by=";")
        elif token["operator"]:
            if step.words:
                yield step
            step = Step(joined_by=text)
        elif token["word"] and (step.words or not _is_before_program(text)):
            step.words.append(text)
    if step.words:
        yield step
    elif step.joined_by == "&":  # The shell does not wait for what came before, and exits with 0.
        yield Step("&", ["true"])


def _is_before_program(word: str) -> bool:
    is_redirection = word.lstrip("0123456789&").startswith(("<", ">"))
    return is_redirection or bool(_ASSIGNMENT.match(word))
