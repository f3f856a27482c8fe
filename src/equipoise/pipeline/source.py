"""The input as it was analysed. DVC caches this copy, whether or not the original is tracked."""

import shlex
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from equipoise.errors import EquipoiseError, InputError
from equipoise.pipeline import git, results
from equipoise.spec.model import Spec
from equipoise.study import files


def require(path: str) -> None:
    """That the input is there, and safe from both the stages and git."""
    if Path(path) == files.SIMULATED:
        return
    if not Path(path).exists() and (files.home() / path).exists():
        git.ignore(files.home() / path, files.home())
        raise InputError(
            f"An experiment's temporary copy lacks {path!r}. Run `dvc add` on it, and `git add` on "
            "its .dvc file."
        )
    if not Path(path).exists():
        raise InputError(
            f"data.path is {path!r}, but there is no such file. If DVC tracks it, run `dvc pull` "
            "or `dvc checkout`."
        )
    own = Path(path).resolve()
    for written in map(Path.resolve, (*results.PUBLIC, files.STATE)):
        if own.is_relative_to(written) or written.is_relative_to(own):
            raise InputError(f"data.path is {path!r}, where the study writes. Move it to data/raw.")
    if git.tracks(own, Path()):
        raise InputError(
            f"Git tracks {path!r}, so its rows would be in every clone. Run `git rm -r --cached "
            f"{shlex.quote(path)}`, which keeps the file; DVC then versions it."
        )
    git.ignore(own, Path())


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


def content_hash(spec: Spec) -> str | None:
    """Of the input, for a plan. A simulated one follows from the parameters."""
    path = Path(spec.data.path)
    if path == files.SIMULATED:
        return None
    if path.is_file():
        return files.md5(path)
    parts = sorted(part for part in path.rglob("*") if part.is_file())
    return files.digest({part.relative_to(path).as_posix(): files.md5(part) for part in parts})


def _state(path: Path) -> dict[Path, tuple[int, int]]:
    parts = path, *path.rglob("*")
    return {part: (part.stat().st_size, part.stat().st_mtime_ns) for part in parts}
