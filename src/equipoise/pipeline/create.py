"""Creates a study, with git, DVC and a tracked copy of the data."""

import shutil
from pathlib import Path

from equipoise.errors import EquipoiseError, InputError, listing
from equipoise.pipeline import dvc, results, source
from equipoise.report import contents
from equipoise.spec.file import render
from equipoise.spec.model import Spec
from equipoise.study import files, git, layout

RAW = Path("data/raw")

# This is the textbook analysis of the loyalty study.
_COVARIATES = ["age", "income", "visits", "devices"]
EXAMPLE = {
    "method": "nearest",
    "data": {"treatment": "upgraded", "outcome": "spend", "covariates": _COVARIATES},
    "propensity": {"model": "ridge"},
    "match": {"order": "data"},
    "balance": {"denominator": "adjusted"},
    "estimate": {"outcome_model": "none"},
}

# If the folder has one of these files already, the text is added to it.
_IGNORE_FILES = {
    ".gitignore": "/.equipoise/\n/mlflow.db*\n/mlruns/\n/reports/\n/dvc_plots/\n"
    ".*.partial\n__pycache__/\n.venv/\n",
    ".dvcignore": f"__pycache__\n.venv\n{layout.dvcignore_block(contents.file_names())}",
    ".dvc/.gitignore": "/config.local\n/tmp\n/cache\n",
    "data/.gitignore": "# Rows of data never go to git. DVC versions them.\n"
    "*\n!*/\n!.gitignore\n!*.dvc\n",
}


def create_study(folder: Path, spec: Spec, data: Path | None) -> None:
    """Create a study of the table at `data`, or of a simulated table if that is None."""
    texts = {"params.yaml": render(spec), **layout.pipeline_files(simulated=data is None)}
    texts[".dvc/config"] = "[core]\n    analytics = false\n    check_update = false\n"
    pointers = [f"{spec.data.path}.dvc"] if data else []
    new_files = [*texts, *pointers, files.LOCK.name]
    needs_copy = data is not None and data.resolve() != (folder / spec.data.path).resolve()
    if needs_copy:
        new_files.append(spec.data.path)
    _refuse_to_overwrite(folder, new_files)
    if not shutil.which("git"):
        raise EquipoiseError("A study needs git, which is not on the path.")

    for name, text in (texts | _IGNORE_FILES).items():
        path = folder / name
        existing = path.read_bytes() + b"\n" if path.exists() else b""
        files.write_bytes(path, existing + text.encode())
    (folder / "metrics").mkdir(exist_ok=True)
    needs_repository = not git.in_repository(folder)
    if needs_repository:
        git.init(folder)
    if data:
        if needs_copy:
            git.ignore(data, folder)
            source.copy(data, folder / RAW)
        dvc.call("add", "--", spec.data.path, cwd=folder)
    if needs_repository:  # `dvc exp run` needs a commit to start from.
        git.commit(folder, [*texts, *_IGNORE_FILES, *pointers], "Start the study")


def _refuse_to_overwrite(folder: Path, new_files: list[str]) -> None:
    taken = [name for name in new_files if (folder / name).exists()] + results.in_the_way(folder)
    if taken:
        raise InputError(
            f"{folder} already has {listing(taken)}. Nothing was changed; choose another folder."
        )
    if folder.is_file():
        raise InputError(f"{folder} is a file. Choose another name for the study.")
