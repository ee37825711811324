"""From a launch to a keeper's request: the environment, secrets, the user, and the wrapper."""

import os
import pwd
from collections.abc import Mapping
from pathlib import Path

from engine.executors.interface import Request
from engine.model.effects import Launch
from engine.model.events import Place
from engine.model.limits import MAX_VARIABLE_BYTES
from engine.model.units import Job, Secret
from engine.model.variables import Unusable, check_variable, expand
from engine.monitors.interface import resolve

# $1 is `pre`, $2 is `post`, and the rest is `run`. It tells the keeper of each stage that it passes.
_WRAPPER = """\
exec {jobnet_stages}>&"$JOBNET_STAGES"; eval "exec $JOBNET_STAGES>&-"; unset JOBNET_STAGES
jobnet_pre=$1 jobnet_post=$2 jobnet_run=("${@:3}"); set --
eval "$jobnet_pre"
echo pre >&$jobnet_stages
jobnet_code=0; "${jobnet_run[@]}" {jobnet_stages}>&- || jobnet_code=$?
echo $jobnet_code >&$jobnet_stages
eval "$jobnet_post"
"""
_USER_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


def build_request(launch: Launch, log: Path, folder: Path, shared_environ: Mapping[str, str]) -> Request:
    """What keeps the job from starting goes into `error`, since the job may be running already."""
    job = launch.job
    request = Request(
        token=launch.process.token,
        log=str(log),
        timeout=launch.timeout,
        kill_grace=job.kill_grace,
        max_log=job.max_log,
        inherit_env=bool(job.on),
    )
    try:
        base = {} if job.on else _become(job.user, request, shared_environ) if job.user else shared_environ
        secrets = {name: _read_secret(name, secret, folder, base, launch) for name, secret in job.secrets.items()}
        request.secrets = tuple(secrets.values())
        _fill(request, launch, folder, {**base, **launch.variables}, secrets)
    except Unusable as error:
        request.error = str(error)
    return request


def _fill(request: Request, launch: Launch, folder: Path, inherited: dict[str, str], secrets: dict[str, str]) -> None:
    job = launch.job
    values = inherited | launch.built_ins
    for name, template in job.env.items():  # in order, so that one may use another
        values[name] = expand(template, values)
        check_variable(name, values[name])
    request.env = values | secrets

    def path(place: Place | None) -> str:
        if place is None:
            return ""
        return expand(place.text, values) if job.on else resolve(folder, place, values)

    request.cwd = os.path.normpath(path(job.cwd))
    request.stdin, request.require_file = path(job.stdin), path(job.require_file)
    request.files = tuple(resolve(folder, place, values) for place in job.files)
    if not job.on:
        request.env["PWD"] = request.cwd
    if isinstance(job.run, str):
        request.argv = (*job.shell, job.run)
    else:
        request.argv = tuple(_argument(word, values, job) for word in job.run)
    if job.pre or job.post:
        wrapper = ("bash", "-e", "-o", "pipefail", "-c", _WRAPPER, "jobnet", job.pre, job.post)
        request.argv, request.staged = (*wrapper, *request.argv), True


def _argument(word: str, values: dict[str, str], job: Job) -> str:
    if secret := next((name for name in job.secrets if f"${{{name}}}" in word.replace("$${", "")), None):
        raise Unusable(
            f"${{{secret}}} is a secret, and every user can see a command line; read it from the environment"
        )
    return expand(word, values)


def _become(user: str, request: Request, environ: Mapping[str, str]) -> Mapping[str, str]:
    """Returns that user's clean environment."""
    try:
        entry = pwd.getpwnam(user)
    except KeyError:
        raise Unusable(f'there is no user "{user}"') from None
    if os.geteuid() == 0:
        request.user = (entry.pw_uid, entry.pw_gid, os.getgrouplist(user, entry.pw_gid))
    elif entry.pw_uid != os.geteuid():
        raise Unusable(f'user = "{user}" needs an engine that runs as root')
    own = {"HOME": entry.pw_dir, "USER": user, "LOGNAME": user, "SHELL": entry.pw_shell, "PATH": _USER_PATH}
    return own | {name: environ[name] for name in ("LANG", "TZ") if name in environ}


def _read_secret(name: str, secret: Secret, folder: Path, base: Mapping[str, str], launch: Launch) -> str:
    if secret.file is None:
        if secret.env not in os.environ:
            raise Unusable(f"secret {name}: the engine has no variable {secret.env}")
        return os.environ[secret.env]
    path = resolve(folder, secret.file, {**base, **launch.variables, **launch.built_ins})
    try:
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
            value = os.fsdecode(file.read(MAX_VARIABLE_BYTES + 3) or b"")
    except OSError as error:
        raise Unusable(f"secret {name}: cannot read {path}: {error.strerror}") from None
    value = value.removeprefix("\ufeff").removesuffix("\n").removesuffix("\r")
    check_variable(name, value)
    return value
