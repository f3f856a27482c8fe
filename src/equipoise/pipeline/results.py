"""The files that a run writes. It removes and replaces its own, and never a user's."""

import os
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from equipoise.errors import InputError, listing
from equipoise.pipeline import lineage
from equipoise.study import files
from equipoise.study.steps import STEPS

_WRITTEN = [path for step in STEPS.values() for path in (*step.writes, step.metrics) if path]
PUBLIC = [*(path for path in _WRITTEN if files.STATE not in path.parents), files.COMPARISON]
_REPLACED_WITH_CARE = (files.COMPARISON, files.CONTENTS)
_METRIC = re.compile(rb'"(n_treated_kept|n_kept[^"]*|max_(smd|correlation)_before|estimand)":')
_UNDO = files.STATE / "undo"


def in_the_way(folder: Path) -> list[str]:
    """What a first run in this folder would write over."""
    return [path.relative_to(folder).as_posix() for at in PUBLIC for path in _files(folder / at)]


def require_room() -> None:
    """Before the first run in this copy of the study. From then on these names are its own."""
    if files.STAMP.exists():
        return
    locked = {out["md5"] for out in lineage.locked_outputs()}

    def ours(path: Path) -> bool:
        measured = path.suffix == ".json" and _METRIC.search(path.read_bytes())
        return bool(measured) or files.md5(path) in locked or files.in_cache(path)

    results = [path for path in PUBLIC if path.is_file() and path not in _REPLACED_WITH_CARE]
    if taken := [path for path in results if not ours(path)]:
        raise InputError(f"The study would write over {listing(taken)}. Move them, and run again.")


def remove_report() -> None:
    listed = files.read_json(files.CONTENTS)["files"] if files.CONTENTS.exists() else []
    parts = [files.REPORT.parent / name for name in listed]
    ours = [at for at in parts if at.parent in files.REPORT_FOLDERS or at == files.SUMMARY]
    files.remove(files.REPORT, *ours)
    files.remove(files.CONTENTS)
    for folder in files.REPORT_FOLDERS:
        with suppress(OSError):  # it stays if the user keeps a file there
            folder.rmdir()


def remove_all() -> None:
    """What must not outlive the parameters or the data that it came from."""
    files.remove(*files.ESTIMATE)
    remove_report()


def write_report(parts: Mapping[str, bytes]) -> None:
    paths = {files.REPORT.parent / name: content for name, content in parts.items()}
    if taken := [path for path in paths if path.exists() and path.read_bytes() != paths[path]]:
        raise InputError(
            f"The report would write over {listing(taken)}, which it did not make. Move them, and "
            "run again."
        )
    files.write_json(files.CONTENTS, {"files": sorted(parts)})  # first, so that a kill strands none
    for path, content in paths.items():
        files.write_bytes(path, content)


@contextmanager
def undone_if_rejected() -> Iterator[None]:
    """A setting may prove wrong only in a late stage. The study is then put back as it was."""
    ours = [path for path in (*_WRITTEN, *map(files.signature, STEPS)) if path != files.LIBRARY]
    texts = {path: path.read_bytes() for path in (files.PARAMS, files.LOCK) if path.exists()}
    kept = [path for at in ours for path in _files(at)]
    files.remove(_UNDO)
    _UNDO.mkdir()
    for number, path in enumerate(kept):
        try:
            os.link(path, _UNDO / str(number))  # safe, since a stage replaces a file whole
        except OSError:
            shutil.copy2(path, _UNDO / str(number))
    try:
        yield
    except InputError as error:
        if files.STAMP.exists():  # else no stage has run
            remove_report()
            files.remove(files.LOCK, *(path for path in ours if path not in files.REPORT_FOLDERS))
        for number, path in enumerate(kept):
            if not path.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                shutil.move(_UNDO / str(number), path)
        for path, text in texts.items():
            files.write_bytes(path, text)
        raise InputError(f"{error}\nNo setting was changed.") from None
    finally:
        files.remove(_UNDO)


def _files(path: Path) -> list[Path]:
    return [part for part in (path, *sorted(path.rglob("*"))) if part.is_file()]
