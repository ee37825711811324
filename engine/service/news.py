"""Turns what a look at the folder has found into inputs for the core.

Usually that is one input, so a deployment comes into force at one moment. Hundreds of changed
definitions would hold up every start, so those come in portions, with the settings in the first.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from msgspec.structs import replace

from engine.core.inputs import FilesRead
from engine.core.triggers.copies import order_of_arrival
from engine.model.editions import Sources
from engine.service.readings import Reading

_PORTION = 64_000  # characters of definitions
_LEAST_WEIGHT = 500  # of one jobnet, however small it is


@dataclass
class News:
    general: FilesRead  # all that concerns no single jobnet with a file
    readings: dict[str, Reading] = field(default_factory=dict)
    errors: dict[str, str] = field(default_factory=dict)  # of some of those
    sources: dict[str, Sources] = field(default_factory=dict)

    def leave_out(self, names: Iterable[str]) -> None:
        for name in names:
            self.readings.pop(name, None)

    def inputs(self, defined: set[str]) -> Iterator[FilesRead]:
        """`defined` has the jobnets that have had a definition already."""
        general = self.general
        for names in self._portions(defined):
            yield self._input(general, names)
            general = FilesRead(secret_names=general.secret_names, follows_first=not defined)

    def _portions(self, defined: set[str]) -> Iterator[list[str]]:
        """New jobnets come last, since each is compared with those before it."""
        new = sorted(self.readings.keys() - defined, key=order_of_arrival)
        portion: list[str] = []
        weight = 0
        for name in [*sorted(self.readings.keys() & defined), *new]:
            if weight >= _PORTION:
                yield portion
                portion = []
                weight = 0
            portion.append(name)
            weight += max(_LEAST_WEIGHT, len(self.readings[name].definition))
        yield portion

    def _input(self, general: FilesRead, names: list[str]) -> FilesRead:
        good = [name for name in names if name not in self.errors]
        sources = {name: self.sources[name] for name in good if name in self.sources}
        return replace(
            general,
            jobnets={name: self.readings[name].jobnet() for name in good},
            digests={name: self.readings[name].digest for name in good},
            groups={name: self.readings[name].group for name in names},
            errors={name: self.errors[name] for name in names if name in self.errors},
            sources=general.sources | sources,
        )
