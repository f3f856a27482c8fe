"""The memory that a run may use, and whether a table fits in it. All sizes are in bytes."""

import math
import os
import re
from pathlib import Path

from equipoise.errors import InputError, ResourceError
from equipoise.numerics.parcel import IN_TASK

LIBRARIES = 450e6  # the interpreter with all that it imports
# An analysis in memory needs this much. It needs more for the rows that its models learn from.
_PER_CELL, _PER_ROW, _PER_SAMPLED_ROW = 60, 900, 7_000
_EXPONENTS = {"": 0, "k": 1, "m": 2, "g": 3, "t": 4}
_CGROUPS = Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes")


def budget() -> float:
    """Return the size in EQUIPOISE_MEMORY, or else most of the memory that is free."""
    setting = os.environ.get("EQUIPOISE_MEMORY")
    if not setting:
        return max(0.85 * _available(), 1e9)
    size = re.fullmatch(r"\s*(\d+\.?\d*)\s*(?=\D)([kmgt]?)(i?)b?\s*", setting.lower())
    if not size:
        raise InputError(
            f"EQUIPOISE_MEMORY is {setting!r}; it must be a size such as 4GB or 800MB."
        )
    number, prefix, binary = size.groups()
    return float(number) * (1024 if binary else 1000) ** _EXPONENTS[prefix]


def scheduler() -> str | None:
    """Return the Dask scheduler's address, except inside a task: nested tasks could deadlock."""
    return None if IN_TASK.get() else os.environ.get("EQUIPOISE_SCHEDULER") or None


def stays_on_disk(rows: int, width: int) -> bool:
    """Say whether a table of this shape stays on disk."""
    needed = rows * (_PER_ROW + _PER_CELL * width) + min(rows, 50_000) * _PER_SAMPLED_ROW
    return bool(scheduler()) or LIBRARIES + needed > budget()


def spare() -> float:
    """Return the bytes in which a step may keep what it would otherwise compute again."""
    return budget() / 6


def room_for(bytes_per_task: float) -> int:
    """Return how many tasks may run at once: those that fit in an eighth of the budget, or two."""
    return max(int(budget() / 8 / bytes_per_task), 2)


def require_bytes(needed: float, what_needs: str, alternative: str) -> None:
    """Refuse work that would exceed the budget. The two phrases complete the message."""
    if needed > (allowed := budget()):
        raise ResourceError(
            f"{what_needs} {in_gigabytes(needed)} of memory, but the budget is {allowed / 1e9:.2g} "
            f"GB. Raise EQUIPOISE_MEMORY if the computer has it, or {alternative}."
        )


def in_gigabytes(size: float) -> str:
    """Write a size, rounded up to a tenth of a gigabyte."""
    return f"{math.ceil(size / 1e8) / 10:g} GB"


def _available() -> int:
    """Return the free memory plus this process's, or the container's limit if that is less."""
    import psutil

    limits = [path.read_text().strip() for path in _CGROUPS if path.exists()]
    free = psutil.virtual_memory().available + psutil.Process().memory_info().rss
    return min([free, *(int(limit) for limit in limits if limit.isdecimal())])
