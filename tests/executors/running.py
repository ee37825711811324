"""Short ways to run one jobnet on a real engine."""

from engine.api.queries import GetProblems
from engine.store.database import DATABASE


def run(site, text, **env):
    """Run one generation of this definition to its end. Returns its units by path."""
    site.write("net", text)
    site.serve(**env)
    return {unit.path: unit for unit in site.ended(site.start("net")).units}


def results(units):
    return {path: (unit.status, unit.code, unit.reason) for path, unit in units.items()}


def failures(units):
    """The reason of each unit that has not succeeded."""
    return {path: unit.reason for path, unit in units.items() if unit.status != "succeeded"}


def lose_database(site):
    """A restore then learns nothing of what has been done since the backup."""
    for file in site.state.glob(f"{DATABASE}*"):
        file.unlink()


def stalls(site):
    """The reason of each `stalled` problem."""
    rows = site.ask(GetProblems())
    return [str(row.problem.reason) for row in rows if row.problem.kind == "stalled"]
