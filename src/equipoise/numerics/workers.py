"""Independent jobs in worker processes, on this computer or on a Dask cluster."""

import multiprocessing
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from functools import partial
from typing import TypeVar

from equipoise.errors import EquipoiseError
from equipoise.numerics import memory
from equipoise.numerics.cluster import on_cluster
from equipoise.numerics.threads import cores

Job = TypeVar("Job")
Value = TypeVar("Value")


def run_jobs(
    function: Callable[[Job], Value],
    jobs: Sequence[Job],
    workers: int | None,
    scheduler: str | None = None,
    need: float = 500e6,
) -> Iterator[tuple[Job, Value]]:
    """Yield each job with its result, not always in order.

    No more workers start than the memory budget allows, if each takes `need` bytes.
    """
    shared_budget = memory.budget() - memory.LIBRARIES / 2
    workers = min(workers or cores(), len(jobs), int(shared_budget / need))
    if scheduler and jobs:
        results = on_cluster((partial(function, job) for job in jobs), scheduler)
        yield from zip(jobs, results, strict=True)
    elif workers <= 1:
        yield from ((job, function(job)) for job in jobs)
    else:
        yield from _in_processes(function, jobs, workers, shared_budget / workers)


def _in_processes(
    function: Callable[[Job], Value], jobs: Sequence[Job], workers: int, budget_each: float
) -> Iterator[tuple[Job, Value]]:
    context = multiprocessing.get_context("spawn")
    pool = ProcessPoolExecutor(workers, context, partial(_start_worker, budget_each))
    try:
        futures = {pool.submit(function, job): job for job in jobs}
        for future in as_completed(futures):
            yield futures[future], future.result()
    except BrokenProcessPool:
        raise EquipoiseError(
            "A worker was killed, perhaps for lack of memory. Run again with fewer --workers."
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker(budget: float) -> None:
    """Give a new worker one thread and its share of the memory, and end it when its parent ends."""
    os.environ["EQUIPOISE_THREADS"] = "1"
    os.environ.pop("EQUIPOISE_SCHEDULER", None)
    os.environ["EQUIPOISE_MEMORY"] = f"{budget:.0f}B"

    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()
