"""The mounted file systems, and what kind a path is on."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass

from recrash.model.patterns import regex
from recrash.system import read_proc, system
from recrash.workspace.paths import ancestors

VIEW_SOURCE = "recrash-view"  # what the mount table gives as the source of a view's overlays
_NETWORK = regex(
    r"nfs\d*|cifs|smb\w*|afpfs|webdav|\w*afs|lustre|gpfs|beegfs|ceph|glusterfs|panfs|wekafs|gfs2"
    r"|ocfs2|9p|virtiofs|vboxsf|drvfs|(mac|osx)?fuse(\..*)?"
)
# With these, a lock is seen only on the machine that took it.
_LOCAL_LOCKS = regex(r"nolocks?|locallocks|local_lock=(all|posix)|nobrl|(local|no)flock")


@dataclass(frozen=True)
class Mount:
    kind: str
    source: str
    options: frozenset[str]

    @property
    def is_network(self) -> bool:
        return bool(_NETWORK.fullmatch(self.kind))

    @property
    def shares_locks(self) -> bool:
        """Whether a lock on a file here keeps out the programs of other machines too."""
        return "fuse" not in self.kind and not any(map(_LOCAL_LOCKS.fullmatch, self.options))


def mount_table() -> dict[str, Mount]:
    """Return the mounts by mount point, without those that a later mount covers."""
    if system() == "windows":
        return {}
    if system() != "linux":
        import psutil

        return {
            each.mountpoint: Mount(each.fstype, each.device, frozenset(each.opts.split(",")))
            for each in psutil.disk_partitions(all=True)
        }
    lines = [line.split(" ") for line in os.fsdecode(read_proc("self/mountinfo")).splitlines()]
    children: dict[str, list[list[str]]] = {}
    for fields in lines:
        children.setdefault(fields[1], []).append(fields)
    numbers, table = {fields[0] for fields in lines}, {}
    pending = [fields for fields in lines if fields[1] not in numbers or fields[0] == fields[1]]
    for fields in pending:
        kind, source, options = fields[fields.index("-", 6) + 1 :][:3]
        inner = [each for each in children.get(fields[0], ()) if each is not fields]
        points = {each[4] for each in inner}
        pending += (each for each in inner if points.isdisjoint(ancestors(each[4])))
        point = re.sub(r"\\([0-7]{3})", lambda found: chr(int(found[1], 8)), fields[4])
        table[point] = Mount(kind, source, frozenset(f"{fields[5]},{options}".split(",")))
    return table


def mount_of(path: str, table: Mapping[str, Mount] | None = None) -> Mount:
    """Return the mount that holds `path`, which must have no links in it."""
    table = mount_table() if table is None else table
    found = (table[place] for place in (path, *ancestors(path)) if place in table)
    return next(found, Mount("", "", frozenset()))
