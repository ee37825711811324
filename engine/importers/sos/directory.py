"""Gives each jobnet a name and a group.

JobScheduler's names are unique only in their folder, and jobnet's are unique across all groups. So
namesakes get their folder's name in front, or its whole path if that is not enough.
"""

import posixpath
import re
from collections import Counter, defaultdict

from engine.importers.names import Names
from engine.importers.sos.live_folder import Object

# What the settings' `groups` would not take as it is, and what would pass for a jobnet's file.
_NOT_IN_A_GROUP = re.compile(r"[*?\[\]$\\~]|\.(?=toml\s*$)", re.IGNORECASE)


class Directory:
    def __init__(self, roots: list[Object]) -> None:
        """`roots` are the chains and standalone jobs."""
        self._file_names = Names(for_files=True)
        self._groups = {"": ""}
        self._names_in_group: defaultdict[str, Names] = defaultdict(lambda: Names(for_files=True))
        self._names: dict[Object, str] = {}
        namesakes = Counter(root.name for root in roots)
        namesakes_with_folder = Counter(map(_with_folder, roots))
        for root in sorted(roots, key=lambda root: namesakes[root.name] > 1):
            wanted = root.name
            if namesakes[root.name] > 1:
                wanted = _with_folder(root)
                if namesakes_with_folder[wanted] > 1:
                    wanted = root.path.replace("/", ".")
            self._names[root] = self.claim(wanted)

    def name_of(self, root: Object) -> str:
        return self._names[root]

    def claim(self, wanted: str) -> str:
        return self._file_names.claim(wanted)

    def group_of(self, folder: str) -> str:
        if folder not in self._groups:
            parent, name = posixpath.split(folder)
            name = self._names_in_group[parent].claim(_NOT_IN_A_GROUP.sub("_", name))
            self._groups[folder] = posixpath.join(self.group_of(parent), name)
        return self._groups[folder]


def _with_folder(root: Object) -> str:
    return ".".join(root.path.split("/")[-2:])
