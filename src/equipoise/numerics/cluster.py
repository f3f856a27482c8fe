"""Tasks on a Dask cluster, which runs again whatever a lost worker had."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextvars import ContextVar
from functools import partial
from math import inf
from typing import Any, TypeVar

from equipoise.errors import ResourceError
from equipoise.study import environment

PATIENCE = 20  # seconds
IN_TASK = ContextVar("in a task", default=False)

Value = TypeVar("Value")


def on_cluster(
    tasks: Iterable[Callable[[], Value]], address: str, most: float = inf
) -> Iterator[Value]:
    """Their results, in order. No more than `most` are on the cluster at a time."""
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
        futures: deque[Any] = deque()
        try:
            for task in tasks:
                if client.status != "running":
                    raise CancelledError
                checked = partial(_if_same_code, environment.installed(), task)
                futures.append(client.submit(checked, pure=False))
                if len(futures) >= most:
                    yield _result(futures.popleft(), client, address)
            while futures:
                yield _result(futures.popleft(), client, address)
        except distributed.KilledWorker:
            raise ResourceError(
                "Several Dask workers died on one task, perhaps for memory. Give each more."
            ) from None
        except (CancelledError, OSError):
            raise ResourceError(
                f"The connection to the Dask scheduler at {address} was lost. Run again."
            ) from None


def _result(future: Any, client: Any, address: str) -> Any:
    alone_since = time.monotonic()
    while time.monotonic() - alone_since < PATIENCE:
        try:
            return future.result(timeout=1)
        except TimeoutError:
            alone_since = time.monotonic() if client.nthreads() else alone_since
    raise ResourceError(
        f"The Dask scheduler at {address} has had no workers for {PATIENCE} s. Start some with "
        "`dask worker`, and run again."
    )


def _if_same_code(installed: dict[str, object], task: Callable[[], Value]) -> Value:
    if environment.installed() != installed:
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
