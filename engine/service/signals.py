"""An event that can be given again and again."""

import trio


class Signal:
    """Wakes all who wait, each time it is given."""

    def __init__(self) -> None:
        self._event = trio.Event()

    def give(self) -> None:
        self._event.set()
        self._event = trio.Event()

    async def wait(self) -> None:
        await self._event.wait()
