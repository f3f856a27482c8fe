"""The runs on one input. They are remembered for as long as the study's own store is unchanged.

That spares the report, and a run with nothing to do, the time that importing MLflow takes.
"""

from typing import TYPE_CHECKING

from equipoise import files
from equipoise.record import location
from equipoise.record.entry import DATA, DESIGN, Run

if TYPE_CHECKING:
    from equipoise.record.store import Store


def runs_on(data: str) -> list[Run]:
    """Deleted ones too."""
    if not location.has_store():
        return []
    path = files.home() / files.LEDGER
    if path.exists() and not location.server():
        known = files.read_json(path)
        if known["of"] == _state(data):
            return [Run.model_validate(run) for run in known["runs"]]
    from equipoise.record.store import open_store

    with open_store() as store:
        return refresh(store, data)


def refresh(store: "Store", data: str) -> list[Run]:
    state = _state(data)  # first, so that a write by another process outdates it
    runs = [run for run in store.runs({DATA: data}, deleted=True) if DESIGN in run.tags]
    if not location.server():
        brief = [run.model_dump(exclude={"params", "metrics"}) for run in runs]
        files.write_json(files.home() / files.LEDGER, {"of": state, "runs": brief})
    return runs


def _state(data: str) -> list[object]:
    parts = {str(path): path.stat() for path in sorted(files.home().glob("mlflow.db*"))}
    return [data, {name: [at.st_ino, at.st_size, at.st_ctime_ns] for name, at in parts.items()}]
