"""Reads the permanent orders of each chain, and sorts them into jobnets.

A chain is one jobnet, and its orders are that jobnet's schedules. But a jobnet has one calendar and
one zone, and under a start condition a schedule would only say when to watch. So an order that does
not fit in with the others gets a jobnet of its own, with a copy of the chain.
"""

import posixpath
from collections import defaultdict
from dataclasses import dataclass, field

from engine.importers.conversion import Concern, shorten
from engine.importers.sos.elements import Element, NotImported
from engine.importers.sos.jobs import ORDER_ID
from engine.importers.sos.live_folder import Kind, LiveFolder, Object
from engine.importers.sos.parameters import Values, read_parameters
from engine.importers.sos.schedules import Plan, Planner


@dataclass
class Order:
    """One with a `fault` keeps its times, and fails at each of them."""

    source: Object
    id: str
    line: int = 1
    state: str = ""
    values: Values = field(default_factory=dict)
    plan: Plan = field(default_factory=Plan)
    fault: NotImported | None = None

    def note(self, message: str, concern: Concern = Concern.CHECK) -> None:
        self.source.file.note(self.line, message, concern)

    def refusal(self, cause: str) -> NotImported:
        return NotImported(self.source.file, self.line, cause)


@dataclass
class Starts:
    """All that starts one jobnet."""

    file_sources: list[Element] = field(default_factory=list)
    orders: list[Order] = field(default_factory=list)
    calendar: str = ""
    zone: str | None = None  # until an order has times

    def has_room_for(self, plan: Plan) -> bool:
        if self.file_sources or self.zone not in (None, plan.zone):
            return False
        return not plan.calendar or self.calendar in ("", plan.calendar)

    def add(self, order: Order) -> None:
        self.orders.append(order)
        if order.plan.schedules:
            self.calendar = self.calendar or order.plan.calendar
            self.zone = order.plan.zone


def orders_by_chain(live: LiveFolder, planner: Planner) -> dict[Object, list[Order]]:
    """An order's file lies beside its chain's, and is named CHAIN,ID."""
    orders = defaultdict(list)
    for source in live.all(Kind.ORDER):
        chain_name, _, order_id = source.name.partition(",")
        order = Order(source, order_id)
        chain = live.get(Kind.CHAIN, posixpath.join(source.folder, chain_name))
        if chain is None:
            cause = f'there is no chain "{shorten(chain_name)}" beside it'
            order.refusal(cause).report("it never starts")
            live.forget(source)
            continue
        try:
            _read(live, planner, order)
        except NotImported as error:
            order.fault = error
            live.forget(source)
        orders[chain].append(order)
    return orders


def _read(live: LiveFolder, planner: Planner, order: Order) -> None:
    element = live.read(order.source)
    element.pass_over("id", "job_chain", "title", "replace")
    order.line = element.line
    order.values = {ORDER_ID: order.id}
    order.state = element.text("state")
    order.plan = planner.plan(element)
    if element.flag("suspended") and order.plan.schedules:
        order.plan = Plan()
        order.note("it was suspended, so its times are left off", Concern.MEND)
    element.allow_only("params", "run_time", "payload", "xml_payload", "note")
    if element.text("end_state"):
        raise element.refusal("an order's end_state has no counterpart")
    if live.get(Kind.CONFIG, order.source.path):
        raise element.refusal("a config file for one order has no counterpart")
    order.values |= read_parameters(live, element)


def sort_into_jobnets(
    orders: list[Order], file_sources: list[Element], *, has_max_orders: bool
) -> list[Starts]:
    """The first of the results is for the chain's own jobnet."""
    jobnets = [Starts(file_sources)]
    for order in orders:
        if not order.plan.schedules:
            jobnets[0].add(order)
            continue
        with_room = (starts for starts in jobnets if starts.has_room_for(order.plan))
        if fitting := next(with_room, None):
            fitting.add(order)
        elif has_max_orders:
            order.refusal(
                "beside the chain's file orders, or other holidays or zones, it needs a jobnet of "
                "its own, in which it would not count towards max_orders"
            ).report("it never starts by itself")
            order.plan = Plan()
            jobnets[0].add(order)
        else:
            jobnets.append(Starts())
            jobnets[-1].add(order)
    return jobnets
