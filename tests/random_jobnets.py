"""Valid jobnets of every shape, from a seed."""

import tomli_w

SETTINGS = "max_jobs = 3\n[pools]\na = 1\nb = 2\n"
_WEIGHTS = ["b", {"b": 2}, {"b": "all"}, {"a": 1, "b": 1}, {"a": "all"}]


def random_jobnet(random, **top):
    """As a TOML text, and as the tables that it was written from."""
    tables = _jobnet(random, 0) | top
    return tomli_w.dumps(tables), tables


def random_controlled_jobnet(random, **top):
    """The same, with fan-outs, priorities and pools. The variable LIST holds a list."""
    tables = _jobnet(random, 0) | top
    _add_control(random, tables)
    return tomli_w.dumps(tables), tables


def _add_control(random, jobnet, fan_outs_around=0):
    members = {name for unit in jobnet["jobs"].values() for name in unit.get("any_of", ())}
    for name, unit in jobnet["jobs"].items():
        if name in members or unit.keys() & {"judge", "any_of", "end"}:
            continue
        if "run" in unit or "jobs" in unit:
            if random.random() < 0.3:
                unit["pools"] = random.choice(_WEIGHTS)
            if random.random() < 0.2 and _may_queue(unit):
                unit["priority"] = random.choice([10, -10])
        if random.random() < 0.3 and fan_outs_around < 2 and "on_code" not in unit:
            unit |= _fan_out(random)
        if "jobs" in unit:
            _add_control(random, unit, fan_outs_around + ("for_each" in unit))


def _may_queue(unit):
    inside = unit.get("jobs", {}).values()
    return "run" in unit or "pools" in unit or any(map(_may_queue, inside))


def _fan_out(random):
    source = random.choice([{"lines": "LIST"}, {"files": "*.csv"}, ["p", "q/r"]])
    keys = {"for_each": {"V": source}}
    if random.random() < 0.5:
        keys["max_parallel"] = random.choice([1, 2])
    if random.random() < 0.4:
        keys["need"] = random.choice([1, "50%", 0])
    return keys


def _some(random, names, most):
    return random.sample(names, random.randint(0, min(most, len(names))))


def _jobnet(random, depth):
    tables = _chain(random, depth) if random.random() < 0.3 else _flow(random, depth)
    return tables | ({"timeout": "100s"} if random.random() < 0.1 else {})


def _work(random, depth):
    roll = random.random()
    if roll < 0.2 and depth < 2:
        unit = _jobnet(random, depth + 1)
    elif roll < 0.27:
        unit = {
            "wait_event": "1",
            "timeout": "50s",
            "on_timeout": random.choice(["failed", "warning"]),
        }
    elif roll < 0.3:
        unit = {"approval": "Go?"}
    else:
        extras = {
            "retry": {"count": 1, "delay": "5s"},
            "warn_above": 0,
            "pools": _some(random, ["a", "b"], 2),
        }
        unit = {"run": "true"} | {
            key: value for key, value in extras.items() if random.random() < 0.2
        }
        unit |= {"fail_above": 1} if "warn_above" in unit else {}
    return unit | ({"hold": True} if random.random() < 0.05 else {})


def _flow(random, depth):
    jobs, ordinary = {}, []
    for n in range(random.randint(1, 6 - depth)):
        name, roll = f"u{n}", random.random()
        if roll < 0.2 and ordinary:
            jobs[name] = {
                "after": [random.choice(ordinary)],
                "judge": {"code": 0},
                "then": f"{name}t",
            }
            jobs[name]["judge"] = (
                {"code": 0}
                if "judge" not in jobs[jobs[name]["after"][0]]
                else {"var": "X", "set": True}
            )
            jobs[f"{name}t"] = _work(random, depth)
            if random.random() < 0.5:
                jobs[name]["else"], jobs[f"{name}e"] = f"{name}e", _work(random, depth)
        elif roll < 0.28:
            for member in "xy":
                jobs[name + member] = {
                    "wait_event": member,
                    "timeout": "50s",
                    "after": _some(random, ordinary, 1),
                }
            jobs[name] = {"any_of": [f"{name}x", f"{name}y"]}
        else:
            jobs[name] = _work(random, depth) | {"after": _some(random, ordinary, 3)}
        ordinary.append(name)
        if random.random() < 0.2:
            jobs[f"{name}r"] = _work(random, depth) | {
                "recovers": list({name: 0, random.choice(ordinary): 0})
            }
            if random.random() < 0.4:
                jobs[f"{name}f"] = _work(random, depth) | {"after": [f"{name}r"]}
    return {"jobs": jobs}


def _chain(random, depth):
    names = [f"n{n}" for n in range(random.randint(1, 4))]
    jobs = {name: _work(random, depth) for name in names}
    for name in names:
        if random.random() < 0.3:
            jobs[f"{name}end"] = {"end": random.choice(["succeeded", "warning", "failed"])}
            jobs[name]["on_error"] = f"{name}end"
        elif random.random() < 0.5:
            jobs[name]["on_error"] = random.choice([*names, "suspend"])
        if "run" in jobs[name] and random.random() < 0.2:
            jobs[name]["on_code"] = {"2": random.choice(names)}
    if random.random() < 0.3:
        jobs[names[-1]]["next"], jobs["done"] = "done", {"end": "succeeded"}
    return {"chain": True, "jobs": jobs}
