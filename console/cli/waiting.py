"""Waiting for an end, and turning it into an exit code."""

import time
from typing import NoReturn

import click

from console import wording
from console.cli.output import generation_json, print_json, say
from console.connection import ask
from engine.api.client import Client, NoEngine
from engine.api.queries import GetGeneration
from engine.api.views import GenerationView
from engine.model.durations import format_duration
from engine.model.errors import Refusal
from engine.model.status import ENDED, ENDED_WELL, Status
from engine.model.target import parse_target

_RESTART = 30.0  # for an engine that has gone to come back


def _status(view: GenerationView, unit: str) -> Status | None:
    """None until the target has ended."""
    if not unit:
        return view.status if view.has_ended else None
    return next(
        (one.status for one in view.units if one.path == unit and one.status in ENDED), None
    )


def wait_for(client: Client, target: str, timeout: float | None, as_json: bool) -> NoReturn:
    unit, began = parse_target(target).unit, time.monotonic()
    view = ask(client, GetGeneration(target, units=bool(unit)))
    give_up = None if client.is_served() else began
    while (status := _status(view, unit)) is None:
        left = float("inf") if timeout is None else began + timeout - time.monotonic()
        if left <= 0:
            _report(client, view, as_json)
            raise Refusal(
                f"{view.target(unit)} has not ended within {format_duration(timeout or 0)}"
            )
        try:
            # The same generation, whatever starts meanwhile. A coming one gets its number later.
            query = GetGeneration(
                view.target(unit), units=bool(unit), patience=min(left, 0.25 if unit else 30)
            )
            view, give_up = client.ask(query), None
        except NoEngine:
            give_up = give_up or time.monotonic() + _RESTART
            if time.monotonic() > give_up:
                raise
            time.sleep(0.1)
    _report(client, view, as_json)
    if not as_json:
        remark = next(
            (one.reason for one in view.units if one.path == unit),
            wording.generation_remark(view, time.time()),
        )
        say(f"{view.target(unit)} {status}" + f": {remark}" * bool(remark), err=True)
    click.get_current_context().exit(0 if status in ENDED_WELL else 1)


def _report(client: Client, view: GenerationView, as_json: bool) -> None:
    if as_json:
        print_json(generation_json(ask(client, GetGeneration(view.target()))))
