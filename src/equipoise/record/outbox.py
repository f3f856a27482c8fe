"""A run waits in the outbox until the store has all of it."""

import os
import shutil
from pathlib import Path

from filelock import FileLock

from equipoise import files
from equipoise.record import ledger, location
from equipoise.record.entry import FILE, Entry, experiment_name
from equipoise.record.store import Store, open_store
from equipoise.spec.file import render
from equipoise.spec.model import Spec


def send(entry: Entry, spec: Spec) -> str:
    """Deliver this run and any that are waiting. Returns its id."""
    outbox = location.outbox()
    outbox.mkdir(parents=True, exist_ok=True)
    with FileLock(outbox.with_suffix(".lock")):
        folder = outbox / entry.fingerprint
        files.write_text(folder / files.PARAMS.name, render(spec))
        for path in files.LOGGED:
            files.write_bytes(folder / path.name, path.read_bytes())
        # Written last and removed first: a folder with it is whole.
        files.write_document(folder / FILE, entry)
        with open_store() as store:
            sent = {
                waiting.parent: _deliver(store, waiting.parent)
                for waiting in sorted(outbox.glob(f"*/{FILE}"), key=os.path.getmtime)
            }
            ledger.refresh(store, entry.data)
        return sent[folder]


def _deliver(store: Store, folder: Path) -> str:
    run_id = log_entry(store, files.read_document(folder / FILE, Entry), folder)
    (folder / FILE).unlink()
    shutil.rmtree(folder)
    return run_id


def log_entry(store: Store, entry: Entry, folder: Path) -> str:
    experiment, artifacts = experiment_name(entry.used["data.treatment"]), folder.glob("[!.]*")
    logged = entry.mlflow_params(), entry.mlflow_metrics(), entry.mlflow_tags()
    return store.log(experiment, entry.name(), *logged, sorted(artifacts), entry.failed)
