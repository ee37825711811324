"""Stores the editions of definitions and settings. Each text is kept once, however many have it.

An edition's diff is against the one before it. So of those that have had their time the newest
stays, which is also the one that was in force when the kept time began.
"""

from collections.abc import Callable

from msgspec.structs import replace

from engine.model.codec import encode
from engine.model.editions import Authorship, Edition, PutInForce, StoredEdition
from engine.store.reader import NEWEST, Reader, decode_row

_PRUNED_AT_ONCE = 200

_EXPIRED = """
    SELECT id FROM editions AS old
    WHERE time < ?1 AND EXISTS (
        SELECT 1 FROM editions WHERE jobnet = old.jobnet AND id > old.id AND time < ?1)
    LIMIT ?2"""


class EditionReader(Reader):
    def _editions(self, condition: str, *values: object) -> list[StoredEdition]:
        rows = self._rows(f"SELECT id, jobnet, body FROM editions WHERE {condition}", *values)
        return [StoredEdition(key, name, decode_row(body, Edition)) for key, name, body in rows]

    def editions_after(
        self, after: int, jobnet: str, since: float, count: int
    ) -> list[StoredEdition]:
        """Oldest first: of one jobnet, or of all and of the settings."""
        rest = "id > ?1 AND time >= ?2 ORDER BY id LIMIT ?3"
        if jobnet:
            return self._editions(f"jobnet = ?4 AND {rest}", after, since, count, jobnet)
        return self._editions(rest, after, since, count)

    def edition_before(self, jobnet: str, before: int = NEWEST) -> Edition | None:
        found = self._editions("jobnet = ? AND id < ? ORDER BY id DESC LIMIT 1", jobnet, before)
        return found[0].edition if found else None

    def awaiting_git(self, count: int) -> list[StoredEdition]:
        return self._editions("awaits_git = 1 ORDER BY id LIMIT ?", count)

    def text(self, digest: str) -> str:
        return self._first(str, "SELECT body FROM texts WHERE digest = ?", digest) or ""


class EditionWriter(EditionReader):
    """Writes within the open transaction of the store whose `execute` it is given."""

    def __init__(self, store: Reader, execute: Callable[..., int]) -> None:
        super().__init__(store.connection)
        self._execute = execute

    def add(self, news: PutInForce) -> None:
        sources = news.sources
        last = self.edition_before(news.jobnet)
        before = [(file.name, file.digest) for file in last.files] if last else []
        now = [(file.name, file.digest) for file in sources.files]
        if now == before and (last is None or last.digest == news.digest):
            return
        unchanged = set(before)
        changed = [file for file in sources.files if (file.name, file.digest) not in unchanged]
        edition = Edition(news.time, news.digest, sources.files, tuple(changed))
        edition_id = (self._value("SELECT max(id) FROM editions") or 0) + 1
        row = (edition_id, news.time, news.jobnet, int(sources.is_in_git), encode(edition))
        self._execute("INSERT INTO editions VALUES (?, ?, ?, ?, ?)", *row)
        for digest, text in sources.texts.items():
            self._execute("INSERT INTO edition_texts VALUES (?, ?)", edition_id, digest)
            if not self._value("SELECT 1 FROM texts WHERE digest = ?", digest):
                self._execute("INSERT INTO texts VALUES (?, ?)", digest, encode(text))

    def attribute(self, edition_id: int, authorship: Authorship) -> None:
        for stored in self._editions("id = ?", edition_id):
            body = encode(replace(stored.edition, authorship=authorship))
            sql = "UPDATE editions SET awaits_git = 0, body = ? WHERE id = ?"
            self._execute(sql, body, edition_id)

    def prune(self, before: float) -> bool:
        """Returns whether more may go."""
        expired = self._rows(_EXPIRED, before, _PRUNED_AT_ONCE)
        for (edition_id,) in expired:
            digests = self._rows("SELECT digest FROM edition_texts WHERE edition = ?", edition_id)
            self._execute("DELETE FROM editions WHERE id = ?", edition_id)
            self._execute("DELETE FROM edition_texts WHERE edition = ?", edition_id)
            for (digest,) in digests:
                if not self._value("SELECT 1 FROM edition_texts WHERE digest = ? LIMIT 1", digest):
                    self._execute("DELETE FROM texts WHERE digest = ?", digest)
        return len(expired) == _PRUNED_AT_ONCE
