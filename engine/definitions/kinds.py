"""From a unit's keys to its kind. Nested jobnets are built in `units`."""

import re
from typing import Any, cast

from engine.definitions.document import Document
from engine.definitions.keys import DefaultKeys, EventKeys, JobKeys, JudgeKeys, UnitKeys
from engine.definitions.lines import KeyPath
from engine.definitions.settings import LoadedSettings, require
from engine.definitions.tables import given
from engine.model import events as e
from engine.model import units as u
from engine.model.errors import did_you_mean
from engine.model.patterns import compile_pattern
from engine.model.status import Status

WAITS = ("wait", "wait_file", "wait_log", "wait_event", "wait_journal", "wait_mail", "wait_jobnet")
_EVENT_KEYS = {"pass", "on_timeout", "interval"}
OWN_KEYS: dict[str, set[str]] = {  # by kind key
    "run": set(JobKeys.__annotations__),
    "jobs": {"defaults", "chain", "params"},
    "include": {"defaults", "chain", "params"},
    "judge": {"then", "else"},
    **dict.fromkeys(WAITS, _EVENT_KEYS),
    **{kind: set() for kind in ("any_of", "send_event", "approval", "end")},
}
_PASSED = {
    e.Files: ("path", "name", "change", "size", "mtime"),
    e.LogLines: ("path", "line"),
    e.Journal: ("message", "level", "identifier", "host", "time"),
    e.Mail: ("sender", "subject", "body", "attachments"),
}
_PLAIN_JOB_KEYS = (
    *(
        "run",
        "shell",
        "cwd",
        "env",
        "stdin",
        "user",
        "fail_above",
        "warn_above",
        "require_file",
        "kill_grace",
    ),
    *("pre", "post", "capture", "once", "execution_window", "max_log", "on", "files", "sets"),
)
_BELOW_NOT_FOUND = 125  # 126 and up are the shell's "cannot run", "not found" and signals


def overlay(lower: DefaultKeys, upper: DefaultKeys) -> JobKeys:
    merged = cast(JobKeys, lower | upper)
    if "env" in lower and "env" in upper:
        merged["env"] = lower["env"] | upper["env"]
    return merged


def job_keys(keys: UnitKeys, defaults: DefaultKeys, common: LoadedSettings) -> JobKeys:
    """A job's own keys beat its template's, which beat any defaults."""
    template = common.keys.get("templates", {}).get(keys.get("use") or defaults.get("use", ""))
    return overlay(overlay(defaults, template) if template else defaults, keys)


def build_job(document: Document, where: KeyPath, keys: JobKeys) -> u.Job:
    fields = {key: keys[key] for key in _PLAIN_JOB_KEYS if key in keys}  # type: ignore[literal-required]
    if "warn_above" in keys and "fail_above" not in keys:
        fields["fail_above"] = _BELOW_NOT_FOUND
        if keys["warn_above"] >= _BELOW_NOT_FOUND:
            document.complain(
                where, f"no code would warn, as those above {_BELOW_NOT_FOUND} fail; add fail_above"
            )
    if "retry" in keys:
        fields["retry"] = u.Retry(**keys["retry"])
    if "secrets" in keys:
        fields["secrets"] = {name: u.Secret(**secret) for name, secret in keys["secrets"].items()}
    if "pools" in keys:
        fields["pools"] = tuple(sorted(set(keys["pools"])))
    if document.folder:
        fields.setdefault("cwd", e.PathSpec("", document.folder))
    if keys.get("user") and keys.get("on"):
        document.complain(
            where, '"user" is for this machine; on another host, the user is the one in its ssh'
        )
    return u.Job(**fields)


def build_judgment(document: Document, where: KeyPath, keys: UnitKeys) -> u.Judgment | None:
    test = _test(keys["judge"])
    if test is None:
        document.complain(
            (*where, "judge"),
            "judge is one test: code, file, no_file, or var with one of number, equals, differs, contains, "
            "lacks and set",
        )
        return None
    return u.Judgment(test, keys.get("then", ""), keys.get("else", ""))


def _test(keys: JudgeKeys) -> u.CodeTest | u.FileTest | u.VariableTest | None:
    how, *others = sorted(keys.keys() - {"var"}) or [""]
    operand: Any = keys.get(how)
    if others or not how or (how in ("code", "file", "no_file")) == ("var" in keys):
        return None
    if how == "code":
        return u.CodeTest("", operand)  # its subject follows from its place in the flow
    if "var" not in keys:
        return u.FileTest(operand, how == "file")
    return u.VariableTest(keys["var"], cast(Any, how), operand)


def build_event_job(
    document: Document, where: KeyPath, keys: EventKeys, common: LoadedSettings
) -> u.EventJob:
    source = _source(document, where, cast(UnitKeys, keys))
    if isinstance(source, e.Files | e.LogLines) and source.host:
        require(document, where, source.host, common, "hosts")
    passed = list(_PASSED.get(type(source), ()))
    if isinstance(source, e.LogLines):
        passed += [
            name
            for group in source.match
            for text in group
            for name in compile_pattern(text).groupindex
        ]
    for name, what in keys.get("pass", {}).items():
        if what not in passed and not isinstance(
            source, e.Events
        ):  # any name may be an event's attribute
            hint = did_you_mean(what, passed) or f"; it passes {', '.join(passed) or 'nothing'}"
            document.complain(
                (*where, "pass", name), f'this event job has no "{what}" to pass{hint}'
            )
    if "interval" in keys and isinstance(source, e.Interval | e.Events | e.Prerequisite):
        document.complain(
            (*where, "interval"), "this event job does not poll, so it has no interval"
        )
    on_timeout = Status(cast(UnitKeys, keys).get("on_timeout", Status.FAILED))
    return u.EventJob(source, keys.get("pass", {}), on_timeout, keys.get("interval"))


def _source(document: Document, where: KeyPath, keys: UnitKeys) -> e.Source:
    if "wait" in keys:
        return e.Interval(keys["wait"])
    if "wait_file" in keys:
        return e.Files(**keys["wait_file"])
    if log := keys.get("wait_log"):
        rest = given(log, "exclude", "encoding", "from_start", "host")
        return e.LogLines(log["path"], log.get("match") or (("",),), **rest)
    if "wait_event" in keys:
        fields = given(
            keys["wait_event"], "message", "lookback", ids="id", hosts="host", severities="severity"
        )
        return e.Events(**fields)
    if "wait_journal" in keys:
        journal = keys["wait_journal"]
        fields = given(
            journal,
            "log",
            "audit",
            "message",
            "directory",
            levels="level",
            identifiers="identifier",
        )
        if journal.get("log", "").lower() in ("system", "security", "application"):
            fields["log"] = journal["log"].lower()
        return e.Journal(**fields)
    if "wait_mail" in keys:
        _check_mail(document, (*where, "wait_mail"), mail := e.Mail(**keys["wait_mail"]))
        return mail
    jobnet, _, unit = keys["wait_jobnet"]["target"].partition("/")
    return e.Prerequisite(jobnet, unit, **given(keys["wait_jobnet"], "match", "dates", "starts"))


def _check_mail(document: Document, where: KeyPath, mail: e.Mail) -> None:
    scheme, separator, rest = mail.url.text.partition("://")
    login, _, server = rest.partition("/")[0].rpartition("@")
    if not separator or scheme.lower() in ("maildir", "file"):
        return
    if scheme.lower() not in ("imap", "imaps"):
        document.complain(
            where, "url must be imaps://USER@HOST/FOLDER, imap://…, or the path of a Maildir"
        )
    elif ":" in login:
        document.complain(
            where, "a password in the url would be stored and shown; name it with password_env"
        )
    elif not login or bool(mail.password_env) == bool(mail.token_command):
        document.complain(
            where,
            "IMAP needs a user in the url, as in imaps://USER@HOST/INBOX, and either password_env or token_command",
        )
    elif "${" not in server and not re.fullmatch(
        r"(\[[0-9a-fA-F:.]+\]|[^\s:\[\]]+)(:[0-9]{1,5})?", server
    ):
        document.complain(
            where, f'"{server}" is not a host and port; write one like "mail.example.com:993"'
        )


def build_other(
    document: Document, where: KeyPath, keys: UnitKeys, common: LoadedSettings
) -> u.Kind:
    if "any_of" in keys:
        return u.AnyOf(tuple(dict.fromkeys(keys["any_of"])))
    if "end" in keys:
        return u.End(Status(keys["end"]))
    if "approval" in keys:
        return u.Approval(
            keys["approval"].get("message", ""), **given(keys["approval"], "by", "not_starter")
        )
    event = u.SendEvent(**keys["send_event"])
    if event.host:
        require(document, (*where, "send_event"), event.host, common, "hosts")
    return event
