"""Converts how JP1 judges the end of a command (`jd`), with its thresholds and retries."""

from typing import NamedTuple

from engine.definitions.values import HIGHEST_CODE
from engine.importers.conversion import Table, one_or_many, without_empty
from engine.importers.jp1 import macros
from engine.importers.jp1.units import LARGEST_NUMBER, Unit

_HIGHEST_OWN_CODE = 125  # Above it, the shell says that a program could not be found or started.
_MAX_RETRIES = 12
_MAX_MINUTES_BETWEEN_RETRIES = 10


class Ending(NamedTuple):
    """The keys that judge a job, and any shell text that they need in its `post`."""

    keys: Table
    steps_after: tuple[str, ...] = ()


def convert_ending(unit: Unit, run: str) -> Ending:
    """Convert the end judgment of a unit whose command has become `run`."""
    any_code_passes = {"fail_above": HIGHEST_CODE}
    match unit.word("jd", "cod", "nm", "ab", "exf", "mdf"):
        case "nm":  # always normal
            return Ending(any_code_passes)
        case "ab":  # always abnormal
            return Ending({"run": f"(\n{run}\n)\necho 'always abnormal (jd=ab)'; exit 1"})
        case "mdf":  # normal if a file has changed
            path = macros.template(unit.required("jdf").text)
            return Ending(any_code_passes | {"require_file": path})
        case "exf":  # normal if a file exists
            # `capture` fails the job, so that a judgment still sees the command's own code.
            path = macros.shell_word(unit.required("jdf").text)
            return Ending(
                any_code_passes | {"capture": {"END_JUDGMENT": "(jdf exists)$"}},
                steps_after=(f"if [ -e {path} ]; then echo jdf exists; fi",),
            )
        case _:  # by the exit code
            thresholds = _thresholds(unit)
            retry = _retry(unit, thresholds.get("fail_above", 0))
            return Ending(thresholds | without_empty({"retry": retry}))


def tolerates_missing_program(job: Table) -> bool:
    """Whether the shell's code for "not found" would pass. JP1 fails a job that cannot start."""
    fail_above: int = job.get("fail_above", 0)
    return fail_above > _HIGHEST_OWN_CODE


def _threshold(unit: Unit, key: str) -> int:
    return min(unit.number(key, default=0, low=0, high=LARGEST_NUMBER), HIGHEST_CODE)


def _thresholds(unit: Unit) -> Table:
    warn_above = _threshold(unit, "wth")
    fail_above = _threshold(unit, "tho")
    warning = unit.peek("wth")
    if warning is None:
        return without_empty({"fail_above": fail_above})
    if not unit.peek("tho"):
        fail_above = max(warn_above, _HIGHEST_OWN_CODE)
        unit.note(
            f"wth without tho is taken as no abnormal threshold, but codes above {fail_above} fail",
            warning,
        )
    if warn_above >= fail_above:
        unit.note(f"{warning} has no effect: no code is above it without being abnormal", warning)
        return {"fail_above": fail_above}
    return {"warn_above": warn_above, "fail_above": fail_above}


def _retry(unit: Unit, fail_above: int) -> Table:
    if not unit.flag("abr"):
        return {}
    count = unit.number("rec", default=1, low=1, high=_MAX_RETRIES)
    minutes = unit.number("rei", default=1, low=1, high=_MAX_MINUTES_BETWEEN_RETRIES)
    lowest = unit.number("rjs", default=1, low=0, high=LARGEST_NUMBER)
    highest = unit.number("rje", default=LARGEST_NUMBER, low=0, high=LARGEST_NUMBER)

    failing_codes = range(fail_above + 1, HIGHEST_CODE + 1)
    retried_codes = [code for code in failing_codes if lowest <= code <= highest]
    if not retried_codes:
        unit.note("it is not retried: no failing code lies between rjs and rje", unit.peek("abr"))
        return {}
    if timeout := unit.peek("etm"):
        unit.note("a timeout is retried too", timeout)

    retry: Table = {"count": count, "delay": f"{minutes}m"}
    if len(retried_codes) < len(failing_codes):
        retry["codes"] = one_or_many(retried_codes)
    return retry
