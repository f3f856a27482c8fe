"""The `prepare` step: type and validate the table, then part the cohort from its outcomes."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from equipoise.core import Attrition, Cohort, Outcome, Outcomes, Roster, footprint
from equipoise.errors import InputError, numbered_as, quoted
from equipoise.numerics import memory
from equipoise.numerics.arrays import Floats
from equipoise.numerics.stored import Columns
from equipoise.outcomes import kind_of
from equipoise.prepare import leaks
from equipoise.prepare.complete import completed
from equipoise.prepare.design import cohort_of, design_columns, exclusions
from equipoise.prepare.eligible import eligible
from equipoise.prepare.events import require_fair_gaps, statuses
from equipoise.prepare.ineligible import among_all
from equipoise.prepare.rare import with_aliases
from equipoise.prepare.schema import validate_input
from equipoise.prepare.treatment import assignment
from equipoise.spec.lineage import MEASURED_ROLES
from equipoise.spec.model import Spec
from equipoise.tables import labels
from equipoise.tables.table import Table
from equipoise.tables.values import Interpreter

_BYTES_A_CODE = 5


def prepare(table: Table, spec: Spec) -> tuple[Roster, Cohort, Outcomes]:
    """The eligible rows are prepared as a table of their own would be."""
    return prepare_eligible(*eligible(table, spec), spec)


def prepare_eligible(
    chosen: Table, rules: Attrition | None, spec: Spec
) -> tuple[Roster, Cohort, Outcomes]:
    if rules is None:
        return _split(chosen, spec)
    assert chosen.whole
    with numbered_as(np.flatnonzero(rules.reason_of_row == 0)):
        roster, cohort, outcomes = _split(chosen, spec)
    return *among_all(roster, cohort, rules, chosen.whole, spec), outcomes


def _split(table: Table, spec: Spec) -> tuple[Roster, Cohort, Outcomes]:
    data = spec.data
    # Two readers, so that remarks on the outcomes travel with them and not with the cohort.
    reader, outcome_reader = (Interpreter(table, data, spec.report.min_cell) for _ in range(2))
    assigned = assignment(reader)
    size = len(assigned.arm)
    footprint.require(spec, _shape(table, size, spec))
    design = design_columns(reader, spec, memory.partitioned(size, len(table.columns)))
    names = [name for key, name in spec.roles() if key in MEASURED_ROLES]
    hidden = {
        name: statuses(outcome_reader, name)
        if data.time and name == data.outcome
        else outcome_reader.quantity(name)
        for name in names
    }
    if outcome_reader.dated:
        raise InputError(
            f"The column {quoted(outcome_reader.dated[0])} holds dates, but an outcome or a "
            "follow-up time is a number. Subtract the start date first."
        )
    if data.time and data.outcome:
        require_fair_gaps(hidden[data.outcome], hidden[data.time], data)
    ids = {data.id: labels.identifiers(reader.column(data.id), table.typed)} if data.id else {}
    apart = {name: own for name, own in hidden.items() if name not in design}
    used: Columns[Any] = Columns(
        {data.treatment: assigned.values, **design.entries, **apart, **ids}
    )
    validate_input(used, size, spec)
    roster = Roster(
        ids[data.id] if data.id else pd.Series(np.arange(size)),
        assigned.arm,
        exclusions(used, assigned.arm, spec),
    )
    cohort = cohort_of(roster, design, assigned, spec)
    notes = [*table.notes, *reader.notes, *leaks.check_treatment(cohort, data.treatment)]
    if data.codes:
        cohort = _with_codes(cohort, reader, hidden.get(str(data.outcome)))
    if data.score:
        leaks.check_score(cohort, data.score)
    outcomes, warnings = _outcomes(hidden, cohort, spec)
    remarks = [*outcome_reader.notes, *warnings]
    return (
        roster,
        completed(
            with_aliases(replace(cohort, notes=notes, dated=reader.dated), spec.report.min_cell),
            spec,
        ),
        Outcomes(outcomes, remarks, table.origin),
    )


def _shape(table: Table, rows: int, spec: Spec) -> footprint.Shape:
    """With the text that is held whole, whose length a file's header does not tell."""

    def size(*names: str | None) -> int:
        columns = (table.columns[name] for name in filter(None, names))
        return sum(own.memory_usage() for own in columns if own.dtype.kind == "O")

    text, codes = size(spec.data.id, spec.data.cluster), size(*spec.data.codes) // _BYTES_A_CODE
    return footprint.Shape(rows, len(table.columns), text=text, codes=codes)


def _with_codes(cohort: Cohort, reader: Interpreter, outcome: Floats | None) -> Cohort:
    from equipoise.prepare.codes import read_codes, refuse_copies

    codes = read_codes(reader, cohort.row)
    refuse_copies(codes, cohort.treated.astype(np.float64), "the treatment")
    if outcome is not None:
        refuse_copies(codes, np.nan_to_num(outcome[cohort.row]), "the outcome")
    return replace(cohort, codes=codes)


def _outcomes(
    hidden: dict[str, Floats], cohort: Cohort, spec: Spec
) -> tuple[dict[str, Outcome], list[str]]:
    """The outcomes by name, and warnings of covariates that nearly copy one."""
    data, taken = spec.data, {name: values[cohort.row] for name, values in hidden.items()}
    outcomes, warnings = {}, []
    baseline = taken.pop(data.baseline, None) if data.baseline else None
    for name, values in taken.items():
        time = taken[data.time] if data.time and name == data.outcome else None
        observed = ~np.isnan(values if time is None else values + time)
        values = np.where(observed, values, 0)
        time = None if time is None else np.where(observed, time, 0)
        kind = kind_of(values, "data.outcome" if time is None else "data.time")
        if name != data.time:
            outcomes[name] = Outcome(name, kind.name, values, observed, time)
        if name == data.outcome:  # a negative control that cannot be used is withheld alone
            outcomes[name].check()
        if not 1e-100 < (np.abs(values).max() or 1) < 1e100:
            raise InputError(
                f"The column {quoted(name)} is too large or too small to square. Rescale it."
            )
        if observed.any():
            warnings += leaks.check_outcome(cohort, values, observed, name, kind.is_event)
    if baseline is not None:
        own = outcomes[str(data.outcome)]
        observed = own.observed & ~np.isnan(baseline)
        change = Outcome(own.name, "change", np.where(observed, own.values - baseline, 0), observed)
        change.check()
        outcomes[own.name] = change
    return outcomes, warnings
