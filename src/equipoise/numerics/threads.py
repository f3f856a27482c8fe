"""Parallel work whose result does not depend on the number of cores.

A threaded BLAS sums in an order that moves with its thread count. So it gets one thread, and
the cores share out whole columns, blocks or folds, which are combined in a fixed order.
"""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

from equipoise.errors import InputError

Item = TypeVar("Item")
Value = TypeVar("Value")

_controller = cache(ThreadpoolController)


def cores() -> int:
    chosen = os.environ.get("EQUIPOISE_THREADS")
    if not chosen:
        limited = hasattr(os, "sched_getaffinity")
        return len(os.sched_getaffinity(0)) if limited else os.cpu_count() or 1
    if not chosen.isdecimal() or int(chosen) < 1:
        raise InputError(f"EQUIPOISE_THREADS is {chosen!r}; it must be a whole number from 1.")
    return int(chosen)


def serial_blas() -> AbstractContextManager[object]:
    return _controller().limit(limits=1)


def in_parallel(work: Callable[[Item], Value], items: Iterable[Item], size: int) -> list[Value]:
    """`map`, on all cores when `size`, the number of rows involved, repays the threads."""
    if size < 100_000 or cores() == 1:
        return [work(item) for item in items]
    with ThreadPoolExecutor(cores()) as pool:
        return list(pool.map(work, items))
