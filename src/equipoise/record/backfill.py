"""Writes the history of runs that only the MLflow store has, such as an earlier release's."""

from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from equipoise.migrations.records import predates_history
from equipoise.record import history, location
from equipoise.record.entry import DESIGN, FINGERPRINT, RECORD_FILE, Entry, Run
from equipoise.record.history import PastRun
from equipoise.study import files

if TYPE_CHECKING:
    from equipoise.record.store import Store


def lacking_history(runs: Iterable[Run], colleagues_too: bool = False) -> list[Run]:
    """Return the finished analyses that no file in history/ or in git describes.

    A colleague's new run in a shared store is left out unless asked for: they will commit its file.
    """
    analyses = [run for run in runs if run.complete and DESIGN in run.tags]
    if location.tracking_uri() and not colleagues_too:
        analyses = [run for run in analyses if predates_history(run.tags["version.equipoise"])]
    unmarked = history.without_a_file({run.tags[FINGERPRINT] for run in analyses})
    return [run for run in analyses if run.tags[FINGERPRINT] in unmarked]


def write_history(store: "Store", runs: Iterable[Run], min_cell: int) -> list[Run]:
    """Give each run a file in history/, and return those whose record the store has lost."""
    lost = []
    for run in runs:
        with TemporaryDirectory(prefix="equipoise-") as folder:
            store.download(run, Path(folder, "logged"), only=RECORD_FILE)
            try:
                entry = files.read_document(Path(folder, "logged", RECORD_FILE), Entry)
            except (FileNotFoundError, ValueError):
                lost.append(run)
                continue
        history.add(PastRun.of(entry, run).keeping_to(min_cell))
    return lost
