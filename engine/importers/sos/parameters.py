"""Converts parameters, which a shell job sees as SCHEDULER_PARAM_ and the name in capitals.

A node's value beats the order's, which beats the job's. So a node's go into `env`, and an order's
into `params`. A job's own must yield to the order, and yet not reach the other jobs. Where all jobs
of a jobnet agree on a value, that is the parameter's default. Otherwise the default is empty, and
the job's `pre` fills its own value in.
"""

import re
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from engine.importers.conversion import Concern, Table, shorten
from engine.importers.sos.elements import Element
from engine.importers.sos.live_folder import LiveFolder
from engine.model.variables import UnusableValue, check_variable, literal

PREFIX = "SCHEDULER_PARAM_"

Values = dict[str, str]
"""Parameters, by the names of their variables."""

_REFERENCE = re.compile(r"\$(?:\{(?P<braced>[A-Za-z_]\w*)\}|(?P<bare>[A-Za-z_]\w*))", re.ASCII)
_ESCAPE_OR_REFERENCE = re.compile(rf"\\\$|{_REFERENCE.pattern}", re.ASCII)
_PARAMETER_REFERENCE = re.compile(r"\$\{([A-Za-z_]\w*)\}", re.ASCII)


def read_parameters(live: LiveFolder, owner: Element, *, of_node: bool = False) -> Values:
    """Read the `params` of a job, an order or a node."""
    values = {}
    for params in owner.children("params"):
        for param in live.with_includes(params, "param"):
            name = PREFIX + param.required("name").strip().upper()
            value = param.text("value")
            param.allow_only("note")
            try:
                check_variable(name, value)
            except UnusableValue as error:
                raise param.refusal(str(error)) from None
            values[name] = value
            if not of_node:
                _note_reference(param, value)
    return values


def _note_reference(param: Element, value: str) -> None:
    if found := _REFERENCE.search(value):
        param.note(
            f"{shorten(found[0])} in {param.quote('name')} is plain text here; if JobScheduler "
            "put a variable's value in its place, write that value",
            Concern.MEND,
        )


def as_template(text: str) -> str:
    """Convert a text in which JobScheduler replaces $NAME and ${NAME} from the environment.

    A backslash makes the $ after it plain.
    """
    parts = []
    plain = ""
    position = 0
    for found in _ESCAPE_OR_REFERENCE.finditer(text):
        plain += text[position : found.start()]
        position = found.end()
        if name := found["braced"] or found["bare"]:
            parts += [literal(plain), "${" + name + "}"]
            plain = ""
        else:
            plain += "$"
    return "".join([*parts, literal(plain + text[position:])])


class NodeValues(NamedTuple):
    """A node's parameters: the plain ones as `env`, and the others as lines of `pre`."""

    env: dict[str, str]
    exports: list[str]
    names_read: set[str]


def sort_node_values(values: Values) -> NodeValues:
    """A node's value may hold ${name}, which stands for another parameter."""
    env = {}
    exports = []
    names_read: set[str] = set()
    for name, value in values.items():
        if others := _PARAMETER_REFERENCE.findall(value):
            names_read.update(PREFIX + other.upper() for other in others)
            exports.append(_export_of_node_value(name, value))
        else:
            env[name] = literal(value)
    return NodeValues(env, exports, names_read - env.keys())


def _export_of_node_value(name: str, value: str) -> str:
    """Return shell text that puts such a value together, or fails for an empty part of it."""
    words = []
    for position, part in enumerate(_PARAMETER_REFERENCE.split(value)):
        if position % 2:
            words.append('"${' + PREFIX + part.upper() + ':?}"')
        elif part:
            words.append(shlex.quote(part))
    return f"export {name}={''.join(words)}"


@dataclass
class JobUse:
    """One job in one jobnet, whose `pre` can be written only when all the others are known."""

    table: Table
    script: Element
    own_values: Values
    names_read: set[str]
    names_required: set[str]  # those of them without which it must not run
    names_optional: set[str]  # others that a start may give it
    names_returned: set[str]
    pre: list[str]


class Declarations:
    """Collects the jobs of one root jobnet, and works out its `[params]`."""

    def __init__(self) -> None:
        self.jobs: list[JobUse] = []

    def differing_names(self) -> set[str]:
        """Return the parameters for which some job has a value that another does not have."""
        return self._names_of_jobs() - self._agreed_values().keys()

    def declare(self, defaults: Values, names_of_starts: Iterable[str], common_pre: str) -> Values:
        """Return `[params]`, and give each job that needs one its `pre`.

        `defaults` beat the jobs' values. A job's own `pre` replaces `common_pre`, so repeats it.
        """
        agreed = self._agreed_values() | defaults
        names_set = {*names_of_starts, *self._names_of_jobs(), *defaults}
        names_read: set[str] = set()
        names_returned = {name for job in self.jobs for name in job.names_returned}
        for job in self.jobs:
            names_read |= job.names_read | job.names_optional
            unset = job.names_read - names_set - names_returned
            lines = [*_exports_of_own_values(job, agreed), *_guards(job, unset), *job.pre]
            if lines:
                job.table["pre"] = "\n".join([*common_pre.splitlines(), *lines])
        return {name: agreed.get(name, "") for name in sorted(names_set | names_read)}

    def _names_of_jobs(self) -> set[str]:
        return {name for job in self.jobs for name in job.own_values}

    def _agreed_values(self) -> Values:
        if not self.jobs:
            return {}
        first, *others = self.jobs
        agreed = set(first.own_values.items())
        for job in others:
            agreed &= job.own_values.items()
        return dict(agreed)


def _exports_of_own_values(job: JobUse, agreed: Values) -> Iterator[str]:
    for name, value in job.own_values.items():
        if value and name not in agreed:
            yield f'[ -n "${name}" ] || export {name}={shlex.quote(value)}'


def _guards(job: JobUse, unset: set[str]) -> Iterator[str]:
    """A parameter that nothing sets may be optional. But `rm -r $FOLDER/logs` must not run so."""
    for name in sorted(unset):
        outcome = "it is empty"
        if name in job.names_required:
            outcome = "the job fails"
            yield guard(name)
        job.script.note(
            f"nothing in the live folder sets {shorten(name)}, so {outcome} unless a start gives "
            "it; if scheduler.xml had it, write its value under [params]",
            Concern.MEND,
        )


def guard(name: str) -> str:
    """Return a line of `pre` that fails the job while a variable is empty."""
    return f': "${{{name}:?has no value}}"'
