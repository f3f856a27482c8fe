"""`equipoise export`."""

from contextlib import suppress
from hashlib import md5
from pathlib import Path

from equipoise.errors import InputError, counted, listing
from equipoise.pipeline import dvc, lineage, params
from equipoise.pipeline.current import with_context
from equipoise.report.export import CHECKLIST, MANUSCRIPT, export_files
from equipoise.study import files
from equipoise.terminal.busy import busy
from equipoise.terminal.output import say

_WRITTEN = ".equipoise-export.json"  # the hash of each file, as it was exported


def export_here(folder: Path) -> None:
    """It runs no stage, and so opens no outcome that is still closed."""
    with dvc.exclusive(say):
        if not (files.REPORT.exists() and files.TITLES.exists()):
            raise InputError("There is no run to export. `equipoise run` makes one.")
        spec, opened = params.apply({}), files.EFFECT.exists()
        if stale := lineage.disagreeing("estimate" if opened else "balance", spec):
            raise InputError(
                f"The parameters or the code have changed since the stage {stale.name} ran, so "
                "nothing was exported. Run the study again first."
            )
        with busy("drawing"):
            made = export_files(with_context(spec, opened)[0])
    _write(folder, made)
    figures = counted(sum(name.endswith(".png") for name in made), "figure")
    say(f"Wrote {MANUSCRIPT}, {CHECKLIST} and {figures} as PNG and PDF to {folder}.")


def _write(folder: Path, made: dict[str, bytes]) -> None:
    """A file that the author has edited since it was exported is never replaced or removed."""
    if folder.is_file():
        raise InputError(f"{folder} is a file. Name a folder for the export.")
    known: dict[str, str] = {}
    with suppress(FileNotFoundError):
        known = files.read_json(folder / _WRITTEN)
    there = {path.name: path for path in folder.glob("*") if path.name in {*known, *made}}
    ours = [name for name, at in there.items() if at.is_file() and files.md5(at) == known.get(name)]
    if theirs := sorted(name for name in there if name in made and name not in ours):
        raise InputError(
            f"{folder} has {listing(theirs)}, edited or not from an export. Nothing was written; "
            "choose another folder."
        )
    files.remove(*(there[name] for name in ours))
    files.write_json(
        folder / _WRITTEN,
        {name: md5(content, usedforsecurity=False).hexdigest() for name, content in made.items()},
    )
    for name, content in made.items():
        files.write_bytes(folder / name, content)
