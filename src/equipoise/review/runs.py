"""The study's runs, in a store that other studies may share."""

from equipoise.record import location
from equipoise.record.entry import DESIGN, TREATMENT, Run
from equipoise.spec.file import read_yaml
from equipoise.spec.resolve import resolve
from equipoise.study import files


def recorded_runs(sweeps: bool, last: int | None = None) -> list[Run]:
    """Oldest first, deleted ones too."""
    if not location.has_store():
        return []
    from equipoise.record.store import open_store

    ours = resolve(read_yaml(files.PARAMS)).data.treatment if location.shared() else None

    def wanted(run: Run) -> bool:
        return run.complete and ours in (None, run.params.get(TREATMENT))

    with open_store(read_only=True) as store:
        return store.runs({DESIGN if sweeps else "status": "%"}, True, wanted, last)
