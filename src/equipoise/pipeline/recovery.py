"""Clears the lock files that stop DVC after it was killed. DVC then makes them anew."""

from pathlib import Path

import psutil
from dvc.exceptions import DvcException
from dvc.schema import COMPILED_LOCKFILE_SCHEMA
from dvc.utils.strictyaml import load

from equipoise.study import files

_PROCESS_LOCK = Path(".dvc/tmp/rwlock")


def clear_broken_locks() -> None:
    if _PROCESS_LOCK.exists() and not any(map(_is_dvc, _lock_holders())):
        files.remove(_PROCESS_LOCK)
    try:
        if files.LOCK.exists():
            load(str(files.LOCK), COMPILED_LOCKFILE_SCHEMA)
    except DvcException:
        files.remove(files.LOCK)  # DVC rewrites it in place, so a kill or a full disk can tear it.


def _lock_holders() -> list[int]:
    """Return the ids of the processes that DVC has down as reading or writing a file."""
    try:
        locks = files.read_json(_PROCESS_LOCK)
    except ValueError:
        return []
    readers = [reader for of_file in locks.get("read", {}).values() for reader in of_file]
    return [holder["pid"] for holder in (*locks.get("write", {}).values(), *readers)]


def _is_dvc(pid: int) -> bool:
    # DVC asks only whether the id is in use, which it may be by a zombie or after a restart.
    try:
        return any("dvc" in word for word in psutil.Process(pid).cmdline())
    except psutil.NoSuchProcess:
        return False
    except psutil.AccessDenied:
        return True
