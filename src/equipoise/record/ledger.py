"""Lists the study's runs, from a cache for as long as its SQLite store is unchanged.

The cache spares the report, and a run with nothing to do, the seconds of importing MLflow.
"""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from equipoise.migrations.records import FORMAT_1_RUN_TAGS, format_1_arm_sizes
from equipoise.record import location
from equipoise.record.entry import DATA, DESIGN, PEOPLE, PLAN, Run
from equipoise.record.identity import Subject, people_digest
from equipoise.study import files

if TYPE_CHECKING:
    from equipoise.record.store import Store

_SQLITE_HEADER_BYTES = 100


def study_runs(subject: Subject | None) -> list[Run]:
    """Return the study's analyses and registered plans, including the deleted ones.

    Only a shared store needs their subject. All the runs in the study's own store are the study's.
    """
    if not location.has_store():
        return []
    if not location.server():
        cached = files.read_state(files.home() / files.LEDGER)
        if cached.get("of") == _cache_key(subject):
            return [Run.model_validate(run) for run in cached["runs"]]
    from equipoise.record.store import open_store

    with open_store(read_only=True) as store:
        return refresh(store, subject)


def refresh(store: "Store", subject: Subject | None) -> list[Run]:
    """Read the study's runs from the store, and cache them."""
    key = _cache_key(subject)  # Taken first, it is outdated by another process's write.
    if subject and location.tracking_uri():
        runs = _runs_in_shared_store(store, subject)
    else:
        runs = [run for run in store.runs({}, deleted=True) if {DESIGN, PLAN} & set(run.tags)]
    if not location.server():
        summaries = [run.model_dump(exclude={"params", "metrics"}) for run in runs]
        with suppress(OSError):  # A study that cannot be written does without the cache.
            files.write_json(files.home() / files.LEDGER, {"of": key, "runs": summaries})
    return runs


def _runs_in_shared_store(store: "Store", subject: Subject) -> list[Run]:
    """Tell this study's runs from those of other studies by their people or their input."""
    runs = store.runs({PEOPLE: subject.people or "", DESIGN: "%"}, deleted=True)
    input_hashes = {subject.input_hash, *(run.tags[DATA] for run in runs)}
    format_1_runs = store.runs({DESIGN: "%", **FORMAT_1_RUN_TAGS}, deleted=True)
    for run in (*format_1_runs, *store.runs({PLAN: "%"}, deleted=True)):
        treatment, arm_sizes = run.params.get("data.treatment", ""), format_1_arm_sizes(run.metrics)
        has_same_input = run.tags.get(DATA) in input_hashes and treatment == subject.treatment
        if has_same_input or people_digest(treatment, arm_sizes) == subject.people:
            runs.append(run)
    return runs


def _cache_key(subject: Subject | None) -> list[object]:
    """Return a value that changes with the runs that are asked for, and with every write."""
    file_states = {}
    for path in (location.database(), Path(f"{location.database()}-wal")):
        if path.exists():
            stat = path.stat()
            # SQLite counts its transactions in the header. Times can be coarse, and on Windows
            # st_ctime is the time of creation.
            with path.open("rb") as file:
                header = file.read(_SQLITE_HEADER_BYTES).hex()
            file_states[str(path)] = [stat.st_ino, stat.st_size, stat.st_mtime_ns, header]
    return [file_states, *(subject if subject and location.tracking_uri() else ())]
