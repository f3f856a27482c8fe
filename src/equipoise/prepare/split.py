"""The `prepare` step: type and validate the table, then part the cohort from its outcomes."""

from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from equipoise import limits
from equipoise.core import Attrition, Cohort, Outcome, Outcomes, Roster
from equipoise.core.verdict import FlowStep
from equipoise.errors import InputError, numbered_as, quoted
from equipoise.numerics.arrays import Floats, Ints, stable_order
from equipoise.numerics.threads import in_parallel
from equipoise.outcomes import KINDS, kind_of
from equipoise.prepare import labels, leaks
from equipoise.prepare.complete import completed
from equipoise.prepare.eligible import eligible
from equipoise.prepare.events import require_fair_gaps, statuses
from equipoise.prepare.ineligible import among_all
from equipoise.prepare.rare import with_aliases
from equipoise.prepare.schema import validate_input
from equipoise.prepare.table import Table
from equipoise.prepare.treatment import Assignment, assignment
from equipoise.prepare.values import Interpreter
from equipoise.spec.lineage import MEASURED_ROLES
from equipoise.spec.model import Spec
from equipoise.spec.resolve import SHARED_ROLES

_NUMERIC = ("data.weights", "data.score", "match.within")
_MOST_LONE = 0.1  # of an arm; more gaps than this in it alone are for the verdict to judge

Values: TypeAlias = Floats | pd.Categorical


def prepare(table: Table, spec: Spec) -> tuple[Roster, Cohort, Outcomes]:
    """The eligible rows are prepared as a table of their own would be."""
    if not len(next(iter(table.columns.values()))):
        raise InputError("The table has no rows.")
    chosen, rules = eligible(table, spec)
    if rules is None:
        return split(chosen, spec)
    with numbered_as(np.flatnonzero(rules.codes == 0)):
        roster, cohort, outcomes = split(chosen, spec)
    return *among_all(roster, cohort, rules, table, spec), outcomes


def split(table: Table, spec: Spec) -> tuple[Roster, Cohort, Outcomes]:
    data = spec.data
    # Two readers, so that remarks on the outcomes travel with them and not with the cohort.
    reader, outcome_reader = (Interpreter(table, data, spec.report.min_cell) for _ in range(2))
    assigned = assignment(reader)
    design = _design_columns(reader, spec)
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
    frame = pd.DataFrame({data.treatment: assigned.values, **design, **apart, **ids}, copy=False)
    validate_input(frame, spec)
    roster = Roster(
        ids[data.id] if data.id else pd.Series(np.arange(len(frame))),
        assigned.arm,
        _exclusions(frame, assigned.arm, spec),
    )
    cohort = _cohort(roster, design, assigned, spec)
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


def _with_codes(cohort: Cohort, reader: Interpreter, outcome: Floats | None) -> Cohort:
    from equipoise.prepare.codes import read_codes, refuse_copies

    codes = read_codes(reader, cohort.row)
    refuse_copies(codes, cohort.treated.astype(np.float64), "the treatment")
    if outcome is not None:
        refuse_copies(codes, np.nan_to_num(outcome[cohort.row]), "the outcome")
    return replace(cohort, codes=codes)


def _design_columns(reader: Interpreter, spec: Spec) -> dict[str, Values]:
    data = spec.data
    design = {name: reader.covariate(name) for name in data.covariates}
    for key, name in spec.roles():
        if key in SHARED_ROLES and key != "data.baseline" and name not in design:
            numeric = name in (data.weights, data.score) or name in spec.match.cutpoints
            read = reader.quantity if numeric else reader.grouping
            design[name] = reader.covariate(name) if name in spec.within else read(name)
    for key, name in spec.roles():
        if key in _NUMERIC and not isinstance(design[name], np.ndarray):
            raise InputError(
                f"{key} names {quoted(name)}, which is read as categories, not numbers."
            )
    return design


def _exclusions(frame: pd.DataFrame, arm: np.ndarray, spec: Spec) -> Attrition:
    data, steps = spec.data, {}
    if data.missing != "error":
        missing = frame.isna()
        for name in frame.columns[missing.all()].difference(data.negative_controls):
            raise InputError(f"The column {quoted(name)} has no values. Leave it out.")
        adjusted_for = [*data.covariates, *(spec.match.exact if spec.matches else ()), *spec.within]
        needed: dict[str, list[str | None]] = {
            "treatment": [data.treatment],
            "weight or cluster": [data.weights, data.cluster],
            "score": [data.score],
            "covariate": [*adjusted_for] if data.missing == "drop" else [],
            "outcome": [data.outcome, data.time, data.baseline]
            if data.outcome and data.missing != "impute"
            else [],
        }
        for role, names in needed.items():
            steps[f"missing {role}"] = missing[list(filter(None, names))].any(axis=1).to_numpy()
    if data.missing == "indicator":
        # An indicator that one arm alone has cannot be balanced.
        kept = ~np.logical_or.reduce([*steps.values()])
        arms = [kept & (arm == code) for code in range(arm.max() + 1)]
        shares = pd.DataFrame([missing.loc[own, list(data.covariates)].mean() for own in arms])
        lone = shares.columns[(shares.min() == 0) & (shares.max() <= _MOST_LONE)]
        steps["missing in one arm only"] = missing[lone].any(axis=1).to_numpy()
    if data.weights:
        steps["zero sampling weight"] = frame[data.weights].to_numpy() == 0
    return Attrition.of(len(frame), steps)


def _cohort(roster: Roster, design: dict[str, Values], assigned: Assignment, spec: Spec) -> Cohort:
    data, arms = spec.data, _seeded_order(roster, len(assigned.treatment.labels), spec.seed)
    row, treatment = np.concatenate(arms), replace(assigned.treatment, sizes=list(map(len, arms)))
    if 0 in treatment.sizes:
        raise InputError(
            f"No {treatment.plurals[treatment.sizes.index(0)]} are left after dropping the rows "
            "with missing values. Leave out the columns with most, or set data.missing to impute."
        )
    taken = in_parallel(lambda name: _take(design[name], row), design, len(row))
    columns = dict(zip(design, taken, strict=True))
    for name in spec.estimate.subgroups:
        count, remedy = pd.Series(columns[name]).nunique(), "Group its values in a new column."
        limits.enforce(count, limits.SUBGROUPS, f"subgroups in {quoted(name)}", remedy)
    missing, filled = {}, np.zeros(len(row), dtype=bool)
    for name in data.covariates if data.missing != "error" else ():
        missing[name] = int(pd.isna(design[name]).sum())
        filled |= pd.isna(columns[name])
    flow = [FlowStep.of("rows read", roster.arm, treatment.names)]
    flow += roster.excluded.flow(roster.arm, treatment.names)
    if filled.any():
        flow.append(
            FlowStep(step="(kept with a missing covariate)", counts=treatment.count(filled))
        )
    coded = {name: own for name, own in columns.items() if not isinstance(own, np.ndarray)}
    codes = {name: np.where(own.codes < 0, np.nan, own.codes) for name, own in coded.items()}
    return Cohort(
        row=row,
        treatment=treatment,
        sampling=columns[data.weights] if data.weights else np.ones(len(row)),
        columns=columns | codes,
        covariates=list(data.covariates),
        levels={name: list(own.categories) for name, own in coded.items() if len(own.categories)},
        cluster=pd.factorize(columns[data.cluster])[0] if data.cluster else None,
        dose=assigned.values[row] if data.dose else None,
        score=columns[data.score] if data.score else None,
        subgroup_columns=list(spec.estimate.subgroups),
        flow=flow,
        missing=missing,
    )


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
        kind = kind_of(values, time)
        if name != data.time:
            outcomes[name] = Outcome(name, kind, values, observed, time)
        if name == data.outcome:  # a negative control that cannot be used is withheld alone
            KINDS[kind].check(outcomes[name])
        if not 1e-100 < (np.abs(values).max() or 1) < 1e100:
            raise InputError(
                f"The column {quoted(name)} is too large or too small to square. Rescale it."
            )
        if observed.any():
            warnings += leaks.check_outcome(cohort, values, observed, name, kind != "number")
    if baseline is not None:
        own = outcomes[str(data.outcome)]
        observed = own.observed & ~np.isnan(baseline)
        change = Outcome(own.name, "change", np.where(observed, own.values - baseline, 0), observed)
        KINDS[change.kind].check(change)
        outcomes[own.name] = change
    return outcomes, warnings


def _seeded_order(roster: Roster, arms: int, seed: int) -> list[Ints]:
    """The rows that are kept of each arm."""
    ids = labels.whole_numbers(roster.id)
    if ids.dtype.kind in "iu":
        hashes = pd.util.hash_array(ids.to_numpy(dtype=np.int64))
    else:
        hashes = pd.util.hash_array(ids.astype("str").to_numpy(dtype=object), categorize=False)
    salt = np.random.SeedSequence(seed).generate_state(1, np.uint64)
    hashes = pd.util.hash_array(hashes ^ salt)
    kept = roster.excluded.codes == 0
    each = [np.flatnonzero(kept & (roster.arm == arm)) for arm in range(arms)]
    return in_parallel(lambda rows: rows[stable_order(hashes[rows])], each, len(kept))


def _take(values: Values, row: Ints) -> Any:
    if isinstance(values, np.ndarray):
        return values.take(row)
    return values[row].remove_unused_categories()
