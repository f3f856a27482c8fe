"""Lists the study's finished analyses, in a store that other studies may share."""

from equipoise.record import location
from equipoise.record.entry import DESIGN, Run
from equipoise.spec.file import read_yaml
from equipoise.spec.resolve import resolve
from equipoise.study import files


def recorded_runs(sweeps: bool, last: int | None = None) -> list[Run]:
    """Return the runs oldest first, deleted ones included, with or without a sweep's designs."""
    if not location.has_store():
        return []
    from equipoise.record.store import open_store

    treatment = resolve(read_yaml(files.PARAMS)).data.treatment if location.tracking_uri() else None

    def belongs(run: Run) -> bool:
        return run.complete and treatment in (None, run.params.get("data.treatment"))

    required_tag = DESIGN if sweeps else "status"  # The designs of a sweep have no status.
    with open_store(read_only=True) as store:
        return store.runs({required_tag: "%"}, deleted=True, condition=belongs, last=last)
