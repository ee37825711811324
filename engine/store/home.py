"""What a state folder remembers once its state lives in PostgreSQL.

Without this, an engine whose settings have lost `database` would begin an empty state in SQLite,
and do all work again. It also gives the folder a name, by which the state knows which machine has
the claims of a running job.
"""

import os
from pathlib import Path

import msgspec
from msgspec import Struct

from engine.model.codec import decode, encode
from engine.model.errors import Refusal

HOME = "database"


class Home(Struct, frozen=True):
    id: str  # random
    estate: str
    address: str  # with its password hidden


def read_home(state: Path) -> Home | None:
    try:
        return decode((state / HOME).read_bytes(), Home)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, ValueError, msgspec.MsgspecError) as error:
        raise Refusal(f"cannot read {state / HOME}: {error}") from None


def write_home(state: Path, home: Home) -> None:
    draft = state / f"{HOME}.new"
    draft.touch(0o600)
    with draft.open("w") as file:
        file.write(encode(home))
        file.flush()
        os.fsync(file.fileno())
    draft.replace(state / HOME)


def refuse_if_shared(state: Path) -> None:
    """For a folder whose settings name no database."""
    if home := read_home(state):
        raise Refusal(
            f"the state of {state} lives in {home.address}, and the settings name no database; "
            "put the key back. To go back to SQLite, `jobnet backup` with the key, "
            "and `jobnet restore` without it"
        )
