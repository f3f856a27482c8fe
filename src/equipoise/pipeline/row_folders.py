"""Keeps the folders that hold rows closed to whoever cannot read the input.

DVC resets the mode of every file that it caches or restores, so only a folder protects them at all
times. The files are closed too whenever DVC has finished, since a file keeps its mode when moved.
"""

from contextlib import suppress
from pathlib import Path

from equipoise.errors import InputError
from equipoise.study import access, files

_DVC = Path(".dvc")
_FILES_OF_ROWS = (files.UNITS, files.LINKS, files.ARTIFACTS, files.KEPT_INPUTS, _DVC / "cache")


def close_like(source: Path, study: Path) -> list[Path]:
    """Close the study's folders that are more open than this input, and return them."""
    study, parts = study.resolve(), [source, *files.parts_of(source)]
    folders = [study / files.UNITS.parent, study / files.STATE, study / _DVC]
    if source.resolve().is_relative_to(study):  # DVC will reset the mode of the input too.
        first_folder = source.resolve().relative_to(study).parent.parts[:1]
        folders.append(study.joinpath(*first_folder))
    closed = [folder for folder in folders if _close(folder, parts)]
    if access.readers(parts, seen_from=Path(study.anchor)) is not None:
        closed += _close_moved_cache(study, parts)
    return closed


def close_files_like(source: Path, study: Path) -> None:
    """Close the study's copies of this input, and the files of rows that were made from it."""
    allowed = access.readers([source, *files.parts_of(source)], seen_from=study)
    if allowed is None:
        return
    for place in (source, *(study / place for place in _FILES_OF_ROWS)):
        if not place.resolve().is_relative_to(study.resolve()):  # Others may share that place.
            continue
        for path in (place, *place.rglob("*")):
            if path.is_file() and not path.is_symlink():
                with suppress(PermissionError):  # The file may be a colleague's.
                    access.close(path, allowed)


def _close_moved_cache(study: Path, parts: list[Path]) -> list[Path]:
    """Close DVC's cache, if `dvc cache dir` has moved it."""
    from dvc.config import Config

    settings = Config(str(study / _DVC))["cache"]
    if not settings.get("dir"):
        return []
    cache = Path(settings["dir"])
    return [cache] if _close(cache, parts, is_shared=bool(settings.get("shared"))) else []


def _close(folder: Path, parts: list[Path], is_shared: bool = False) -> bool:
    allowed = access.readers(parts, seen_from=folder)
    if allowed is None:
        return False
    folder.mkdir(parents=True, exist_ok=True)
    if not is_shared or ("group", folder.stat().st_gid) in allowed:
        with suppress(PermissionError):  # The folder may be a colleague's.
            return access.close(folder, allowed)
    if not access.are_among(access.readers([folder], seen_from=parts[0]), allowed):
        raise InputError(
            f"The rows would go to {folder}, which is open to people who cannot read {parts[0]}, "
            "and is not yours alone to close. Let them read the input, or have that folder closed."
        )
    return False
