"""Counts what else was tried in this study, so that a search for a pleasing result shows."""

from equipoise.errors import StoreError, counted
from equipoise.record import ledger, outbox
from equipoise.record.entry import (
    DESIGN,
    ESTIMATE_COUNT,
    FINGERPRINT,
    RESULT,
    SECONDARY_DESIGNS,
    Entry,
)


def tally(entry: Entry) -> str:
    """Say how many designs and estimates there are in this run and all others, deleted or not."""
    try:
        recorded = ledger.study_runs(entry.data, entry.people)
    except StoreError:
        return (
            "The MLflow store could not be reached, so how many other designs were tried is not "
            "known."
        )
    tags_by_run = [unrecorded.mlflow_tags() for unrecorded in (entry, *outbox.waiting_entries())]
    tags_by_run += [run.tags for run in recorded if DESIGN in run.tags]
    designs = set()
    for tags in tags_by_run:
        designs |= {tags[DESIGN][:16], *tags.get(SECONDARY_DESIGNS, "").split()}
    estimates = overridden = 0
    distinct_results = {tags.get(RESULT, tags[FINGERPRINT]): tags for tags in tags_by_run}
    for tags in distinct_results.values():
        released = tags.get("status") == "released"
        estimates += int(tags.get(ESTIMATE_COUNT, 1 if released else 0))
        if released and tags["verdict"] == "overridden":
            overridden += 1
    verb = "has" if len(designs) == 1 else "have"
    return (
        f"In this study, counting this run, {counted(len(designs), 'design')} {verb} been tried "
        f"and {counted(estimates, 'estimate')} released, {overridden or 'none'} by override."
    )
