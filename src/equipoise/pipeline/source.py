"""Checks, copies and hashes an input. DVC caches the copy, whether or not the input is tracked."""

import shlex
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from equipoise.errors import EquipoiseError, InputError
from equipoise.pipeline import results
from equipoise.study import files, git
from equipoise.tables.formats.non_tables import is_stray


def require(path: str) -> None:
    """Check that an input exists, and that neither a stage nor git will take it."""
    if Path(path) == files.SIMULATED:
        return
    if not Path(path).exists():
        if (files.home() / path).exists():
            git.ignore(files.home() / path, files.home())
            raise InputError(
                f"An experiment's temporary copy lacks {path!r}. Run `dvc add` on it, and "
                "`git add` on its .dvc file."
            )
        raise InputError(
            f"data.path is {path!r}, but there is no such file. If DVC tracks it, run `dvc pull` "
            "or `dvc checkout`."
        )
    absolute = Path(path).resolve()
    for output in map(Path.resolve, (*results.PUBLIC_OUTPUTS, files.STATE)):
        if absolute.is_relative_to(output) or output.is_relative_to(absolute):
            raise InputError(f"data.path is {path!r}, where the study writes. Move it to data/raw.")
    if git.tracks(absolute, Path()):
        raise InputError(
            f"Git tracks {path!r}, so its rows would be in every clone. Run `git rm -r --cached "
            f"{shlex.quote(path)}`, which keeps the file; DVC then versions it."
        )
    git.ignore(absolute, Path())


@contextmanager
def snapshot(path: Path, folder: Path) -> Iterator[Path]:
    """Yield a copy of an input as the only content of `folder`, and fail if the input changes."""
    before = _sizes_and_times(path)
    shutil.rmtree(folder, ignore_errors=True)
    yield copy(path, folder)
    # DVC hashes the input after the stage, and would file these results under its new content.
    if _sizes_and_times(path) != before:
        raise EquipoiseError(f"{path} changed while it was read. Run the study again.")


def copy(path: Path, folder: Path) -> Path:
    """Copy a file, or a folder of parts, into `folder`, and return the copy's path."""
    folder.mkdir(parents=True, exist_ok=True)
    if path.is_dir():
        return shutil.copytree(path, folder / path.name, copy_function=shutil.copyfile)
    return shutil.copyfile(path, folder / path.name)


def snapshot_of(path: Path) -> Path:
    """Return the copy of an input that the stage `prepare` read."""
    return files.SOURCE / path.name


def content_hash(path: Path) -> str:
    """Hash an input. Files that the reader of a folder skips, such as .DS_Store, do not count."""
    if path.is_file():
        return files.md5(path)
    hashes = files.md5_of_parts(path)
    return files.digest({name: md5 for name, md5 in hashes.items() if not is_stray(Path(name))})


def _sizes_and_times(path: Path) -> dict[Path, tuple[int, int]]:
    parts = path, *path.rglob("*")
    return {part: (part.stat().st_size, part.stat().st_mtime_ns) for part in parts}
