"""Turns a unit with `for_each` into a fan-out: a jobnet around the original of its copies."""

from collections import Counter

from msgspec.structs import replace

from engine.definitions.document import Location
from engine.definitions.keys import ListKeys
from engine.definitions.kinds import Draft, traits
from engine.definitions.tables import given
from engine.model.units import ORIGINAL, FileList, ForEach, Job, LineList, Nest, Unit, WrittenList
from engine.model.variables import UnusableValue, check_variable, names_in

_KEYS_OF_A_FAN_OUT = ("max_parallel", "need")


def check_keys_without_list(draft: Draft) -> None:
    if "for_each" in draft.raw:  # if it is written, its mistake has been reported
        return
    for key in given(draft.keys, *_KEYS_OF_A_FAN_OUT):
        draft.location.at(key).complain(f'{draft.location.name}: "{key}" needs "for_each"')


def build_fan_out(draft: Draft, subtree: list[Unit]) -> list[Unit]:
    """Give the fan-out, followed by the unit as its original, and by all inside that."""
    location = draft.location.at("for_each")
    lists = draft.keys["for_each"]
    top = subtree[0]
    if len(lists) != 1 or not traits(top.kind).can_be_copied:
        location.complain(
            'for_each takes one variable, as in { STORE = ["001", "002"] }, '
            "and goes on no judgment, any_of or end"
        )
        return subtree
    ((variable, written),) = lists.items()
    source = _build_source(draft, variable, written)
    if source is None:
        return subtree
    for unit in subtree:
        if _overrides(unit, variable):
            location.complain(
                f"the env of {unit.path} sets {variable}, so all copies would do the same"
            )
    for_each = ForEach(variable, source, **given(draft.keys, *_KEYS_OF_A_FAN_OUT))
    prefix = f"{top.path}/{ORIGINAL}"
    original = [replace(unit, path=prefix + unit.path.removeprefix(top.path)) for unit in subtree]
    return [Unit(top.path, Nest(for_each=for_each)), *original]


def _build_source(
    draft: Draft, variable: str, keys: ListKeys
) -> WrittenList | LineList | FileList | None:
    location = draft.location.at("for_each")
    if len(keys) != 1:
        location.complain(
            f"for_each.{variable} is one list: its values, "
            '{ lines = "NAME" } or { files = "in/*.csv" }'
        )
        return None
    if "lines" in keys:
        return LineList(keys["lines"])
    if "files" in keys:
        return FileList(keys["files"])
    values = keys["values"]
    _check_values(location, variable, values)
    need = draft.keys.get("need")
    if isinstance(need, int) and need > len(values):
        draft.location.at("need").complain(f"need is {need}, and the list has only {len(values)}")
    return WrittenList(values)


def _check_values(location: Location, variable: str, values: tuple[str, ...]) -> None:
    for value, times in Counter(values).items():
        if times > 1:
            location.complain(f'for_each lists a value twice, "{value[:40]}", and each is a copy')
            return
    if any("${" in value for value in values):
        location.complain(
            "a written list takes no ${NAME}; "
            f'to read one at run time, write for_each = {{ {variable} = {{ lines = "NAME" }} }}'
        )
    try:
        check_variable(variable, max(values, key=len))
    except UnusableValue as error:
        location.complain(str(error))


def _overrides(unit: Unit, variable: str) -> bool:
    """Tell whether a job's `env` sets the variable to something that does not come from it."""
    if not isinstance(unit.kind, Job) or variable not in unit.kind.env:
        return False
    return variable not in names_in(unit.kind.env[variable])
