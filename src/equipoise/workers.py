"""Independent jobs on this computer's cores, or on a Dask cluster."""

import multiprocessing
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from typing import TypeVar

from equipoise import environment
from equipoise.errors import EquipoiseError, InputError
from equipoise.numerics.threads import cores

PATIENCE = 20  # seconds

Job = TypeVar("Job")
Value = TypeVar("Value")


def completed(
    work: Callable[[Job], Value],
    jobs: Sequence[Job],
    workers: int | None,
    scheduler: str | None = None,
) -> Iterator[tuple[Job, Value]]:
    """Each job with its result, in the order in which they finish."""
    workers = min(workers or cores(), len(jobs))
    if scheduler and jobs:
        yield from _on_cluster(work, jobs, scheduler)
    elif workers <= 1:
        yield from ((job, work(job)) for job in jobs)
    else:
        yield from _on_cores(work, jobs, workers)


def _on_cores(
    work: Callable[[Job], Value], jobs: Sequence[Job], workers: int
) -> Iterator[tuple[Job, Value]]:
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _start_worker)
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


def _start_worker() -> None:
    os.environ["EQUIPOISE_THREADS"] = "1"

    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()


def _on_cluster(
    work: Callable[[Job], Value], jobs: Sequence[Job], address: str
) -> Iterator[tuple[Job, Value]]:
    try:
        import distributed
    except ImportError:
        raise InputError(
            "--scheduler needs Dask. Install Equipoise with its `cluster` extra."
        ) from None
    try:
        client = distributed.Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}: {error}") from None
    with client, client.as_current():
        installed = environment.installed()
        futures = {
            client.submit(_if_same_code, installed, work, job, pure=False): job for job in jobs
        }
        alone_since = time.monotonic()
        while futures:
            with suppress(TimeoutError):
                for future in distributed.wait(list(futures), 1, "FIRST_COMPLETED").done:
                    yield futures.pop(future), future.result()
            if client.nthreads():
                alone_since = time.monotonic()
            elif time.monotonic() - alone_since > PATIENCE:
                raise EquipoiseError(
                    f"The Dask scheduler at {address} has had no workers for {PATIENCE} s. Start "
                    "some with `dask worker`, and run again."
                )


def _if_same_code(installed: dict[str, object], work: Callable[[Job], Value], job: Job) -> Value:
    if environment.installed() != installed:
        raise InputError(
            "A Dask worker has other versions of Equipoise or its packages than this computer."
        )
    return work(job)
