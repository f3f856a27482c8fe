"""The command `equipoise export`."""

from hashlib import md5
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from equipoise.errors import InputError, counted, listing
from equipoise.pipeline import dvc, params
from equipoise.pipeline.current import CurrentRun, read_run, study_to_publish
from equipoise.pipeline.verify import why_outdated
from equipoise.record.entry import FINGERPRINT, Run
from equipoise.report.export import CHECKLIST, MANUSCRIPT, export_files
from equipoise.study import files
from equipoise.terminal.busy import busy
from equipoise.terminal.output import say

_MANIFEST = ".equipoise-export.json"  # It holds the hash of each file as it was exported.


def export_study(folder: Path) -> None:
    """Export the run that is on disk. No stage runs, so no outcome is newly opened."""
    with dvc.locked_study(only_reading=True):
        if not (files.REPORT.exists() and files.TITLES.exists()):
            raise InputError("There is no run to export. `equipoise run` makes one.")
        spec, design_only = params.read(), not files.EFFECT.exists()
        if reason := why_outdated("balance" if design_only else "estimate", spec):
            raise InputError(f"Nothing was exported, because {reason}. Run the study again first.")
        with busy("drawing"):
            run = read_run(spec, design_only)
            contents = export_files(study_to_publish(run, _recorded(run)))
    _write_export(folder, contents)
    figures = counted(sum(name.endswith(".png") for name in contents), "figure")
    say(f"Wrote {MANUSCRIPT}, {CHECKLIST} and {figures} as PNG and PDF to {folder}.")


def _recorded(run: CurrentRun) -> Run:
    """Return the recorded run that has these results, so that a reader can audit it."""
    recorded = [other for other in run.attempts.analyses if other.result == run.entry.result_digest]
    if not recorded:
        raise InputError(
            "Nothing was exported, because neither MLflow nor the history has this run. Run the "
            "study again first."
        )
    # It was recorded again each time that its standing to the plan changed.
    same = [other for other in recorded if other.tags[FINGERPRINT] == run.entry.fingerprint]
    return max(same or recorded, key=lambda other: other.started)


def _exported_hashes(manifest: Path) -> dict[str, str]:
    """Read the manifest. Without one that can be read, no file is known to be unedited."""
    try:
        return TypeAdapter(dict[str, str]).validate_json(manifest.read_bytes())
    except (FileNotFoundError, ValidationError):
        return {}


def _write_export(folder: Path, contents: dict[str, bytes]) -> None:
    """Replace the last export, but never a file that the author has edited or added."""
    if folder.is_file():
        raise InputError(f"{folder} is a file. Name a folder for the export.")
    manifest = folder / _MANIFEST
    old_hashes = _exported_hashes(manifest)
    existing = list(folder.glob("*"))
    unedited = [
        path
        for path in existing
        if path.name in old_hashes and path.is_file() and files.md5(path) == old_hashes[path.name]
    ]
    if taken := [path.name for path in existing if path.name in contents and path not in unedited]:
        cause = "edited or not from an export"
        if manifest.exists() and not old_hashes:
            cause = f"which may have been edited: {_MANIFEST} is damaged"
        raise InputError(
            f"{folder} has {listing(sorted(taken))}, {cause}. Nothing was written; choose another "
            "folder."
        )
    files.remove(*unedited)
    hashes = {name: md5(data, usedforsecurity=False).hexdigest() for name, data in contents.items()}
    files.write_json(manifest, hashes)
    for name, data in contents.items():
        files.write_bytes(folder / name, data)
