"""What was understood of each column, for the analyst to confirm before a study is made."""

from collections import Counter

import numpy as np
import pandas as pd

from equipoise.core import Cohort, Outcome, footprint
from equipoise.encode.terms import encode
from equipoise.errors import InputError, listing, quoted
from equipoise.numerics.arrays import Floats
from equipoise.numerics.memory import budget
from equipoise.prepare.eligible import eligible
from equipoise.prepare.events import statuses
from equipoise.prepare.split import prepare_eligible
from equipoise.spec.model import Spec
from equipoise.spec.names import fold
from equipoise.tables import numbers
from equipoise.tables.table import Table
from equipoise.tables.values import Interpreter


def coded_columns(table: Table, spec: Spec) -> list[str]:
    """Covariates whose leading zeros show that they are codes."""
    columns = (
        (name, table.columns[name]) for name in spec.data.covariates if name in table.columns
    )
    return [
        name
        for name, column in columns
        if numbers.is_text(column) and numbers.zero_padded(column.str.strip()).any()
    ]


def describe(table: Table, spec: Spec) -> tuple[list[tuple[str, str, str, int]], list[str]]:
    """For each column its name, role, reading and number of missing values; and warnings."""
    data = spec.data
    table, rules = eligible(table, spec)
    lenient = spec.replace("report", min_cell=0)
    if data.missing == "error":
        need, _ = footprint.needed(
            spec, footprint.Shape(table.size, len(table.columns), imputed=True)
        )
        lenient = lenient.replace("data", missing="impute" if need < budget() else "indicator")
    _, cohort, outcomes = prepare_eligible(table, rules, lenient)
    encode(cohort, spec.propensity.terms)
    reader, read = Interpreter(table, data), cohort.flow[0]
    place = cohort.row if rules is None else np.cumsum(rules.reason_of_row == 0)[cohort.row] - 1
    arms = ", ".join(
        f"{name} is " * (data.kind.treated_group is not None) + f"{quoted(label)} ({count:,} rows)"
        for label, (name, count) in zip(cohort.treatment.labels, read.counts.items(), strict=True)
    )
    rows = [(data.treatment, "treatment", "a dose, in the bands " * data.dose + arms, read.unknown)]
    if data.outcome:
        gaps = np.isnan(
            statuses(reader, data.outcome) if data.time else reader.quantity(data.outcome)
        )
        reading = _outcome_reading(outcomes.by_name[data.outcome])
        rows.append((data.outcome, "outcome", reading, int(gaps.sum())))
    if data.id:
        rows.append((data.id, "id", "one per row", 0))
    for name, count in Counter(cohort.codes.columns if cohort.codes else ()).items():
        rows.append((name, "codes", f"{count:,} that are common enough to use", 0))
    listed = {row[0] for row in rows} | set(data.covariates)
    for key, name in spec.roles():
        if name not in listed:
            labelled = name in cohort.levels
            values = reader.grouping(name) if labelled else reader.quantity(name)
            reading = f"{len(cohort.levels[name]):,} groups" if labelled else "numbers"
            rows.append(
                (name, key.split(".")[1].replace("_", " "), reading, int(pd.isna(values).sum()))
            )
    for name in data.covariates:
        values = reader.covariate(name)  # as read: the cohort's may be capped or imputed
        own = values[place] if isinstance(values, np.ndarray) else cohort.columns[name]
        reading = _reading(name, own, cohort, name in reader.dated)
        rows.append((name, "covariate", reading, int(pd.isna(values).sum())))
    return rows, [*cohort.notes, *outcomes.notes]


def _outcome_reading(outcome: Outcome) -> str:
    values = outcome.values[outcome.observed]
    if outcome.time is None:
        return f"{outcome.kind.description}, from {values.min():g} to {values.max():g}"
    counts = np.bincount(values.astype(int), minlength=3)
    return "{:,} censored, {:,} events, {:,} competing events".format(*counts)


def _reading(name: str, values: Floats, cohort: Cohort, dated: bool) -> str:
    values = values[~np.isnan(values)]
    distinct = np.unique(values)
    if len(distinct) < 2 and len(values) == len(cohort):
        raise InputError(
            f"The covariate {quoted(name)} is constant, so it can confound nothing. Leave it out."
        )
    if name in cohort.levels:
        return (
            f"{len(cohort.levels[name])} categories: {listing(map(quoted, cohort.levels[name]), 5)}"
        )
    if not len(distinct):
        return "no values"
    if dated:
        first, last = np.floor(distinct[[0, -1]]).astype("int64").astype("datetime64[D]")
        return f"dates from {first} to {last}"
    if _is_id(name, distinct, len(values)):
        raise InputError(
            f"The covariate {quoted(name)} is a different whole number in every row, like an id. "
            "Give it as --id instead; if it is a measurement, add it to params.yaml afterwards."
        )
    reading = f"numbers from {distinct[0]:g} to {distinct[-1]:g}"
    if 2 < len(distinct) <= 10 and (distinct % 1 == 0).all():
        return f"{reading} (if they are codes, list it in data.categorical)"
    return reading


def _is_id(name: str, distinct: Floats, rows: int) -> bool:
    if len(distinct) < rows or rows < 20 or (distinct % 1).any():
        return False
    # Measurements drawn from a range this narrow would have repeated.
    return fold(name).endswith(("id", "key", "number")) or float(np.ptp(distinct)) < max(
        rows**2 / 20, rows
    )
