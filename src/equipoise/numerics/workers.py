"""Independent jobs on this computer's cores, or on a Dask cluster."""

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


def completed(
    work: Callable[[Job], Value],
    jobs: Sequence[Job],
    workers: int | None,
    scheduler: str | None = None,
    need: float = 500e6,
) -> Iterator[tuple[Job, Value]]:
    """Each job with its result, not always in order. Each worker has its `need` of the budget."""
    workers = min(workers or cores(), len(jobs), int(_shared() / need))
    if scheduler and jobs:
        results = on_cluster((partial(work, job) for job in jobs), scheduler)
        yield from zip(jobs, results, strict=True)
    elif workers <= 1:
        yield from ((job, work(job)) for job in jobs)
    else:
        yield from _on_cores(work, jobs, workers)


def _shared() -> float:
    return memory.budget() - memory.LIBRARIES / 2


def _on_cores(
    work: Callable[[Job], Value], jobs: Sequence[Job], workers: int
) -> Iterator[tuple[Job, Value]]:
    start = partial(_start_worker, _shared() / workers)
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), start)
    try:
        futures = {pool.submit(work, job): job for job in jobs}
        for future in as_completed(futures):
            yield futures[future], future.result()
    except BrokenProcessPool:
        raise EquipoiseError(
            "A worker was killed, perhaps for memory. Run again with fewer --workers."
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker(budget: float) -> None:
    os.environ["EQUIPOISE_THREADS"] = "1"
    os.environ.pop("EQUIPOISE_SCHEDULER", None)
    os.environ["EQUIPOISE_MEMORY"] = f"{budget:.0f}B"

    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()
