"""Turns a `Launch` into a keeper's request: the job's user, variables, paths and command line.

This is done anew each time that an attempt is launched or adopted, so that no secret is stored.
What keeps the job from starting, such as an unset `${NAME}`, is not raised. It goes into the
request as `error`, since after a restart the job may be running already, and must be adopted.
"""

import os
import pwd
from collections.abc import Mapping
from pathlib import Path

from engine.executors.agent import claim, stages
from engine.executors.agent.request import Account, Request
from engine.executors.secrets import read_secret_file, read_secret_variable
from engine.model.effects import Launch
from engine.model.events import PathSpec
from engine.model.units import Job, Secret
from engine.model.variables import UnusableValue, check_variable, expand, names_in

_STRICT_BASH = Job(run="").shell
_LENIENT_BASH = tuple(word for word in _STRICT_BASH if word != "-u")

_USERS_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_KEPT_FOR_USERS = ("LANG", "TZ")

# `capture` sees at least this much of the end of the output, however small `max_log` is.
_LEAST_TRANSCRIPT = 2**30


def may_block(job: Job) -> bool:
    """Whether `build_request` reads files or the user database, which may be on slow servers."""
    return bool(job.secrets or job.user)


def build_request(
    launch: Launch, folder: str, inherited: Mapping[str, str], login: Mapping[str, str]
) -> Request:
    """Raises `OSError` only if the machine is short of something.

    Relative paths start from `folder`. `inherited` is the part of the engine's environment that
    every job here gets. `login` is the environment on another host, which serves for `${NAME}`.
    """
    builder = _Builder(launch, folder, inherited)
    try:
        builder.find_user()
        builder.find_secrets()
        builder.find_environment(login)
        builder.find_paths()
        builder.find_command()
    except UnusableValue as error:
        return builder.request(error=launch.error or str(error))
    return builder.request(error=launch.error)


class _Builder:
    """The steps of `build_request`. Each may use what those before it have found."""

    def __init__(self, launch: Launch, folder: str, inherited: Mapping[str, str]) -> None:
        self._launch = launch
        self._job = launch.job
        self._folder = folder
        self._inherited = inherited
        self._account: Account | None = None
        self._home = ""  # that of the job's `user`, if it has one
        self._masked: tuple[str, ...] = ()
        self._secrets: dict[str, str] = {}  # with the `env` values that are built on them
        self._env: dict[str, str] = {}  # the job's variables, less the secrets
        self._values: dict[str, str] = {}  # what `${NAME}` sees
        self._cwd = "."
        self._stdin = ""
        self._require_file = ""
        self._files: dict[str, str] = {}
        self._argv: tuple[str, ...] = ()

    def request(self, error: str) -> Request:
        """The request with all that has been found so far."""
        job = self._job
        env = self._env | self._secrets
        if not job.on:
            env["PWD"] = self._cwd
        return Request(
            token=self._launch.process.token,
            transcript_capacity=max(job.max_log, _LEAST_TRANSCRIPT) if job.capture else 0,
            claim_version=claim.VERSION,
            argv=self._argv,
            env=env,
            inherit_env=bool(job.on),
            cwd=self._cwd,
            stdin=self._stdin,
            require_file=self._require_file,
            files=self._files,
            user=self._account,
            staged=bool(job.pre or job.post),
            max_log=job.max_log,
            secrets=self._masked,
            timeout=self._launch.timeout,
            kill_grace=job.kill_grace,
            max_memory=job.max_memory,
            max_silence=job.max_silence,
            error=error,
            wants_notes=not job.on,  # on another host they are read from the claim
        )

    def find_user(self) -> None:
        """A job with `user` gets a clean environment in place of the engine's."""
        user = self._job.user
        if not user:
            return
        entry = _look_up(user)
        kept = {name: self._inherited[name] for name in _KEPT_FOR_USERS if name in self._inherited}
        self._home = entry.pw_dir
        self._inherited = kept | {
            "HOME": entry.pw_dir,
            "USER": user,
            "LOGNAME": user,
            "SHELL": entry.pw_shell,
            "PATH": _USERS_PATH,
        }
        if os.geteuid() == 0:
            groups = os.getgrouplist(user, entry.pw_gid)
            self._account = Account(entry.pw_uid, entry.pw_gid, groups)
        elif entry.pw_uid != os.geteuid():
            raise UnusableValue(f'user = "{user}" needs an engine that runs as root')

    def find_secrets(self) -> None:
        for name, secret in self._job.secrets.items():
            self._secrets[name] = self._read_secret(name, secret)
        self._masked = tuple(self._secrets.values())

    def find_environment(self, login: Mapping[str, str]) -> None:
        beneath = {} if self._job.on else self._inherited
        self._env = {**beneath, **self._launch.variables, **self._launch.built_ins}
        self._values = {**login, **self._env}
        for name, template in self._job.env.items():  # in order, so that one may use another
            value = expand(template, self._values | self._secrets)
            check_variable(name, value)
            if names_in(template) & self._secrets.keys():
                self._secrets[name] = value
            else:
                self._env[name] = value
                self._values[name] = value

    def find_paths(self) -> None:
        job = self._job
        self._cwd = self._job_path(job.cwd)
        if job.stdin:
            self._stdin = self._job_path(job.stdin)
        if job.require_file:
            self._require_file = self._job_path(job.require_file)
        if job.on:
            self._files = self._files_to_copy()
        else:
            self._cwd = os.path.normpath(self._cwd)

    def find_command(self) -> None:
        job = self._job
        if isinstance(job.run, str):
            self._argv = (*job.shell, job.run)
        else:
            self._argv = tuple(map(self._argument, job.run))
        if not job.pre and not job.post:
            return
        # A job that has chosen bash without -u, or was defined before it, keeps that for all three.
        is_lenient = job.any_output or job.shell == _LENIENT_BASH
        bash = _LENIENT_BASH if is_lenient else _STRICT_BASH
        self._argv = stages.wrap(bash, job.pre, self._argv, job.post)

    def _argument(self, template: str) -> str:
        if self._secrets and (secrets := sorted(names_in(template) & self._secrets.keys())):
            raise UnusableValue(
                f"${{{secrets[0]}}} is a secret, and every user can see a command line; "
                "read it from the environment"
            )
        return expand(template, self._values)

    def _read_secret(self, name: str, secret: Secret) -> str:
        if secret.file is None:
            return read_secret_variable(name, secret.env)
        values = {**self._inherited, **self._launch.variables, **self._launch.built_ins}
        return read_secret_file(name, self._path_here(secret.file, values), self._account)

    def _job_path(self, path: PathSpec) -> str:
        """A path on the job's own host. There the agent knows the home folder, and expands `~`."""
        if not self._job.on:
            return self._path_here(path, self._values, self._home)
        text = expand(path.text, self._values)
        if text.startswith("~") and not path.text.startswith("~"):
            return f"./{text}"
        return text

    def _path_here(self, path: PathSpec, values: Mapping[str, str], home: str = "") -> str:
        """Only a `~` that was written is a home folder; one in a value is text."""
        if not path.text and not path.folder:  # the usual `cwd`
            return self._folder
        first_part, _, _ = path.text.partition("/")
        if home and first_part == "~":
            return home + expand(path.text.removeprefix("~"), values)
        return os.path.join(
            self._folder, path.folder, expand(os.path.expanduser(path.text), values)
        )

    def _files_to_copy(self) -> dict[str, str]:
        """A path below the jobnet's folder keeps its folders, and any other only its last name."""
        values = {**self._inherited, **self._env}
        sources: dict[str, str] = {}
        for path in self._job.files:
            source = os.path.normpath(self._path_here(path, values))
            written = Path(expand(path.text, values))
            is_outside = written.is_absolute() or ".." in written.parts or path.text.startswith("~")
            name = os.path.basename(source) if is_outside else str(written)
            if sources.setdefault(name, source) != source:
                raise UnusableValue(f"files: two would be copied to {name}")
        return sources


def _look_up(user: str) -> pwd.struct_passwd:
    # Without a descriptor, the C library says that there is no such user, or drops its groups.
    os.close(os.open(os.devnull, os.O_RDONLY))
    try:
        return pwd.getpwnam(user)
    except KeyError:
        raise UnusableValue(f'there is no user "{user}"') from None
