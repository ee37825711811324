"""Notes which files a definition or the settings were read from, for the record of changes."""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path

from engine.definitions.document import read_bytes
from engine.definitions.settings import LoadedSettings, settings_files
from engine.model.addresses import has_hidden_password
from engine.model.codec import digest
from engine.model.editions import SourceFile, Sources
from engine.model.errors import BadDefinition
from engine.service.git import work_tree_of
from engine.service.server import user_name


class SourceNotes:
    """Serves one look at the folder, and asks the system about each owner only once."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._is_in_git = work_tree_of(folder) is not None
        self._user_name = cache(user_name)

    def of_texts(self, texts: dict[Path, str]) -> Sources:
        files = []
        by_digest = {}
        for path, text in texts.items():
            name = os.path.relpath(path, self._folder)
            file = SourceFile(name, digest(text), self._owner(path), has_hidden_password(text))
            files.append(file)
            by_digest[file.digest] = text
        return Sources(tuple(files), by_digest, self._is_in_git)

    def of_settings(self, shared: LoadedSettings) -> Sources:
        """Their holiday lists count too. Those may be in any encoding, and are only shown."""
        written = shared.text
        own = settings_files(self._folder, written.profile)
        both = zip(own, (written.base, written.overlay), strict=False)
        texts = {path: text for path, text in both if text}
        for path in shared.files[len(own) :]:
            with suppress(BadDefinition):
                texts[path] = read_bytes(path).decode("utf-8-sig", "surrogateescape")
        return self.of_texts(texts)

    def _owner(self, path: Path) -> str:
        try:
            return self._user_name(path.stat().st_uid)
        except OSError:  # it has just gone, which the next look will find
            return ""
