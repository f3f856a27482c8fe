"""Lists the study's finished analyses, from history/ and from a store that others may share."""

from collections.abc import Callable
from pathlib import Path

from equipoise.errors import StoreError, counted, listing
from equipoise.pipeline import params
from equipoise.record import backfill, history, ledger, location, outbox
from equipoise.record.entry import COMMIT, DATA, DESIGN, FINGERPRINT, PEOPLE, Run
from equipoise.record.history import History
from equipoise.study import files, git, lock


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
        stored = _stored_runs(past, sweeps, last)
    except StoreError as error:
        if not past.files:
            raise
        note(f"{error} Only the runs in {files.HISTORY}/ are known.")
        stored = []
    listed = {run.tags[FINGERPRINT] for run in stored}
    results = {run.result for run in stored}
    others = [
        run
        for run in History([*past.files, *outbox.waiting_runs()]).runs
        if run.fingerprint not in listed
        and not (run.unfinished and run.result_digest in results)
        and (sweeps or "status" in run.metrics)
    ]
    latest = slice(-last if last else 0, None)
    runs = [*stored, *(run.as_run(with_values=True) for run in others[latest])]
    return sorted(runs, key=lambda run: run.started)[latest]


def write_missing_history(say: Callable[[str], None], colleagues_too: bool = False) -> bool:
    """Give history/ a file for each run that only the store has, and return whether it did."""
    if location.tracking_uri():
        runs = _stored_runs(history.read(), sweeps=True)
    else:
        runs = ledger.study_runs(None)
    runs = backfill.lacking_history(runs, colleagues_too)
    if not runs:
        return False
    from equipoise.record.store import open_store

    with open_store(read_only=True) as store:
        lost = backfill.write_history(store, runs, params.read().report.min_cell)
    if lost:
        say(f"Note: MLflow has lost the record of {listing(run.id[:8] for run in lost)}.")
    if written := len(runs) - len(lost):
        say(f"Wrote {counted(written, 'run')} from MLflow to {files.HISTORY}/. Commit that folder.")
    return bool(written)


def _stored_runs(past: History, sweeps: bool, last: int | None = None) -> list[Run]:
    if not location.has_store():
        return []
    from equipoise.record.store import open_store

    is_the_studys = _recogniser(past) if location.tracking_uri() else bool

    def belongs(run: Run) -> bool:
        return run.complete and FINGERPRINT in run.tags and is_the_studys(run)

    required_tag = DESIGN if sweeps else "status"  # The designs of a sweep have no status.
    with open_store(read_only=True) as store:
        return store.runs({required_tag: "%"}, deleted=True, condition=belongs, last=last)


def _recogniser(past: History) -> Callable[[Run], bool]:
    """Return a test of whether a run in a shared store is this study's.

    It must have the study's treatment, and one of its commits, inputs or sets of people.
    """
    data, prepare = params.read().data, lock.stages().get("prepare")
    inputs = {run.data for run in past.files} | set(prepare.inputs.values() if prepare else ())
    if not inputs and Path(data.path).is_file():
        inputs.add(files.md5(Path(data.path)))
    people = {run.people for run in past.files if run.people}
    known = {COMMIT: git.commits(), DATA: inputs, PEOPLE: people}

    def is_the_studys(run: Run) -> bool:
        has_tie = any(run.tags.get(tag, "") in values for tag, values in known.items())
        return has_tie and run.params.get("data.treatment") == data.treatment

    return is_the_studys
