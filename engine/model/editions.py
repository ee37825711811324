"""The record of what has been put in force, which `jobnet changes` shows.

An *edition* is one definition, or the settings, with the text of the files that it was read from.
Editions are stored, so a field's name and default are part of the state format.
"""

from typing import NamedTuple

from msgspec import Struct

SETTINGS = "_settings"  # stands where an edition has its jobnet's name, which cannot begin with _


class SourceFile(Struct, frozen=True, omit_defaults=True):
    name: str  # its path from the definitions folder
    digest: str  # of its text
    owner: str
    is_masked: bool = False  # the text lacks the password of the settings' `database`


class Sources(Struct, frozen=True):
    """The files of a definition or of the settings, as they were read. The first is its own."""

    files: tuple[SourceFile, ...]
    texts: dict[str, str]  # by their digests
    is_in_git: bool = False


class Authorship(Struct, frozen=True, omit_defaults=True):
    """What git says of an edition. It is empty if git cannot say."""

    commit: str = ""
    author: str = ""
    is_uncommitted: bool = False


class Edition(Struct, frozen=True, omit_defaults=True):
    time: float
    digest: str  # of the definition, as a generation names it
    files: tuple[SourceFile, ...]
    # Those that differ from the edition before. With none, it is the settings that have changed.
    changed: tuple[SourceFile, ...] = ()
    authorship: Authorship = Authorship()


class PutInForce(NamedTuple):
    """Becomes an edition, unless it equals the last one of its jobnet."""

    jobnet: str
    time: float
    digest: str
    sources: Sources


class StoredEdition(NamedTuple):
    id: int
    jobnet: str
    edition: Edition
