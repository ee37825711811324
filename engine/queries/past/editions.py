"""Lists what has been put in force, with the texts from which a client makes the diffs.

Secrets are masked as the texts go out, and not as they are stored. So a password that once stood in
a file is hidden in the old editions too, from the moment when it is moved into a secret.
"""

import os
import re
from contextlib import suppress
from functools import cache
from pathlib import Path

from engine.api.past_queries import GetChanges
from engine.api.past_views import ChangePage, ChangeRow, FileChange
from engine.core.triggers.registry import Registry
from engine.executors.agent.masking import secret_parts
from engine.executors.secrets import read_secret_file
from engine.model.editions import SETTINGS, Edition, SourceFile, StoredEdition
from engine.model.profiles import SETTINGS_FILE
from engine.model.variables import UnusableValue, expand
from engine.queries.past import paging
from engine.queries.snapshot import Snapshot
from engine.store.editions import EditionReader

_MOST_ROWS = 200
# One that begins with a $ is a variable. As for `urlsplit`, a login ends at the last @.
_PASSWORDS_IN_URLS = (
    re.compile(r"(://[^\s/:\"']*:)(?!\$)[^\s/\"']+(?=@)"),
    re.compile(r"([?&]password=)(?!\$)[^\s&\"']+", re.IGNORECASE),
)
_NO_FILE = SourceFile("", "", "")


def changes(snapshot: Snapshot, folder: Path, query: GetChanges) -> ChangePage:
    registry = snapshot.registry
    reader = EditionReader(snapshot.reader.connection)
    if query.jobnet in (SETTINGS, SETTINGS_FILE):
        only = SETTINGS
        names = {SETTINGS}
    else:
        only = query.jobnet
        names = {*snapshot.chosen(query.jobnet, query.group), SETTINGS}
    since = paging.past_time(registry, query.since) or 0.0
    found = reader.editions_after(query.cursor or 0, only, since, _MOST_ROWS)

    masked_texts = _MaskedTexts(reader, registry, folder)
    page = ChangePage(timezone=registry.world.settings.timezone)
    turn = paging.Turn()
    for stored in found:
        if stored.jobnet in names:
            page.rows.append(_row(reader, stored, masked_texts))
        page.cursor = stored.id
        if turn.is_over:
            break
    return page


def _row(reader: EditionReader, stored: StoredEdition, texts: "_MaskedTexts") -> ChangeRow:
    edition = stored.edition
    before = reader.edition_before(stored.jobnet, stored.id)
    files = [
        FileChange(
            old_name=old.name,
            old_text=texts.of(old, stored.jobnet),
            new_name=new.name,
            new_text=texts.of(new, stored.jobnet),
        )
        for old, new in _differing(stored, before)
    ]
    owners = [file.owner for file in edition.changed or edition.files]
    return ChangeRow(
        time=edition.time,
        jobnet="" if stored.jobnet == SETTINGS else stored.jobnet,
        digest=edition.digest,
        owner=next(iter(owners), ""),
        authorship=edition.authorship,
        files=files,
    )


def _differing(
    stored: StoredEdition, before: Edition | None
) -> list[tuple[SourceFile, SourceFile]]:
    """Pair each file with what it was. A jobnet's own file is the same one under any name."""
    old_files = list(before.files if before else ())
    new_files = list(stored.edition.files)
    pairs = []
    if before and stored.jobnet != SETTINGS:
        pairs.append((old_files.pop(0), new_files.pop(0)))
    by_name = {file.name: file for file in old_files}
    pairs += [(by_name.pop(file.name, _NO_FILE), file) for file in new_files]
    pairs += [(file, _NO_FILE) for file in by_name.values()]
    return [(old, new) for old, new in pairs if (old.name, old.digest) != (new.name, new.digest)]


class _MaskedTexts:
    """Serves one page. A jobnet's text is searched for its own secrets, the settings' for all."""

    def __init__(self, reader: EditionReader, registry: Registry, folder: Path) -> None:
        self._reader = reader
        self._registry = registry
        self._folder = folder
        self._secrets_of = cache(self._gather_secrets)
        self._read = cache(_read_secret)

    def of(self, file: SourceFile, jobnet: str) -> str:
        text = self._reader.text(file.digest)
        for part in self._secrets_of(jobnet):
            text = text.replace(part, "***")
        for pattern in _PASSWORDS_IN_URLS:
            text = pattern.sub(r"\1***", text)
        return text

    def _gather_secrets(self, jobnet: str) -> list[str]:
        registry = self._registry
        variables = {receiver.url_env for receiver in registry.world.settings.notify}
        paths: set[str] = set()
        for name in registry.jobnets if jobnet == SETTINGS else [jobnet]:
            if name in registry.jobnets and registry.jobnets[name].definition:
                variables |= registry.outline(name).secret_names
                paths |= self._secret_files(name)
        values = [os.environ.get(variable, "") for variable in variables]
        return secret_parts([*values, *map(self._read, paths)])

    def _secret_files(self, name: str) -> set[str]:
        """Those whose paths can be told without a generation."""
        outline = self._registry.outline(name)
        variables = {**os.environ, **outline.params, "JOBNET_DIR": str(self._folder)}
        paths = set()
        for file in outline.secret_files:
            with suppress(UnusableValue):
                path = expand(os.path.expanduser(file.text), variables)
                paths.add(os.path.join(self._folder, file.folder, path))
        return paths


def _read_secret(path: str) -> str:
    try:
        return read_secret_file("SECRET", path, account=None)
    except UnusableValue:
        return ""
