"""Private temporary files. They hold rows, so none may outlive its use."""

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
_owners: dict[str, int] = {}  # each file's process, since a fork inherits the finalisers


@contextmanager
def scratch_in(folder: Path) -> Iterator[None]:
    """Instead of the system's temporary folder."""
    _folders.append(folder.resolve())
    try:
        yield
    finally:
        _folders.pop()


class Scratch(os.PathLike[str]):
    """Deleted with the last reference to it. A worker gets its path."""

    def __init__(self) -> None:
        folder = _folders[-1] if _folders else Path(tempfile.gettempdir())
        folder.mkdir(exist_ok=True, parents=True)
        handle, self._path = tempfile.mkstemp(prefix="equipoise-", dir=folder)
        os.close(handle)
        _owners[self._path] = os.getpid()
        weakref.finalize(self, _delete, self._path)
        main = threading.current_thread() is threading.main_thread()
        if main and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
            signal.signal(signal.SIGTERM, _terminate)

    def __fspath__(self) -> str:
        return self._path

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return Path, (self._path,)


@contextmanager
def writing(scratch: Scratch | None) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if scratch is None:
            raise
        elsewhere = "" if _folders else ", or name another in TMPDIR"
        raise ResourceError(
            f"The table is too large for memory, and cannot be put in {Path(scratch).parent}: "
            f"{os.strerror(error.errno) if error.errno else error}. Make room there{elsewhere}."
        ) from None


def _delete(path: str) -> None:
    if _owners.pop(path, None) == os.getpid():
        Path(path).unlink(missing_ok=True)


def _terminate(number: int, _: object) -> None:
    """The default action of the signal, which runs no finaliser, after the files have gone."""
    for path in list(_owners):
        _delete(path)
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
