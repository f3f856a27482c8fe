"""Freezing the plan, before or after any estimate was seen."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime

from equipoise.errors import InputError
from equipoise.pipeline import git, source
from equipoise.record import location, protocol
from equipoise.record.entry import (
    DATA,
    FILE,
    FINGERPRINT,
    RESULT,
    Entry,
    as_params,
    experiment_name,
)
from equipoise.review.runs import recorded_runs
from equipoise.spec.model import Spec
from equipoise.study import files


def register(spec: Spec, reason: str | None) -> protocol.Plan:
    from equipoise.record.store import open_store

    earlier, params, data = protocol.read().plans, protocol.planned(spec), source.content_hash(spec)
    if earlier and not (reason or "").strip():
        raise InputError(
            f"A plan was registered on {earlier[-1].registered}. To amend it, give the reason: "
            '`equipoise register --reason "..."`. The earlier plan stays.'
        )
    plan = protocol.Plan(
        registered=datetime.now(UTC).strftime("%Y-%m-%d %H:%M:%S UTC"),
        reason=reason,
        params=params,
        data=data,
        estimates_seen=_estimates_seen(),
        commit=git.head(),
    )
    name = f"amendment {len(earlier)}" if earlier else "registered plan"
    tags = {FINGERPRINT: plan.digest, protocol.PLAN: plan.digest, DATA: data or "simulated"}
    settings = as_params(params)
    # The store opens first, so that a plan is not frozen here while MLflow cannot have it.
    with open_store() as store:
        store.runs({FINGERPRINT: plan.digest})
        files.write_document(protocol.path(), protocol.Protocol(plans=[*earlier, plan]))
        seen = {"estimates_seen": plan.estimates_seen}
        store.log(
            experiment_name(spec.data.treatment), name, settings, seen, tags, [protocol.path()]
        )
    files.remove(files.TALLY)  # so that the next run writes its report again
    return plan


def _estimates_seen() -> int:
    """In the store, deleted or not; waiting for it; or on disk, as in a fresh clone."""

    def effects(metrics: Iterable[str]) -> int:
        return sum(
            bool(re.fullmatch(r"(analysis\..*\.)?estimate(-\w{8})?", key)) for key in metrics
        )

    runs = recorded_runs(sweeps=False)
    seen = {run.tags.get(RESULT, run.tags[FINGERPRINT]): effects(run.metrics) for run in runs}
    waiting = [files.read_document(path, Entry) for path in location.outbox().glob(f"*/{FILE}")]
    seen |= {entry.result: effects(entry.metrics) for entry in waiting}
    on_disk = files.read_json(files.ESTIMATE_METRICS) if files.ESTIMATE_METRICS.exists() else {}
    return max(sum(seen.values()), effects(on_disk))
