"""Parallel work whose result does not depend on the number of cores.

A threaded BLAS sums in an order that moves with its thread count. So it gets one thread, and
the cores share out whole columns, blocks or folds, which are combined in a fixed order.
"""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache, partial
from importlib import import_module
from typing import TypeVar

from threadpoolctl import ThreadpoolController

from equipoise.errors import InputError
from equipoise.numerics import memory

Item = TypeVar("Item")
Value = TypeVar("Value")

_FEWEST = 100_000  # rows that repay the threads
_PER_ROW = 60  # bytes that a thread holds while it works on a column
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
    if os.environ.get("OPENBLAS_NUM_THREADS") != "1":
        import_module(
            "scipy.linalg"
        )  # it has a BLAS of its own, which must be loaded to be limited
    return _controller().limit(limits=1)


def in_parallel(work: Callable[[Item], Value], items: Iterable[Item], size: int) -> list[Value]:
    """`map`, on all cores when `size`, the number of rows involved, repays the threads."""
    return list(in_turn((partial(work, item) for item in items), size))


def by_column(work: Callable[[Item], Value], items: Iterable[Item], rows: int) -> list[Value]:
    """The same for work that holds a few whole columns, on as many cores as have the memory."""
    most = memory.room_for(_PER_ROW * rows) if rows >= _FEWEST else 1
    return list(in_turn((partial(work, item) for item in items), rows, most))


def in_turn(tasks: Iterable[Callable[[], Value]], size: int, most: int = 64) -> Iterator[Value]:
    """Their results in order, with few of them waiting at a time."""
    if size < _FEWEST or (threads := min(cores(), most)) == 1:
        yield from (task() for task in tasks)
        return
    with ThreadPoolExecutor(threads) as pool:
        running: deque[Future[Value]] = deque()
        for task in tasks:
            running.append(pool.submit(task))
            if len(running) > 4 * threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
