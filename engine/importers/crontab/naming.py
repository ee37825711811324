"""Finds a name for an entry, which cron never asked for.

The name is that of the first program that does the work. In `cd /srv && nice python3 backup.py`
that is "backup": `cd` only prepares for it, and `nice` and `python3` only run it.
"""

import re
from pathlib import PurePosixPath

_MAX_TEXT_SEARCHED = 2000
_MAX_NAME_LENGTH = 40

_BETWEEN_STEPS = re.compile(r"&&|\|\||[;|]")
_REDIRECTION = re.compile(r"[0-9&]?[<>]")
_BRACKETS_AND_QUOTES = re.compile(r"""[(){}"']""")
_OPTION_OR_DURATION = re.compile(r"-|[0-9]+[smh]?$")
_SCRIPT_ENDING = re.compile(r"\.(sh|bash|py|pl|rb|php|js|jar)$")

_ONLY_PREPARES = re.compile(r"cd|source|\.|\[\[?|test|export|set|sleep|umask|command|if|for")
_RUNS_ANOTHER = re.compile(
    r"(ba|da|k|z)?sh|(python|php|perl|ruby)[0-9.]*|node|java"
    r"|env|nice|ionice|nohup|flock|timeout|chronic|sudo|exec|run-parts|then|do"
)


def name_for(command: str) -> str:
    """Return a name for the entry that has this command. It need not be unique."""
    for step in _BETWEEN_STEPS.split(command[:_MAX_TEXT_SEARCHED]):
        before_redirections = _REDIRECTION.split(step)[0]
        words = _BRACKETS_AND_QUOTES.sub(" ", before_redirections).split()
        if not words or _ONLY_PREPARES.fullmatch(words[0]):
            continue
        for word in words:
            if name := _name_in(word):
                return name
    return "entry"


def _name_in(word: str) -> str:
    """Return the name of the program that a word stands for, or nothing if it is no program."""
    file_name = PurePosixPath(word).name
    is_argument = (
        _OPTION_OR_DURATION.match(word) or "=" in word or file_name.endswith((".lock", ".lockfile"))
    )
    if is_argument or _RUNS_ANOTHER.fullmatch(file_name):
        return ""
    stem = _SCRIPT_ENDING.sub("", file_name)
    return re.sub(r"[^\w.]+", "-", stem).strip("-_.")[:_MAX_NAME_LENGTH]
