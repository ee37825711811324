"""Finds `cat FILE | grep -q TEXT` in a script that runs under `pipefail`.

`grep -q` leaves at its first match. If `cat` has more to write than a pipe holds, it then dies of
SIGPIPE, and `pipefail` makes that the result: the test is false exactly when the text is there.
Small test files never show this, so it is refused when the file is read.

Pygments tells code from quoted text, comments and here-documents. Its tokens are gathered into
pipelines, which is all the grammar that this needs. What is not understood is let through.
"""

import os
import re
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

_WRITERS_OF_FILES = {"cat", "tac", "zcat", "gzcat", "bzcat", "xzcat", "lzcat", "zstdcat", "lz4cat"}
_COMPRESSORS = {
    *("gzip", "gunzip", "pigz", "unpigz", "bzip2", "bunzip2", "pbzip2", "lbzip2", "xz", "unxz"),
    *("lzma", "unlzma", "lzip", "lzop", "zstd", "unzstd", "lz4", "unlz4", "brotli", "uncompress"),
    *("unzip", "funzip"),
}
_GREPS = {"grep", "egrep", "fgrep"}
# These read all that they are given and write little, so nothing before them can die.
_SUMMARISERS = {"wc", "tail", "cksum", "md5sum", "sha1sum", "sha256sum", "sha512sum"}
_TESTING_WORDS = {"if", "elif", "while", "until", "!"}
_WORDS_BEFORE_A_PROGRAM = {"then", "else", "do", "{", "time", "command", "env", "sudo", "nice"}
_ALWAYS_TRUE = (["true"], [":"])

_ASSIGNMENT = re.compile(r"[A-Za-z_][A-Za-z0-9_]*=")
# Of grep's short options, these take a value, which is the rest of the word or the next word.
_SHORT_OPTIONS = re.compile(r"-(?P<flags>[^-efmABCdD]*)(?:(?P<valued>[efmABCdD])(?P<value>.*))?")
# Pygments knows a here-document's word only bare or in single quotes.
_DOUBLE_QUOTED_DELIMITER = re.compile(r'(?<!<)(<<-?[ \t]*)"(\w+)"')


class InvertedTest(NamedTuple):
    written: str
    writer: str  # the program that dies
    mended: str


@dataclass
class _Pipeline:
    """Commands joined by `|`. A command is its words as written, from the program's name on."""

    commands: list[list[str]] = field(default_factory=lambda: [[]])
    is_condition: bool = False  # it follows `if`, `while` or the like
    ending: str = ""  # the operator after it


def find_inverted_test(script: str, shell: tuple[str, ...]) -> InvertedTest | None:
    """Find the first such pipeline in shell text, and the way to write it."""
    if "grep" not in script or "|" not in script:
        return None
    return _find(script, pipefail="pipefail" in shell)


@lru_cache(maxsize=1024)
def _find(script: str, pipefail: bool) -> InvertedTest | None:
    pipelines = _Parser().parse(script)
    for pipeline, following in zip(pipelines, [*pipelines[1:], _Pipeline()], strict=False):
        first_command = pipeline.commands[0]
        if first_command[:1] == ["set"] and "pipefail" in first_command:
            option = first_command[first_command.index("pipefail") - 1]
            pipefail = option.startswith("-")
        is_ignored = pipeline.ending == "||" and following.commands[0] in _ALWAYS_TRUE
        if pipefail and not is_ignored and (test := _inverted_test(pipeline)):
            return test
    return None


def _inverted_test(pipeline: _Pipeline) -> InvertedTest | None:
    is_tested = pipeline.is_condition or pipeline.ending in ("&&", "||")
    commands = [command for command in pipeline.commands if command]
    writer = ""
    for position, command in enumerate(commands):
        program = os.path.basename(command[0])
        if program in _WRITERS_OF_FILES or program in _COMPRESSORS:
            writer = program
        elif program in _SUMMARISERS:
            writer = ""
        elif program in _GREPS and writer:
            grep = _read_grep(command)
            # Where nothing tests it, `grep -m` fails the job with 141. That is no silent lie.
            if grep.is_quiet or (grep.limit and is_tested):
                written = _shown(commands[: position + 1])
                mended = _shown([*commands[:position], grep.patient_command])
                return InvertedTest(written, writer, mended)
    return None


def _shown(commands: list[list[str]]) -> str:
    return " | ".join(" ".join(command) for command in commands)


@dataclass
class _Grep:
    """What makes a call of grep leave early, and the same call without that."""

    patient_command: list[str]
    is_quiet: bool = False
    limit: str = ""  # the value of -m


def _read_grep(command: list[str]) -> _Grep:
    grep = _Grep(patient_command=command[:1])
    kept = grep.patient_command
    words = iter(command[1:])
    for word in words:
        options = _SHORT_OPTIONS.fullmatch(word)
        if word == "--":
            kept += [word, *words]
        elif word in ("--quiet", "--silent"):
            grep.is_quiet = True
        elif word.startswith("--max-count"):
            grep.limit = word.partition("=")[2] or next(words, "")
        elif options:
            has_value_next = options["valued"] and not options["value"]
            value_next = [next(words, "")] if has_value_next else []
            kept += _without_early_exit(options, value_next, grep)
        else:
            kept.append(word)
    is_redirected = any(word.startswith(">") for word in kept)
    if grep.is_quiet and not is_redirected:
        kept.append(">/dev/null")
    elif grep.limit and not is_redirected:
        kept += ["|", "sed", "-n", f"1,{grep.limit}p"]  # unlike head, it reads to the end
    return grep


def _without_early_exit(options: re.Match[str], value_next: list[str], grep: _Grep) -> list[str]:
    """Take `q` and `m` out of a word such as `-qi`, and note them in `grep`."""
    if "q" in options["flags"]:
        grep.is_quiet = True
    flags = options["flags"].replace("q", "")
    if options["valued"] == "m":
        grep.limit = "".join([options["value"], *value_next])
    elif options["valued"]:
        return [f"-{flags}{options['valued']}{options['value']}", *value_next]
    if not flags:
        return []
    return [f"-{flags}"]


@dataclass
class _Level:
    """The script itself, or what is inside one `(…)`, `$(…)` or pair of backticks."""

    closer: str
    pipeline: _Pipeline = field(default_factory=_Pipeline)
    word: str = ""


class _Parser:
    """Gathers the lexer's tokens into words, commands and pipelines."""

    def __init__(self) -> None:
        self._pipelines: list[_Pipeline] = []
        self._levels = [_Level(closer="")]

    def parse(self, script: str) -> list[_Pipeline]:
        from pygments.lexers.shell import BashLexer  # few scripts get this far
        from pygments.token import Comment, String

        script = _DOUBLE_QUOTED_DELIMITER.sub(r"\1'\2'", script).replace("|&", "|")
        for kind, text in BashLexer().get_tokens(script):
            if kind in Comment:
                self._take("\n")
            elif text == "\\\n":
                self._take(" ")
            elif kind in String and text != "`":
                self._levels[-1].word += text
            else:
                self._take(text)
        return self._pipelines

    def _take(self, text: str) -> None:
        level = self._levels[-1]
        is_in_redirection = text == "&" and level.word.endswith((">", "<"))
        if text == level.closer:
            self._leave_level()
        elif text in ("(", "$(", "`"):
            self._levels.append(_Level(closer="`" if text == "`" else ")"))
        elif text == "|":
            self._end_word()
            level.pipeline.commands.append([])
        elif text in (";", "&", "&&", "||", ")") and not is_in_redirection:
            self._end_pipeline(text)
        elif text.isspace():
            self._end_word()
            # After a `|`, the pipeline goes on in the next line.
            if "\n" in text and level.pipeline.commands[-1]:
                self._end_pipeline("\n")
        else:
            level.word += text

    def _end_word(self) -> None:
        level = self._levels[-1]
        word = level.word
        level.word = ""
        command = level.pipeline.commands[-1]
        if not word:
            return
        if command:
            command.append(word)
        elif word in _TESTING_WORDS:
            level.pipeline.is_condition = True
        elif word not in _WORDS_BEFORE_A_PROGRAM and not _ASSIGNMENT.match(word):
            command.append(word)

    def _end_pipeline(self, ending: str) -> None:
        self._end_word()
        level = self._levels[-1]
        level.pipeline.ending = ending
        self._pipelines.append(level.pipeline)
        level.pipeline = _Pipeline()

    def _leave_level(self) -> None:
        """The last pipeline inside decides the result of `(…)` and of `NAME=$(…)`.

        As an argument of some other command, its result is thrown away.
        """
        self._end_word()
        inner = self._levels.pop()
        outer = self._levels[-1]
        if outer.pipeline.commands[-1]:
            outer.word += "$(…)"
            self._pipelines.append(_Pipeline(inner.pipeline.commands[:1]))
        else:
            outer.pipeline.commands[-1:] = inner.pipeline.commands
            outer.word = ""
