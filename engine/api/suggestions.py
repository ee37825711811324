"""Makes each command that jobnet suggests reach the estate that the user is looking at.

Advice, reasons and refusals are written with a plain `jobnet`, since the rules that make them do
not know how a user has reached the engine. Pasted by someone who works with `--profile staging`,
such a line would act on production. So on its way to the user, each gets `Folders.command` in place
of that word. The client does this to all answers and errors, and the engine to its notices and log.

A suggestion is either the command of an `Advice`, or stands in backticks within a sentence. Users'
own text, such as a note, a log or a job's command, is left as it is, whatever it holds.
"""

import re
from collections.abc import Callable
from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from engine.api.folders import PROGRAM, Folders
from engine.api.views import Advice
from engine.model.codec import encode
from engine.model.errors import JobnetError

T = TypeVar("T")

# Not one that names its estate already. Nor `jobnet run`, whose folder is that of its file.
_IN_A_SENTENCE = re.compile(r"(?<=`)jobnet(?=`| (?!-C |--state |--profile |run`))")
# The fields of views and results that hold the engine's own sentences.
_SENTENCES = frozenset(
    {"reason", "hold", "remark", "change", "message", "warning", "error", "faults"}
)


def addressed(sentence: str, folders: Folders) -> str:
    """Return the sentence with each command that it suggests made to mean these folders."""
    return _IN_A_SENTENCE.sub(lambda _: folders.command, sentence)


def addressed_answer(get_answer: Callable[[], T], folders: Folders) -> T:
    """Get an answer, and address all suggestions in it, or in the error that comes instead."""
    if folders.command == PROGRAM:
        return get_answer()
    try:
        answer = get_answer()
    except JobnetError as error:
        error.args = (addressed(str(error), folders),)
        raise
    result: T = _addressed_value(answer, folders, is_sentence=False)
    return result


def _addressed_value(value: Any, folders: Folders, is_sentence: bool) -> Any:
    match value:
        case str() if is_sentence:
            return addressed(value, folders)
        case Advice(command, effect):
            return Advice(folders.command + command.removeprefix(PROGRAM), effect)
        case list() if _may_hold_suggestion(value):
            return [_addressed_value(item, folders, is_sentence) for item in value]
        case Struct() if _may_hold_suggestion(value):
            fields = {
                name: _addressed_value(getattr(value, name), folders, name in _SENTENCES)
                for name in value.__struct_fields__
            }
            return replace(value, **fields)
        case _:
            return value


def _may_hold_suggestion(value: Any) -> bool:
    """To encode a view is many times quicker than to walk it, and few views hold any."""
    text = encode(value)
    return f"`{PROGRAM}" in text or f'["{PROGRAM} ' in text
