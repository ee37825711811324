"""The alarms that wake the timetable, the watch for stalls and the outbox."""

from hypothesis import given
from hypothesis import strategies as st

from engine.core.alarms import Alarms

STEPS = st.tuples(
    st.sampled_from(["set", "set_no_later", "cancel", "take_due"]),
    st.sampled_from("abc"),
    st.integers(0, 5),
)


@given(st.lists(STEPS))
def test_alarms_agree_with_a_plain_table_of_times(steps):
    alarms = Alarms()
    table = {}
    for step, name, time in steps:
        if step == "set":
            alarms.set(name, time)
            table[name] = time
        elif step == "set_no_later":
            alarms.set_no_later(name, time)
            table[name] = min(time, table.get(name, time))
        elif step == "cancel":
            alarms.cancel(name)
            table.pop(name, None)
        else:
            due = sorted((at, name) for name, at in table.items() if at <= time)
            assert list(alarms.take_due(time)) == [name for _, name in due]
            table = {name: at for name, at in table.items() if at > time}
        assert not table or alarms.next_time() <= min(table.values())
