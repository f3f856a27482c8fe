"""Holds each run on disk until the MLflow store has all of it.

Importing MLflow takes as long as drawing the report. So this module also runs as a program, the
courier, which imports it on another core meanwhile. `send` delivers whatever the courier has not.
"""

import gc
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import psutil
from filelock import FileLock

from equipoise.record import ledger
from equipoise.record.entry import FINGERPRINT, RECORD_FILE, Entry
from equipoise.spec.file import render
from equipoise.spec.model import Spec
from equipoise.study import files


def send(entry: Entry, spec: Spec) -> str:
    """Deliver this run and any that are waiting, and return this run's MLflow id."""
    folder = files.home() / files.OUTBOX / entry.fingerprint
    with _lock("outbox"):
        files.write_text(folder / files.PARAMS.name, render(spec))
        for path in filter(Path.exists, files.LOGGED):
            files.write_bytes(folder / path.name, path.read_bytes())
        # The record is written last and removed first, so a folder that has it is complete.
        files.write_document(folder / RECORD_FILE, entry)
    with _lock("courier"):
        _deliver()
    runs = ledger.study_runs(entry.data, entry.people)
    return next(run.id for run in runs if run.active and run.tags[FINGERPRINT] == entry.fingerprint)


def waiting_entries() -> list[Entry]:
    return [files.read_document(path, Entry) for path in _waiting_records()]


def start_courier(dvc_pid: int) -> None:
    """Start a process that waits for the next run, but for no longer than this DVC lives."""
    command = [sys.executable, "-m", __name__, str(dvc_pid)]
    subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def _lock(name: str) -> FileLock:
    return FileLock(files.home() / files.STATE / f"{name}.lock")


def _waiting_records() -> list[Path]:
    return sorted((files.home() / files.OUTBOX).glob(f"*/{RECORD_FILE}"), key=os.path.getmtime)


def _deliver() -> None:
    with _lock("outbox"):
        for record in _waiting_records():
            from equipoise.record.store import open_store

            with open_store() as store:
                entry = files.read_document(record, Entry)
                store.log_entry(entry, record.parent)
                ledger.refresh(store, entry.data, entry.people)
            record.unlink()
            shutil.rmtree(record.parent)


if __name__ == "__main__":
    gc.disable()
    dvc_process, deadline = psutil.Process(int(sys.argv[1])), time.monotonic() + 60
    # MLflow imports these if it can. That takes a third of a second, and logging needs none.
    sys.modules.update(dict.fromkeys(("pandas", "pyarrow", "scipy")))  # type: ignore[arg-type]
    with _lock("courier"):
        from equipoise.record.store import open_store

        with open_store():  # This creates the store on the first run.
            pass
        while not _waiting_records() and dvc_process.is_running() and time.monotonic() < deadline:
            time.sleep(0.02)
        _deliver()
    os._exit(0)
