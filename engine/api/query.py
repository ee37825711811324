"""The base of all queries, apart from them so that several modules can define some."""

from typing import Any, Generic, TypeVar, get_args

from msgspec import Struct

Answer = TypeVar("Answer")


class Query(Struct, Generic[Answer], frozen=True, omit_defaults=True, tag=True, tag_field="do"):
    """The base of all queries. The type in its brackets is that of the answer."""

    @classmethod
    def answer_type(cls) -> Any:
        return get_args(cls.__orig_bases__[0])[0]  # type: ignore[attr-defined]
