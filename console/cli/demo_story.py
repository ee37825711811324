"""What happens in the demo's first minute.

The story is a row of scenes. Each has a caption that invites the visitor to do something, and
goes on when that is done, or after a while. All that happens is done by ordinary commands.
"""

import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from typing import NamedTuple

from engine.api.client import Client
from engine.api.folders import Folders
from engine.api.queries import GetGeneration
from engine.api.views import GenerationView
from engine.model.commands import Command, Delay, Hold, Start
from engine.model.errors import JobnetError
from engine.model.status import Status

_LAST_CAPTION = "S starts any sample. ? lists the keys. q quits, and leaves nothing behind."
_SCENE_POLL = 0.25
_EPILOGUE_POLL = 0.5


class Scene(NamedTuple):
    caption: str  # fits 80 columns
    target: str  # the generation that it is about
    is_done: Callable[[GenerationView], bool]
    longest: float  # seconds; the story then goes on, and comes back to this scene at its end
    shortest: float = 0.0  # time to read a caption that asks for nothing
    commands: tuple[Command, ...] = ()  # given as it begins


def _is_loading(view: GenerationView) -> bool:
    return view.status is Status.RUNNING and not view.problem and not view.stamp


def _awaits_approval(view: GenerationView) -> bool:
    return any(unit.to_approve for unit in view.units)


_SCENES = (
    Scene(
        "nightly loads its tables in parallel. j and k move; 2 draws the flow.",
        target="nightly",
        is_done=lambda view: not _is_loading(view),
        longest=12,
    ),
    Scene(
        "nightly's stock has failed. n goes to it; R and then y rerun it.",
        target="nightly",
        is_done=lambda view: not view.problem,
        longest=14,
    ),
    Scene(
        "Files arrive, and csv_inbox runs for each. :csv_inbox and Enter go to it.",
        target="feed_events@1",
        is_done=lambda view: view.has_ended,
        longest=12,
        shortest=8,
        commands=(Start("feed_events"),),
    ),
    Scene(
        "nightly's reports are held. On their row, H releases them.",
        target="nightly",
        is_done=lambda view: not any(unit.held for unit in view.units),
        longest=10,
    ),
    Scene(
        "payments will miss its deadline: transfer is delayed. There, M y undoes that.",
        target="payments@2",
        is_done=lambda view: not any(unit.delayed for unit in view.units),
        longest=10,
        commands=(Start("payments"), Delay(target="payments@2/transfer", seconds=600)),
    ),
    Scene(
        "payments needs an approval. On its sign_off row, A and then y give it.",
        target="payments@2",
        is_done=lambda view: not _awaits_approval(view),
        longest=10,
    ),
)


def begin(folders: Folders) -> None:
    """Start the work that the console opens on.

    nightly has a failure that a rerun mends, and a hold. The stores' night runs beside it.
    """
    with closing(Client(folders)) as client:
        nightly = client.tell(Start("nightly", params={"FLAKY": "yes", "PACE": "2"})).target
        client.tell(
            Hold(target=f"{nightly}/reports"), note="the regional figures are being corrected"
        )
        client.tell(Start("store_night", params={"PACE": "3"}))


def play(folders: Folders, narrate: Callable[[str], None], is_over: threading.Event) -> None:
    """Play each scene, and then recall what is left undone, until `is_over` is set."""
    with closing(Client(folders)) as client:
        for scene in _SCENES:
            for command in scene.commands:
                _try(client, command)
            began = time.monotonic()
            while _goes_on(client, scene, shown_for=time.monotonic() - began):
                narrate(scene.caption)
                if is_over.wait(_SCENE_POLL):
                    return
        while not is_over.is_set():
            undone = (scene.caption for scene in _SCENES if not _is_done(client, scene))
            narrate(next(undone, _LAST_CAPTION))
            is_over.wait(_EPILOGUE_POLL)


def _goes_on(client: Client, scene: Scene, shown_for: float) -> bool:
    if shown_for < scene.shortest:
        return True
    return not _is_done(client, scene) and shown_for <= scene.longest


def _is_done(client: Client, scene: Scene) -> bool:
    try:
        return scene.is_done(client.ask(GetGeneration(scene.target)))
    except JobnetError:
        return True


def _try(client: Client, command: Command) -> None:
    with suppress(JobnetError):  # The visitor may have got there first.
        client.tell(command)
