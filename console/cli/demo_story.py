"""What happens in the demo's first minute. It is all done by commands, as an operator would."""

import threading
from contextlib import closing, suppress

from engine.api.client import Client
from engine.api.folders import Folders
from engine.api.queries import GetGeneration
from engine.model import commands as c
from engine.model.errors import JobnetError

_QUICK = ("stock_check", "judgments", "file_judgment", "restart_at_step", "set_monthly", "chain_nested")


def begin(folders: Folders) -> None:
    """Parallel work with a failure that `R` mends, a hold, and a first run of payments for its durations."""
    with closing(Client(folders)) as client:
        client.tell(c.Start("nightly", {"FLAKY": "yes", "PACE": "2"}))
        client.tell(c.Hold(target="nightly@1/reports"), note="the regional figures are being corrected")
        client.tell(c.Start("payments"))
        for name in _QUICK:
            client.tell(c.Start(name))


def go_on(folders: Folders, over: threading.Event) -> None:
    """The operator may have got there first, and then a step is refused and left out."""
    with closing(Client(folders)) as client:

        def tell(command: c.Command, note: str = "") -> None:
            with suppress(JobnetError):
                client.tell(command, note)

        with suppress(JobnetError):
            while not client.ask(GetGeneration("payments@1")).has_ended:
                if over.wait(0.5):
                    return
                if any(unit.to_approve for unit in client.ask(GetGeneration("payments@1")).units):
                    tell(c.Approve(target="payments@1"))
        tell(c.Start("payments"))
        tell(c.Delay(target="payments@2/transfer", seconds=600), "the bank is offline")
