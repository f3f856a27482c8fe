"""Registers the plan, and notes how many estimates had been seen by then."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path

from equipoise.errors import InputError
from equipoise.pipeline import source
from equipoise.record import outbox, protocol
from equipoise.record.entry import DATA, FINGERPRINT, PLAN, RESULT, experiment_name, mlflow_params
from equipoise.review.runs import recorded_runs
from equipoise.spec.model import Spec
from equipoise.study import files, git

# This matches the main estimate and a secondary analysis's, with or without `metric_key`'s hash.
_ESTIMATE_KEY = re.compile(r"(analysis\..*\.)?estimate(-\w{8})?")


def register(spec: Spec, reason: str | None) -> protocol.Plan:
    from equipoise.record.store import open_store

    earlier = protocol.read_plans()
    if earlier and not (reason or "").strip():
        raise InputError(
            f"A plan was registered on {earlier[-1].registered}. To amend it, give the reason: "
            '`equipoise register --reason "..."`. The earlier plan stays.'
        )
    plan = protocol.Plan(
        registered=datetime.now(UTC).strftime("%Y-%m-%d %H:%M:%S UTC"),
        reason=reason,
        params=protocol.planned_params(spec),
        data=source.content_hash(Path(spec.data.path)),
        estimates_seen=_estimates_seen(),
        commit=git.head(),
    )
    with open_store() as store:
        # The store is tried first, so that no plan is written here that MLflow cannot have.
        store.runs({FINGERPRINT: plan.digest})
        files.write_document(protocol.path(), protocol.Protocol(plans=[*earlier, plan]))
        store.log(
            experiment_name(spec.data.treatment),
            name=f"amendment {len(earlier)}" if earlier else "registered plan",
            params=mlflow_params(plan.params),
            metrics={"estimates_seen": plan.estimates_seen},
            tags={FINGERPRINT: plan.digest, PLAN: plan.digest, DATA: plan.data or "simulated"},
            artifacts=[protocol.path()],
        )
    files.remove(files.TALLY)  # The next run then writes its report again.
    return plan


def _estimates_seen() -> int:
    """Count the estimates in the store, deleted or not, and in the outbox, or else on disk."""
    count_by_result = {
        run.tags.get(RESULT, run.tags[FINGERPRINT]): _count_estimates(run.metrics)
        for run in recorded_runs(sweeps=False)
    }
    for entry in outbox.waiting_entries():
        count_by_result[entry.result_digest] = _count_estimates(entry.metrics)
    # A fresh clone has the committed metrics, but no store.
    on_disk = files.read_json(files.ESTIMATE_METRICS) if files.ESTIMATE_METRICS.exists() else {}
    return max(sum(count_by_result.values()), _count_estimates(on_disk))


def _count_estimates(metric_keys: Iterable[str]) -> int:
    return sum(1 for key in metric_keys if _ESTIMATE_KEY.fullmatch(key))
