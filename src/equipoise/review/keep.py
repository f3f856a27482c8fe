"""`dvc push` sends, and `dvc gc` spares, only what a file names. This names every run's input."""

from pathlib import Path

from equipoise.pipeline import dvc
from equipoise.record.entry import Run
from equipoise.review.objects import Altered, Missing, Objects
from equipoise.study import files

FOLDER = Path("data/recorded")


def keep(runs: list[Run]) -> tuple[list[Path], list[Run]]:
    """Returns the inputs' pointer files, and the runs whose input this study cannot reach."""
    objects, pointers, lost = Objects(files.home()), [], []
    inputs: dict[str, list[Run]] = {}
    for run in runs:
        if digest := run.tags.get(f"md5.{files.SOURCE.name}"):
            inputs.setdefault(digest, []).append(run)
    for digest, own in inputs.items():
        folder = FOLDER / "".join(filter(str.isalnum, digest))[:12]
        try:
            objects.fetch(digest, folder)
        except (Missing, Altered):
            lost += own
            continue
        dvc.call("dvc", "add", "--", folder.as_posix(), cwd=Path())
        pointers.append(folder.with_suffix(".dvc"))
    return pointers, lost
