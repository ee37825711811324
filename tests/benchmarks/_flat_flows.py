"""For `flat`: one jobnet of many units."""

import resource

from engine.model.commands import Freeze
from tests.benchmarks._costs import Cost, measured, peak_memory, restart, wait_for_success

_WRITE = 'echo LAST=$JOBNET_UNIT >> "$JOBNET_OUTPUT"'


def copies_of_a_script(site, size):
    """The engine is frozen, so all copies queue, and none is run."""
    script = "# a comment\n" * 8500
    values = [str(number) for number in range(size)]
    site.serve().tell(Freeze())
    with measured(site, size) as cost:
        site.define("net", f"[jobs.a]\nrun = '''{script}'''\nfor_each.V = {values}")
        assert len(site.view(site.start("net")).units) > size
    yield "A copy of a 100 KB script, read, queued and listed, among {}", cost
    yield "The engine's peak memory, with those {}", peak_memory(site.engine.pid)
    yield "Such a copy at a restart, among {}", restart(site, size)


def _run(site, units, size):
    """Include the reading of the file."""
    site.serve()
    with measured(site, size) as cost:
        site.define("net", "\n".join(units))
        wait_for_success(site, site.start("net"))
    return cost


def scopes(site, size):
    units = []
    for number in range(size):
        after = [f"j{earlier}" for earlier in (number - 2, number - 1) if earlier >= 0]
        units.append(f"jobs.j{number} = {{ shell = 'sh', run = '{_WRITE}', after = {after} }}")
    yield "A job with two predecessors and one write, among {}", _run(site, units, size)


def pools(site, size):
    """Each job has a pool of its own, and all share another, so that nearly all have to wait."""
    sizes = [f"pools.p{number} = 1" for number in range(size)]
    site.write("_settings", "\n".join(["pools.db = 4", *sizes]))
    units = [
        f'jobs.j{number} = {{ run = ["true"], pools = ["p{number}", "db"] }}'
        for number in range(size)
    ]
    yield "A job with its own pool and a shared one, among {}", _run(site, units, size)


def _cpu_of_children():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def include_bomb(site, size):
    """Each of six files includes the next so many times. The cost is the whole command's."""
    depth = 6
    for level in range(depth):
        units = [f'jobs.n{number}.include = "_{level + 1}.toml"' for number in range(size)]
        site.write(f"_{level}" if level else "net", "\n".join(units))
    site.write(f"_{depth}", 'jobs.a.run = "true"')
    before = _cpu_of_children()
    refusal = site.jobnet("check", code=2)
    assert "passes the limit" in refusal.stdout + refusal.stderr
    yield "`check` refusing six levels of {} includes", Cost(_cpu_of_children() - before)


SMALL_SIZES = {copies_of_a_script: 2000, scopes: 300, pools: 300, include_bomb: 10}
