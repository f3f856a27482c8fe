"""Covariates that are the treatment or the outcome under another name."""

import numpy as np

from equipoise.core import Cohort
from equipoise.errors import InputError, quoted
from equipoise.numerics.arrays import Floats, Mask, sum_by

# The cohort is in random order, so its first rows are a sample. A refusal is confirmed on all.
_SAMPLE = 2_000
_NEARLY_SEPARATES = 0.9
_NEARLY_COPIES = 0.95
_EXACTLY = 1 - 1e-9


def check_treatment(cohort: Cohort, treatment: str) -> list[str]:
    """Raises for a perfect predictor; returns warnings of those that nearly are."""
    warnings, pairs = [], cohort.treatment.pairs
    for name in cohort.covariates:
        arms, category = [cohort.columns[name][arm] for arm in cohort.groups], name in cohort.levels
        if cohort.cluster is not None and cohort.by_cluster(cohort.columns[name]):
            # A cluster's own value tells its arm if the treatment went by cluster, and is no leak.
            firsts = (np.unique(cohort.cluster[arm], return_index=True)[1] for arm in cohort.groups)
            arms = [own[at] for own, at in zip(arms, firsts, strict=True)]
        # The least of any pair: arms that are apart from only some others are for the verdict.
        apart = min(_separation(arms[a][:_SAMPLE], arms[b][:_SAMPLE], category) for a, b in pairs)
        if apart > _EXACTLY and all(
            _separation(arms[a], arms[b], category) > _EXACTLY for a, b in pairs
        ):
            raise InputError(
                f"The covariate {quoted(name)} predicts the treatment {quoted(treatment)} "
                "perfectly, so no unit has a counterpart. If it copies or follows from the "
                "treatment, remove it from data.covariates; if it decides the treatment, these "
                "data cannot show the effect. If whole clusters were treated, set data.cluster."
            )
        if apart > _NEARLY_SEPARATES:
            warnings.append(
                f"The covariate {quoted(name)} nearly predicts the treatment. Was it measured "
                "before it?"
            )
    return warnings


def check_score(cohort: Cohort, name: str) -> None:
    assert cohort.score is not None
    if (impossible := cohort.score == ~cohort.treated).any():
        raise InputError(
            f"The score {quoted(name)} is 0 for a treated unit, or 1 for a control, in "
            f"{cohort.where(impossible)}, which says that their own treatment could not happen."
        )
    treated, controls = (cohort.score[arm] for arm in cohort.arms)
    chance = np.sqrt(treated.var() / len(treated) + controls.var() / len(controls))
    if controls.mean() - treated.mean() > 4 * chance + 1e-9:
        raise InputError(
            f"The score {quoted(name)} is higher in the controls than in the treated. It must be "
            "the probability of being treated: use one minus it, or set data.treated."
        )


def check_outcome(
    cohort: Cohort, outcome: Floats, known: Mask, outcome_name: str, events: bool
) -> list[str]:
    # Events and non-events are sampled apart, so that a rare event is in the sample.
    groups = [
        np.flatnonzero(known & own)
        for own in ((outcome == 0, outcome != 0) if events else (known,))
    ]
    sample = np.concatenate([rows[:: 1 + len(rows) // _SAMPLE] for rows in groups])
    warnings = []
    for name in cohort.covariates:
        values, category = cohort.columns[name], name in cohort.levels
        alike = _likeness(values[sample], outcome[sample], category)
        if alike > _EXACTLY and _likeness(values[known], outcome[known], category) > _EXACTLY:
            raise InputError(
                f"The covariate {quoted(name)} is a copy of the outcome {quoted(outcome_name)}, "
                "in the same or other units. Adjusting for it would hide any effect. Remove it "
                "from data.covariates."
            )
        if alike > _NEARLY_COPIES:
            warnings.append(
                f"The covariate {quoted(name)} nearly copies the outcome. Was it measured before "
                "the treatment?"
            )
    return warnings


def _separation(one: Floats, other: Floats, category: bool) -> float:
    """From 0 for equal distributions to 1 when the value tells the group. Missing is a value."""
    distinct, codes = np.unique(np.r_[one, other], return_inverse=True)
    gap = np.bincount(codes[: len(one)], minlength=len(distinct)) / len(one)
    gap -= np.bincount(codes[len(one) :], minlength=len(distinct)) / len(other)
    # Value by value, groups differ by chance unless each value is well filled.
    if len(distinct) * (2 if category else 10) <= min(len(one), len(other)):
        return float(np.abs(gap).sum() / 2)
    return float(np.abs(np.cumsum(gap)).max())


def _likeness(values: Floats, outcome: Floats, category: bool) -> float:
    """The larger correlation, of values or of ranks; for a category, the correlation ratio."""
    known = ~np.isnan(values)
    values, outcome = values[known], outcome[known]
    if len(values) < 10 or not np.ptp(values) or not np.ptp(outcome):
        return 0.0
    codes = np.unique(values, return_inverse=True)[1]
    if category:
        return _correlation((sum_by(codes, outcome) / np.bincount(codes))[codes], outcome)
    ranks = np.unique(outcome, return_inverse=True)[1]
    return max(
        _correlation(values, outcome),
        _correlation(codes.astype(np.float64), ranks.astype(np.float64)),
    )


def _correlation(one: Floats, other: Floats) -> float:
    one, other = ((values - values.mean()) / (np.ptp(values) or 1) for values in (one, other))
    return float(abs(one @ other) / (np.sqrt((one @ one) * (other @ other)) or 1))
