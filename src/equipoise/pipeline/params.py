"""A study's params.yaml, and the copy of it that one run of DVC keeps to."""

import json
import os
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import psutil

from equipoise.errors import InputError
from equipoise.pipeline import git, results, source
from equipoise.spec.file import completed, edited, parse_yaml, read_text
from equipoise.spec.model import Spec
from equipoise.spec.resolve import resolve_blind, with_changes
from equipoise.study import files
from equipoise.study.steps import STEPS

_FROZEN = files.STATE / "run.json"


def apply(changes: Mapping[str, Any]) -> Spec:
    """Apply `changes` to params.yaml if they leave it valid."""
    if isinstance(named := changes.get("data.path"), str) and Path(named).is_file():
        git.ignore(Path(named), Path())  # also if another setting is then rejected
    text = read_text(files.PARAMS)
    params = _parsed(text) or {}
    spec = resolve_blind(with_changes(params, changes) if isinstance(params, dict) else params)
    results.require_room()
    source.require(spec.data.path)
    # DVC knows no defaults and no other letter case, so what a stage lists must be in the file.
    steps = [step for step in STEPS.values() if files.script(step.name).exists()]
    listed = [key.partition(".") for step in steps for key in (*step.params, "data.path")]
    whole = all(top in params and (not key or key in (params[top] or ())) for top, _, key in listed)
    if changes or not whole:
        text = edited(text, changes)
        simulated = STEPS["simulate"] in steps
        files.write_text(files.PARAMS, text if whole else completed(text, simulated))
    return spec


def of_this_run(renew: bool = False) -> Spec:
    """As the first stage of this DVC process read them, so no edit reaches a run half way."""
    run = dvc_process()
    frozen = files.read_json(_FROZEN) if _FROZEN.exists() else {}
    if renew or run is None or frozen.get("run") != run:
        text = read_text(files.PARAMS)
        spec = resolve_blind(given := _parsed(text))
        files.write_text(
            _FROZEN, json.dumps({"run": run, "text": text, "parsed": given}, default=str)
        )
        return spec
    return resolve_blind(frozen["parsed"])


def edited_since() -> bool:
    """Whether params.yaml has other values than `of_this_run` gave."""
    try:
        then, now = files.read_json(_FROZEN)["text"], read_text(files.PARAMS)
        return then != now and _parsed(then) != _parsed(now)
    except InputError:
        return True


@cache
def _parsed(text: str) -> Any:
    return parse_yaml(text, files.PARAMS.name)


def dvc_process() -> list[Any] | None:
    """The nearest ancestor that is not a shell or launcher of this stage's command."""
    if "DVC_STAGE" not in os.environ:
        return None
    process = psutil.Process().parent()
    while process and "stages/" in " ".join(process.cmdline()):
        process = process.parent()
    return [process.pid, process.create_time()] if process else None
