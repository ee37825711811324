"""Splits a command line into its simple commands, well enough to give advice about it.

Nothing that is run depends on this: a command is always copied as it was written. So the grammar is
a small part of the shell's, and text that it does not understand only costs a note.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import dropwhile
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
_REDIRECTION_WITHOUT_TARGET = re.compile(r"[0-9&]*[<>]+&?")
_OPENERS = ("(", "{", "if", "for", "while", "until")
_CLOSERS = (")", "}", "fi", "done")
_SEPARATING_WORDS = ("then", "elif", "else", "do")

# These run the program that follows their options, and exit with its code.
_WRAPPERS = ("nice", "ionice", "nohup", "env", "timeout", "chronic", "exec", "flock")
_OPTION_OR_VALUE = re.compile(r"-|[0-9.]+[smhd]?$|\w+=")
_MAX_WRAPPERS = 10


@dataclass
class Step:
    """A simple command, or a bracket or keyword that opens or closes a group of them."""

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

    def layers(self) -> Iterator["Step"]:
        """Yield the step, and then what each wrapper in it runs: `nice work`, and then `work`."""
        step = self
        for _ in range(_MAX_WRAPPERS):
            yield step
            if step.program not in _WRAPPERS:
                return
            words = list(dropwhile(_OPTION_OR_VALUE.match, step.words[1:]))
            if step.program == "flock":  # The lock's file comes first.
                words = words[1:]
            if not words:
                return
            step = Step(step.joined_by, words)


def steps_of(command: str) -> Iterator[Step]:
    """Yield the steps of a command line. Variables that are set for one step are left out."""
    step = Step(joined_by=";")
    tokens = _TOKEN.finditer(command)
    for token in tokens:
        text = token[0]
        is_keyword = text in (*_OPENERS, *_CLOSERS) and not step.words
        if is_keyword or text in ("(", ")"):
            if step.words:
                yield step
            yield Step(step.joined_by, [text])
            step = Step(joined_by=";")
        elif token["operator"]:
            if step.words:
                yield step
            step = Step(joined_by=text)
        elif not step.words and _REDIRECTION_WITHOUT_TARGET.fullmatch(text):
            next(tokens, None)
        elif token["word"] and (step.words or not _is_before_program(text)):
            step.words.append(text)
    if step.words:
        yield step
    elif step.joined_by == "&":  # The shell does not wait for what came before, and exits with 0.
        yield Step("&", ["true"])


def _is_before_program(word: str) -> bool:
    is_redirection = word.lstrip("0123456789&").startswith(("<", ">"))
    return is_redirection or word in _SEPARATING_WORDS or bool(_ASSIGNMENT.match(word))
