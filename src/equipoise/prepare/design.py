"""The columns that the design may see: who is left out, and the cohort of the others."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from equipoise.core import Attrition, Cohort, Roster
from equipoise.core.attrition import Cause, FlowStep, Milestone, Reason
from equipoise.errors import InputError, quoted
from equipoise.numerics.arrays import Floats, Ints, Mask, stable_order
from equipoise.numerics.stored import Column, Columns, Stored, kept
from equipoise.numerics.threads import by_column, in_parallel
from equipoise.prepare.treatment import Assignment
from equipoise.spec import limits
from equipoise.spec.model import Spec
from equipoise.spec.resolve import SHARED_ROLES
from equipoise.tables import labels
from equipoise.tables.values import Interpreter

_NUMERIC = ("data.weights", "data.score", "match.within")
_MOST_LONE = 0.1  # of an arm; more gaps than this in it alone are for the verdict to judge

Values: TypeAlias = Floats | pd.Categorical


def design_columns(reader: Interpreter, spec: Spec, on_disk: bool) -> Columns[Values]:
    def put_aside(values: Values) -> object:
        if isinstance(values, np.ndarray) or not on_disk:
            return kept(values, on_disk)
        codes, kind = Stored.of(values.codes), values.dtype
        return lambda: pd.Categorical.from_codes(codes(), dtype=kind, validate=False)

    data = spec.data
    entries = {name: put_aside(reader.covariate(name)) for name in data.covariates}
    for key, name in spec.roles():
        if key in SHARED_ROLES and key != "data.baseline" and name not in entries:
            numeric = name in (data.weights, data.score) or name in spec.match.cutpoints
            read = reader.quantity if numeric else reader.grouping
            entries[name] = put_aside(reader.covariate(name) if name in spec.within else read(name))
    design: Columns[Values] = Columns(entries)
    for key, name in spec.roles():
        if key in _NUMERIC and not isinstance(design[name], np.ndarray):
            raise InputError(
                f"{key} names {quoted(name)}, which is read as categories, not numbers."
            )
    return design


def exclusions(columns: Mapping[str, Any], arm: np.ndarray, spec: Spec) -> Attrition:
    data, steps = spec.data, {}

    def lacking(*names: str | None) -> Mask:
        found = np.zeros(len(arm), dtype=bool)
        for name in filter(None, names):
            found |= np.asarray(pd.isna(columns[name]))
        return found

    if data.missing != "error":
        for name in sorted(set(columns) - set(data.negative_controls)):
            if lacking(name).all():
                raise InputError(f"The column {quoted(name)} has no values. Leave it out.")
        adjusted_for = [*data.covariates, *(spec.match.exact if spec.matches else ()), *spec.within]
        measured = [data.outcome, data.time, data.baseline] * bool(data.outcome)
        steps = {
            Cause.MISSING_TREATMENT: lacking(data.treatment),
            Cause.MISSING_WEIGHT_OR_CLUSTER: lacking(data.weights, data.cluster),
            Cause.MISSING_SCORE: lacking(data.score),
            Cause.MISSING_COVARIATE: lacking(*adjusted_for * (data.missing == "drop")),
            Cause.MISSING_OUTCOME: lacking(*measured * (data.missing != "impute")),
        }
    if data.missing == "indicator":
        # An indicator that one arm alone has cannot be balanced.
        left = ~np.logical_or.reduce([*steps.values()])
        arms = [own for code in range(arm.max() + 1) if (own := left & (arm == code)).any()]

        def lone(name: str) -> bool:
            gaps = lacking(name)
            shares = [np.count_nonzero(gaps & own) / np.count_nonzero(own) for own in arms]
            return bool(shares and min(shares) == 0 and max(shares) <= _MOST_LONE)

        steps[Cause.MISSING_IN_ONE_ARM] = lacking(*filter(lone, data.covariates))
    if data.weights:
        steps[Cause.ZERO_SAMPLING_WEIGHT] = columns[data.weights] == 0
    return Attrition.of(len(arm), steps)


def cohort_of(roster: Roster, design: Columns[Values], assigned: Assignment, spec: Spec) -> Cohort:
    data, arms = spec.data, _seeded_order(roster, len(assigned.treatment.labels), spec.seed)
    row, treatment = np.concatenate(arms), assigned.treatment.select(arms)
    if 0 in treatment.sizes:
        raise InputError(
            f"No {treatment.plurals[treatment.sizes.index(0)]} are left after dropping the rows "
            "with missing values. Leave out the columns with most, or set data.missing to impute."
        )

    def take(name: str) -> tuple[Column, list[str]]:
        if isinstance(values := design[name], np.ndarray):
            return kept(values.take(row), design.on_disk), []
        own = values[row].remove_unused_categories()
        codes = np.where(own.codes < 0, np.nan, own.codes)
        return kept(codes, design.on_disk), list(own.categories)

    taken = dict(zip(design, by_column(take, design, len(row)), strict=True))
    columns: Columns[Floats] = Columns({name: own for name, (own, _) in taken.items()})
    for name in spec.estimate.subgroups:
        count, remedy = pd.Series(columns[name]).nunique(), "Group its values in a new column."
        limits.enforce(count, limits.SUBGROUPS, f"subgroups in {quoted(name)}", remedy)
    missing, filled = {}, np.zeros(len(row), dtype=bool)
    for name in data.covariates if data.missing != "error" else ():
        missing[name] = int(pd.isna(design[name]).sum())
        filled |= np.isnan(columns[name])
    flow = [FlowStep.of(Reason(kind=Milestone.READ), roster.group, treatment.names)]
    flow += roster.excluded.flow(roster.group, treatment.names)
    if filled.any():
        flow.append(FlowStep(kind=Milestone.KEPT_INCOMPLETE, counts=treatment.count(filled)))
    return Cohort(
        row=row,
        treatment=treatment,
        sampling=columns[data.weights] if data.weights else np.ones(len(row)),
        columns=columns,
        covariates=list(data.covariates),
        levels={name: levels for name, (_, levels) in taken.items() if levels},
        cluster=pd.factorize(columns[data.cluster])[0] if data.cluster else None,
        score=columns[data.score] if data.score else None,
        subgroup_columns=list(spec.estimate.subgroups),
        flow=flow,
        missing=missing,
    )


def _seeded_order(roster: Roster, arms: int, seed: int) -> list[Ints]:
    """The rows that are kept of each arm."""
    ids = labels.whole_numbers(roster.id)
    if ids.dtype.kind in "iu":
        hashes = pd.util.hash_array(ids.to_numpy(dtype=np.int64))
    else:
        hashes = pd.util.hash_array(ids.astype("str").to_numpy(dtype=object), categorize=False)
    salt = np.random.SeedSequence(seed).generate_state(1, np.uint64)
    hashes = pd.util.hash_array(hashes ^ salt)
    analysed = roster.excluded.reason_of_row == 0
    each = [np.flatnonzero(analysed & (roster.group == arm)) for arm in range(arms)]
    return in_parallel(lambda rows: rows[stable_order(hashes[rows])], each, len(analysed))
