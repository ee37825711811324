"""Keeps a generation's paths right when it goes on under another machine's engine.

Each engine has its own copy of the definitions folder. A generation holds absolute paths: its
folder, what monitors have passed, and what a `for_each` has listed. They are stored as they were
found, and are translated as they are used. No other variable is, whatever its text looks like.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache

from engine.core.flow.flow import Flow
from engine.core.flow.graph import Graph
from engine.model.events import Files, LogLines, Mail, PathSpec
from engine.model.outline import kinds_in
from engine.model.relocation import levels_up, relocated, start_of
from engine.model.units import EventJob, FileList, LineList, Nest


def folder_here(flow: Flow) -> str:
    """Where the generation's relative paths start for this engine."""
    began_in = flow.generation.folder
    if _is_anothers(flow, began_in):
        return flow.world.identity.folder
    return began_in


def with_paths_here(flow: Flow, values: dict[str, str]) -> dict[str, str]:
    """The same variables, with this engine's paths in place of those that another has found."""
    if not flow.records.engine.folders:
        return values
    names = _path_variables(flow.graph.shared).keys() & values.keys()
    return values | {name: value_here(flow, name, values[name]) for name in names}


def value_here(flow: Flow, name: str, value: str) -> str:
    """`attachments` has a path on each line."""
    lines = []
    for path in value.split("\n"):
        origin, levels = _origin(flow, name, path)
        if _is_anothers(flow, origin):
            lines.append(relocated(path, origin, folder_here(flow), levels))
        else:
            lines.append(path)
    return "\n".join(lines)


def first_folder(flow: Flow) -> str:
    """One folder on which all engines agree."""
    return next(_served_folders(flow), flow.generation.folder)


def value_in_first_folder(flow: Flow, name: str, path: str) -> str:
    """A spelling of a path that does not depend on the engine that has found it."""
    origin, levels = _origin(flow, name, path)
    if not origin:
        return path
    return relocated(path, origin, first_folder(flow), levels)


def _served_folders(flow: Flow) -> Iterator[str]:
    for folders in flow.records.engine.folders.values():
        yield from folders


def _is_anothers(flow: Flow, folder: str) -> bool:
    identity = flow.world.identity
    if not identity.folder or folder == identity.folder:
        return False
    is_own = folder in flow.records.engine.folders.get(identity.engine, ())
    return not is_own and folder in _served_folders(flow)


def _origin(flow: Flow, name: str, path: str) -> tuple[str, int]:
    """The folder from which a variable's path was found, or none; and the levels up from it."""
    if not flow.records.engine.folders:
        return "", 0
    folders = (flow.world.identity.folder, flow.generation.folder, *_served_folders(flow))
    known = [folder for folder in folders if folder]
    for levels in sorted(_path_variables(flow.graph.shared).get(name, ())):
        fitting = [folder for folder in known if path.startswith(start_of(folder, levels))]
        if fitting:
            return max(fitting, key=len), levels  # one engine's may lie inside another's
    return "", 0


@lru_cache(maxsize=128)
def _path_variables(graph: Graph) -> dict[str, set[int]]:
    """The variables that hold what relative paths have led to, with the levels that those go up."""
    specs: defaultdict[str, list[PathSpec]] = defaultdict(list)
    event_jobs = kinds_in(graph.jobnet, EventJob)
    if graph.jobnet.start:
        event_jobs += graph.jobnet.start.events.values()
    for event_job in event_jobs:
        for name, field in event_job.passes.items():
            specs[name] += _paths_behind(event_job, field)
    for nest in kinds_in(graph.jobnet, Nest):
        for_each = nest.for_each
        if for_each and isinstance(for_each.source, FileList):
            specs[for_each.variable].append(for_each.source.pattern)
        elif for_each and isinstance(for_each.source, LineList):
            specs[for_each.variable] += specs[for_each.source.variable]
    return {
        name: {levels for levels in map(levels_up, paths) if levels is not None}
        for name, paths in specs.items()
    }


def _paths_behind(event_job: EventJob, field: str) -> tuple[PathSpec, ...]:
    """The keys whose paths a passed field is one of. Those on other hosts are alike for all."""
    match event_job.source, field:
        case Files(host="", path=path), "path":
            return (path,)
        case LogLines(host="", paths=paths), "path":
            return paths
        case Mail(save_to=PathSpec() as save_to), "attachments":
            return (save_to,)
        case _:
            return ()
