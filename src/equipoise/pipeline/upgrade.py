"""`equipoise upgrade`: from format 1 to today's.

Each file is judged by its own content and replaced whole, so a killed upgrade is simply run again.
"""

import hashlib
import posixpath
import re
from collections.abc import Callable
from pathlib import Path
from textwrap import indent
from typing import Any

from ruamel.yaml import YAML

from equipoise.errors import InputError, listing
from equipoise.pipeline import layout, lineage
from equipoise.spec.file import completed, edited, parse_yaml, read_text
from equipoise.spec.model import FORMAT
from equipoise.spec.names import fold
from equipoise.spec.resolve import resolve
from equipoise.study import files
from equipoise.study.steps import STEPS

# What format 1 had: its scripts' digests, its comments in dvc.yaml, and its private files.
_SCRIPTS = (
    "f6183cca55ee", "776b21d7051e", "fa6b516d4569", "f369e0817467", "45608844e517",
    "d3f6b9e8d139", "66fbb5800d7c", "b3d28c0c82ed", "234204297408",
)  # fmt: skip
_COMMENTS = (
    "# `check` writes a plan for", "# it runs. A stage depends", "# Nothing before `estimate`",
    "# A link to the installed", "# `persist` keeps a stage out",
)  # fmt: skip
_IGNORED = Path(".dvcignore")
_QUOTED = re.compile(r"""(?m)(?<=[:-] )('.*'|".*")$""")
_PRIVATE = re.compile(
    r"\.equipoise/plan(/.*)?|data/(source(/.*)?|(verdict|profile|effect)\.json"
    r"|(roster|cohort|outcomes|score|design|pairs)\.parquet)"
)


def upgrade(say: Callable[[str], None]) -> bool:
    """Whether there was anything to do. Nothing is written until every file is known to fit."""
    text = read_text(files.PIPELINE)
    changes = _scripts()
    if ".equipoise/plan" in text and (pipeline := _pipeline(text)) != text:
        changes[files.PIPELINE] = pipeline
    written = read_text(files.PARAMS)
    old_params = re.search(r"^format *: *1\b", written, re.MULTILINE | re.IGNORECASE)
    if changes or old_params:
        given = parse_yaml(written, files.PARAMS.name)
        resolve(given)
        settings: dict[str, object] = {"format": FORMAT}
        if "method" not in map(fold, given) and (files.PIPELINE in changes or old_params):
            settings["method"] = "entropy"  # format 1's default, which the study has used so far
        params = completed(edited(written, settings), files.script("simulate").exists())
        changes = {files.PARAMS: params, **changes} if params != written else changes
    ignored = _IGNORED.read_text(encoding="utf-8") if _IGNORED.exists() else ""
    if files.PIPELINE in changes and layout.dvc_ignored() not in ignored:
        changes = {_IGNORED: f"{ignored}\n{layout.dvc_ignored()}", **changes}
    if files.PIPELINE in changes and (removed := _remove_artifacts()):
        say(f"Removed {listing(removed, 12)}. DVC's cache keeps them for audits.")
    for path, content in changes.items():
        files.write_text(path, content)
    if changes:
        say(f"Upgraded the study to format {FORMAT}: {listing(changes, 12)}. Commit these files.")
    return bool(changes)


def _scripts() -> dict[Path, str]:
    changes = {}
    for step in STEPS.values():
        path = files.script(step.name)
        if not path.exists():
            if path.as_posix() in read_text(files.PIPELINE):
                changes[path] = layout.script(step)
        elif b"equipoise.pipeline" in (content := path.read_bytes().replace(b"\r\n", b"\n")):
            if hashlib.sha256(content).hexdigest()[:12] not in _SCRIPTS:
                raise InputError(
                    f"{path} has been edited, so the study was not upgraded. Move your own code to "
                    "a stage of your own, delete this script, and run `equipoise upgrade`."
                )
            changes[path] = layout.script(step)
    return changes


def _pipeline(text: str) -> str:
    """Our stages and the plots are rewritten with the user's additions; all else stays as typed."""
    wanted, placed = parse_yaml(text, files.PIPELINE.name), YAML().load(text)
    blocks = []
    for name, stage in wanted["stages"].items():
        if name in STEPS and files.script(name).as_posix() in str(stage.get("cmd")):
            blocks.append((placed["stages"].lc.key(name), name, stage))
            if "params" not in layout.definition(STEPS[name]):
                stage.pop("params", None)
            for key, ours in layout.definition(STEPS[name]).items():
                if key != "cmd":
                    stage[key] = _merged(ours, stage.get(key, []))
                elif stage[key] == f"python {files.script(name).as_posix()}":
                    stage[key] = ours
        else:  # dvc.lock has the paths of a template spelt out
            locked = lineage.locked_stages() if "${" in str(stage) else {}
            runs = [run for key, run in locked.items() if key.partition("@")[0] == name]
            spelt = [dep["path"] for run in runs for dep in run.get("deps", ())]
            _refuse_private(f"stage {name}", [*stage.get("deps", ()), *spelt])
    theirs, lines = wanted.get("plots") or [], text.splitlines()
    _refuse_private("plot", re.findall(r"[\w./]+", str(theirs)))
    wanted["plots"] = _merged(layout.plots(), theirs)
    place = placed.lc.key("plots") if "plots" in placed else (len(lines), 0)
    blocks.append((place, "plots", wanted["plots"]))
    for (first, column), name, content in sorted(blocks, reverse=True):
        inside, last = re.compile(rf"\s*(#|$)| {{{column}}}[ -]"), first + 1
        while last < len(lines) and inside.match(lines[last]):
            last += 1
        while last > first + 1 and lines[last - 1].strip()[:1] in ("", "#"):
            last -= 1
        comments = re.findall(r"(?:^|\s)(#.*)", re.sub(_QUOTED, "", "\n".join(lines[first:last])))
        block = "".join(f"{comment}\n" for comment in comments) + layout.as_yaml({name: content})
        lines[first:last] = indent(block, " " * column).splitlines()
    kept = "".join(f"{line}\n" for line in lines if not line.strip().startswith(_COMMENTS))
    if parse_yaml(kept, "The upgraded dvc.yaml") != wanted:
        raise InputError(
            "dvc.yaml cannot be upgraded as it is laid out. Put each key on a line of its own."
        )
    return kept if kept.startswith(layout.HEADER) else layout.HEADER + kept


def _merged(ours: list[Any], theirs: list[Any]) -> list[Any]:
    def name(entry: Any) -> str:
        return entry if isinstance(entry, str) else next(iter(entry))

    own = {name(at): at for at in theirs if not _PRIVATE.fullmatch(name(at)) and at != "stages"}
    bare = {name(entry): entry for entry in ours if isinstance(own.get(name(entry)), str)}
    return list(({name(entry): entry for entry in ours} | own | bare).values())


def _refuse_private(what: str, paths: list[str]) -> None:
    for path in filter(_PRIVATE.fullmatch, map(posixpath.normpath, paths)):
        raise InputError(
            f"Your {what} reads {path}, which format {FORMAT} does not have, so the study was not "
            "upgraded. Read data/units.parquet, metrics/ or reports/ instead."
        )


def _remove_artifacts() -> list[str]:
    """Only files whose very content is in DVC's cache, so that nothing is lost."""
    files.remove(files.STATE / "plan")
    removed = []
    private = [path for path in Path("data").rglob("*") if _PRIVATE.fullmatch(path.as_posix())]
    reported = [
        path
        for folder, names in files.REPORT_FOLDERS.items()
        for name in names
        for path in folder.glob(name)
    ]
    for path in sorted([*private, *reported], reverse=True):
        if path.is_file():
            if files.in_cache(path):
                path.unlink()
                removed.append(path.as_posix())
        elif path.is_dir() and not any(path.iterdir()):
            path.rmdir()
    return removed[::-1]
