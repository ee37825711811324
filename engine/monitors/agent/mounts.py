"""Tells whether a path is on a file system that other machines share.

There a file's writers may be on another machine, its time stamps come from another clock, and
SQLite's locks cannot be trusted.
"""

from __future__ import annotations

import os

# The types as /proc/self/mountinfo spells them.
_NETWORK_FILE_SYSTEMS = frozenset(
    {
        *("nfs", "nfs4", "cifs", "smb3", "smbfs", "afs"),
        *("ceph", "lustre", "gpfs", "beegfs", "gfs", "gfs2", "ocfs2"),
        *("9p", "virtiofs", "vboxsf"),  # a virtual machine's view of its host's files
    }
)
# Anybody can write a FUSE file system, and most of them reach a server. So each counts as shared,
# except for these, which only put a layer over a local disk.
_LOCAL_FUSE_FILE_SYSTEMS = frozenset(
    {
        *("fuse.fuse-overlayfs", "fuse.bindfs", "fuse.mergerfs", "fuse.unionfs", "fuse.shfs"),
        *("fuse.gocryptfs", "fuse.encfs", "fuse.cryfs", "fuse.zfs"),
    }
)


def is_on_network(path: str | os.PathLike[str]) -> bool:
    """Whether other machines may write to this file or folder. Raises OSError."""
    return os.stat(path).st_dev in network_devices()


def network_devices() -> set[int]:
    """The `st_dev` of every network file system that is mounted."""
    devices = set()
    with open("/proc/self/mountinfo", encoding="latin-1") as mounts:
        for line in mounts:
            mount, _, file_system = line.partition(" - ")
            if is_network_type(file_system.split()[0]):
                major, minor = mount.split()[2].split(":")
                devices.add(os.makedev(int(major), int(minor)))
    return devices


def is_network_type(name: str) -> bool:
    if name.startswith("fuse."):
        return name not in _LOCAL_FUSE_FILE_SYSTEMS
    return name in _NETWORK_FILE_SYSTEMS
