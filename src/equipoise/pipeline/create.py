"""`equipoise init`: a new study, with git, DVC and a tracked copy of the data."""

import shutil
from pathlib import Path

from equipoise.errors import EquipoiseError, InputError, listing
from equipoise.pipeline import dvc, git, results, source
from equipoise.pipeline.layout import dvc_ignored, pipeline_files
from equipoise.spec.file import render
from equipoise.spec.model import Spec
from equipoise.study import files

RAW = Path("data/raw")

# The textbook analysis of the loyalty study.
_COVARIATES = ["age", "income", "visits", "devices"]
EXAMPLE = {
    "method": "nearest",
    "data": {"treatment": "upgraded", "outcome": "spend", "covariates": _COVARIATES},
    "propensity": {"model": "ridge"},
    "match": {"order": "data"},
    "balance": {"denominator": "adjusted"},
    "estimate": {"outcome_model": "none"},
}

# A folder may have these already; they are then added to.
IGNORE_FILES = {
    ".gitignore": "/.equipoise/\n/mlflow.db*\n/mlruns/\n/reports/\n/dvc_plots/\n"
    ".*.partial\n__pycache__/\n.venv/\n",
    ".dvcignore": f"__pycache__\n.venv\n{dvc_ignored()}",
    ".dvc/.gitignore": "/config.local\n/tmp\n/cache\n",
    "data/.gitignore": "# Rows of data never go to git. DVC versions them.\n"
    "*\n!*/\n!.gitignore\n!*.dvc\n",
}
_DVC_CONFIG = "[core]\n    analytics = false\n    check_update = false\n"


def create_study(folder: Path, spec: Spec, data: Path | None) -> None:
    texts = {"params.yaml": render(spec), **pipeline_files(simulated=data is None)}
    texts |= {".dvc/config": _DVC_CONFIG, **IGNORE_FILES}
    in_place = data is not None and data.resolve() == (folder / spec.data.path).resolve()
    planned = [*texts, *([spec.data.path, f"{spec.data.path}.dvc"][in_place:] if data else [])]
    taken = [name for name in (*planned, files.LOCK.name) if (folder / name).exists()]
    if taken := [
        *(name for name in taken if name not in IGNORE_FILES),
        *results.in_the_way(folder),
    ]:
        raise InputError(
            f"{folder} already has {listing(taken)}. Nothing was changed; choose another folder."
        )
    if folder.is_file():
        raise InputError(f"{folder} is a file. Choose another name for the study.")
    if not shutil.which("git"):
        raise EquipoiseError("A study needs git, which is not on the path.")
    for name, text in texts.items():
        path = folder / name
        files.write_bytes(
            path, (path.read_bytes() + b"\n" if path.exists() else b"") + text.encode()
        )
    (folder / "metrics").mkdir(exist_ok=True)
    fresh = not git.versions(folder)
    if fresh:
        dvc.call("git", "init", "--quiet", cwd=folder)
    if data:
        if not in_place:
            git.ignore(data, folder)
            source.copy(data, folder / RAW)
        dvc.call("dvc", "add", "--", spec.data.path, cwd=folder)
    if fresh:
        _first_commit(folder, [*texts, *([f"{spec.data.path}.dvc"] if data else [])])


def _first_commit(folder: Path, names: list[str]) -> None:
    """`dvc exp run` needs a commit to start from."""
    dvc.call("git", "--literal-pathspecs", "add", "--force", "--", *names, cwd=folder)
    try:
        dvc.call("git", "var", "GIT_COMMITTER_IDENT", cwd=folder)
        identity = []
    except EquipoiseError:
        identity = ["-c", "user.name=equipoise init", "-c", "user.email=equipoise@localhost"]
    dvc.call("git", *identity, "commit", "--quiet", "--message", "Start the study", cwd=folder)
