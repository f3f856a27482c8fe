"""The command `equipoise export`."""

from hashlib import md5
from pathlib import Path

from equipoise.errors import InputError, counted, listing
from equipoise.pipeline import dvc, lineage, params
from equipoise.pipeline.current import read_study
from equipoise.report.export import CHECKLIST, MANUSCRIPT, export_files
from equipoise.study import files
from equipoise.terminal.busy import busy
from equipoise.terminal.output import say

_MANIFEST = ".equipoise-export.json"  # It holds the hash of each file as it was exported.


def export_study(folder: Path) -> None:
    """Export the run that is on disk. No stage runs, so no outcome is newly opened."""
    with dvc.locked_study():
        if not (files.REPORT.exists() and files.TITLES.exists()):
            raise InputError("There is no run to export. `equipoise run` makes one.")
        spec, design_only = params.apply({}), not files.EFFECT.exists()
        if stale := lineage.first_stale_stage("balance" if design_only else "estimate", spec):
            raise InputError(
                f"The parameters or the code have changed since the stage {stale.name} ran, so "
                "nothing was exported. Run the study again first."
            )
        with busy("drawing"):
            study, _ = read_study(spec, design_only)
            contents = export_files(study)
    _write_export(folder, contents)
    figures = counted(sum(name.endswith(".png") for name in contents), "figure")
    say(f"Wrote {MANUSCRIPT}, {CHECKLIST} and {figures} as PNG and PDF to {folder}.")


def _write_export(folder: Path, contents: dict[str, bytes]) -> None:
    """Replace the last export, but never a file that the author has edited or added."""
    if folder.is_file():
        raise InputError(f"{folder} is a file. Name a folder for the export.")
    manifest = folder / _MANIFEST
    old_hashes = files.read_json(manifest) if manifest.exists() else {}
    existing = list(folder.glob("*"))
    unedited = [
        path
        for path in existing
        if path.name in old_hashes and path.is_file() and files.md5(path) == old_hashes[path.name]
    ]
    if taken := [path.name for path in existing if path.name in contents and path not in unedited]:
        raise InputError(
            f"{folder} has {listing(sorted(taken))}, edited or not from an export. Nothing was "
            "written; choose another folder."
        )
    files.remove(*unedited)
    hashes = {name: md5(data, usedforsecurity=False).hexdigest() for name, data in contents.items()}
    files.write_json(manifest, hashes)
    for name, data in contents.items():
        files.write_bytes(folder / name, data)
