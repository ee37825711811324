"""Finds, in a rehearsal, a `${NAME}` in a unit's keys that would fail that unit.

A rehearsal runs nothing, so it cannot know what a job writes. It takes a name for written if a job
that has begun earlier captures it, lists it, or has it in its text.
"""

from collections.abc import Iterable
from typing import assert_never

from engine.core.flow.flow import Flow
from engine.model.effects import Launch, StartMonitor
from engine.model.events import (
    EventLog,
    Events,
    Files,
    Interval,
    Journal,
    LogLines,
    Mail,
    PathSpec,
    Prerequisite,
    Source,
)
from engine.model.units import Job
from engine.model.variables import BUILT_INS, names_in


class UnsetNames:
    """Serves one rehearsal, and must be asked about each unit as that begins."""

    def __init__(self, flow: Flow) -> None:
        self._environ = flow.world.environ
        self._begun: list[Job] = []

    def why_not_start(self, effect: Launch | StartMonitor) -> str:
        if isinstance(effect, StartMonitor):
            return self._why_unset(_templates_of_wait(effect.job.source), effect.variables)
        job = effect.job
        why = self._why_unset(_templates_of_job(job), [*effect.variables, *job.env, *job.secrets])
        self._begun.append(job)
        return why

    def _why_unset(self, templates: list[str], given: Iterable[str]) -> str:
        named = {name for template in templates for name in names_in(template)}
        for name in sorted(named.difference(given, self._environ, BUILT_INS)):
            if not any(may_write(job, name) for job in self._begun):
                advice = "if a job does, say so with --set"
                return f"${{{name}}} is not set, and nothing sets it; {advice}"
        return ""


def _templates_of_job(job: Job) -> list[str]:
    """On another host, the login may set what is expanded there."""
    paths_here = [*job.files, *(secret.file for secret in job.secrets.values())]
    if job.on:
        return _texts(paths_here)
    arguments = () if isinstance(job.run, str) else job.run
    paths = [*paths_here, job.cwd, job.stdin, job.require_file]
    return [*job.env.values(), *_texts(paths), *arguments]


def _templates_of_wait(source: Source) -> list[str]:
    match source:
        case Files():
            return [source.path.text, str(source.count)]
        case LogLines():
            return _texts(source.paths)
        case EventLog():
            return [*_texts(source.paths), *source.logs, *source.sources, *source.computers]
        case Journal():
            return _texts([source.directory])
        case Mail():
            arguments = () if isinstance(source.token_command, str) else source.token_command
            return [*_texts([source.url, source.save_to]), *arguments]
        case Events():
            return [*source.ids, *source.hosts]
        case Interval() | Prerequisite():
            return []
        case _:
            assert_never(source)


def _texts(paths: Iterable[PathSpec | None]) -> list[str]:
    return [path.text for path in paths if path]


def may_write(job: Job, name: str) -> bool:
    words = [job.run] if isinstance(job.run, str) else job.run
    text = " ".join([job.pre, job.post, *words])
    return name in job.capture or name in job.sets or f"{name}=" in text or f"{name}<<" in text
