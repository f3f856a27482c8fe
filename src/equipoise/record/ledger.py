"""Lists the study's runs, from a cache for as long as its SQLite store is unchanged.

The cache spares the report, and a run with nothing to do, the seconds of importing MLflow.
"""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from equipoise.migrations.records import FORMAT_1_RUN_TAGS, format_1_arm_sizes
from equipoise.record import location
from equipoise.record.entry import DATA, DESIGN, PEOPLE, PLAN, Run
from equipoise.record.identity import people_digest
from equipoise.study import files

if TYPE_CHECKING:
    from equipoise.record.store import Store

_SQLITE_HEADER_BYTES = 100


def study_runs(input_hash: str, people: str | None) -> list[Run]:
    """Return the study's analyses and registered plans, including the deleted ones."""
    if not location.has_store():
        return []
    path = files.home() / files.LEDGER
    if not location.server():
        with suppress(FileNotFoundError, ValueError):  # The cache may be absent or damaged.
            cached = files.read_json(path)
            if cached["of"] == _cache_key(input_hash, people):
                return [Run.model_validate(run) for run in cached["runs"]]
    from equipoise.record.store import open_store

    with open_store(read_only=True) as store:
        return refresh(store, input_hash, people)


def refresh(store: "Store", input_hash: str, people: str | None) -> list[Run]:
    """Read the study's runs from the store, and cache them."""
    key = _cache_key(input_hash, people)  # Taken first, it is outdated by another process's write.
    if location.tracking_uri():
        runs = _runs_in_shared_store(store, input_hash, people)
    else:
        runs = [run for run in store.runs({}, deleted=True) if {DESIGN, PLAN} & set(run.tags)]
    if not location.server():
        summaries = [run.model_dump(exclude={"params", "metrics"}) for run in runs]
        with suppress(OSError):  # A study that cannot be written does without the cache.
            files.write_json(files.home() / files.LEDGER, {"of": key, "runs": summaries})
    return runs


def _runs_in_shared_store(store: "Store", input_hash: str, people: str | None) -> list[Run]:
    """Tell this study's runs from those of other studies by their people or their input."""
    if people is None:
        of_this_input = store.runs({DATA: input_hash, PEOPLE: "%"}, deleted=True, last=1)
        people = of_this_input[0].tags[PEOPLE] if of_this_input else ""
    runs = store.runs({PEOPLE: people, DESIGN: "%"}, deleted=True)
    input_hashes = {input_hash, *(run.tags[DATA] for run in runs)}
    for run in store.runs({DESIGN: "%", **FORMAT_1_RUN_TAGS}, deleted=True):
        treatment, arm_sizes = run.params.get("data.treatment", ""), format_1_arm_sizes(run.metrics)
        if people_digest(treatment, arm_sizes) == people or run.tags.get(DATA) in input_hashes:
            runs.append(run)
    plans = store.runs({PLAN: "%"}, deleted=True)
    return runs + [run for run in plans if run.tags[DATA] in input_hashes]


def _cache_key(input_hash: str, people: str | None) -> list[object]:
    """Return a value that changes with the study's input and with every write to the store."""
    file_states = {}
    for path in (location.database(), Path(f"{location.database()}-wal")):
        if path.exists():
            stat = path.stat()
            # SQLite counts its transactions in the header. Times can be coarse, and on Windows
            # st_ctime is the time of creation.
            with path.open("rb") as file:
                header = file.read(_SQLITE_HEADER_BYTES).hex()
            file_states[str(path)] = [stat.st_ino, stat.st_size, stat.st_mtime_ns, header]
    # All the runs in the study's own store are the study's.
    return [input_hash, people, file_states] if location.tracking_uri() else [file_states]
