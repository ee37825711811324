"""Keeps a machine's files from going live while they differ from the definitions in force.

Those came from another engine's folder. This one may be older or newer, and nobody expects a
take-over to change what runs. So the files are only compared: by a standby for as long as it is
one, and by an engine that has taken over until they are equal, or an operator says `jobnet reload`.
"""

from collections.abc import Awaitable, Callable

import trio
from msgspec.structs import replace

from engine.core.changes import Changes
from engine.model.errors import Refusal
from engine.model.profiles import SETTINGS_FILE
from engine.monitors.file_notify import FileNotifier
from engine.service.base_loop import BaseLoop
from engine.service.catalog import Catalog
from engine.service.folder_reader import Findings
from engine.service.supervisor import Supervisor

_NAMES_SHOWN = 5
_BETWEEN_COMPARISONS = 1.0


class GuardedCatalog(Catalog):
    """With `may_go_live` the engine is active, and this becomes an ordinary catalog in the end."""

    def __init__(
        self,
        loop: BaseLoop,
        supervisor: Supervisor,
        notifier: FileNotifier,
        may_look: Callable[[], Awaitable[bool]],
        may_go_live: bool,
    ) -> None:
        super().__init__(loop, supervisor, notifier, may_look)
        self._may_go_live = may_go_live
        self._is_guarded = True
        self._differing: list[str] | None = None  # until the first look
        self._is_comparison_due = trio.Event()
        if not may_go_live:
            loop.listeners.committed.append(self._committed)
            loop.listeners.reloaded.append(lambda: self._is_comparison_due.set())

    @property
    def is_automatic(self) -> bool:
        return self._is_guarded or super().is_automatic

    async def run(self) -> None:
        if self._is_guarded:
            await super().read_at_start()
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._keep_comparing)
            await super().run()

    def _committed(self, changes: Changes) -> None:
        if changes.jobnets or changes.engine:
            self._is_comparison_due.set()

    async def _keep_comparing(self) -> None:
        """What is in force changes under a standby, and its next look may be minutes away."""
        while True:
            await self._is_comparison_due.wait()
            self._is_comparison_due = trio.Event()
            async with self._turn:
                if self._differing is not None and not self._is_unsettled:
                    self._compare()
            await trio.sleep(_BETWEEN_COMPARISONS)

    async def read_at_start(self) -> None:
        """No start waits for files that are only to be compared."""
        self._is_guarded = not self._may_go_live or self._loop.lookup.awaits_reload
        if not self._is_guarded:
            await super().read_at_start()

    async def read_all(self) -> None:
        async with self._turn:
            self._lift_guard()
        await super().read_all()

    def differs(self, name: str) -> bool:
        reading = self._reader.readings.get(name)
        in_force = self._loop.lookup.digests().get(name)
        return self._is_guarded and reading is not None and reading.digest != in_force

    def check_runnable(self, name: str) -> None:
        super().check_runnable(name)
        if self.differs(name):
            raise Refusal(self._complaint(name))

    def is_pending(self, name: str) -> bool:
        differs = self._is_guarded and name in (self._differing or ())
        return differs or super().is_pending(name)

    def _lift_guard(self) -> None:
        if self._is_guarded:
            self._is_guarded = False
            self._supervisor.report("files", "")
            self._reader.forget_all()  # so that the next look puts all in force

    async def _refresh(self, at_once: str = "", **how: bool) -> None:
        was_guarded = self._is_guarded
        await super()._refresh(at_once, **how)
        if was_guarded and not self._is_guarded:
            await super()._refresh(all_at_once=True, spares_open_files=True)

    async def _put_in_force(self, findings: Findings) -> None:
        if not self._is_guarded:
            await super()._put_in_force(findings)
            return
        if findings.has_news:  # for the mistakes that only other jobnets show
            await self._check(findings, self._loop.lookup.digests())
        self._reader.sources.clear()
        if not findings.is_unsettled and not findings.unreadable:
            self._compare()

    def _compare(self) -> None:
        differing = self._differing = self._differences()
        if not differing and self._may_go_live:
            self._lift_guard()
            return
        trouble = ""
        if differing:
            more = len(differing) - _NAMES_SHOWN
            names = ", ".join(differing[:_NAMES_SHOWN]) + (f" and {more} more" if more > 0 else "")
            trouble = self._complaint(names)
        self._supervisor.report("files", trouble)

    def _complaint(self, names: str) -> str:
        remedy = "`jobnet reload` puts them in force" if self._may_go_live else "copy those here"
        return (
            f"the files on {self._loop.sharing.name} differ from the definitions in force "
            f"({names}); {remedy}"
        )

    def _differences(self) -> list[str]:
        """A file with a mistake is no difference if the one in force has a mistake too."""
        lookup = self._loop.lookup
        here = self._reader.readings
        digests = lookup.digests()
        differing = sorted(here.keys() ^ lookup.groups_with_files().keys())
        for name in sorted(here.keys() - differing):
            are_both_wrong = name in self._mistakes and lookup.has_mistakes(name)
            if here[name].digest != digests.get(name, "") and not are_both_wrong:
                differing.append(name)
        return differing if self._has_same_settings() else [SETTINGS_FILE, *differing]

    def _has_same_settings(self) -> bool:
        lookup = self._loop.lookup
        shared = self._reader.shared
        if shared is None or self._reader.settings_mistakes:
            return lookup.has_mistakes_in_settings
        return replace(shared.settings, host_name=lookup.settings.host_name) == lookup.settings
