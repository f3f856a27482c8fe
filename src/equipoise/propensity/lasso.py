"""OHDSI's large-scale score: an L1 logit on the terms and on every code, relaxed."""

from dataclasses import dataclass

import numpy as np

from equipoise.core import Cohort, Score, Terms
from equipoise.errors import DesignError
from equipoise.learners.lasso import columns, cross_validated
from equipoise.numerics.arrays import Floats, Ints
from equipoise.numerics.folds import FOLDS, assign_folds
from equipoise.numerics.matrix import Matrix
from equipoise.numerics.newton import newton
from equipoise.numerics.sparse import Sparse
from equipoise.propensity.logit import deviance
from equipoise.spec.model import Spec

_MOST_CODES = 1_000
_RIDGE = 35.0  # the prior precision of what each standardised coefficient gets back


@dataclass(frozen=True)
class LassoScore(Score):
    chosen: Ints  # the strongest codes with a coefficient

    def codes(self) -> Ints:
        return self.chosen


def fit(cohort: Cohort, terms: Terms, spec: Spec) -> Score:
    folds, matrix = assign_folds(len(cohort), cohort.cluster), columns(cohort, terms)
    if min(len(np.unique(folds[arm])) for arm in cohort.arms) < FOLDS:
        raise DesignError(f"An arm is too small to cross-validate the lasso in {FOLDS} folds.")
    treated, weight = cohort.treated.astype(np.float64), cohort.sampling
    coefficients = cross_validated(matrix, treated, weight, folds, logistic=True)[-1]
    strength = (np.abs(coefficients) * np.sqrt(np.diff(matrix.indptr)))[terms.rank - 1 : -1]
    chosen = np.argsort(-strength, kind="stable")[: min(np.count_nonzero(strength), _MOST_CODES)]
    kept = terms.basis.columns(np.flatnonzero(np.r_[1, coefficients[: terms.rank - 1]]))
    return LassoScore(_relaxed(cohort, kept, matrix.T @ coefficients, chosen)[None], chosen)


def _relaxed(cohort: Cohort, matrix: Matrix, logit: Floats, chosen: Ints) -> Floats:
    """The lasso shrinks what it keeps, which leaves confounding. A weak ridge gives that back."""
    if cohort.codes:
        counts = np.bincount(cohort.codes.holders, minlength=len(cohort))
        matrix = matrix.beside((counts - counts.mean()) / (counts.std() or 1))
        stored = np.arange(matrix.width + len(chosen))
        matrix = Sparse.of_flags(matrix, cohort.codes.matrix()[chosen], stored)
    loss = deviance(np.where(cohort.treated, 1.0, -1.0), cohort.sampling / cohort.sampling.mean())
    logit = logit - logit.mean()
    for step in newton(
        matrix, lambda own: loss(own + logit), np.zeros(matrix.width), penalty=_RIDGE
    ):
        if np.abs(step.move).max() < 1e-6:
            break
    return logit + matrix.times_keeping_ties(step.coefficients + step.direction)
