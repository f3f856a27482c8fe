"""Upgrades the files of a study that an earlier release made.

Each file is judged by its content and replaced whole, so a killed upgrade can simply be run again.
"""

import hashlib
import re
from collections.abc import Callable, Mapping
from fnmatch import fnmatchcase
from pathlib import Path

from equipoise.errors import InputError, listing
from equipoise.migrations.dvc_yaml import (
    FORMAT_1_ARTIFACT,
    upgraded_pipeline,
    with_portable_commands,
)
from equipoise.spec.file import edited, parse_yaml, read_text, with_defaults
from equipoise.spec.model import FORMAT
from equipoise.spec.names import fold
from equipoise.spec.resolve import resolve
from equipoise.study import files, layout
from equipoise.study.steps import STEPS

# These are the starts of the SHA-256 hashes of format 1's unedited scripts.
_FORMAT_1_SCRIPTS = (
    "f6183cca55ee", "776b21d7051e", "fa6b516d4569", "f369e0817467", "45608844e517",
    "d3f6b9e8d139", "66fbb5800d7c", "b3d28c0c82ed", "234204297408",
)  # fmt: skip


def upgrade_study(report_files: Mapping[Path, list[str]], say: Callable[[str], None]) -> bool:
    """Upgrade the study in this folder, and return whether any file changed.

    `report_files` has the names that today's report may write in each of its folders.
    """
    changes = _format_1_changes()
    from_format_1 = files.PIPELINE in changes
    ignored = files.read_rules(files.DVCIGNORE)
    new_ignored = _with_new_report_files(ignored, report_files)
    if from_format_1 and f"/{files.TABLES.as_posix()}/*" not in ignored.splitlines():
        new_ignored += "\n" + layout.dvcignore_block(report_files)
    headline = f"Upgraded the study to format {FORMAT}" if changes else "Updated the study"
    if new_ignored != ignored:
        changes = {files.DVCIGNORE: new_ignored, **changes}
    changes = _with_portable_files(changes)
    if from_format_1 and (removed := _remove_format_1_artifacts(report_files)):
        say(f"Removed {listing(removed, 12)}. DVC's cache keeps them for audits.")
    for path, text in changes.items():
        write = files.write_rules if path in layout.PORTABILITY_RULES else files.write_text
        write(path, text)
    if changes:
        say(f"{headline}: {listing(changes, 12)}. Commit these files.")
    return bool(changes)


def _with_portable_files(changes: dict[Path, str]) -> dict[Path, str]:
    """Add the changes that let the study run alike on every system."""
    texts = {path: files.read_rules(path) for path in layout.PORTABILITY_RULES}
    texts[files.PIPELINE] = read_text(files.PIPELINE)
    portable = {
        path: layout.with_rules(changes.get(path, texts[path]), rules)
        for path, rules in layout.PORTABILITY_RULES.items()
    }
    pipeline = changes.get(files.PIPELINE, texts[files.PIPELINE])
    portable[files.PIPELINE] = with_portable_commands(pipeline)
    return changes | {path: text for path, text in portable.items() if text != texts[path]}


def _with_new_report_files(ignored: str, report_files: Mapping[Path, list[str]]) -> str:
    """Return the text of .dvcignore with an exception for each report file that it would hide."""
    for folder, names in report_files.items():
        prefix = f"/{folder.as_posix()}/"
        exceptions = re.findall(rf"(?m)^!{prefix}(.+)$", ignored)
        new_lines = [
            f"!{prefix}{name}\n"
            for name in names
            if not any(name == pattern or fnmatchcase(name, pattern) for pattern in exceptions)
        ]
        ignored = re.sub(rf"(?m)^{prefix}\*\n", rf"\g<0>{''.join(new_lines)}", ignored)
    return ignored


def _format_1_changes() -> dict[Path, str]:
    """Return the new text of each file that is still in format 1, in the order for writing."""
    pipeline = read_text(files.PIPELINE)
    changes = _upgraded_scripts(pipeline)
    if ".equipoise/plan" in pipeline and (new_pipeline := upgraded_pipeline(pipeline)) != pipeline:
        changes[files.PIPELINE] = new_pipeline
    text = read_text(files.PARAMS)
    says_format_1 = re.search(r"^format *: *1\b", text, re.MULTILINE | re.IGNORECASE)
    if not (changes or says_format_1):
        return {}
    params = parse_yaml(text, files.PARAMS.name)
    resolve(params)  # An invalid file stops the upgrade before anything is written.
    settings: dict[str, object] = {"format": FORMAT}
    if "method" not in map(fold, params) and (files.PIPELINE in changes or says_format_1):
        settings["method"] = "entropy"  # This was format 1's default, so the study has used it.
    new_text = with_defaults(edited(text, settings), files.script("simulate").exists())
    return changes if new_text == text else {files.PARAMS: new_text, **changes}


def _upgraded_scripts(pipeline: str) -> dict[Path, str]:
    """Return today's text for each script that is in format 1, or is missing from stages/."""
    scripts = {}
    for step in STEPS.values():
        path = files.script(step.name)
        if not path.exists():
            if path.as_posix() in pipeline:
                scripts[path] = layout.script_text(step)
            continue
        content = path.read_bytes().replace(b"\r\n", b"\n")
        if b"equipoise.pipeline" in content:  # Only format 1's scripts import this.
            if hashlib.sha256(content).hexdigest()[:12] not in _FORMAT_1_SCRIPTS:
                raise InputError(
                    f"{path} has been edited, so the study was not upgraded. Move your own code to "
                    "a stage of your own, delete this script, and run `equipoise upgrade`."
                )
            scripts[path] = layout.script_text(step)
    return scripts


def _remove_format_1_artifacts(report_files: Mapping[Path, list[str]]) -> list[str]:
    """Remove and list the old outputs whose content is in DVC's cache, so that nothing is lost."""
    files.remove(files.STATE / "plan")
    paths = [
        path for path in Path("data").rglob("*") if FORMAT_1_ARTIFACT.fullmatch(path.as_posix())
    ]
    for folder, names in report_files.items():
        paths += [path for name in names for path in folder.glob(name)]
    removed = []
    for path in sorted(paths, reverse=True):  # A folder comes after its files.
        if path.is_file() and files.in_cache(path):
            path.unlink()
            removed.append(path.as_posix())
        elif path.is_dir() and not any(path.iterdir()):
            path.rmdir()
    return removed[::-1]
