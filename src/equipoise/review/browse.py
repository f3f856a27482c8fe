"""Copies runs from history/ into the study's own MLflow store, so that its UI can show them.

A copy has no fingerprint tag, so nothing that lists or counts runs takes it for the original.
"""

from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from equipoise.record import history
from equipoise.record.entry import (
    COPY_OF,
    DESIGN,
    FINGERPRINT,
    RECORD_FILE,
    experiment_name,
)
from equipoise.record.history import PastRun
from equipoise.record.store import Store
from equipoise.study import files

# A sweep's parent run is not in history/, and the UI would look for it.
_NOT_COPIED = (FINGERPRINT, DESIGN, "mlflow.parentRunId")


def runs_to_copy(store: Store) -> list[PastRun]:
    """Return the runs that the store lacks, and delete each copy whose original it now has."""
    originals = {run.tags[FINGERPRINT] for run in store.runs({FINGERPRINT: "%"}, deleted=True)}
    copied = set()
    for run in store.runs({COPY_OF: "%"}, deleted=True):
        if run.active and run.tags[COPY_OF] in originals:
            store.delete(run)
        elif run.complete:
            copied.add(run.tags[COPY_OF])
    shown = originals | copied
    return [past for past in history.read().runs if not (past.fingerprint in shown or past.edited)]


def copy_runs(store: Store, runs: list[PastRun], advance: Callable[[int], None]) -> None:
    with TemporaryDirectory(prefix="equipoise-") as folder:
        record = Path(folder, RECORD_FILE)
        for past in runs:
            run = past.as_run(with_values=True)
            tags = {key: value for key, value in run.tags.items() if key not in _NOT_COPIED}
            tags |= {COPY_OF: past.fingerprint, "equipoise.run_id": run.id}
            files.write_document(record, past.entry())
            experiment = experiment_name(past.used["data.treatment"])
            store.log(
                experiment,
                run.name,
                run.params,
                run.metrics,
                tags,
                [record],
                past.failed,
                run.started,
            )
            advance(1)
