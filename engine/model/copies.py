"""Makes the copies of a `for_each` from their original, and names them.

A definition holds a fan-out's original once, under the name `ORIGINAL`. The copies share its kind,
which has the command and all other keys, and differ only in their path and their value.
"""

import re
from collections.abc import Container, Iterable, Iterator, Sequence
from itertools import islice, takewhile
from math import ceil

from msgspec.structs import replace

from engine.model.target import check_name
from engine.model.units import ORIGINAL, ForEach, Nest, Share, Unit, WrittenList

_POSITION = re.compile(r"#[0-9]+")


def for_each_of(unit: Unit) -> ForEach | None:
    """Give what makes a unit a fan-out, and None for any other unit."""
    return unit.kind.for_each if isinstance(unit.kind, Nest) else None


def can_name(value: str) -> bool:
    try:
        check_name(value)
    except ValueError:
        return False
    return True


def names_for(values: Sequence[str]) -> list[str]:
    """Name each copy by its value, or as `#3` by its position if the value cannot be a name."""
    if all(map(can_name, values)):
        return list(values)
    return [
        value if can_name(value) and not _POSITION.fullmatch(value) else f"#{position}"
        for position, value in enumerate(values, 1)
    ]


def needed_of(for_each: ForEach, count: int) -> int:
    """How many of so many copies must end well. Only `need = 0` is content with none."""
    need = for_each.need
    if need is None:
        return max(count, 1)
    if isinstance(need, Share):
        return max(ceil(round(count * need.percent / 100, 6)), 1) if need.percent else 0
    return need


def original_at(units: Sequence[Unit], position: int) -> list[Unit]:
    """Give the original, with all inside it, of the fan-out that stands at this position."""
    prefix = f"{units[position].path}/"
    following = (units[later] for later in range(position + 1, len(units)))
    return list(takewhile(lambda unit: unit.path.startswith(prefix), following))


def with_copies(units: Sequence[Unit]) -> list[Unit]:
    """Replace each original by the copies of its written list, or by none if it has no such."""
    result: list[Unit] = []
    remaining = iter(enumerate(units))
    for position, unit in remaining:
        result.append(unit)
        if for_each := for_each_of(unit):
            original = original_at(units, position)
            list(islice(remaining, len(original)))
            if isinstance(for_each.source, WrittenList):
                values = for_each.source.values
                named = zip(names_for(values), values, strict=True)
                result += copies_of(with_copies(original), unit.path, for_each.variable, named)
    return result


def copies_of(
    original: Sequence[Unit], fan_out: str, variable: str, named: Iterable[tuple[str, str]]
) -> Iterator[Unit]:
    """Give a copy for each name and value, in the fan-out with that path, and all inside each."""
    top, *inside = original
    for name, value in named:
        path = f"{fan_out}/{name}"
        yield replace(top, path=path, each={variable: value})
        for unit in inside:
            yield replace(unit, path=path + unit.path.removeprefix(top.path))


def as_defined(path: str, defined: Container[str]) -> str:
    """Turn a path in a generation into that in the definition: `load/001/sum` is `load/*/sum`."""
    so_far = ""
    for name in path.split("/"):
        prefix = f"{so_far}/" if so_far else ""
        is_copy = prefix + name not in defined and prefix + ORIGINAL in defined
        so_far = prefix + (ORIGINAL if is_copy else name)
    return so_far


def may_be_made(units: Sequence[Unit], path: str) -> bool:
    """Whether a list that is read at run time could give a generation a unit with this path."""
    defined = {unit.path: unit for unit in units}
    original = as_defined(path, defined)
    around = (for_each_of(unit) for unit in units if original.startswith(f"{unit.path}/"))
    sources = [for_each.source for for_each in around if for_each]
    return original in defined and not all(isinstance(source, WrittenList) for source in sources)
