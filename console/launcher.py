"""The entry point of the `jobnet` command. It keeps the caller's PYTHONPATH out of its imports.

Jobs call `jobnet`, and a job's PYTHONPATH may well hold an engine.py, a console.py or another
release of a library. Python would import those in place of ours. So this file is also installed as
`jobnet_launcher`, a name that nobody else uses, and takes those folders off the import path first.
The variable itself is left as it is, because the jobs of an engine must inherit it.
"""

import os
import site
import sys


def main() -> None:
    _ignore_pythonpath()
    from console.cli.main import main as run_command

    run_command()


def _ignore_pythonpath() -> None:
    pythonpath = os.environ.get("PYTHONPATH")
    if not pythonpath:
        return
    foreign = {os.path.abspath(folder) for folder in pythonpath.split(os.pathsep)}
    # Python lists a folder only once, so one that PYTHONPATH names may be ours as well.
    foreign -= _own_folders()
    sys.path[:] = [folder for folder in sys.path if folder not in foreign]
    site.addsitedir(os.path.dirname(__file__))  # that puts back the clone of an editable install


def _own_folders() -> set[str]:
    """Return the folders of jobnet, of its libraries and of the standard library."""
    standard_library = os.path.dirname(os.__file__)
    folders = {
        os.path.dirname(__file__),
        standard_library,
        os.path.join(standard_library, "lib-dynload"),
        *site.getsitepackages(),
    }
    if site.ENABLE_USER_SITE:
        folders.add(site.getusersitepackages())
    return folders


if __name__ == "__main__":
    main()
