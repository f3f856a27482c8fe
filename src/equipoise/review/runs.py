"""Lists the study's finished analyses, from history/ and from a store that others may share."""

from collections.abc import Callable

from equipoise.errors import StoreError, listing
from equipoise.record import history, location, outbox
from equipoise.record.entry import DESIGN, FINGERPRINT, Run
from equipoise.spec.file import read_yaml
from equipoise.spec.resolve import resolve
from equipoise.study import files


def recorded_runs(sweeps: bool, note: Callable[[str], None], last: int | None = None) -> list[Run]:
    """Return the runs oldest first, deleted ones included, with or without a sweep's designs.

    `note` is told of whatever may be missing from the list, or wrong in it.
    """
    past = history.read()
    if past.edited:
        note(f"These were edited after they were written: {listing(past.edited)}.")
    if past.unreadable:
        note(f"These are damaged, or are not runs of this release: {listing(past.unreadable)}.")
    try:
        stored = _stored_runs(sweeps, last)
    except StoreError as error:
        if not past.runs:
            raise
        note(f"{error} Only the runs in {files.HISTORY}/ are known.")
        stored = []
    listed = {run.tags[FINGERPRINT] for run in stored}
    results = {run.result for run in stored}
    others = []
    for run in (*past.runs, *outbox.waiting_runs()):
        # A file that was written before its run was recorded is no second run.
        is_new = run.result_digest not in results if run.unfinished else True
        if is_new and run.fingerprint not in listed and (sweeps or "status" in run.metrics):
            listed.add(run.fingerprint)
            results.add(run.result_digest)
            others.append(run)
    others.sort(key=lambda run: run.run.started)
    runs = [*stored, *(run.as_run(with_values=True) for run in others[-(last or 0) :])]
    return sorted(runs, key=lambda run: run.started)[-(last or 0) :]


def _stored_runs(sweeps: bool, last: int | None) -> list[Run]:
    if not location.has_store():
        return []
    from equipoise.record.store import open_store

    treatment = resolve(read_yaml(files.PARAMS)).data.treatment if location.tracking_uri() else None

    def belongs(run: Run) -> bool:
        is_recorded = run.complete and FINGERPRINT in run.tags
        return is_recorded and treatment in (None, run.params.get("data.treatment"))

    required_tag = DESIGN if sweeps else "status"  # The designs of a sweep have no status.
    with open_store(read_only=True) as store:
        return store.runs({required_tag: "%"}, deleted=True, condition=belongs, last=last)
