"""A run waits in the outbox until the store has all of it.

Importing MLflow takes as long as drawing the report. So this module also runs as a courier, which
gets ready on another core meanwhile. Whatever it does not deliver, `send` does.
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

from equipoise.record import ledger, location
from equipoise.record.entry import FILE, FINGERPRINT, Entry
from equipoise.spec.file import render
from equipoise.spec.model import Spec
from equipoise.study import files


def start_courier(dvc: int) -> None:
    """It waits for no longer than the process `dvc` lives."""
    command = [sys.executable, "-m", __name__, str(dvc)]
    subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def send(entry: Entry, spec: Spec) -> str:
    """Deliver this run and any that are waiting. Returns its id."""
    folder = location.outbox() / entry.fingerprint
    with _lock("outbox"):
        files.write_text(folder / files.PARAMS.name, render(spec))
        for path in filter(Path.exists, files.LOGGED):
            files.write_bytes(folder / path.name, path.read_bytes())
        # Written last and removed first: a folder with it is whole.
        files.write_document(folder / FILE, entry)
    with _lock("courier"):
        _deliver()
    runs = ledger.runs_on(*entry.about)
    return next(at.id for at in runs if at.active and at.tags[FINGERPRINT] == entry.fingerprint)


def _lock(name: str) -> FileLock:
    return FileLock(files.home() / files.STATE / f"{name}.lock")


def _waiting() -> list[Path]:
    return sorted(location.outbox().glob(f"*/{FILE}"), key=os.path.getmtime)


def _deliver() -> None:
    with _lock("outbox"):
        for record in _waiting():
            from equipoise.record.store import open_store

            with open_store() as store:
                entry = files.read_document(record, Entry)
                store.log_entry(entry, record.parent)
                ledger.refresh(store, *entry.about)
            record.unlink()
            shutil.rmtree(record.parent)


if __name__ == "__main__":
    gc.disable()
    owner, deadline = psutil.Process(int(sys.argv[1])), time.monotonic() + 60
    # MLflow imports these if it can, which takes a third of a second and logs nothing.
    sys.modules.update(dict.fromkeys(("pandas", "pyarrow", "scipy")))  # type: ignore[arg-type]
    with _lock("courier"):
        from equipoise.record.store import open_store

        with open_store():  # makes the store, if this is the first run
            pass
        while not _waiting() and owner.is_running() and time.monotonic() < deadline:
            time.sleep(0.02)
        _deliver()
    os._exit(0)
