"""Counts what has been tried in a study, so that a search for a pleasing result shows."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from equipoise.errors import StoreError, counted
from equipoise.record import history, ledger, outbox, protocol
from equipoise.record.entry import (
    DESIGN,
    ESTIMATE_COUNT,
    PLAN,
    SECONDARY_DESIGNS,
    Entry,
    Run,
)
from equipoise.record.history import PastRun
from equipoise.record.protocol import Sighting
from equipoise.study import files


@dataclass
class Attempts:
    """Every run that the store, history/ or the outbox knows of, deleted ones included.

    The input's hash and its people tell the study's runs from others in a shared store.
    """

    input_hash: str
    people: str | None

    @cached_property
    def stored(self) -> list[Run] | None:
        """The store's analyses and plans, or None if it cannot be reached."""
        try:
            return ledger.study_runs(self.input_hash, self.people)
        except StoreError:
            return None

    @cached_property
    def past(self) -> list[PastRun]:
        return [*history.read().files, *outbox.waiting_runs()]

    @cached_property
    def analyses(self) -> list[Run]:
        stored = [run for run in self.stored or () if DESIGN in run.tags]
        return [*stored, *(past.as_run() for past in self.past)]

    def plans_in_store(self) -> set[str]:
        return {run.tags[PLAN] for run in self.stored or () if PLAN in run.tags}

    def plans_of_past_runs(self) -> set[str]:
        return {plan.digest for past in self.past for plan in past.plans}

    def digest(self, *other_results: str) -> str:
        """Hash what a report says of the other runs and plans, to tell when more is known."""
        seen = sightings(self.analyses)
        before = [protocol.estimates_before(plan, seen) for plan in protocol.read_plans()]
        plans = self.plans_in_store() | protocol.committed_digests()
        plans |= {plan.digest for plan in protocol.read_plans()}
        results = {*other_results, *(run.result for run in self.analyses)}
        return files.digest([sorted(results), sorted(plans), before])

    def tally(self, entry: Entry) -> str:
        """Say how many designs and estimates there are in this run and all the others."""
        runs = [PastRun.of(entry).as_run(), *self.analyses]
        designs = set()
        for run in runs:
            designs |= {run.tags[DESIGN][:16], *run.tags.get(SECONDARY_DESIGNS, "").split()}
        estimates = sum(sighting.estimates for sighting in sightings(runs))
        overridden = {
            run.result
            for run in runs
            if run.tags.get("status") == "released" and run.tags["verdict"] == "overridden"
        }
        verb = "has" if len(designs) == 1 else "have"
        sentence = (
            f"In this study, counting this run, {counted(len(designs), 'design')} {verb} been "
            f"tried and {counted(estimates, 'estimate')} released, {len(overridden) or 'none'} by "
            "override."
        )
        if self.stored is None:
            return f"{sentence} The MLflow store could not be reached, and may know of more."
        return sentence


def sightings(runs: Iterable[Run]) -> list[Sighting]:
    """Say of each distinct result how many estimates it released, and when it first did."""
    by_result: dict[str, Sighting] = {}
    for run in sorted(runs, key=lambda run: run.started):
        main_released = run.tags.get("status") == "released"
        sighting = Sighting(
            estimates=int(run.tags.get(ESTIMATE_COUNT, main_released)),
            seconds=run.started / 1000,
            under_a_plan=run.tags.get("protocol", "none") != "none",
        )
        by_result.setdefault(run.result, sighting)
    return list(by_result.values())
