"""One attempt on every member of a workgroup: one log, and the worst result."""

import json
import os
from contextlib import suppress
from dataclasses import replace as copy_of
from functools import partial
from pathlib import Path

import trio
from msgspec.structs import replace

from engine.executors.interface import Control, Executor, Request
from engine.executors.remote.tickets import write_note
from engine.executors.ssh.adapter import append, size_of
from engine.model.effects import Exit

_BLOCK = 2**20
_MERGE_EVERY = 0.2


class _Merger:
    """Joins the members' logs as `tail` does. Its notes let it go on after a crash with no line twice."""

    def __init__(self, log: str, parts: dict[str, str], notes: Path) -> None:
        self._log, self._parts, self._notes = log, parts, notes
        self._size, self._last, self._offsets = 0, "", dict.fromkeys(parts, 0)
        with suppress(FileNotFoundError, ValueError):
            self._size, self._last, self._offsets = json.loads(notes.read_bytes())

    def step(self, host: str, has_ended: bool) -> bool:
        """Returns whether there was anything."""
        offset = self._offsets[host]
        if size_of(self._parts[host]) <= offset:
            return False
        with open(self._parts[host], "rb") as part:
            data = os.pread(part.fileno(), _BLOCK, offset)
        whole = data[: data.rfind(b"\n") + 1] or (data if has_ended or len(data) == _BLOCK else b"")
        if not whole:
            return False
        text = (
            b"" if host == self._last else b"\n" * bool(self._size) + f"==> {host} <==\n".encode()
        ) + whole
        if size_of(self._log) > self._size:
            os.truncate(self._log, self._size)
        append(self._log, text)
        state = (size_of(self._log), host, self._offsets | {host: offset + len(whole)})
        write_note(self._notes, json.dumps(state))
        self._size, self._last, self._offsets = state
        return True

    def sign_off(self, exits: dict[str, Exit]) -> None:
        if size_of(self._log) > self._size:
            os.truncate(self._log, self._size)
        lines = (f"[jobnet: {host}: {_account(exits[host])}]\n" for host in self._parts)
        append(self._log, ("\n" * bool(self._size) + "".join(lines)).encode(errors="replace"))


def _account(exit: Exit) -> str:
    stopped = (
        "killed"
        if exit.killed
        else "timed out"
        if exit.timed_out
        else exit.signal and f"died of {exit.signal}"
    )
    return (
        stopped
        or exit.lost
        or exit.error
        or "; ".join(filter(None, [f"exit {exit.code}", exit.unmet, exit.caveat]))
    )


def worst(exits: dict[str, Exit]) -> Exit:
    """A lost result is the worst of all, since to retry it could run the work twice."""

    def badness(host: str) -> tuple[object, ...]:
        exit = exits[host]
        return (
            bool(exit.lost),
            exit.killed,
            exit.timed_out,
            bool(exit.error),
            bool(exit.signal),
            exit.code or 0,
        )

    def first(field: str) -> str:
        return next(
            (f"{host}: {text}" for host, exit in exits.items() if (text := getattr(exit, field))),
            "",
        )

    return replace(
        exits[max(exits, key=badness)],
        ended=max(exit.ended for exit in exits.values()),
        writes={name: value for exit in exits.values() for name, value in exit.writes.items()},
        **{field: first(field) for field in ("lost", "error", "unmet", "caveat")},
    )


class Everywhere:
    def __init__(self, members: dict[str, Executor], spool: Path) -> None:
        self._members, self._spool = members, spool

    def _parts(self, request: Request) -> dict[str, str]:
        return {
            host: f"{self._spool}/{request.token}.{n}.log" for n, host in enumerate(self._members)
        }

    async def run(self, request: Request, control: Control) -> Exit:
        parts, reasons, exits = (
            self._parts(request),
            dict.fromkeys(self._members, ""),
            dict[str, Exit](),
        )
        merger = _Merger(request.log, parts, self._spool / f"{request.token}.merged")
        all_ended = trio.Event()

        async def report(host: str, reason: str) -> None:
            reasons[host] = reason
            await control.report("; ".join(filter(None, reasons.values())))

        async def run_on(host: str) -> None:
            own = copy_of(control, report=partial(report, host))
            exits[host] = await self._members[host].run(replace(request, log=parts[host]), own)
            if len(exits) == len(parts):
                all_ended.set()
            await report(host, "")

        async with trio.open_nursery() as nursery:
            for host in parts:
                nursery.start_soon(run_on, host)
            while True:
                try:
                    is_last = all_ended.is_set()
                    if sum(merger.step(host, host in exits) for host in parts):
                        await trio.lowlevel.checkpoint()
                    elif is_last:
                        merger.sign_off(exits)
                        break
                    else:
                        with trio.move_on_after(_MERGE_EVERY):
                            await all_ended.wait()
                except OSError as error:
                    await control.report(f"cannot write its log: {error.strerror}")
                    await trio.sleep(1)
        return worst({host: exits[host] for host in parts})

    async def forget(self, request: Request) -> None:
        for path in (*self._parts(request).values(), f"{self._spool}/{request.token}.merged"):
            with suppress(OSError):
                os.unlink(path)
        for member in self._members.values():
            await member.forget(request)
