"""Comparison within strata: subclasses of the score, and exact matching."""

from collections.abc import Iterable, Sequence
from functools import reduce
from itertools import chain

import numpy as np
import pandas as pd

from equipoise.adjust.sampling import in_population
from equipoise.adjust.variance import Strata
from equipoise.core import ESTIMANDS, Attrition, Cohort, Design, Matching, Score, Terms
from equipoise.errors import DesignError, InputError, quoted
from equipoise.numerics.arrays import Floats, Ints, Mask, expit
from equipoise.spec.model import Match, Spec

# `exact` takes a numeric covariate with no more values than this as it is.
_FEW_VALUES = 10


def subclass(cohort: Cohort, terms: Terms, score: Score, spec: Spec) -> Design:
    probability, finite = expit(score.logit), np.isfinite(score.logit)
    target = ESTIMANDS[spec.estimand].members(cohort) & finite
    classes = _quantile_bins(probability, probability[target], spec.match.subclasses)
    sets = _crossed([classes, exact_strata(cohort, spec.match.exact, spec.match)])
    return stratified_design(cohort, score, np.where(finite, sets, -1), spec, "no overlap")


def exact(cohort: Cohort, terms: Terms, score: Score, spec: Spec) -> Design:
    match = spec.match
    names = list(dict.fromkeys([*cohort.covariates, *match.exact]))
    coarse = [name for name in names if name not in (*match.exact, *cohort.levels)]
    return stratified_design(cohort, score, exact_strata(cohort, names, match, coarse), spec)


def exact_strata(
    cohort: Cohort,
    names: Sequence[str],
    match: Match,
    coarse: Sequence[str] = (),
    apart: Sequence[Mask] = (),
) -> Ints:
    """Units share a stratum when they agree on all these columns. So do missing values."""

    def key(name: str) -> Ints:
        values = cohort.columns[name]
        known = values[~np.isnan(values)]
        if name in match.cutpoints:
            if name in cohort.levels:
                raise InputError(f"match.cutpoints names {quoted(name)}, which is not numeric.")
            codes = np.searchsorted(sorted(match.cutpoints[name]), values, side="right")
        elif name in coarse and len(pd.unique(known)) > _FEW_VALUES:
            codes = _quantile_bins(values, known, match.bins)
        else:
            codes = pd.factorize(values)[0]
        return np.where(np.isnan(values), 0, codes + 1)

    marks = [mark.astype(np.int64) for mark in apart]
    return _crossed(chain(marks, map(key, names))) if names or apart else np.zeros(len(cohort), int)


def stratified_design(
    cohort: Cohort, score: Score, sets: Ints, spec: Spec, alone: str = "no match"
) -> Design:
    """Weight each arm up to its set's target. A set with one arm is left out."""
    estimand, slot, size = ESTIMANDS[spec.estimand], sets + 1, sets.max() + 2
    totals = np.array([np.bincount(slot[arm], minlength=size) for arm in cohort.arms])
    both = (totals > 0).all(axis=0) & (np.arange(size) > 0)
    if not both.any():
        raise DesignError(
            "No stratum holds both arms. Use fewer columns or wider bins (match.bins, "
            "match.cutpoints), or another method."
        )
    target = (totals.sum(axis=0) if estimand.arm is None else totals[estimand.arm]) * both
    weight = np.ones(len(cohort))
    for arm, total in zip(cohort.arms, totals, strict=True):
        weight[arm] *= (target / np.where(both, total, 1))[slot[arm]]
    matching = Matching(np.where(both, np.cumsum(both) - 1, -1)[slot])
    weight = in_population(cohort, weight, matching.sets, score.logit, estimand)
    excluded = Attrition.of(len(cohort), {alone: weight == 0})
    return Design(estimand, weight, excluded, Strata(), matching)


def _quantile_bins(values: Floats, reference: Floats, count: int) -> Ints:
    """A value on a cut goes to the upper bin."""
    return np.searchsorted(
        np.quantile(reference, np.arange(1, count) / count), values, side="right"
    )


def _crossed(keys: Iterable[Ints]) -> Ints:
    return reduce(lambda one, key: pd.factorize(one * (key.max() + 1) + key, sort=True)[0], keys)
