"""Finds what has changed since the previous run, or since a commit."""

import json
import os
from typing import Any

from equipoise.core.document import Document
from equipoise.errors import InputError
from equipoise.record.entry import Entry, mlflow_params
from equipoise.record.protocol import planned_linear
from equipoise.report.study import Changes
from equipoise.spec.file import parse_yaml
from equipoise.spec.resolve import resolve
from equipoise.spec.secondary import by_entry
from equipoise.study import files, git, lock

_COMPARED_METRICS = ("verdict", "status", "estimate", "se", "ci_low", "ci_high", "p_value")


class _RunSummary(Document):
    used: dict[str, Any]  # the parameters that bear on the result
    data: str | None  # the input's hash
    metrics: dict[str, Any]


class _LastRuns(Document):
    runs: list[_RunSummary] = []  # the last two that differ, in this copy of the study


def since_earlier_run(entry: Entry) -> Changes | None:
    """Compare the run with the commit in EQUIPOISE_BASE, else with the last run, else with HEAD."""
    metrics = {key: entry.metrics[key] for key in _COMPARED_METRICS if key in entry.metrics}
    current = _RunSummary(used=entry.used, data=entry.data, metrics=metrics)
    path = files.home() / files.LAST_RUNS
    last_runs = files.read_document(path, _LastRuns).runs if path.exists() else []
    earlier = [run for run in last_runs if run != current]
    files.write_document(path, _LastRuns(runs=[*earlier[-1:], current]))
    base = os.environ.get("EQUIPOISE_BASE")
    if earlier and not base:
        return _changes_between(earlier[-1], current, "the last run")
    since = f"commit {base[:12]}" if base else "the last commit"
    committed = _committed_run(base or "HEAD")
    return _changes_between(committed, current, since) if committed else None


def _committed_run(revision: str) -> _RunSummary | None:
    """Return the run that a commit holds, or None if it holds none that can be read."""
    params_text = git.file_at(revision, files.PARAMS)
    lock_text = git.file_at(revision, files.LOCK)
    balance_text = git.file_at(revision, files.BALANCE_METRICS)
    if not (params_text and lock_text and balance_text):
        return None
    estimate_text = git.file_at(revision, files.ESTIMATE_METRICS) or "{}"
    try:
        spec = resolve(parse_yaml(params_text, files.PARAMS.name), planned_linear())
        metrics = json.loads(balance_text) | json.loads(estimate_text)
    except (InputError, ValueError):
        return None
    prepare = lock.parse(lock_text).get("prepare")
    input_hash = prepare.inputs.get(spec.data.path) if prepare else None
    return _RunSummary(used=spec.used(), data=input_hash, metrics=metrics)


def _changes_between(before: _RunSummary, after: _RunSummary, since: str) -> Changes:
    old, new = mlflow_params(by_entry(before.used)), mlflow_params(by_entry(after.used))
    changed = [] if before.data in (None, after.data) else ["the data"]
    for key, value in new.items():
        if key not in old:
            changed.append(f"{key} is now {value}")
        elif old[key] != value:
            changed.append(f"{key} from {old[key]} to {value}")
    changed += [f"{key} is gone" for key in old if key not in new and key.startswith("cohort.")]
    return Changes(since, changed, before.metrics)
