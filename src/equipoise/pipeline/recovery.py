"""What a killed DVC leaves in its own way. It makes these files anew when they are gone."""

from pathlib import Path

import psutil
from dvc.exceptions import DvcException
from dvc.schema import COMPILED_LOCKFILE_SCHEMA
from dvc.utils.strictyaml import load

from equipoise.study import files

_CLAIMS = Path(".dvc/tmp/rwlock")


def clear() -> None:
    stale = [_CLAIMS] if _CLAIMS.exists() and not any(map(_is_dvc, _claimants())) else []
    try:
        if files.LOCK.exists():
            load(str(files.LOCK), COMPILED_LOCKFILE_SCHEMA)
    except DvcException:
        stale.append(files.LOCK)  # DVC rewrites it in place, so a kill or a full disk can tear it
    files.remove(*stale)


def _claimants() -> list[int]:
    try:
        claims = files.read_json(_CLAIMS)
    except ValueError:
        return []
    readers = [reader for path in claims.get("read", {}).values() for reader in path]
    return [claim["pid"] for claim in (*claims.get("write", {}).values(), *readers)]


def _is_dvc(pid: int) -> bool:
    """DVC asks only whether the number is taken, as it is by a zombie or after a restart."""
    try:
        return any("dvc" in word for word in psutil.Process(pid).cmdline())
    except psutil.NoSuchProcess:
        return False
    except psutil.AccessDenied:
        return True
