"""Converts a job, first by itself and then for each position that it has in a jobnet."""

from dataclasses import dataclass
from typing import NamedTuple

from engine.importers.checking import check_unit
from engine.importers.conversion import Concern, Table, without_empty
from engine.importers.sos import parameters, shell
from engine.importers.sos.elements import Element, NotImported
from engine.importers.sos.live_folder import LiveFolder, Object
from engine.importers.sos.parameters import PREFIX, JobUse, Values
from engine.importers.sos.periods import exact_duration
from engine.importers.sos.resources import ProcessClass, Resources
from engine.model.variables import literal, names_in

ORDER_ID = "SCHEDULER_ORDER_ID"
TRIGGER_FILES = "SCHEDULER_TASK_TRIGGER_FILES"

# This monitor only hands a node the parameters from its chain's config file, as the import does.
_CONFIG_MONITOR = "sos.scheduler.managed.configuration.ConfigurationOrderMonitor"
_KNOWN_CHILDREN = (
    *("settings", "description", "lock.use", "params", "environment", "script"),
    *("monitor", "run_time", "delay_order_after_setback", "start_when_directory_changed"),
)
_SET_BY_A_START = (ORDER_ID, TRIGGER_FILES)
_IN_EVERY_ENVIRONMENT = {"PATH", "HOME"}


class Position(NamedTuple):
    """What a chain adds to a job. A standalone job has none of it."""

    chain: Object | None = None
    node_values: Values = {}
    process_class: ProcessClass | None = None


@dataclass
class Job:
    """A shell job that can be converted."""

    source: Object
    element: Element
    script_element: Element
    script: shell.Script
    keys: Table
    own_values: Values
    tasks: int
    process_class: ProcessClass | None
    stops_on_error: bool


class Jobs:
    """Converts each job once, however many nodes use it."""

    def __init__(self, live: LiveFolder, resources: Resources) -> None:
        self._live = live
        self._resources = resources
        self._converted: dict[Object, Job | NotImported] = {}

    def get(self, source: Object) -> Job:
        """Raises `NotImported`."""
        if source not in self._converted:
            try:
                self._converted[source] = self._convert(source)
            except NotImported as error:
                self._live.forget(source)
                self._converted[source] = error
        job = self._converted[source]
        if isinstance(job, NotImported):
            raise job.with_traceback(None)
        return job

    def _convert(self, source: Object) -> Job:
        element = self._live.read(source)
        script_element = element.child("script")
        if script_element is None:
            raise element.refusal("the job has no <script>")
        script = shell.convert_script(self._live, script_element)
        refuse_other_code(element)
        element.pass_over("order")
        keys = without_empty(
            {
                "description": element.text("title"),
                **script.keys,
                "env": _environment(element),
                "timeout": _timeout(element),
                "pools": self._resources.locks_of(element),
                "hold": not element.flag("enabled", default=True),
            }
        )
        try:
            check_unit(keys)
        except ValueError as error:
            raise element.refusal(str(error)) from None
        if "hold" in keys:
            element.note("it was disabled, so it is held in every generation")
        return Job(
            source,
            element,
            script_element,
            script,
            keys,
            own_values=parameters.read_parameters(self._live, element),
            tasks=element.number("tasks", default=1),
            process_class=self._resources.process_class(element, "process_class"),
            stops_on_error=element.flag("stop_on_error", default=True),
        )

    def use(self, job: Job, position: Position) -> JobUse:
        """Make the unit for a job in one position."""
        table = dict(job.keys)
        pools = dict(table.pop("pools", {}))
        if position.chain:
            pools[self._resources.pool_for(job.source, job.tasks)] = 1
        if process_class := job.process_class or position.process_class:
            pools[process_class.pool] = 1
            table |= without_empty({"on": process_class.on})

        node_values = parameters.sort_node_values(position.node_values)
        env = _built_ins(job, position) | table.pop("env", {}) | node_values.env
        table |= without_empty({"env": env, "pools": pools})

        needed = job.script.names_needed - env.keys() - position.node_values.keys()
        names_read = set(filter(_is_parameter, needed))
        unknown = needed - names_read
        if position.chain:
            unknown.discard("SCHEDULER_RETURN_VALUES")
        guards = [shell.guard_for(job.script_element, name) for name in sorted(unknown)]
        return JobUse(
            table,
            job.script_element,
            job.own_values,
            names_read=names_read | node_values.names_read,
            names_required=job.script.folders | node_values.names_read,
            names_optional=set(filter(_is_parameter, job.script.names_optional)),
            names_returned=job.script.parameters_returned,
            pre=[*guards, *node_values.exports],
        )


def _is_parameter(name: str) -> bool:
    return name.startswith(PREFIX) or name in _SET_BY_A_START


def _built_ins(job: Job, position: Position) -> dict[str, str]:
    """Return those of JobScheduler's own variables that are known here, and that a script reads."""
    built_ins = {"SCHEDULER_JOB_NAME": job.source.name}
    if position.chain:
        built_ins["SCHEDULER_JOB_CHAIN"] = position.chain.name
    return {name: literal(built_ins[name]) for name in built_ins if name in job.script.names_read}


def refuse_other_code(job: Element) -> None:
    """Refuse a job that does more than its script, or is judged by more than its exit code."""
    job.allow_only(*_KNOWN_CHILDREN)
    for monitor in job.children("monitor"):
        script = monitor.child("script")
        if script is None or script.text("java_class") != _CONFIG_MONITOR:
            raise monitor.refusal("a monitor's code has no counterpart; see `pre` and `post`")
        monitor.forget()
    if job.word("stderr_log_level") == "error":
        raise job.refusal('stderr_log_level="error", which fails a job, has no counterpart')


def _environment(job: Element) -> dict[str, str]:
    env: dict[str, str] = {}
    for environment in job.children("environment"):
        environment.allow_only("variable")
        for variable in environment.children("variable"):
            value = parameters.as_template(variable.text("value"))
            for name in sorted(names_in(value).difference(env) - _IN_EVERY_ENVIRONMENT):
                variable.note(
                    f"{variable.quote('name')} uses ${name}, so the job fails unless the engine's "
                    "environment or [params] has that",
                    Concern.MEND,
                )
            env[variable.required("name")] = value
    return env


def _timeout(job: Element) -> str:
    if job.word("timeout") == "never" or not job.seconds("timeout"):
        return ""
    return exact_duration(job.seconds("timeout"))


def retry_of_setbacks(job: Job, node: Element) -> Table:
    """Convert the job's rows that say how often an order is set back, and for how long."""
    repeats = None
    delay_from_count = {1: 0}
    for row in job.element.children("delay_order_after_setback"):
        count = row.number("setback_count", default=1, lowest=0)
        if row.flag("is_maximum"):
            repeats = count
        else:
            delay_from_count[max(count, 1)] = row.seconds("delay")
    if repeats is None:
        raise node.refusal("its job does not say how often to set an order back (is_maximum)")
    if not repeats:
        return {}
    delay, *others = {delay for count, delay in delay_from_count.items() if count <= repeats}
    if others:
        raise node.refusal("its job's setbacks have several delays, and `retry` has one")
    return {"retry": {"count": repeats, "delay": exact_duration(delay)}}
