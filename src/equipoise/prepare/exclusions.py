"""Which eligible rows are left out before the design: for a missing value, or a weight of zero."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from equipoise.core.attrition import Attrition, Cause
from equipoise.errors import InputError, quoted
from equipoise.numerics.arrays import Mask
from equipoise.prepare.columns import StudyColumns
from equipoise.spec.model import Spec

# If a covariate is missing in one arm only, and in more than this share of it, the verdict judges.
_MOST_MISSING_IN_ONE_ARM = 0.1


def exclusions(columns: StudyColumns, spec: Spec) -> Attrition:
    left_out = {} if spec.data.missing == "error" else _for_missing_values(columns, spec)
    if spec.data.weights:
        left_out[Cause.ZERO_SAMPLING_WEIGHT] = columns.by_name[spec.data.weights] == 0
    return Attrition.of(len(columns.ids), left_out)


def _for_missing_values(columns: StudyColumns, spec: Spec) -> dict[Cause, Mask]:
    data = spec.data
    for name in sorted(set(columns.by_name) - set(data.negative_controls)):
        if _lacks_any(columns, [name]).all():
            raise InputError(f"The column {quoted(name)} has no values. Leave it out.")
    covariates, outcome = [], []
    if data.missing == "drop":
        covariates = [*data.covariates, *spec.within]
        if spec.matches:
            covariates += spec.match.exact
    if data.outcome and data.missing != "impute":
        outcome = [data.outcome, data.time, data.baseline]
    left_out = {
        Cause.MISSING_TREATMENT: _lacks_any(columns, [data.treatment]),
        Cause.MISSING_WEIGHT_OR_CLUSTER: _lacks_any(columns, [data.weights, data.cluster]),
        Cause.MISSING_SCORE: _lacks_any(columns, [data.score]),
        Cause.MISSING_COVARIATE: _lacks_any(columns, covariates),
        Cause.MISSING_OUTCOME: _lacks_any(columns, outcome),
    }
    if data.missing == "indicator":
        remaining = ~np.logical_or.reduce(list(left_out.values()))
        one_sided = _missing_in_one_arm(columns, data.covariates, remaining)
        left_out[Cause.MISSING_IN_ONE_ARM] = _lacks_any(columns, one_sided)
    return left_out


def _missing_in_one_arm(
    columns: StudyColumns, covariates: Iterable[str], remaining: Mask
) -> list[str]:
    """List the covariates that some arm never lacks, so that no indicator could be balanced."""
    group = columns.assignment.group
    arms = [remaining & (group == number) for number in np.unique(group[remaining])]
    names = []
    for name in covariates:
        is_missing = _lacks_any(columns, [name])
        shares = [np.count_nonzero(is_missing & arm) / np.count_nonzero(arm) for arm in arms]
        if shares and min(shares) == 0 and max(shares) <= _MOST_MISSING_IN_ONE_ARM:
            names.append(name)
    return names


def _lacks_any(columns: StudyColumns, names: Iterable[str | None]) -> Mask:
    lacks = np.zeros(len(columns.ids), dtype=bool)
    for name in filter(None, names):
        lacks |= np.asarray(pd.isna(columns.by_name[name]))
    return lacks
