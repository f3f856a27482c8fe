"""Says who can read a file, and closes a copy of it to everybody else.

On Windows every file seems open to all, so nothing here changes one: it has its folder's rights.
"""

import os
import stat
import struct
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TypeAlias

# These are the users and groups besides the owner, such as ("group", 100). None is everybody.
Readers: TypeAlias = frozenset[tuple[str, int]] | None

# Linux stores an access control list as a version of 4 bytes, and entries with these tags.
_ACL_ENTRY = struct.Struct("<HHI")
_NAMED_USER, _OWNING_GROUP, _NAMED_GROUP = 2, 4, 8


def readers(paths: Iterable[Path], seen_from: Path) -> Readers:
    """Return who can read all of these files, among those who can reach the place `seen_from`."""
    start = seen_from.resolve()
    on_the_way = {place for path in map(Path.resolve, paths) for place in (path, *path.parents)}
    admitted = map(_admitted, on_the_way - {start, *start.parents})
    limits = [limit for limit in admitted if limit is not None]
    return frozenset.intersection(*limits) if limits else None


def are_among(some: Readers, allowed: Readers) -> bool:
    return allowed is None or (some is not None and some <= allowed)


def close(path: Path, allowed: Readers) -> bool:
    """Shut all but the allowed readers out of a file or folder. Return whether any were let in."""
    admitted = _admitted(path)
    if are_among(admitted, allowed):
        return False
    mode = stat.S_IMODE(path.stat().st_mode) & ~stat.S_IRWXO
    groups = [number for kind, number in allowed or () if kind == "group"]
    if admitted is None and groups and path.stat().st_gid not in groups:
        # The input's group could get in as others could, and keeps those rights.
        with suppress(PermissionError):  # Only a member can give a file to a group.
            rights_of_others = path.stat().st_mode & stat.S_IRWXO
            os.chown(path, -1, min(groups))
            mode = mode & ~stat.S_IRWXG | rights_of_others << 3
    path.chmod(mode)
    if not are_among(_admitted(path), allowed):
        path.chmod(mode & ~stat.S_IRWXG)
    return True


def _admitted(path: Path) -> Readers:
    """Return who may read this file or enter this folder, whatever the folders above it allow."""
    status = path.stat()
    right = stat.S_IXOTH if stat.S_ISDIR(status.st_mode) else stat.S_IROTH
    if status.st_mode & right:
        return None
    if not status.st_mode & (right << 3):  # These bits also limit every entry of the list.
        return frozenset()
    admitted = set()
    for tag, rights, number in _access_control_list(path) or [(_OWNING_GROUP, right, 0)]:
        if rights & right and tag in (_NAMED_USER, _OWNING_GROUP, _NAMED_GROUP):
            kind = "user" if tag == _NAMED_USER else "group"
            admitted.add((kind, status.st_gid if tag == _OWNING_GROUP else number))
    return frozenset(admitted)


def _access_control_list(path: Path) -> list[tuple[int, int, int]]:
    if sys.platform == "linux":
        with suppress(OSError):  # Most files have no list.
            return list(_ACL_ENTRY.iter_unpack(os.getxattr(path, "system.posix_acl_access")[4:]))
    return []
