"""Makes a site's state say that its engine was down, since the real clock cannot be moved."""

import time
from contextlib import closing
from datetime import UTC, datetime

from msgspec.structs import replace

from engine.core.changes import Changes
from engine.store.database import open_for_engine
from engine.store.writer import Store

WORK = """jobs.work.run = 'echo "$JOBNET_DATE $JOBNET_NOMINAL_DATE" >> ran'\n"""


def schedule_at(*instants):
    moments = (datetime.fromtimestamp(instant, UTC) for instant in instants)
    return "".join(
        f'[[schedule]]\nat = "{moment:%H:%M:%S}"\ndays = {moment.date()}\n' for moment in moments
    )


def be_down_since(site, instants):
    """Crash the engine, and date the end of each named jobnet's accounting back."""
    site.crash()
    with closing(open_for_engine(site.state)) as connection:
        store = Store(connection)
        jobnets = {
            state.name: replace(state, accounted=[(instants[state.name],) * 2])
            for state in store.jobnet_states()
            if state.name in instants
        }
        store.write(Changes(jobnets=jobnets))
        store.commit()


def miss_a_start(site, *names, before=lambda: None):
    """Returns its time. The state is made to say that the engine stopped a minute before it."""
    due = int(time.time()) - 10
    for name in names:
        site.write(name, WORK + schedule_at(due))
    site.serve()
    before()
    be_down_since(site, dict.fromkeys(names, due - 60))
    return due
