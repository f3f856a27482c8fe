"""Tasks on a Dask cluster. Dask reruns the tasks of a worker that is lost."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextvars import ContextVar
from functools import partial
from math import inf
from typing import Any, TypeVar

from equipoise.errors import ResourceError
from equipoise.numerics import environment

PATIENCE = 20  # seconds to wait for a scheduler that has no workers
IN_TASK = ContextVar("in a task", default=False)

Value = TypeVar("Value")


def on_cluster(
    tasks: Iterable[Callable[[], Value]], address: str, max_pending: float = inf
) -> Iterator[Value]:
    """Yield the tasks' results in order, with at most `max_pending` on the cluster at a time."""
    try:
        import distributed
    except ImportError:
        raise ResourceError(
            "A scheduler needs Dask. Install Equipoise with its `cluster` extra."
        ) from None
    try:
        client = distributed.Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ResourceError(f"No Dask scheduler answers at {address}: {error}") from None
    with client, client.as_current():
        pending: deque[Any] = deque()
        try:
            for task in tasks:
                if client.status != "running":
                    raise CancelledError
                checked_task = partial(_run_on_worker, environment.installed(), task)
                pending.append(client.submit(checked_task, pure=False))
                if len(pending) >= max_pending:
                    yield _wait_for(pending.popleft(), client, address)
            while pending:
                yield _wait_for(pending.popleft(), client, address)
        except distributed.KilledWorker:
            raise ResourceError(
                "Several Dask workers died on one task, perhaps for lack of memory. Give each more."
            ) from None
        except (CancelledError, OSError):
            raise ResourceError(
                f"The connection to the Dask scheduler at {address} was lost. Run again."
            ) from None


def _wait_for(future: Any, client: Any, address: str) -> Any:
    """Wait for a task's result for as long as the scheduler has workers."""
    worker_last_seen = time.monotonic()
    while time.monotonic() - worker_last_seen < PATIENCE:
        try:
            return future.result(timeout=1)
        except TimeoutError:
            if client.nthreads():
                worker_last_seen = time.monotonic()
    raise ResourceError(
        f"The Dask scheduler at {address} has had no workers for {PATIENCE} s. Start some with "
        "`dask worker`, and run again."
    )


def _run_on_worker(client_versions: dict[str, object], task: Callable[[], Value]) -> Value:
    """Run a task, provided that the worker has the same code as the computer that sent it."""
    if environment.installed() != client_versions:
        raise ResourceError(
            "A Dask worker has other versions of Equipoise or its packages than this computer."
        )
    token = IN_TASK.set(True)
    try:
        return task()
    except (FileNotFoundError, PermissionError) as error:
        raise ResourceError(
            f"A Dask worker cannot read {error.filename}. The study, and the folder that TMPDIR "
            "names, must be on a disk that the workers share, under the same user."
        ) from None
    finally:
        IN_TASK.reset(token)
