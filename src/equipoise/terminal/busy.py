"""Shows a sign of life on a terminal, for work that takes more than a moment."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_UNNOTICED = 2.0  # Work of fewer seconds than this shows nothing.


@contextmanager
def busy(activity: str) -> Iterator[Callable[[str], None]]:
    """Show the activity and the time that has passed. Yield a function that names the next one."""
    activities, done, start = [activity], threading.Event(), time.monotonic()

    def show() -> None:
        if done.wait(_UNNOTICED):
            return
        from rich.console import Console  # A short stage need not import it.

        with Console(stderr=True).status(activity) as status:
            while not done.is_set():
                status.update(f"{activities[-1]}, {time.monotonic() - start:.0f} s")
                done.wait(0.5)

    thread = threading.Thread(target=show, daemon=True)
    if sys.stderr and sys.stderr.isatty():
        thread.start()
    try:
        yield activities.append
    finally:
        done.set()
        if thread.is_alive():
            thread.join()
