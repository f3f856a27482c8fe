"""OHDSI's large-scale score: an L1 logit on the terms and on every code."""

from dataclasses import dataclass

import numpy as np

from equipoise.core import Cohort, Score, Terms
from equipoise.errors import DesignError
from equipoise.inference.lasso import columns, cross_validated
from equipoise.numerics.arrays import Ints, expit
from equipoise.numerics.folds import FOLDS, assign_folds
from equipoise.spec.model import Spec


@dataclass(frozen=True)
class LassoScore(Score):
    chosen: Ints  # the codes with a coefficient, the strongest first

    def codes(self) -> Ints:
        return self.chosen


def fit(cohort: Cohort, terms: Terms, spec: Spec) -> Score:
    folds, matrix = assign_folds(len(cohort), cohort.cluster), columns(cohort, terms)
    if min(len(np.unique(folds[arm])) for arm in cohort.arms) < FOLDS:
        raise DesignError(f"An arm is too small to cross-validate the lasso in {FOLDS} folds.")
    treated, weight = cohort.treated.astype(np.float64), cohort.sampling
    coefficients = cross_validated(matrix, treated, weight, folds, logistic=True)[-1]
    logit = matrix.T @ coefficients
    logit -= np.average(logit, weights=weight)
    for _ in range(50):  # the intercept, which has no penalty
        probability = expit(logit)
        move = weight @ (treated - probability) / (weight @ (probability * (1 - probability)))
        logit += np.clip(move, -1, 1)
        if abs(move) < 1e-12:
            break
    strength = (np.abs(coefficients) * np.sqrt(np.diff(matrix.indptr)))[terms.rank - 1 : -1]
    return LassoScore(
        logit[None], np.argsort(-strength, kind="stable")[: np.count_nonzero(strength)]
    )
