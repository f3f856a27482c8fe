"""Private temporary files. They hold rows of data, so none may outlive its use."""

import os
import signal
import tempfile
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from equipoise.errors import ResourceError

_folders: list[Path] = []
_owner_pids: dict[str, int] = {}  # A fork inherits the finalisers, but must not delete the files.


@contextmanager
def scratch_in(folder: Path) -> Iterator[None]:
    """Put scratch files in this folder instead of the system's temporary one."""
    _folders.append(folder.resolve())
    try:
        yield
    finally:
        _folders.pop()


class Scratch(os.PathLike[str]):
    """A file that is deleted with the last reference to it. It is pickled as a plain path."""

    def __init__(self) -> None:
        folder = _folders[-1] if _folders else Path(tempfile.gettempdir())
        folder.mkdir(exist_ok=True, parents=True)
        handle, self._path = tempfile.mkstemp(prefix="equipoise-", dir=folder)
        os.close(handle)
        _owner_pids[self._path] = os.getpid()
        weakref.finalize(self, _delete, self._path)
        in_main_thread = threading.current_thread() is threading.main_thread()
        if in_main_thread and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
            signal.signal(signal.SIGTERM, _delete_all_and_terminate)

    def __fspath__(self) -> str:
        return self._path

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return Path, (self._path,)


@contextmanager
def writing(scratch: Scratch | None) -> Iterator[None]:
    """Turn a failure to write the scratch file into an error that says how to mend it."""
    try:
        yield
    except OSError as error:
        if scratch is None:
            raise
        alternative = "" if _folders else ", or name another in TMPDIR"
        raise ResourceError(
            f"The table is too large for memory, and cannot be put in {Path(scratch).parent}: "
            f"{os.strerror(error.errno) if error.errno else error}. Make room there{alternative}."
        ) from None


def _delete(path: str) -> None:
    if _owner_pids.pop(path, None) == os.getpid():
        Path(path).unlink(missing_ok=True)


def _delete_all_and_terminate(signal_number: int, _: object) -> None:
    """Delete the files before the signal's default action, which would run no finaliser."""
    for path in list(_owner_pids):
        _delete(path)
    signal.signal(signal_number, signal.SIG_DFL)
    signal.raise_signal(signal_number)
