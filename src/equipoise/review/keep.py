"""Gives every run's input a pointer file, as `dvc push` and `dvc gc` heed only what one names."""

from collections import defaultdict
from pathlib import Path

from equipoise.pipeline import dvc
from equipoise.record.entry import Run
from equipoise.review.objects import AlteredObject, DvcObjects, MissingObject
from equipoise.study import files

KEPT_INPUTS = Path("data/recorded")


def keep(runs: list[Run]) -> tuple[list[Path], list[Run]]:
    """Return the inputs' pointer files, and the runs whose input this study cannot reach."""
    runs_by_input = defaultdict(list)
    for run in runs:
        if md5 := run.tags.get(f"md5.{files.SOURCE.name}"):
            runs_by_input[md5].append(run)
    objects, pointers, runs_without_input = DvcObjects(files.home()), [], []
    for md5, runs_of_input in runs_by_input.items():
        folder = KEPT_INPUTS / "".join(filter(str.isalnum, md5))[:12]
        try:
            objects.fetch(md5, folder)
        except (MissingObject, AlteredObject):
            runs_without_input += runs_of_input
            continue
        dvc.call("add", "--", folder.as_posix())
        pointers.append(folder.with_suffix(".dvc"))
    return pointers, runs_without_input
