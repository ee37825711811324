"""From a launch to a keeper's request: the environment, secrets, the user, and the wrapper."""

import os
import pwd
import stat
from collections.abc import Mapping
from pathlib import Path

from engine.executors.interface import Request
from engine.model.effects import Launch
from engine.model.events import PathSpec
from engine.model.limits import MAX_VARIABLE_BYTES
from engine.model.units import Job, Secret
from engine.model.variables import UnusableValue, check_variable, expand, names_in

# $1 is `pre`, $2 is `post`, and the rest is `run`. It tells the keeper of each stage that it passes.
_WRAPPER = """\
exec {jobnet_stages}>&"$JOBNET_STAGES"; eval "exec $JOBNET_STAGES>&-"; unset JOBNET_STAGES
jobnet_pre=$1 jobnet_post=$2 jobnet_run=("${@:3}"); set --
eval "$jobnet_pre"
echo pre >&$jobnet_stages
exec {jobnet_log}>&2; jobnet_code=0
{ "${jobnet_run[@]}" 2>&$jobnet_log {jobnet_log}>&- {jobnet_stages}>&-; } 2>&$jobnet_stages || jobnet_code=$?
echo $jobnet_code >&$jobnet_stages
eval "$jobnet_post"
"""
_USER_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


def blank_request(launch: Launch, log: str, boot: str) -> Request:
    job, process = launch.job, launch.process
    restarted = (
        "the engine's machine restarted as it began"
        if job.on
        else "its host restarted while it ran"
    )
    return Request(
        token=process.token,
        log=log,
        timeout=launch.timeout,
        kill_grace=job.kill_grace,
        max_log=job.max_log,
        inherit_env=bool(job.on),
        error=launch.error,
        may_start=process.boot == boot,
        lost=restarted if process.boot else "the state was restored from a backup",
    )


def fill_request(
    request: Request,
    launch: Launch,
    folder: Path,
    shared_environ: Mapping[str, str],
    login: Mapping[str, str],
) -> None:
    """What keeps the job from starting goes into `error`, since the job may be running already.

    `login` is the environment on another host. It is there already, and serves only for `${NAME}`.
    """
    job = launch.job
    try:
        base = _become(job.user, request, shared_environ) if job.user else shared_environ
        secrets = {
            name: _read_secret(name, secret, folder, base, launch)
            for name, secret in job.secrets.items()
        }
        request.secrets = tuple(secrets.values())
        env = {**({} if job.on else base), **launch.variables, **launch.built_ins}
        values = {**login, **env}
        for name, template in job.env.items():  # in order, so that one may use another
            check_variable(name, value := expand(template, values | secrets))
            if names_in(template) & secrets.keys():
                secrets[name] = value
            else:
                env[name] = values[name] = value
        request.env = env | secrets
        _fill_paths(request, job, folder, values, {**base, **env} if job.files else {})
        _fill_argv(request, job, values, secrets)
    except UnusableValue as error:
        request.error = launch.error or str(error)


def _fill_paths(
    request: Request, job: Job, folder: Path, values: dict[str, str], here: dict[str, str]
) -> None:
    def path(place: PathSpec | None) -> str:
        if place is None:
            return ""
        if not job.on:
            return resolve(folder, place, values)
        text = expand(place.text, values)  # only a ~ that was written is the home folder
        return f"./{text}" if text.startswith("~") and not place.text.startswith("~") else text

    request.cwd, request.stdin, request.require_file = (
        path(job.cwd),
        path(job.stdin),
        path(job.require_file),
    )
    if not job.on:
        request.cwd = request.env["PWD"] = os.path.normpath(request.cwd)
    request.files = {}
    for place in job.files if job.on else ():
        source, written = (
            os.path.normpath(resolve(folder, place, here)),
            Path(expand(place.text, here)),
        )
        is_inside = not (
            written.is_absolute() or ".." in written.parts or place.text.startswith("~")
        )
        name = str(written) if is_inside else os.path.basename(source)
        if request.files.setdefault(name, source) != source:
            raise UnusableValue(f"files: two would be copied to {name}")


def _fill_argv(request: Request, job: Job, values: dict[str, str], secrets: dict[str, str]) -> None:
    if isinstance(job.run, str):
        request.argv = (*job.shell, job.run)
    elif shown := sorted(secrets.keys() & {name for word in job.run for name in names_in(word)}):
        raise UnusableValue(
            f"${{{shown[0]}}} is a secret, and every user can see a command line; read it from the environment"
        )
    else:
        request.argv = tuple(expand(word, values) for word in job.run)
    if job.pre or job.post:
        wrapper = (
            "bash",
            "-e",
            "-u",
            "-u",
            "-o",
            "pipefail",
            "-c",
            _WRAPPER,
            "jobnet",
            job.pre,
            job.post,
        )
        request.argv, request.staged = (*wrapper, *request.argv), True


def _become(user: str, request: Request, environ: Mapping[str, str]) -> Mapping[str, str]:
    """Returns that user's clean environment."""
    try:
        entry = pwd.getpwnam(user)
    except KeyError:
        raise UnusableValue(f'there is no user "{user}"') from None
    if os.geteuid() == 0:
        request.user = (entry.pw_uid, entry.pw_gid, os.getgrouplist(user, entry.pw_gid))
    elif entry.pw_uid != os.geteuid():
        raise UnusableValue(f'user = "{user}" needs an engine that runs as root')
    own = {
        "HOME": entry.pw_dir,
        "USER": user,
        "LOGNAME": user,
        "SHELL": entry.pw_shell,
        "PATH": _USER_PATH,
    }
    return own | {name: environ[name] for name in ("LANG", "TZ") if name in environ}


def _read_secret(
    name: str, secret: Secret, folder: Path, base: Mapping[str, str], launch: Launch
) -> str:
    if secret.file is None:
        if secret.env not in os.environ:
            raise UnusableValue(f"secret {name}: the engine has no variable {secret.env}")
        return os.environ[secret.env]
    path = resolve(folder, secret.file, {**base, **launch.variables, **launch.built_ins})
    try:
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
            if stat.S_ISFIFO(
                os.fstat(file.fileno()).st_mode
            ):  # without a writer, it would read as empty
                raise OSError(0, "it is a named pipe")
            value = os.fsdecode(file.read(MAX_VARIABLE_BYTES + 3) or b"")
    except OSError as error:
        raise UnusableValue(f"secret {name}: cannot read {path}: {error.strerror}") from None
    value = value.removeprefix("\ufeff").removesuffix("\n").removesuffix("\r")
    check_variable(name, value)
    return value


def resolve(folder: Path, path: PathSpec, variables: Mapping[str, str]) -> str:
    return os.path.join(folder, path.folder, expand(os.path.expanduser(path.text), variables))
