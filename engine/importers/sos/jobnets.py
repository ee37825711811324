"""Converts a whole live folder: a jobnet for each chain and standalone job, settings and notes."""

from contextlib import suppress
from datetime import date

from engine.importers.conversion import (
    UNLIMITED_JOBS,
    Concern,
    Conversion,
    Table,
    general_note,
    without_empty,
)
from engine.importers.sos import shell
from engine.importers.sos.chain_jobnets import ChainJobnet
from engine.importers.sos.chains import Chains
from engine.importers.sos.directory import Directory
from engine.importers.sos.elements import NotImported
from engine.importers.sos.jobs import Jobs, Position
from engine.importers.sos.live_folder import Kind, LiveFolder, Object
from engine.importers.sos.orders import Order, Starts, orders_by_chain, sort_into_jobnets
from engine.importers.sos.parameters import Declarations
from engine.importers.sos.resources import Resources
from engine.importers.sos.routes import Converters
from engine.importers.sos.schedules import Plan, Planner
from engine.importers.twins import Twins

_ABOUT_EVERY_FOLDER = (
    "scheduler.xml is not read: add its parameters, holidays, time zone and limit of processes to "
    "the settings, and remove the jobnets' empty parameters of the same names",
    "jobs start in the home folder, and not in JobScheduler's; they get the engine's environment",
)
_ABOUT_SCHEDULES = (
    "the files do not say which jobs, chains or orders an operator had stopped, "
    "so each one with times fires here",
    "of the starts that an outage has missed, the last of each order or job runs",
)
_ABOUT_STOPPING = (
    'a failure stopped a job without stop_on_error="no", so hold_after_failure now holds its '
    "jobnet's later starts until the failure is mended, or one of them is released"
)


def convert(live: LiveFolder, today: date) -> Conversion:
    """`today` tells which of the folder's dates are past."""
    return _FolderConverter(live, today).convert()


class _FolderConverter:
    def __init__(self, live: LiveFolder, today: date) -> None:
        self._live = live
        resources = Resources(live)
        self._converters = Converters(
            live, resources, Jobs(live, resources), Chains(live), Planner(live, today)
        )
        self._standalone_jobs = list(filter(self._is_standalone, live.all(Kind.JOB)))
        self._directory = Directory([*live.all(Kind.CHAIN), *self._standalone_jobs])
        self._twins = Twins()
        self._conversion = Conversion(notes=live.notes)

    def convert(self) -> Conversion:
        converters = self._converters
        conversion = self._conversion
        orders = orders_by_chain(self._live, converters.planner)
        for source in self._live.all(Kind.CHAIN):
            self._add_chain(source, orders.get(source, []))
        for source in self._standalone_jobs:
            self._add(source, self._directory.name_of(source), self._standalone_job(source))
        self._live.report_what_is_left()
        if not conversion.jobnets:
            message = "there is no chain and no standalone job in it, so no jobnet is written"
            conversion.notes.append(general_note(message, Concern.MEND))
            return conversion

        conversion.settings = converters.resources.as_settings()
        conversion.settings |= without_empty({"calendars": converters.planner.calendars})
        conversion.max_jobs = UNLIMITED_JOBS  # The pools hold the limits.
        conversion.notes += map(general_note, _ABOUT_EVERY_FOLDER)
        if any("schedule" in jobnet for jobnet in conversion.jobnets.values()):
            conversion.notes += map(general_note, _ABOUT_SCHEDULES)
        if any("hold_after_failure" in jobnet for jobnet in conversion.jobnets.values()):
            conversion.notes.append(general_note(_ABOUT_STOPPING))
        return conversion

    def _add(self, source: Object, name: str, jobnet: Table) -> None:
        self._conversion.jobnets[name] = jobnet
        if source.folder:
            self._conversion.groups[name] = self._directory.group_of(source.folder)
        if name != source.name:
            source.file.note(1, f"its jobnet is named {name}", Concern.CHECK)
        if message := self._twins.tell_apart(name, jobnet):
            source.file.note(1, message, Concern.CHECK)

    # Chains

    def _add_chain(self, source: Object, orders: list[Order]) -> None:
        own_starts, *other_starts = self._starts_of(source, orders)
        name = self._directory.name_of(source)
        self._add(source, name, self._chain(source, own_starts, name))
        for starts in other_starts:
            first_order = starts.orders[0]
            copy = self._directory.claim(f"{name},{first_order.id}")
            self._add(first_order.source, copy, self._chain(source, starts, copy))
            for order in starts.orders:
                order.note(
                    f"it starts {copy}, a copy of its chain, since a jobnet has one calendar and "
                    "one zone, and either times or file orders"
                )

    def _starts_of(self, source: Object, orders: list[Order]) -> list[Starts]:
        try:
            chain = self._converters.chains.get(source)
        except NotImported:
            return sort_into_jobnets(orders, [], has_max_orders=False)
        file_sources = chain.element.children("file_order_source")
        return sort_into_jobnets(orders, file_sources, has_max_orders=bool(chain.max_orders))

    def _chain(self, source: Object, starts: Starts, name: str) -> Table:
        try:
            chain = self._converters.chains.get(source)
        except NotImported as error:
            schedules = [rule for order in starts.orders for rule in order.plan.schedules]
            plan = Plan(schedules, starts.calendar, starts.zone or "")
            return _keys_of(plan) | {"jobs": {"chain": error.stand_in(name)}}
        return ChainJobnet(self._converters, chain, starts, name).convert()

    # Standalone jobs

    def _is_standalone(self, job: Object) -> bool:
        """Jobs that chains use often lack `order="yes"`. A broken one may have been either."""
        if job.path in self._converters.chains.users_of_job:
            return False
        with suppress(NotImported):
            return not self._live.peek(job).flag("order")
        return True

    def _standalone_job(self, source: Object) -> Table:
        converters = self._converters
        plan = Plan()
        try:
            plan = self._plan_of_job(source)
            job = converters.jobs.get(source)
        except NotImported as error:
            return _keys_of(plan) | {"jobs": {"job": error.stand_in(source.name)}}
        use = converters.jobs.use(job, Position())
        converters.count(use.table, use.own_values)
        declarations = Declarations()
        declarations.jobs.append(use)
        keys = {
            "description": use.table.pop("description", ""),
            "max_running": job.tasks,
            "overlap": "skip" if plan.schedules else "",
            "hold_after_failure": job.stops_on_error,
            **_keys_of(plan),
            "params": declarations.declare({}, (), common_pre=""),
            "defaults": shell.DEFAULTS,
            "jobs": {"job": use.table},
        }
        return without_empty(keys)

    def _plan_of_job(self, source: Object) -> Plan:
        element = self._live.read(source)
        for watch in element.children("start_when_directory_changed"):
            watch.forget()
            refusal = watch.refusal("a change to a folder has no counterpart; see `wait_file`")
            refusal.report("no file starts the job")
        plan = self._converters.planner.plan(element)
        if plan.schedules and not element.flag("enabled", default=True):
            element.note("it was disabled, so its times are left off", Concern.MEND)
            return Plan()
        return plan


def _keys_of(plan: Plan) -> Table:
    if not plan.schedules:
        return {}
    keys = {"timezone": plan.zone, "calendar": plan.calendar, "schedule": plan.schedules}
    return {"catch_up": "latest"} | without_empty(keys)
