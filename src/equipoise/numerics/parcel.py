"""A task as it travels to a Dask worker, and what the worker does with it.

A scheduler unpickles what it is sent, but passes plain bytes on unread. So a task travels as bytes
that the worker gives to `pickle.loads`, and the scheduler needs none of our packages.
"""

import pickle
import traceback
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from typing import Any

from equipoise.errors import ResourceError, listing
from equipoise.numerics import environment

IN_TASK = ContextVar("in a task", default=False)
_processor = cache(environment.processor)  # It takes longer to find than a small task to run.


@dataclass(frozen=True)
class Failure:
    """A task's own exception. It is returned, so that any that Dask raises is the cluster's."""

    error: Exception


@dataclass(frozen=True)
class _Parcel:
    software: dict[str, str]
    processor: str | None
    pickled_task: bytes  # It is unpickled only once the worker is known to have the same code.

    def __reduce__(self) -> tuple[Any, ...]:
        return _run, (self.software, self.processor, self.pickled_task)


def pack(task: Callable[[], object], same_processor: bool) -> bytes:
    """Return bytes that run the task when they are unpickled, and give its result or `Failure`."""
    import cloudpickle

    processor = _processor() if same_processor else None
    return pickle.dumps(_Parcel(_software(), processor, cloudpickle.dumps(task)))


def _software() -> dict[str, str]:
    return environment.versions() | {"Equipoise's code": environment.code_digest()[:8]}


def _run(software: dict[str, str], processor: str | None, pickled_task: bytes) -> object:
    if mismatch := _mismatch(software, processor):
        return Failure(ResourceError(mismatch))
    token = IN_TASK.set(True)
    try:
        return pickle.loads(pickled_task)()
    except (FileNotFoundError, PermissionError) as error:
        message = (
            f"A Dask worker cannot read {error.filename}. The study, and the folder that TMPDIR "
            "names, must be on a disk that the workers share, under the same user."
        )
        return Failure(ResourceError(message))
    except MemoryError:
        return Failure(ResourceError("A Dask worker ran out of memory. Give each more."))
    except Exception as error:
        error.add_note(f"On a Dask worker:\n{traceback.format_exc()}")
        return Failure(error)
    finally:
        IN_TASK.reset(token)


def _mismatch(software: dict[str, str], processor: str | None) -> str | None:
    """Say why this worker might get another result than the computer that sent the task."""
    differences = [
        f"{name} {release} in place of {software.get(name, 'none')}"
        for name, release in _software().items()
        if release != software.get(name)
    ]
    if differences:
        return (
            "A Dask worker has other versions of Equipoise or its packages than this computer: "
            f"{listing(differences)}. Install the same ones there, and restart it."
        )
    if processor and processor != _processor():
        return (
            f"A Dask worker has another kind of processor ({_processor()}) than this "
            f"computer ({processor}), and would round differently. Run on a computer like the "
            "workers, or unset EQUIPOISE_SCHEDULER."
        )
    return None
