"""The few facts that the engine's other parts may read from the live scheduler.

They get this in place of the scheduler, so that none of them can change it but by an input.
"""

from collections.abc import Iterator

from engine.core.commands.jobnets import check_rename
from engine.core.triggers.occupancy import Occupancy, Unreachable
from engine.core.triggers.registry import Registry
from engine.model.effects import AttemptKey
from engine.model.events import PathSpec
from engine.model.jobnet import Receiver, Settings
from engine.model.limits import MIN_GENERATIONS_KEPT
from engine.model.outline import Outline, secret_files
from engine.model.profiles import SettingsText
from engine.model.state import Generation
from engine.model.unit_state import Process, UnitId


class Lookup:
    def __init__(self, registry: Registry, occupancy: Occupancy) -> None:
        self._registry = registry
        self._occupancy = occupancy

    @property
    def settings(self) -> Settings:
        return self._registry.world.settings

    @property
    def last_good_settings(self) -> SettingsText | None:
        return self._registry.engine.last_good_settings

    @property
    def environ(self) -> dict[str, str]:
        """The engine's environment, less its secrets."""
        return self._registry.world.environ

    @property
    def constants(self) -> dict[str, str]:
        return self._registry.world.constants

    @property
    def frozen_by(self) -> str:
        return self._registry.engine.frozen

    @property
    def unreachable_hosts(self) -> dict[str, Unreachable]:
        return self._occupancy.unreachable

    def names(self) -> list[str]:
        """Of all jobnets that are known, also of those whose files have gone."""
        return list(self._registry.jobnets)

    def groups_with_files(self) -> dict[str, str]:
        """The group of each jobnet whose file is not missing."""
        jobnets = self._registry.jobnets
        return {name: state.group for name, state in jobnets.items() if not state.missing}

    def digests(self) -> dict[str, str]:
        """Of each jobnet's last good definition."""
        jobnets = self._registry.jobnets
        return {name: state.definition for name, state in jobnets.items() if state.definition}

    def digests_without_errors(self) -> dict[str, str]:
        """The same, of those whose files were there and right when they were last read."""
        states = self._registry.jobnets.values()
        return {
            state.name: state.definition for state in states if not (state.error or state.missing)
        }

    def names_with_history(self) -> list[str]:
        """Those that may have something to prune."""
        jobnets = self._registry.jobnets
        return [name for name in jobnets if jobnets[name].numbers > MIN_GENERATIONS_KEPT]

    def in_force(self, name: str) -> Outline | None:
        return self._registry.in_force(name)

    def has_mistakes(self, name: str) -> bool:
        return bool(self._registry.jobnets[name].error)

    @property
    def has_mistakes_in_settings(self) -> bool:
        return bool(self._registry.engine.settings_error)

    @property
    def awaits_reload(self) -> bool:
        return self._registry.engine.awaits_reload

    def receivers_for(self, name: str) -> tuple[Receiver, ...]:
        """Those of the settings, and the jobnet's own."""
        return (*self.settings.notify, *self._registry.audience(name).receivers)

    def has_deadlines_running(self) -> bool:
        flows = self._registry.flows.values()
        return any(flow.graph.with_deadline and flow.generation.due for flow in flows)

    def generation(self, generation_id: int) -> Generation | None:
        return self._registry.generation(generation_id)

    def path(self, generation: Generation, unit: UnitId) -> str:
        graph = self._registry.graph(generation.definition)
        if unit >= len(graph.units):  # a copy that was made at run time
            graph = self._registry.flow_of(generation).graph
        return graph.units[unit].path

    def process(self, key: AttemptKey) -> Process | None:
        """Of that unit's attempt that may be alive."""
        flow = self._registry.flows.get(key.generation)
        return flow.states[key.unit].attempts.process if flow else None

    def live_tokens(self) -> Iterator[str]:
        """Of every attempt that may be alive, also in a generation that is set aside."""
        for flow in self._registry.flows.values():
            processes = (state.attempts.process for state in flow.states.values())
            yield from (process.token for process in processes if process)

    def secret_files(self) -> Iterator[PathSpec]:
        """All that a definition in force, or that of an active generation, names."""
        registry = self._registry
        for graph in {flow.graph.shared for flow in registry.flows.values()}:
            yield from secret_files(graph.jobnet)
        for name in registry.jobnets:
            if outline := registry.in_force(name):
                yield from outline.secret_files

    @property
    def next_id(self) -> int:
        return self._registry.engine.next_id

    def check_rename(self, old: str, new: str) -> None:
        """Raises what the command would, before its file is touched."""
        check_rename(self._registry, old, new)
