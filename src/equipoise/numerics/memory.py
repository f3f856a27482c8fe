"""The memory that a run may use, and whether a table fits in it."""

import os
import re
from pathlib import Path

from equipoise.errors import InputError
from equipoise.numerics.cluster import IN_TASK

LIBRARIES = 450e6  # bytes, of the interpreter with all that it imports
# With the table in memory; the models hold more of its first rows.
_PER_CELL, _PER_ROW, _PER_SAMPLED_ROW = 60, 900, 7_000
_UNITS = {"": 0, "k": 1, "m": 2, "g": 3, "t": 4}
_CONTAINER = Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes")


def budget() -> float:
    """In bytes: EQUIPOISE_MEMORY, or most of what is free."""
    chosen = os.environ.get("EQUIPOISE_MEMORY")
    if not chosen:
        return max(0.85 * _free(), 1e9)
    found = re.fullmatch(r"\s*(\d+\.?\d*)\s*(?=\D)([kmgt]?)(i?)b?\s*", chosen.lower())
    if not found:
        raise InputError(f"EQUIPOISE_MEMORY is {chosen!r}; it must be a size such as 4GB or 800MB.")
    return float(found[1]) * (1024 if found[3] else 1000) ** _UNITS[found[2]]


def scheduler() -> str | None:
    """A task must not wait for other tasks, which may be waiting for its thread."""
    return None if IN_TASK.get() else os.environ.get("EQUIPOISE_SCHEDULER") or None


def partitioned(rows: int, width: int) -> bool:
    """Whether a table of this shape stays on disk."""
    held = rows * (_PER_ROW + _PER_CELL * width) + min(rows, 50_000) * _PER_SAMPLED_ROW
    return bool(scheduler()) or LIBRARIES + held > budget()


def room_for(size: float) -> int:
    """How many tasks may run at once, if each holds this many bytes."""
    return max(int(budget() / 8 / size), 2)


def _free() -> int:
    """With what this process has already. A container may have less than its machine."""
    import psutil

    limits = [path.read_text().strip() for path in _CONTAINER if path.exists()]
    free = psutil.virtual_memory().available + psutil.Process().memory_info().rss
    return min([free, *map(int, filter(str.isdecimal, limits))])
