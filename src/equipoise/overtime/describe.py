"""How each column of a treatment over time was read, for the analyst to confirm."""

import numpy as np

from equipoise.errors import listing, quoted
from equipoise.overtime.prepare import prepare
from equipoise.prepare.describe import ColumnSummary
from equipoise.prepare.split import typed_table
from equipoise.spec.model import Spec
from equipoise.tables.table import Table


def describe(table: Table, spec: Spec) -> tuple[list[ColumnSummary], list[str]]:
    """Prepare the study as a run would. Return a summary of each column, and the notes."""
    data, lenient = spec.data, spec.replace("report", min_cell=0)
    if data.missing == "error":
        lenient = lenient.replace("data", missing="indicator")
    _, periods, outcomes = prepare(typed_table(table, spec), lenient)
    span = f"{periods.person[-1] + 1:,} people over {periods.n_periods:,} periods"
    starters = len(periods.target(periods.starts, "ATT"))
    trials = f"it begins in {starters:,} of the {periods.starts.sum():,} rows that start a trial"
    summaries = [
        ColumnSummary(str(data.period or data.time), "period" if data.period else "time", span, 0),
        ColumnSummary(data.treated_at or data.treatment, "treatment", trials, 0),
    ]
    if data.outcome:
        values = outcomes.by_name[data.outcome]
        reading = f"a number in each period, from {values.min():g} to {values.max():g}"
        if data.is_event_over_time:
            _, events, competing = np.bincount(values.astype(np.int64), minlength=3)
            reading = f"{events:,} events, {competing:,} competing events"
        summaries.append(ColumnSummary(data.outcome, "outcome", reading, 0))
    for name in data.covariates:
        values = periods.columns[name]
        reading = f"numbers from {np.nanmin(values):g} to {np.nanmax(values):g}"
        if levels := periods.levels.get(name):
            reading = f"{len(levels)} categories: {listing(map(quoted, levels), 5)}"
        summaries.append(ColumnSummary(name, "covariate", reading, int(np.isnan(values).sum())))
    return summaries, [*periods.notes, *outcomes.notes]
