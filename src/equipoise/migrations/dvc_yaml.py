"""Rewrites a dvc.yaml of format 1, and keeps the user's stages, additions and comments."""

import posixpath
import re
from collections.abc import Iterable
from typing import Any

from ruamel.yaml import YAML

from equipoise.errors import InputError
from equipoise.spec.file import parse_yaml
from equipoise.spec.model import FORMAT
from equipoise.study import files, layout, lock
from equipoise.study.steps import STEPS, Step

# These are the paths of format 1's private artifacts, and the starts of its comments.
FORMAT_1_ARTIFACT = re.compile(
    r"\.equipoise/plan(/.*)?|data/(source(/.*)?|(verdict|profile|effect)\.json"
    r"|(roster|cohort|outcomes|score|design|pairs)\.parquet)"
)
_FORMAT_1_COMMENTS = (
    "# `check` writes a plan for", "# it runs. A stage depends", "# Nothing before `estimate`",
    "# A link to the installed", "# `persist` keeps a stage out",
)  # fmt: skip


def upgraded_pipeline(text: str) -> str:
    """Return the text with Equipoise's stages and the plots rewritten, and all else as typed."""
    pipeline, with_positions = parse_yaml(text, files.PIPELINE.name), YAML().load(text)
    lines = text.splitlines()
    blocks = []  # Each has the (line, column) of its key, the key and its new value.
    for name, stage in pipeline["stages"].items():
        if name in STEPS and files.script(name).as_posix() in str(stage.get("cmd")):
            _upgrade_stage(stage, STEPS[name])
            blocks.append((with_positions["stages"].lc.key(name), name, stage))
        else:
            _refuse_old_artifacts(f"stage {name}", _paths_read(name, stage))
    old_plots = pipeline.get("plots") or []
    _refuse_old_artifacts("plot", re.findall(r"[\w./]+", str(old_plots)))
    pipeline["plots"] = _merged(layout.plots(), old_plots)
    position = with_positions.lc.key("plots") if "plots" in with_positions else (len(lines), 0)
    blocks.append((position, "plots", pipeline["plots"]))

    for (line_number, column), key, value in sorted(blocks, reverse=True):
        layout.replace_block(lines, line_number, column, layout.as_yaml({key: value}))
    text = "".join(f"{line}\n" for line in lines if not line.strip().startswith(_FORMAT_1_COMMENTS))
    if parse_yaml(text, "The upgraded dvc.yaml") != pipeline:
        raise InputError(
            "dvc.yaml cannot be upgraded as it is laid out. Put each key on a line of its own."
        )
    return layout.HEADER + text.removeprefix(layout.HEADER)


def with_portable_commands(text: str) -> str:
    """Replace each command that names one system's Python. One that the user changed is kept."""
    for step in STEPS.values():
        script = re.escape(files.script(step.name).as_posix())
        old_command = rf"(?m)^( +cmd: +)python3? {script}(?= *$| +#)"
        text = re.sub(old_command, rf"\g<1>{layout.command(step)}", text)
    return text


def _upgrade_stage(stage: dict[str, Any], step: Step) -> None:
    definition = layout.stage_definition(step)
    del definition["cmd"]  # `with_portable_commands` sees to this.
    if "params" not in definition:
        stage.pop("params", None)
    for key, entries in definition.items():
        stage[key] = _merged(entries, stage.get(key, []))


def _merged(new_entries: list[Any], old_entries: list[Any]) -> list[Any]:
    """Return today's entries with the user's additions. An entry is a name or {name: options}."""

    def name_of(entry: Any) -> str:
        return entry if isinstance(entry, str) else next(iter(entry))

    merged = {name_of(entry): entry for entry in new_entries}
    for entry in old_entries:
        name = name_of(entry)
        obsolete = FORMAT_1_ARTIFACT.fullmatch(name) or entry == "stages"
        if not obsolete and (name not in merged or isinstance(entry, dict)):
            merged[name] = entry
    return list(merged.values())


def _paths_read(name: str, stage: dict[str, Any]) -> list[str]:
    """Return the paths that a user's stage reads. For a template, dvc.lock spells them out."""
    paths = list(stage.get("deps", ()))
    if "${" in str(stage):
        for locked_name, locked in lock.stages().items():
            if locked_name.partition("@")[0] == name:
                paths += locked.inputs
    return paths


def _refuse_old_artifacts(reader: str, paths: Iterable[str]) -> None:
    for path in map(posixpath.normpath, paths):
        if FORMAT_1_ARTIFACT.fullmatch(path):
            raise InputError(
                f"Your {reader} reads {path}, which format {FORMAT} does not have, so the study "
                "was not upgraded. Read data/units.parquet, metrics/ or reports/ instead."
            )
