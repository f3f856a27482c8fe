"""dvc.yaml and stages/, as they follow from the table of steps."""

import io
import os
from pathlib import Path
from textwrap import fill
from typing import Any

from ruamel.yaml import YAML

from equipoise.study import files
from equipoise.study.steps import STEPS, Step

# Debian has no `python` outside a virtual environment, and Windows no `python3`.
_PYTHON = "python" if os.name == "nt" else "python3"

HEADER = f"""\
# Your own stages can go in this file too. Only `estimate` reads the outcomes: the design is blind.
# {files.LIBRARY.as_posix()} links to the installed package, so an edit or upgrade reruns `check`.
"""


def plots() -> list[Any]:
    def overlay(name: str, template: str, x: str, y: str | list[str], title: str) -> dict[str, Any]:
        data = {(files.PLOTS / f"{name}.json").as_posix(): y}
        return {name: {"template": template, "x": x, "y": data, "title": title}}

    return [
        overlay("balance", "bar_horizontal", "abs_smd", "term", "Absolute SMD after adjustment"),
        overlay(
            "overlap", "linear", "score", ["treated_after", "control_after"], "Share of each arm"
        ),
        overlay("survival", "linear", "time", ["treated", "control"], "Share free of the event"),
        *((files.FIGURES / f"{name}.svg").as_posix() for name in ("balance", "overlap")),
    ]


def definition(step: Step) -> dict[str, Any]:
    script, first = files.script(step.name), step.name == "check"
    written = [*step.writes, *([files.signature(step.name)] if step.params else [])]
    # `persist` also keeps a stage out of DVC's run cache, which cannot redo its work.
    kept: dict[Path, Any]
    kept = {path: {path.as_posix(): {"cache": False, "persist": True}} for path in files.UNCACHED}
    # DVC would otherwise empty these folders before the stage, with any file of the user's in them.
    shared = (*files.REPORT_FOLDERS, files.CONTENTS, files.SUMMARY)
    kept |= {at: {at.as_posix(): {"persist": True}} for at in shared}
    read = script, *([] if first else [files.STAMP]), *step.reads
    stage = {
        "cmd": f"{_PYTHON} {script.as_posix()}",
        "deps": [path.as_posix() for path in read],
        "params": [*step.params] if step.params else [{files.PARAMS.name: None}],
        "outs": [kept.get(path, path.as_posix()) for path in written],
    }
    if first:  # it depends on the file itself, and DVC rewrites the lock file after every stage
        del stage["params"]
    return stage | (
        {"metrics": [{step.metrics.as_posix(): {"cache": False}}]} if step.metrics else {}
    )


def dvc_ignored() -> str:
    """For .dvcignore. `dvc checkout` and `dvc exp run` would delete a file that they can see."""
    lines = ["# Your own files in the report's folders are not DVC's to cache or to remove."]
    for folder, names in files.REPORT_FOLDERS.items():
        lines += [f"/{folder.as_posix()}/*", *(f"!/{folder.as_posix()}/{name}" for name in names)]
    return "".join(f"{line}\n" for line in lines)


def script(step: Step) -> str:
    def listed(verb: str, paths: list[Any]) -> str:
        names = ", ".join(path.as_posix() for path in paths if path)
        return fill(f"{verb} {names.replace(str(files.INPUT), 'the table in data.path')}.", 100)

    reads, writes = [*dict.fromkeys([files.PARAMS, *step.reads])], [*step.writes, step.metrics]
    about = f"{step.purpose}\n\n{listed('Reads', reads)}\n{listed('Writes', writes)}\n"
    return f'"""{about}"""\n\nimport equipoise\n\nequipoise.run_stage("{step.name}")\n'


def pipeline_files(simulated: bool) -> dict[str, str]:
    steps = [step for step in STEPS.values() if simulated or step.name != "simulate"]
    stages = as_yaml({"stages": {step.name: definition(step) for step in steps}})
    return {
        files.PIPELINE.name: f"{HEADER}{stages}\n{as_yaml({'plots': plots()})}",
        **{files.script(step.name).as_posix(): script(step) for step in steps},
    }


def as_yaml(content: dict[str, Any]) -> str:
    editor, output = YAML(), io.StringIO()
    editor.indent(mapping=2, sequence=4, offset=2)
    editor.width = 4096
    editor.dump(content, output)
    return output.getvalue()
