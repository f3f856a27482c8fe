"""Finding covariates and codes that are the treatment or the outcome under another name."""

import numpy as np

from equipoise.core import Cohort, Outcome
from equipoise.core.codes import Codes
from equipoise.errors import InputError, quoted
from equipoise.numerics.arrays import Floats, sum_by
from equipoise.prepare.unrecorded import missing_for_all

# The cohort is in random order, so its first rows are a sample. A refusal is confirmed on all.
_SAMPLE_SIZE = 2_000
_NEAR_SEPARATION = 0.9
_NEAR_COPY = 0.95  # This is a correlation.
_PERFECT = 1 - 1e-9


def check_treatment(cohort: Cohort, treatment: str) -> list[str]:
    """Refuse a covariate that predicts the treatment perfectly, and warn if one nearly does."""
    warnings = []
    for name in cohort.covariates:
        groups, is_category = _values_by_group(cohort, name), name in cohort.levels
        samples = [values[:_SAMPLE_SIZE] for values in groups]
        separation = _least_separation(samples, cohort, is_category)
        if separation <= _NEAR_SEPARATION:
            continue
        missing_shares = [np.isnan(values).mean() for values in groups]
        lacking = cohort.treatment.plurals[np.argmax(missing_shares)]
        if separation > _PERFECT and _least_separation(groups, cohort, is_category) > _PERFECT:
            if max(missing_shares) == 1:
                raise missing_for_all(name, lacking, "data.covariates")
            raise InputError(
                f"The covariate {quoted(name)} predicts the treatment {quoted(treatment)} "
                "perfectly, so the arms have no common support. If it copies or follows from the "
                "treatment, remove it from data.covariates; if it decides the treatment, these "
                "data cannot show the effect. If whole clusters were treated, set data.cluster."
            )
        if max(missing_shares) - min(missing_shares) > separation / 2:
            warnings.append(
                f"The covariate {quoted(name)} is missing for far more of the {lacking} than of "
                "the others. Was it recorded because of the treatment?"
            )
        else:
            warnings.append(
                f"The covariate {quoted(name)} nearly predicts the treatment. Was it measured "
                "before it?"
            )
    return warnings


def _values_by_group(cohort: Cohort, name: str) -> list[Floats]:
    """List a covariate's values in each treatment group. A cluster's own value counts once."""
    values = cohort.columns[name]
    if cohort.cluster is None or not cohort.constant_within_clusters(values):
        return [values[group] for group in cohort.groups]
    # If whole clusters were treated, such a value tells a unit's arm without being a leak.
    return [
        values[group][np.unique(cohort.cluster[group], return_index=True)[1]]
        for group in cohort.groups
    ]


def _least_separation(groups: list[Floats], cohort: Cohort, is_category: bool) -> float:
    """Return the least separation of any two groups. If only some are apart, `balance` judges."""
    return min(_separation(groups[a], groups[b], is_category) for a, b in cohort.treatment.pairs)


def _separation(first: Floats, second: Floats, is_category: bool) -> float:
    """Return 0 for equal distributions, and 1 if the value tells the group. Missing is a value."""
    distinct, value_numbers = np.unique(np.r_[first, second], return_inverse=True)
    difference = np.bincount(value_numbers[: len(first)], minlength=len(distinct)) / len(first)
    difference -= np.bincount(value_numbers[len(first) :], minlength=len(distinct)) / len(second)
    # The total variation distance is large by chance unless many units share each value.
    if len(distinct) * (2 if is_category else 10) <= min(len(first), len(second)):
        return float(np.abs(difference).sum() / 2)
    return float(np.abs(np.cumsum(difference)).max())  # This is the Kolmogorov-Smirnov distance.


def check_score(cohort: Cohort, name: str) -> None:
    """Refuse a score, fitted elsewhere, that contradicts the treatments received."""
    assert cohort.score is not None
    is_impossible = cohort.score == np.where(cohort.treated, 0, 1)
    if is_impossible.any():
        raise InputError(
            f"The score {quoted(name)} is 0 for a treated unit, or 1 for a control, in "
            f"{cohort.describe_rows(is_impossible)}, which says that their own treatment could "
            "not happen."
        )
    treated, controls = (cohort.score[arm] for arm in cohort.arms)
    standard_error = np.sqrt(treated.var() / len(treated) + controls.var() / len(controls))
    if controls.mean() - treated.mean() > 4 * standard_error + 1e-9:
        raise InputError(
            f"The score {quoted(name)} is higher in the controls than in the treated. It must be "
            "the probability of being treated: use one minus it, or set data.treated."
        )


def check_outcome(cohort: Cohort, outcome: Outcome) -> list[str]:
    """Refuse a covariate that is a copy of the outcome, and warn of any that nearly is."""
    observed, strata = outcome.observed, [outcome.observed]
    if outcome.kind.is_event:  # Events are sampled apart, so that a rare one is in the sample.
        strata = [observed & (outcome.values == 0), observed & (outcome.values != 0)]
    sample = np.concatenate(
        [units[:: 1 + len(units) // _SAMPLE_SIZE] for units in map(np.flatnonzero, strata)]
    )
    warnings = []
    for name in cohort.covariates:
        values, is_category = cohort.columns[name], name in cohort.levels
        association = _association(values[sample], outcome.values[sample], is_category)
        if (
            association > _PERFECT
            and _association(values[observed], outcome.values[observed], is_category) > _PERFECT
        ):
            raise InputError(
                f"The covariate {quoted(name)} is a copy of the outcome {quoted(outcome.name)}, "
                "in the same or other units. Adjusting for it would hide any effect. Remove it "
                "from data.covariates."
            )
        if association > _NEAR_COPY:
            warnings.append(
                f"The covariate {quoted(name)} nearly copies the outcome. Was it measured before "
                "the treatment?"
            )
    return warnings


def is_copy(values: Floats, original: Floats) -> bool:
    """Say whether these values are the original's, in the same or other units."""
    rows = slice(None, None, 1 + len(values) // _SAMPLE_SIZE)
    # A sample rules out most columns, unless it has missed all of a rare event.
    if np.ptp(original[rows]) and _association(values[rows], original[rows], False) <= _PERFECT:
        return False
    return _association(values, original, False) > _PERFECT


def _association(values: Floats, outcome: Floats, is_category: bool) -> float:
    """Return the larger correlation, of values or of ranks, or a category's correlation ratio."""
    recorded = ~np.isnan(values)
    values, outcome = values[recorded], outcome[recorded]
    if len(values) < 10 or not np.ptp(values) or not np.ptp(outcome):
        return 0.0
    ranks = np.unique(values, return_inverse=True)[1]
    if is_category:
        level_means = sum_by(ranks, outcome) / np.bincount(ranks)
        return _absolute_correlation(level_means[ranks], outcome)
    outcome_ranks = np.unique(outcome, return_inverse=True)[1]
    return max(
        _absolute_correlation(values, outcome),
        _absolute_correlation(ranks.astype(np.float64), outcome_ranks.astype(np.float64)),
    )


def _absolute_correlation(x: Floats, y: Floats) -> float:
    """Return |Pearson's r|, or 0 for a constant. Scaling by the range prevents overflow."""
    x, y = ((values - values.mean()) / (np.ptp(values) or 1) for values in (x, y))
    return float(abs(x @ y) / (np.sqrt((x @ x) * (y @ y)) or 1))


def check_codes(cohort: Cohort, outcome: Floats | None) -> None:
    """Refuse a code that was recorded with the treatment or the outcome, and so is no confounder.

    `outcome` has a value for each row of the table.
    """
    assert cohort.codes is not None
    _refuse_correlated_code(cohort.codes, cohort.treated.astype(np.float64), "the treatment")
    if outcome is not None:
        _refuse_correlated_code(cohort.codes, np.nan_to_num(outcome[cohort.row]), "the outcome")


def _refuse_correlated_code(codes: Codes, values: Floats, what: str) -> None:
    prevalence, centred = np.diff(codes.starts) / codes.size, values - values.mean()
    norms = np.sqrt(codes.size * prevalence * (1 - prevalence) * (centred @ centred or 1))
    correlations = np.abs(codes.matrix() @ centred) / norms
    closest = correlations.argmax()
    if correlations[closest] > _NEAR_COPY:
        raise InputError(
            f"The code {quoted(codes.labels[closest])} in {quoted(codes.columns[closest])} nearly "
            f"copies {what}. If it was not recorded before the treatment, leave it out by listing "
            "it in data.missing_values."
        )
