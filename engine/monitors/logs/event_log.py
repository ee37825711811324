"""What `wait_eventlog` adds to the monitor of logs: which records fit, and what is no record."""

from collections.abc import Iterable, Mapping
from datetime import datetime

from engine.model.events import EventLog
from engine.model.patterns import compile_pattern
from engine.model.variables import expand
from engine.monitors.logs.forwarders import UNKNOWN, Record, parse_record
from engine.monitors.logs.lines import Findings
from engine.monitors.logs.tracks import Track
from engine.schedules.clock import iso


class RecordMatcher:
    """The keys of one `wait_eventlog`. As in Windows, the letter case of a name does not matter."""

    def __init__(self, source: EventLog, variables: Mapping[str, str]) -> None:
        self._source = source
        self._logs = _names(source.logs, variables)
        self._sources = _names(source.sources, variables)
        self._computers = _names(source.computers, variables)

    def search_block(self, block: str, findings: Findings) -> None:
        for line in block.split("\n"):
            if not line.strip():
                continue
            record = parse_record(line)
            if record is None:
                findings.strays += 1
                continue
            findings.has_record = True
            # NXLog keeps Windows' line ends, and Winlogbeat does not.
            record = record._replace(message=record.message.replace("\r\n", "\n"))
            if self._may_fit(record):
                self._take(record, findings)

    def _may_fit(self, record: Record) -> bool:
        wanted = self._source
        computer = record.computer.lower()
        computer_without_domain, _, _ = computer.partition(".")
        return (
            (not wanted.ids or record.id in wanted.ids)
            and (not self._logs or record.log.lower() in self._logs)
            and (not self._sources or record.source.lower() in self._sources)
            and (not self._computers or bool(self._computers & {computer, computer_without_domain}))
            and (not wanted.levels or record.level in (*wanted.levels, UNKNOWN))
            and (not wanted.audits or record.audit in (*wanted.audits, UNKNOWN))
            and compile_pattern(wanted.message).search(record.message) is not None
        )

    def _take(self, record: Record, findings: Findings) -> None:
        if self._source.levels and record.level == UNKNOWN:
            findings.doubt = _doubt(record, "level")
        elif self._source.audits and record.audit == UNKNOWN:
            findings.doubt = _doubt(record, "audit result")
        else:
            findings.add(
                {
                    "id": str(record.id),
                    "log": record.log,
                    "level": record.level,
                    "source": record.source,
                    "computer": record.computer,
                    "message": record.message,
                    "time": _in_iso_8601(record.time),
                }
            )


def _names(templates: tuple[str, ...], variables: Mapping[str, str]) -> set[str]:
    return {expand(template, variables).lower() for template in templates}


def _doubt(record: Record, what: str) -> str:
    return (
        f"a record with the id {record.id} may have been missed, as its {what} cannot be told;"
        " have the forwarder write English"
    )


def _in_iso_8601(written: str) -> str:
    """NXLog may write Windows' local time without its zone, and then none is made up for it."""
    try:
        moment = datetime.fromisoformat(written)
        if moment.tzinfo is None:
            return moment.isoformat(timespec="milliseconds")
        return iso(moment.timestamp(), "")
    except (ValueError, OverflowError):
        return written


def note_on_strays(count: int) -> str:
    """For the row of the unit, or of the generation that monitors."""
    if not count:
        return ""
    if count == 1:
        return "1 line was passed over, as it is no record"
    return f"{count} lines were passed over, as they are no records"


def trouble_with_content(tracks: Iterable[Track], encoding: str) -> str:
    """Name a log that has lines, none of which is a record. An empty one is no trouble."""
    for track in tracks:
        if track.has_stray and not (track.has_record or track.is_rotated):
            return (
                f"{track.path} holds no event log record;"
                f" it must be JSON lines in {encoding}, from NXLog or Winlogbeat"
            )
    return ""
