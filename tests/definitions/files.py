"""Writes definition files, and gives their mistakes as `check` would show them."""

import textwrap

from engine.definitions.folder import load

JOB = '[jobs.a]\nrun = "x"\n'


def mistakes(folder, **files):
    for name, content in files.items():
        if isinstance(content, str):
            content = textwrap.dedent(content).encode()
        path = folder / f"{name}.toml"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    shared, jobnets = load(folder)
    found = shared.mistakes + [mistake for loaded in jobnets for mistake in loaded.mistakes]
    return [str(mistake).removeprefix(f"{folder}/") for mistake in found]
