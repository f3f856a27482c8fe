"""Loops on plain arrays, compiled by numba once there is enough work to repay it."""

import sys
from collections.abc import Callable
from functools import cache, wraps
from typing import Any, TypeVar, cast

import numpy as np

# Importing numba and loading a kernel cost about as long as Python takes over this many steps;
# the import is nearly all of that.
INTERPRETED_STEPS = 1_000_000

Function = TypeVar("Function", bound=Callable[..., Any])


@cache
def _compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    import numba

    try:
        return numba.njit(cache=True, nogil=True)(function)
    except RuntimeError:  # neither the package's folder nor the home folder can be written
        return numba.njit(nogil=True)(function)


def kernel(steps: float) -> Callable[[Function], Function]:
    """`steps` is the rough work per element of the first argument; infinity always compiles.

    A kernel calls no other kernel; its helpers are nested in it.
    """

    def decorate(function: Function) -> Function:
        work = 0.0

        @wraps(function)
        def run(first: np.ndarray, *others: Any) -> Any:
            nonlocal work
            work += steps * max(first.size, 1)
            patience = INTERPRETED_STEPS / (20 if "numba" in sys.modules else 1)
            return (function if work < patience else _compiled(function))(first, *others)

        return cast(Function, run)

    return decorate
