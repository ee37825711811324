"""Waits for a generation or a unit to end, and turns its status into the exit code.

This is `jobnet wait`, and the `--wait` of other commands. Each query is a long poll, which the
engine answers as soon as the generation ends. A restart of the engine does not end the wait.
"""

import math
import time
from typing import NamedTuple, NoReturn

import click

from console import wording
from console.cli import json_forms, options, output
from console.connection import ask
from engine.api.client import Client, NoEngine
from engine.api.queries import GetGeneration
from engine.api.views import GenerationView, UnitView
from engine.model.durations import format_duration
from engine.model.errors import Refusal
from engine.model.status import ENDED, ENDED_WELL, Status
from engine.model.target import parse_target

_RESTART_PATIENCE = 30.0  # for an engine that has gone to come back
_RECONNECT_PAUSE = 0.1
_GENERATION_POLL = 30.0
_UNIT_POLL = 0.25  # shorter, since the engine does not answer early when only a unit ends


class Outcome(NamedTuple):
    """How a target has ended."""

    status: Status
    line: str

    @property
    def exit_code(self) -> int:
        return 0 if self.status in ENDED_WELL else 1


@options.command()
@options.target
@click.option("--timeout", type=options.DURATION, help="Give up after so long, with exit code 3.")
@options.action
def wait(target: str, timeout: float | None, as_json: bool, note: str) -> None:
    """Wait for a generation or a unit to end; exit 0 if it ended well."""
    if timeout is None:
        timeout = math.inf
    wait_for(options.client(), target, as_json=as_json, timeout=timeout)


def wait_for(client: Client, target: str, as_json: bool, timeout: float = math.inf) -> NoReturn:
    """Wait for the target's end, report it, and exit with 0 if it ended well, else with 1."""
    path = parse_target(target).unit
    view = _poll(client, target, path, deadline=time.monotonic() + timeout)
    if as_json:
        whole = ask(client, GetGeneration(view.target()))
        output.print_json(json_forms.generation_json(whole))
    if not _has_ended(view, path):
        raise Refusal(f"{view.target(path)} has not ended within {format_duration(timeout)}")
    outcome = _outcome(view, path)
    if not as_json:
        output.say(outcome.line, err=True)
    click.get_current_context().exit(outcome.exit_code)


def outcome_of(client: Client, target: str) -> Outcome:
    """Wait for the target's end, however long that takes."""
    path = parse_target(target).unit
    return _outcome(_poll(client, target, path, deadline=math.inf), path)


def _outcome(view: GenerationView, path: str) -> Outcome:
    if path:
        status = _unit(view, path).status
        remark = _unit(view, path).reason
    else:
        status = view.status
        remark = wording.generation_remark(view, time.time())
    line = f"{view.target(path)} {status}"
    if remark:
        line += f": {remark}"
    return Outcome(status, line)


def _poll(client: Client, target: str, path: str, deadline: float) -> GenerationView:
    """Return the generation once the target has ended, or as it is at the deadline."""
    view = _first_view(client, target, path, deadline)
    longest_poll = _UNIT_POLL if path else _GENERATION_POLL
    # Only an engine that was there is waited for.
    give_up = None if client.is_served() else time.monotonic()
    while not _has_ended(view, path):
        time_left = deadline - time.monotonic()
        if time_left <= 0:
            break
        # The view's own target stays the same generation, whatever starts meanwhile.
        query = GetGeneration(
            view.target(path), units=bool(path), patience=min(time_left, longest_poll)
        )
        try:
            view = client.ask(query)
            give_up = None
        except NoEngine:
            if give_up is None:
                give_up = time.monotonic() + _RESTART_PATIENCE
            if time.monotonic() > give_up:
                raise
            time.sleep(_RECONNECT_PAUSE)
    return view


def _first_view(client: Client, target: str, path: str, deadline: float) -> GenerationView:
    """A copy of a fan-out does not exist until the list has been read, so that is waited for."""
    if not path:
        return ask(client, GetGeneration(target, units=False))
    view = ask(client, GetGeneration(str(parse_target(target)._replace(unit=""))))
    while _may_be_made(view, path):
        if time.monotonic() >= deadline:
            raise Refusal(f"{view.target(path)} has not been made within the timeout")
        view = client.ask(GetGeneration(view.target(), patience=_UNIT_POLL))
    if any(unit.path == path for unit in view.units):
        return view
    return ask(client, GetGeneration(target))  # which refuses it, with a hint


def _may_be_made(view: GenerationView, path: str) -> bool:
    """Only a fan-out that has yet to read its list is a jobnet with nothing in it."""
    around = [unit for unit in view.units if path.startswith(f"{unit.path}/")]
    if not around or around[-1].kind != "jobnet" or around[-1].status in ENDED:
        return False
    return not any(unit.path.startswith(f"{around[-1].path}/") for unit in view.units)


def _has_ended(view: GenerationView, path: str) -> bool:
    if path:
        return _unit(view, path).status in ENDED
    return view.has_ended


def _unit(view: GenerationView, path: str) -> UnitView:
    """Find the unit. It is there, since the engine refuses a target that names none."""
    return next(unit for unit in view.units if unit.path == path)
