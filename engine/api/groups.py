"""Says which jobnets `--group` means: those of that subfolder, and of the folders inside it."""

from collections.abc import Mapping
from pathlib import PurePosixPath

from engine.model.errors import Misuse, did_you_mean


def members(group: str, groups_by_jobnet: Mapping[str, str]) -> list[str]:
    """Return the names of a group's jobnets, sorted. Raises `Misuse` if it has none."""
    wanted = PurePosixPath(group)
    found = [name for name, own in groups_by_jobnet.items() if wanted in _and_those_around(own)]
    if found:
        return sorted(found)
    known = {str(level) for own in groups_by_jobnet.values() for level in _and_those_around(own)}
    hint = did_you_mean(group, known)
    if not known:
        hint = "; no jobnet is in one (see groups in the settings)"
    raise Misuse(f'there is no group "{group}"{hint}')


def _and_those_around(group: str) -> list[PurePosixPath]:
    folder = PurePosixPath(group)
    return [level for level in (folder, *folder.parents) if level.name]
