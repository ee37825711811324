"""What happens in the demo's first minute. It is all done by commands, as an operator would."""

import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from typing import NamedTuple

from engine.api.client import Client
from engine.api.folders import Folders
from engine.api.queries import GetGeneration
from engine.api.views import GenerationView
from engine.model import commands as c
from engine.model.errors import JobnetError
from engine.model.status import Status

_QUICK = (
    "stock_check",
    "judgments",
    "file_judgment",
    "restart_at_step",
    "set_monthly",
    "chain_nested",
)
_THE_END = "S starts any sample. ? lists the keys. q quits, and leaves nothing behind."

Look = Callable[[str], GenerationView]


class Scene(NamedTuple):
    caption: str  # fits 80 columns
    is_over: Callable[[Look], bool]
    patience: (
        float  # the story then goes on without the operator, and comes back to this at its end
    )
    commands: tuple[c.Command, ...] = ()
    least: float = 0.0  # time to read a caption that asks for nothing


def _is_loading(view: GenerationView) -> bool:
    return view.status is Status.RUNNING and not view.problem and not view.stamp


_SCENES = (
    Scene(
        "nightly loads its tables in parallel. j and k move; 2 draws the flow.",
        lambda look: not _is_loading(look("nightly@1")),
        12,
    ),
    Scene(
        "nightly's stock has failed. n goes to it; R and then y rerun it.",
        lambda look: not look("nightly@1").problem,
        14,
    ),
    Scene(
        "Files are arriving, and csv_inbox runs once for each. g goes up to it.",
        lambda look: look("feed_events@1").has_ended,
        12,
        (c.Start("feed_events"),),
        least=8,
    ),
    Scene(
        "nightly's reports are held. On their row, H releases them.",
        lambda look: not any(unit.held for unit in look("nightly@1").units),
        10,
    ),
    Scene(
        "payments will miss its deadline: transfer is delayed. There, M y undoes that.",
        lambda look: not any(unit.delayed for unit in look("payments@2").units),
        10,
        (c.Start("payments"), c.Delay(target="payments@2/transfer", seconds=600)),
    ),
    Scene(
        "payments needs an approval. On its sign_off row, A and then y give it.",
        lambda look: not any(unit.to_approve for unit in look("payments@2").units),
        10,
    ),
)


def begin(folders: Folders) -> None:
    """Parallel work with a failure that `R` mends, a hold, and a first run of payments for its durations."""
    with closing(Client(folders)) as client:
        client.tell(c.Start("nightly", {"FLAKY": "yes", "PACE": "2"}))
        client.tell(
            c.Hold(target="nightly@1/reports"), note="the regional figures are being corrected"
        )
        client.tell(c.Start("payments"))
        for name in _QUICK:
            client.tell(c.Start(name))


def go_on(folders: Folders, narrate: Callable[[str], None], over: threading.Event) -> None:
    with closing(Client(folders)) as client:

        def look(target: str) -> GenerationView:
            return client.ask(GetGeneration(target))

        def tell(command: c.Command) -> None:
            with suppress(JobnetError):  # the operator may have got there first
                client.tell(command)

        def is_over(scene: Scene) -> bool:
            with suppress(JobnetError):
                if any(unit.to_approve for unit in look("payments@1").units):
                    tell(c.Approve(target="payments@1"))
                return scene.is_over(look)
            return True

        for scene in _SCENES:
            for command in scene.commands:
                tell(command)
            began = time.monotonic()
            while (shown := time.monotonic() - began) < scene.least or not (
                is_over(scene) or shown > scene.patience
            ):
                narrate(scene.caption)
                if over.wait(0.25):
                    return
        while not over.is_set():
            narrate(next((scene.caption for scene in _SCENES if not is_over(scene)), _THE_END))
            over.wait(0.5)
