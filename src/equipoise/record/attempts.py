"""Counts what has been tried in a study, so that a search for a pleasing result shows."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from equipoise.errors import StoreError, counted, listing
from equipoise.record import ledger, outbox, protocol
from equipoise.record.entry import (
    DESIGN,
    ESTIMATE_COUNT,
    PLAN,
    SECONDARY_DESIGNS,
    Entry,
    Run,
)
from equipoise.record.history import History, PastRun
from equipoise.record.history import read as read_history
from equipoise.record.identity import Subject
from equipoise.record.protocol import Plan, Timing
from equipoise.study import files


@dataclass
class Attempts:
    """Every run that the store, history/ or the outbox knows of, deleted ones included."""

    subject: Subject
    asks_the_store: bool = True

    @cached_property
    def stored(self) -> list[Run] | None:
        """The store's analyses and plans, or None if it cannot be reached."""
        try:
            return ledger.study_runs(self.subject) if self.asks_the_store else []
        except StoreError:
            return None

    @cached_property
    def history(self) -> History:
        return read_history()

    @cached_property
    def past(self) -> list[PastRun]:
        return [*self.history.files, *outbox.waiting_runs()]

    @cached_property
    def analyses(self) -> list[Run]:
        stored = [run for run in self.stored or () if DESIGN in run.tags]
        return [*stored, *(past.as_run() for past in self.past)]

    def plans_in_store(self) -> set[str]:
        return {run.tags[PLAN] for run in self.stored or () if PLAN in run.tags}

    def plans_of_past_runs(self) -> set[str]:
        return {plan.digest for past in self.past for plan in past.plans}

    def timing(self, plan: Plan) -> Timing:
        """Count the estimates that came before a plan, or that may have.

        A plan states its own date. Only its run in MLflow, or an analysis that had it, confirms it.
        """
        dated = confirmed = plan.seconds
        if plan.digest not in self.plans_in_store():
            with_plan = (past.run.started.timestamp() for past in self.past if plan in past.plans)
            confirmed = max(dated, min(with_plan, default=math.inf))
        seen = sightings(self.analyses)
        before = max(plan.estimates_seen, sum(count for count, time in seen if time < dated))
        without_plan = sum(count for count, time in seen if time < confirmed)
        return Timing(before=before, unconfirmed=max(0, without_plan - before))

    def digest(self, *other_results: str) -> str:
        """Hash what a report says of the other runs and plans, to tell when more is known."""
        plans = {plan.digest: self.timing(plan).model_dump() for plan in protocol.read_plans()}
        registered = self.plans_in_store() | {plan.digest for plan in protocol.committed_plans()}
        results = {*other_results, *(run.result for run in self.analyses)}
        others = sorted(registered - set(plans))
        return files.digest([sorted(results), plans, others, self.history.doubtful])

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
            sentence += " The MLflow store could not be reached, and may know of more."
        if doubtful := self.history.doubtful:
            sentence += f" There may be more, since {listing(doubtful)} was edited or damaged."
        return sentence


class Sighting(NamedTuple):
    """The first run that gave some result."""

    estimates: int  # how many it released
    seconds: float  # since 1970


def sightings(runs: Iterable[Run]) -> list[Sighting]:
    """Say of each distinct result how many estimates it released, and when it first did."""
    by_result: dict[str, Sighting] = {}
    for run in sorted(runs, key=lambda run: (run.edited, run.started)):
        estimates = int(run.tags.get(ESTIMATE_COUNT, run.tags.get("status") == "released"))
        if run.edited:  # Its file cannot be trusted to say that it gave none, or when it ran.
            by_result.setdefault(run.result, Sighting(max(estimates, 1), 0))
        else:
            by_result.setdefault(run.result, Sighting(estimates, run.started / 1000))
    return list(by_result.values())
