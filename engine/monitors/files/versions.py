"""The one rule that says whether two sightings show the same file with the same content.

It serves start conditions and event jobs alike, on any host. Two sightings are the same if the
size and the time of the last write agree, and either

- the inode does too, so that the file was at most renamed, or moved with its folder; or
- the name and a sample of the content do too, and the folder around it is another one, as after
  `cp -a`, a restore, or a move to another disk.

A copy that arrives in the very same folder is a file that was sent again. The ctime plays no part,
since a chmod, or a backup that resets access times, sends nothing.

Content alone could not decide: markers for ten dates, made by one `touch`, are ten files.

Where engines share the state, a folder's digest also names the machine that has seen it. So to the
next machine every folder is another one, and a file is known by its name, size and time.
"""

import hashlib
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from engine.monitors.scanning import NANO, Identity, Stamp

UNKNOWN = "-"
_DIGEST_BYTES = 6
_ON_MACHINE = "@"
_COMPRESSED = (".gz", ".bz2", ".xz", ".zst")


class FileVersion(NamedTuple):
    """One file with one content. As text, it is a fingerprint, and an entry in a cursor."""

    inode: int
    birth: int
    size: int
    mtime: int
    folder: str = UNKNOWN  # a digest of the identity of the folder that holds it
    name: str = UNKNOWN  # a digest of its path below the pattern's fixed folders
    sample: str = UNKNOWN  # a digest of some of its content

    @classmethod
    def parse(cls, fingerprint: str) -> "FileVersion":
        """The entries of state format 1 have only the four numbers."""
        inode, birth, size, mtime, *digests = fingerprint.split()
        return cls(int(inode, 16), int(birth, 16), int(size, 16), int(mtime, 16), *digests)

    @property
    def fingerprint(self) -> str:
        return f"{fingerprint_start(self, self.folder)}{self.name} {self.sample}"

    @property
    def identity(self) -> Identity:
        return self.inode, self.birth

    @property
    def machine(self) -> str:
        """A digest of the name of the engine that has seen it, if engines share the state."""
        _, _, machine = self.folder.partition(_ON_MACHINE)
        return machine

    def is_same_as(self, other: "FileVersion") -> bool:
        if self.size != other.size:
            return False
        if self.identity == other.identity:
            return self.mtime == other.mtime
        is_in_another_folder = _differ(self.folder, other.folder)
        return (
            is_in_another_folder
            and self.name == other.name
            and _is_copied_time(self.mtime, other.mtime)
            and not _differ(self.sample, other.sample)
        )

    def has_time_of(self, original: "FileVersion") -> bool:
        """A compressor gives its output the time of the last write to its input."""
        return _is_copied_time(original.mtime, self.mtime)

    def grew_from(self, earlier: "FileVersion", sample_at_earlier_size: str) -> bool:
        """Whether it was appended to in place, and not written over."""
        may_be_same_file = self.identity == earlier.identity or self.machine != earlier.machine
        return (
            may_be_same_file
            and self.size > earlier.size
            and not _differ(earlier.sample, sample_at_earlier_size)
        )


class VersionIndex:
    """Finds, among many fingerprints, one that stands for the same file as a given version."""

    def __init__(self, fingerprints: Mapping[str, str]) -> None:
        """It refers to the mapping, so that a key which is removed there is no longer found."""
        self._fingerprints = fingerprints
        self._keys_by_identity_or_name: defaultdict[object, list[str]] = defaultdict(list)
        for key, fingerprint in fingerprints.items():
            version = FileVersion.parse(fingerprint)
            self._keys_by_identity_or_name[version.identity].append(key)
            self._keys_by_identity_or_name[version.name].append(key)

    def key_of(self, version: FileVersion) -> str | None:
        return next(self.keys_of(version), None)

    def key_of_original(self, version: FileVersion, names: Iterable[str]) -> str | None:
        """Of the file from which a compressor has made this one. `names` are digests."""
        for name in names:
            for key in self._keys_by_identity_or_name.get(name, ()):
                fingerprint = self._fingerprints.get(key)
                if fingerprint and version.has_time_of(FileVersion.parse(fingerprint)):
                    return key
        return None

    def keys_of(self, version: FileVersion) -> Iterator[str]:
        for trait in (version.identity, version.name):
            for key in self._keys_by_identity_or_name.get(trait, ()):
                fingerprint = self._fingerprints.get(key)
                if fingerprint and FileVersion.parse(fingerprint).is_same_as(version):
                    yield key


def fingerprint_start(file: Stamp | FileVersion, folder: str) -> str:
    """How the fingerprint of an untouched file begins, which spares parsing it at each scan."""
    return f"{file.inode:x} {file.birth:x} {file.size:x} {file.mtime:x} {folder} "


def names_before_compressor(name: str) -> list[str]:
    """What a file may have been called, if it has just been packed or unpacked in place."""
    stem, ending = os.path.splitext(name)
    if ending not in _COMPRESSED:
        return [name + ending for ending in _COMPRESSED]
    before_rename, _ = os.path.splitext(stem)  # as a.csv is for a.csv.done.gz
    return [stem, before_rename]


def digest(text: str) -> str:
    return hashlib.blake2s(os.fsencode(text), digest_size=_DIGEST_BYTES).hexdigest()


def folder_digest(identity: Identity, machine: str = "") -> str:
    inode, birth = identity
    of_folder = digest(f"{inode} {birth}")
    return f"{of_folder}{_ON_MACHINE}{machine}" if machine else of_folder


def _differ(first: str, second: str) -> bool:
    return UNKNOWN not in (first, second) and first != second


def _is_copied_time(first: int, second: int) -> bool:
    """tar and scp keep only the whole seconds."""
    return first in (second, second - second % NANO) or second == first - first % NANO
