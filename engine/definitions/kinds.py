"""Tells from a unit's keys which kind it is of, and builds that kind.

A unit has exactly one *kind key*, such as `run` or `judge`, and each kind allows some further
keys. This file and `keys` are all that a new kind needs here. Once the model has the kind, mypy
asks for its case in `traits`; once `KindKey` has its key, for those in `_keys_of_kind` and
`build_kind`; and for those, that the key is in `keys.UnitKeys`.
"""

from collections.abc import Set
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, assert_never, assert_type, get_args

from engine.definitions.document import Location
from engine.definitions.event_jobs import WaitKey, build_event_job
from engine.definitions.jobs import build_job, merged_job_keys, template_name
from engine.definitions.keys import DefaultKeys, JobKeys, JudgeKeys, UnitKeys
from engine.definitions.settings import LoadedSettings, check_job_keys
from engine.definitions.tables import given
from engine.model.status import Status
from engine.model.units import (
    AnyOf,
    Approval,
    CodeTest,
    End,
    EventJob,
    FileTest,
    Job,
    Judgment,
    Kind,
    Nest,
    Route,
    SendEvent,
    VariableTest,
)

KindKey = Literal[
    "run", "jobs", "include", "judge", WaitKey, "any_of", "send_event", "approval", "end"
]
_KIND_KEYS: tuple[KindKey, ...] = get_args(KindKey)

_KEYS_OF_EVERY_UNIT = {
    *("description", "after", "recovers", "hold"),
    *("for_each", "max_parallel", "need"),
    *("priority", "owner", "runbook"),
    *("timeout", "deadline", "start_deadline"),
    *("days", "if_closed", "if_short"),
    *("next", "on_error", "on_code"),
}


@dataclass(slots=True)
class Draft:
    """A unit while it is being read. `wiring` fills in what depends on its siblings."""

    location: Location
    raw: dict[str, Any]  # all that is written
    keys: UnitKeys  # those of the keys that are sound
    kind: Kind | None = None  # it stays None after a mistake, which has been reported
    recovery: bool = False
    route: Route | None = None

    @property
    def has_faulty_keys(self) -> bool:
        return self.keys.keys() != self.raw.keys()


class Traits(NamedTuple):
    """Where a unit of some kind may stand."""

    can_be_copied: bool = True  # by `for_each`
    can_be_dependent: bool = True  # of a judgment
    can_be_in_any_of: bool = False
    has_exit_code: bool = False  # for `on_code` to route by


def traits(kind: Kind) -> Traits:
    match kind:
        case Job():
            return Traits(has_exit_code=True)
        case EventJob():
            return Traits(can_be_in_any_of=True)
        case Judgment() | AnyOf():
            return Traits(can_be_copied=False, can_be_dependent=False)
        case End():
            return Traits(can_be_copied=False)
        case Nest() | SendEvent() | Approval():
            return Traits()
        case _:
            assert_never(kind)


def _keys_of_kind(key: KindKey) -> Set[str]:
    """List the keys that go with a kind key, besides those of every unit."""
    match key:
        case "run":
            return JobKeys.__annotations__.keys()
        case "jobs" | "include":
            return {"defaults", "chain", "params", "pools"}
        case "judge":
            return {"then", "else"}
        case "any_of" | "send_event" | "approval" | "end":
            return set()
        case _:
            assert_type(key, WaitKey)
            return {"pass", "on_timeout", "interval"}


def build_kind(
    key: KindKey, draft: Draft, defaults: DefaultKeys, shared: LoadedSettings
) -> Kind | None:
    """Build a unit's kind, or give None after a mistake. `units` fills a nested jobnet."""
    location = draft.location
    keys = draft.keys
    match key:
        case "run":
            check_job_keys(location, keys, shared)
            return build_job(location, merged_job_keys(keys, defaults, shared))
        case "jobs" | "include":
            return Nest(keys.get("chain", False))
        case "judge":
            return _build_judgment(location, keys)
        case "any_of":
            return AnyOf(tuple(dict.fromkeys(keys["any_of"])))
        case "send_event":
            event = SendEvent(**keys["send_event"])
            if event.host:
                shared.require(location.at("send_event"), event.host, "hosts")
            return event
        case "approval":
            approval = keys["approval"]
            return Approval(approval.get("message", ""), **given(approval, "by", "not_starter"))
        case "end":
            return End(Status(keys["end"]))
        case _:
            return build_event_job(location, key, keys, shared)  # which takes only a WaitKey


def find_kind_key(draft: Draft, defaults: DefaultKeys, shared: LoadedSettings) -> KindKey | None:
    """Find the unit's one kind key, and check that its other keys go with that."""
    name = draft.location.name
    written = [key for key in draft.raw if key in _KIND_KEYS]
    if len(written) > 1:
        first, second, *_ = written
        draft.location.at(second).complain(
            f'{name} has both "{first}" and "{second}"; a unit is of one kind'
        )
        return None
    if written:
        (key,) = written
        _check_keys_go_with(key, draft)
        value_is_sound = key in draft.keys
        return key if value_is_sound else None
    if "run" in merged_job_keys(draft.keys, defaults, shared):  # from a template
        _check_keys_go_with("run", draft)
        return "run"

    if "use" in draft.keys:
        shared.require(draft.location.at("use"), draft.keys["use"], "templates")
    # The kind may be hidden by a mistake that has been reported: a misspelt key or template.
    template = template_name(draft.keys, defaults)
    lacks_template = template and template not in shared.keys.get("templates", {})
    may_be_hidden = draft.has_faulty_keys or lacks_template
    if not may_be_hidden:
        draft.location.complain(f"{name} does nothing; give it one of {', '.join(_KIND_KEYS)}")
    return None


def _check_keys_go_with(kind_key: KindKey, draft: Draft) -> None:
    own_keys = _keys_of_kind(kind_key)
    for key in sorted(draft.keys.keys() - _KEYS_OF_EVERY_UNIT - {kind_key}):
        if key in own_keys:
            continue
        message = f'{draft.location.name}: "{key}" does not go with "{kind_key}"'
        if "defaults" in own_keys and key in DefaultKeys.__annotations__:
            message += "; to give it to the jobs inside, put it in this unit's defaults"
        draft.location.at(key).complain(message)


def _build_judgment(location: Location, keys: UnitKeys) -> Judgment | None:
    test = _build_test(keys["judge"])
    if test is None:
        location.at("judge").complain(
            "judge is one test: code, file, no_file, "
            "or var with one of number, equals, differs, contains, lacks and set"
        )
        return None
    return Judgment(test, keys.get("then", ""), keys.get("else", ""))


def _build_test(keys: JudgeKeys) -> CodeTest | FileTest | VariableTest | None:
    tests: dict[Any, Any] = {how: operand for how, operand in keys.items() if how != "var"}
    if len(tests) != 1:
        return None
    how, operand = tests.popitem()
    needs_variable = how not in ("code", "file", "no_file")
    if needs_variable != ("var" in keys):
        return None
    if needs_variable:
        return VariableTest(keys["var"], how, operand)
    if how == "code":
        return CodeTest(subject="", numbers=operand)  # `wiring` finds the subject
    return FileTest(operand, present=how == "file")
