"""Builds a job from its own keys, its template and the defaults around it."""

from typing import Any, cast

from engine.definitions.document import Location
from engine.definitions.keys import DefaultKeys, JobKeys, UnitKeys, displaced_by
from engine.definitions.pipes import find_inverted_test
from engine.definitions.settings import LoadedSettings
from engine.definitions.tables import given
from engine.model.events import PathSpec
from engine.model.units import Codes, Job, Retry, Secret

# The other keys of a job need converting, or are not the job's but the unit's.
_KEYS_NAMED_AS_FIELDS = tuple(
    JobKeys.__annotations__.keys() - {"retry", "secrets", "codes", "use", "timeout"}
)

# Higher codes are the shell's own: it cannot run the command, has not found it, or saw a signal.
_HIGHEST_OWN_CODE = 125


def overlay(lower: DefaultKeys, upper: DefaultKeys) -> JobKeys:
    """Let the keys of `upper` beat those of `lower`. Only `env` is merged, name by name."""
    merged: dict[str, Any] = {**lower, **upper}
    for key in displaced_by(upper):
        merged.pop(key, None)
    if "env" in lower and "env" in upper:
        merged["env"] = lower["env"] | upper["env"]
    return cast(JobKeys, merged)


def template_name(keys: UnitKeys, defaults: DefaultKeys) -> str:
    return keys.get("use") or defaults.get("use", "")


def merged_job_keys(keys: UnitKeys, defaults: DefaultKeys, shared: LoadedSettings) -> JobKeys:
    """A job's own keys beat those of its template, which beat any defaults."""
    if template := shared.keys.get("templates", {}).get(template_name(keys, defaults)):
        defaults = overlay(defaults, template)
    return overlay(defaults, keys)


def build_job(location: Location, keys: JobKeys) -> Job:
    """Build a job from its merged keys, and check what only shows once they are merged."""
    job = Job(**_fields(keys, location.document.folder))
    if "fail_above" not in keys and keys.get("warn_above", 0) >= _HIGHEST_OWN_CODE:
        location.complain(
            f"no code would warn, as those above {_HIGHEST_OWN_CODE} fail; add fail_above"
        )
    if job.user and job.on:
        location.complain(
            '"user" is for this machine; on another host, the user is the one in its ssh'
        )
    for key, script in given(keys, "pre", "run", "post").items():
        if isinstance(script, str):
            _check_script(location.at(key), script, job.shell)
    return job


def _fields(keys: JobKeys, folder: str) -> dict[str, Any]:
    fields = given(keys, *_KEYS_NAMED_AS_FIELDS)
    if "warn_above" in keys:
        fields.setdefault("fail_above", _HIGHEST_OWN_CODE)
    if "retry" in keys:
        fields["retry"] = Retry(**keys["retry"])
    if "secrets" in keys:
        fields["secrets"] = {name: Secret(**secret) for name, secret in keys["secrets"].items()}
    if "codes" in keys:
        fields["codes"] = Codes(**keys["codes"])
    if folder:  # the job of an included file starts in that file's folder
        fields.setdefault("cwd", PathSpec("", folder))
    return fields


def _check_script(location: Location, script: str, shell: tuple[str, ...]) -> None:
    if test := find_inverted_test(script, shell):
        location.complain(
            f"{location.name}: on a large file, `{test.written}` is false although the text is "
            f"there, since grep stops reading and {test.writer} dies of SIGPIPE; "
            f"write `{test.mended}`"
        )
