"""A sign of life on a terminal, for work that takes more than a moment."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_UNNOTICED = 2.0  # seconds


@contextmanager
def busy(doing: str) -> Iterator[Callable[[str], None]]:
    """Shows what is being done, and for how long. Yields what names the next thing."""
    names, done, start = [doing], threading.Event(), time.monotonic()

    def show() -> None:
        if done.wait(_UNNOTICED):
            return
        from rich.console import Console  # a short stage need not import it

        with Console(stderr=True).status(doing) as status:
            while not done.is_set():
                status.update(f"{names[-1]}, {time.monotonic() - start:.0f} s")
                done.wait(0.5)

    shown = threading.Thread(target=show, daemon=True)
    if sys.stderr and sys.stderr.isatty():
        shown.start()
    try:
        yield names.append
    finally:
        done.set()
        if shown.is_alive():
            shown.join()
