"""The study's runs. They are remembered for as long as its own store is unchanged.

That spares the report, and a run with nothing to do, the time that importing MLflow takes.
"""

from pathlib import Path
from typing import TYPE_CHECKING

from equipoise.core.treatment import TWO_ARMS
from equipoise.core.verdict import FlowStep
from equipoise.record import entry, location
from equipoise.record.entry import DATA, DESIGN, PEOPLE, TREATMENT, Run
from equipoise.record.protocol import PLAN
from equipoise.study import files

if TYPE_CHECKING:
    from equipoise.record.store import Store


def runs_on(data: str, people: str) -> list[Run]:
    """Deleted ones too, and the registrations of the plan."""
    if not location.has_store():
        return []
    path = files.home() / files.LEDGER
    if path.exists() and not location.server():
        known = files.read_json(path)
        if known["of"] == _state(data, people):
            return [Run.model_validate(run) for run in known["runs"]]
    from equipoise.record.store import open_store

    with open_store() as store:
        return refresh(store, data, people)


def refresh(store: "Store", data: str, people: str) -> list[Run]:
    state = _state(data, people)  # first, so that a write by another process outdates it
    if location.shared():
        runs = _among_others(store, data, people)
    else:
        runs = [at for at in store.runs({}, deleted=True) if {DESIGN, PLAN} & set(at.tags)]
    if not location.server():
        brief = [run.model_dump(exclude={"params", "metrics"}) for run in runs]
        files.write_json(files.home() / files.LEDGER, {"of": state, "runs": brief})
    return runs


def _among_others(store: "Store", data: str, people: str) -> list[Run]:
    """In a store that other studies share, this one's runs are those on the same people."""
    runs = store.runs({PEOPLE: people}, deleted=True)
    inputs = {data, *(run.tags[DATA] for run in runs)}

    def same(run: Run) -> bool:
        """Format 1 has no such tag, but has the arms' sizes."""
        sizes = {arm: int(run.metrics.get(f"n_{arm}", 0)) for arm in TWO_ARMS}
        own = entry.people(run.params.get(TREATMENT, ""), FlowStep(step="", counts=sizes))
        return own == people or run.tags.get(DATA) in inputs

    runs += store.runs({DESIGN: "%", "version.equipoise": "0.1.0"}, deleted=True, wanted=same)
    return runs + store.runs({PLAN: "%"}, deleted=True, wanted=lambda run: run.tags[DATA] in inputs)


def _state(data: str, people: str) -> list[object]:
    store = location.database()
    parts = {str(path): path.stat() for path in (store, Path(f"{store}-wal")) if path.exists()}
    return [
        data,
        people,
        {name: [at.st_ino, at.st_size, at.st_ctime_ns] for name, at in parts.items()},
    ]
