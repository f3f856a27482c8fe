"""The input as it was analysed. DVC caches this copy, whether or not the original is tracked."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from equipoise import files
from equipoise.errors import EquipoiseError, InputError


def require(path: str) -> None:
    if Path(path) != files.SIMULATED and not Path(path).exists():
        raise InputError(
            f"data.path is {path!r}, but there is no such file. If DVC tracks it, run `dvc pull` "
            "or `dvc checkout`."
        )


@contextmanager
def snapshot(path: str) -> Iterator[Path]:
    original = Path(path)
    before = _state(original)
    shutil.rmtree(files.SOURCE, ignore_errors=True)
    yield copy(original, files.SOURCE)
    # DVC hashes the original after the stage, and would file these results under the new content.
    if _state(original) != before:
        raise EquipoiseError(f"{path} changed while it was read. Run the study again.")


def copy(original: Path, folder: Path) -> Path:
    """Copy a file, or a folder of parts, into `folder`."""
    folder.mkdir(parents=True, exist_ok=True)
    target = folder / original.name
    if original.is_dir():
        shutil.copytree(original, target, copy_function=shutil.copyfile)
    else:
        shutil.copyfile(original, target)
    return target


def _state(path: Path) -> dict[Path, tuple[int, int]]:
    parts = path, *path.rglob("*")
    return {part: (part.stat().st_size, part.stat().st_mtime_ns) for part in parts}
