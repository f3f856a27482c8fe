"""Parallel work whose result does not depend on the number of cores.

The order in which a threaded BLAS adds changes with its thread count. So it gets one thread, and
the cores share out whole columns, blocks or folds, which are combined in a fixed order.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ContextDecorator, ExitStack
from contextvars import copy_context
from functools import cache, partial
from importlib import import_module
from typing import TypeVar

from threadpoolctl import ThreadpoolController

from equipoise.errors import InputError
from equipoise.numerics import memory

Item = TypeVar("Item")
Value = TypeVar("Value")

_MIN_ROWS = 100_000  # Work on fewer rows does not repay the threads.
_BYTES_PER_ROW = 60  # while a thread works on a whole column


def cores() -> int:
    """Return the number in EQUIPOISE_THREADS, or else the cores that this process may use."""
    setting = os.environ.get("EQUIPOISE_THREADS")
    if not setting:
        if hasattr(os, "sched_getaffinity"):
            return len(os.sched_getaffinity(0))
        return os.cpu_count() or 1
    if not setting.isdecimal() or int(setting) < 1:
        raise InputError(f"EQUIPOISE_THREADS is {setting!r}; it must be a whole number from 1.")
    return int(setting)


class _SerialBlas(ContextDecorator):
    """A limit of one BLAS thread, which lasts until the last analysis of this process has left it.

    The limit is the whole process's, and a Dask worker runs several analyses side by side.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._limit = ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._limit.enter_context(_blas_libraries().limit(limits=1))
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._limit.close()


_SERIAL_BLAS = _SerialBlas()


def serial_blas() -> _SerialBlas:
    """Return a context, or a decorator, in which every BLAS library has one thread."""
    return _SERIAL_BLAS


@cache
def _blas_libraries() -> ThreadpoolController:
    if os.environ.get("OPENBLAS_NUM_THREADS") != "1":
        import_module("scipy.linalg")  # SciPy's own BLAS must be loaded to be limited.
    return ThreadpoolController().select(user_api="blas")


def parallel_map(
    function: Callable[[Item], Value], items: Iterable[Item], rows: int
) -> list[Value]:
    """Map the function over the items, on all cores if the work involves enough rows."""
    return list(run_in_order((partial(function, item) for item in items), rows))


def map_columns(function: Callable[[Item], Value], items: Iterable[Item], rows: int) -> list[Value]:
    """Map a function that holds a few whole columns, on as many cores as have the memory."""
    max_threads = memory.room_for(_BYTES_PER_ROW * rows) if rows >= _MIN_ROWS else 1
    return list(run_in_order((partial(function, item) for item in items), rows, max_threads))


def run_in_order(
    tasks: Iterable[Callable[[], Value]], rows: int, max_threads: int = 64
) -> Iterator[Value]:
    """Yield the tasks' results in order. Only a few tasks or results are pending at a time."""
    threads = min(cores(), max_threads) if rows >= _MIN_ROWS else 1
    if threads == 1:
        yield from (task() for task in tasks)
        return
    with ThreadPoolExecutor(threads) as pool:
        pending: deque[Future[Value]] = deque()
        for task in tasks:
            pending.append(pool.submit(copy_context().run, task))
            if len(pending) > 4 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
