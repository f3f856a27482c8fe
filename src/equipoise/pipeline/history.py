"""What changed since the run before this one, or since a commit."""

import json
import os
from typing import Any

from equipoise.core.document import Document
from equipoise.errors import InputError
from equipoise.pipeline import git, lineage
from equipoise.record.entry import Entry, as_params
from equipoise.report.study import Changes
from equipoise.spec.file import parse_yaml
from equipoise.spec.further import by_entry
from equipoise.spec.resolve import resolve
from equipoise.study import files

_COMPARED = ("verdict", "status", "estimate", "se", "ci_low", "ci_high", "p_value")


class _Run(Document):
    used: dict[str, Any]
    data: str | None
    metrics: dict[str, Any]


class _History(Document):
    runs: list[_Run] = []  # the last two that differ, in this copy of the study


def changes(entry: Entry) -> Changes | None:
    """EQUIPOISE_BASE names the commit to compare with. A first run is compared with HEAD."""
    metrics = {key: entry.metrics[key] for key in _COMPARED if key in entry.metrics}
    now = _Run(used=entry.used, data=entry.data, metrics=metrics)
    path = files.home() / files.HISTORY
    known = files.read_document(path, _History).runs if path.exists() else []
    earlier = [run for run in known if run != now][-1:]
    files.write_document(path, _History(runs=[*earlier, now]))
    base = os.environ.get("EQUIPOISE_BASE")
    if earlier and not base:
        return _between(earlier[0], now, "the last run")
    since = f"commit {base[:12]}" if base else "the last commit"
    committed = _committed(base or "HEAD")
    return _between(committed, now, since) if committed else None


def _committed(revision: str) -> _Run | None:
    paths = files.PARAMS, files.LOCK, files.BALANCE_METRICS, files.ESTIMATE_METRICS
    params, lock, *measured = (git.content(revision, path) for path in paths)
    if not (params and lock and measured[0]):
        return None
    try:
        spec = resolve(parse_yaml(params, files.PARAMS.name))
        metrics = {key: at for text in measured for key, at in json.loads(text or "{}").items()}
    except (InputError, ValueError):  # a commit need not hold a study that runs
        return None
    read = lineage.stages_of(lock).get("prepare", {}).get("deps", ())
    data = next((dep["md5"] for dep in read if dep["path"] == spec.data.path), None)
    return _Run(used=spec.used(), data=data, metrics=metrics)


def _between(before: _Run, now: _Run, since: str) -> Changes:
    old, new = (as_params(by_entry(run.used)) for run in (before, now))
    settings = [
        f"{key} from {old[key]} to {new[key]}" if key in old else f"{key} is now {new[key]}"
        for key in new
        if old.get(key) != new[key]
    ]
    settings += [f"{key} is gone" for key in old if key not in new and key.startswith("cohort.")]
    data = ["the data"] * (before.data not in (None, now.data))
    return Changes(since, data + settings, before.metrics)
