"""Creates a study, with git, DVC and a tracked copy of the data."""

import re
import shutil
from contextlib import chdir
from pathlib import Path

from equipoise.errors import EquipoiseError, InputError, listing
from equipoise.pipeline import consent, dvc, results, row_folders, source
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


def path_of_copy(data: Path, folder: Path) -> Path:
    """Return where a new study keeps this table, under a name that Windows can check out too."""
    if data.resolve() == (folder / RAW / data.name).resolve():
        return RAW / data.name
    name = re.sub(r'[<>:"|?*\\\x00-\x1f]|[. ]$', "_", data.name)
    return RAW / re.sub(r"(?i)^(con|prn|aux|nul|com\d|lpt\d)(?=\.|$)", r"\1_", name)


def create_study(folder: Path, spec: Spec, data: Path | None) -> list[Path]:
    """Create a study of the table at `data`, or of a simulated table if that is None.

    Return the folders that were closed to those who cannot read the table.
    """
    texts = {"params.yaml": render(spec), **layout.pipeline_files(simulated=data is None)}
    texts[".dvc/config"] = "[core]\n    analytics = false\n    check_update = false\n"
    pointers = [f"{spec.data.path}.dvc"] if data else []
    new_files = [*texts, *pointers, files.LOCK.name]
    needs_copy = data is not None and data.resolve() != (folder / spec.data.path).resolve()
    if needs_copy:
        new_files.append(spec.data.path)
        if (
            not Path(spec.data.path).is_relative_to(RAW.parent)
            or ".." in Path(spec.data.path).parts
        ):
            raise InputError("The copy of --data must be in data/, so leave data.path out.")
    _refuse_to_overwrite(folder, new_files)
    if not shutil.which("git"):
        raise EquipoiseError("A study needs git, which is not on the path.")

    for name, text in (texts | _IGNORE_FILES).items():
        path = folder / name
        existing = path.read_bytes() + b"\n" if path.exists() else b""
        files.write_bytes(path, existing + text.encode())
    for path, rules in layout.PORTABILITY_RULES.items():
        files.write_rules(folder / path, layout.with_rules(files.read_rules(folder / path), rules))
    (folder / "metrics").mkdir(exist_ok=True)
    needs_repository = not git.in_repository(folder)
    if needs_repository:
        git.init(folder)
    closed_folders = row_folders.close_like(data, folder) if data else []
    input_path = Path(spec.data.path)
    if data:
        if needs_copy:
            git.ignore(data, folder)
            source.copy(data, folder / input_path.parent, input_path.name)
        dvc.add(input_path, folder)
        row_folders.close_files_like(data, folder)
    with chdir(folder):
        consent.give(input_path)
    if needs_repository:  # `dvc exp run` needs a commit to start from.
        names = [*texts, *_IGNORE_FILES, files.GITATTRIBUTES.name, *pointers]
        if (folder / RAW / files.GITIGNORE).exists():  # DVC writes it for a folder of parts.
            names.append((RAW / files.GITIGNORE).as_posix())
        git.commit(folder, names, "Start the study")
    return closed_folders


def _refuse_to_overwrite(folder: Path, new_files: list[str]) -> None:
    taken = [name for name in new_files if (folder / name).exists()] + results.in_the_way(folder)
    if taken:
        raise InputError(
            f"{folder} already has {listing(taken)}. Nothing was changed; choose another folder."
        )
    if folder.is_file():
        raise InputError(f"{folder} is a file. Choose another name for the study.")
