"""Finding informative missingness: a covariate whose being missing is itself a confounder.

If a value's being missing goes with both the treatment and the outcome, beyond the covariates, it
is either their cause or their effect. The two can give the same table, so the analyst must say.
"""

import json
import re

import numpy as np

from equipoise.core import Cohort, Outcome
from equipoise.errors import quoted
from equipoise.numerics.arrays import Floats, Ints
from equipoise.prepare.inapplicable import sql_identifier
from equipoise.prepare.likeness import (
    MOST_COVARIATES,
    additive_residuals,
    as_factor,
    joint_key,
    outcome_scores,
)

_SAMPLE_SIZE = 50_000
_BEYOND_CHANCE = 3.3  # Each of two z-scores must pass this. Chance does so once in 1,000.
_HARMLESS_BIAS = 0.5  # This is in standard errors. A 95% interval then still covers 92%.


def informative_missingness(cohort: Cohort, outcome: Outcome) -> list[str]:
    """Check a cohort that has been imputed blind to its outcomes."""
    if not cohort.imputed or not outcome.observed.any():
        return []
    units = np.flatnonzero(outcome.observed)
    n_observed, units = len(units), units[:: 1 + len(units) // _SAMPLE_SIZE]
    scores, group = outcome_scores(outcome.take(units)), cohort.treatment.group_of_unit[units]
    group = group.astype(np.int64)
    factors = {
        name: as_factor(cohort.columns[name][units], name in cohort.levels)
        for name in cohort.covariates[:MOST_COVARIATES]
    }
    for name in cohort.imputed:
        is_missing = np.where(cohort.recorded(name)[units], 0.0, 1.0)
        others = [factor for other, factor in factors.items() if other != name]
        by_group = [group, *(joint_key(group, factor) for factor in others)]
        with_outcome, z = _partial_correlation(is_missing, scores, by_group)
        if z < _BEYOND_CHANCE:
            continue
        for level in range(1, len(cohort.groups)):
            with_treatment, z = _partial_correlation(is_missing, 1.0 * (group == level), others)
            # This is the omitted-variable bias over the standard error (Cinelli and Hazlett, 2020).
            bias = with_outcome * with_treatment * np.sqrt(n_observed)
            if z >= _BEYOND_CHANCE and bias > _HARMLESS_BIAS:
                return [_message(name)]
    return []


def _partial_correlation(first: Floats, second: Floats, given: list[Ints]) -> tuple[float, float]:
    """Return the correlation's size, and that of its z-score under any variances."""
    first, second = additive_residuals(first, given), additive_residuals(second, given)
    if min(first.var(), second.var()) < 1e-6:
        return 0.0, 0.0
    products = first * second
    size = abs(products.mean())
    return size / (first.std() * second.std()), size * np.sqrt(len(products)) / products.std()


def _message(name: str) -> str:
    derived = re.sub(r"\W+", "_", name) + "_unrecorded"
    rule = json.dumps(f"{sql_identifier(name)} IS NULL", ensure_ascii=False)
    return (
        f"Whether {quoted(name)} is missing goes with both the treatment and the outcome, beyond "
        "the other covariates, and imputation does not adjust for that. If it was settled before "
        f"the treatment, as when a test is not ordered, add the line `{derived}: {rule}` to "
        f"cohort.derive, and add {derived} to data.covariates. If the outcome is why the value "
        "was lost, imputation is right."
    )
