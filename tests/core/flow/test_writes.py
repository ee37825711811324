"""The results that are kept never change what a walk from the beginning would give."""

from random import Random

from engine.core.flow.writes import Writes


def by_a_whole_walk(scope, applied):
    values = {}
    for earlier in scope.follows:
        if earlier not in applied:
            applied.add(earlier)
            values |= by_a_whole_walk(earlier, applied)
    return values | scope.writes


def test_random_graphs_in_which_few_names_are_written_often():
    for seed in range(100):
        random = Random(seed)
        writes = Writes()
        scopes = []
        for number in range(30):
            sources = random.sample(scopes, min(number, random.randint(0, 3)))
            written = dict.fromkeys(random.sample("ABCD", random.randint(0, 1)), str(number))
            scopes.append(writes.join(written, sources))
            asked = random.choice(scopes[-3:])
            assert writes.values_in(asked) == by_a_whole_walk(asked, set())
