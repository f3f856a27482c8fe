"""OHDSI's large-scale propensity score: a lasso logit on the terms and every code, relaxed."""

from dataclasses import dataclass

import numpy as np

from equipoise.core import Cohort, Score, Terms
from equipoise.encode.codes import centred_count, lasso_columns, with_codes
from equipoise.errors import DesignError
from equipoise.learners.lasso import fit_lasso
from equipoise.numerics.arrays import Floats, Ints
from equipoise.numerics.folds import FOLDS, assign_folds
from equipoise.numerics.matrix import Matrix
from equipoise.numerics.newton import newton
from equipoise.propensity.logit import logistic_loss
from equipoise.spec.model import Spec

_MAX_CODES = 1_000
_RIDGE = 35.0  # This is the prior precision of the change in each standardised coefficient.


@dataclass(frozen=True)
class LassoScore(Score):
    selected: Ints  # The codes that have a coefficient, the strongest first.

    def codes(self) -> Ints:
        return self.selected


def fit(cohort: Cohort, terms: Terms, spec: Spec) -> Score:
    """Select terms and codes by a cross-validated lasso logit, and then relax their shrinkage."""
    folds, columns = assign_folds(len(cohort), cohort.cluster), lasso_columns(cohort, terms)
    if min(len(np.unique(folds[arm])) for arm in cohort.arms) < FOLDS:
        raise DesignError(f"An arm is too small to cross-validate the lasso in {FOLDS} folds.")
    treated, n_terms = cohort.treated.astype(np.float64), terms.rank - 1
    lasso = fit_lasso(columns, treated, cohort.sampling_weight, folds, logistic=True)
    coefficients = lasso.coefficients[-1]
    strength = (np.abs(coefficients) * np.sqrt(np.diff(columns.indptr)))[n_terms:-1]
    codes = np.argsort(-strength, kind="stable")[: min(np.count_nonzero(strength), _MAX_CODES)]
    matrix = terms.basis.columns(np.flatnonzero(np.r_[1, coefficients[:n_terms]]))
    if cohort.codes:
        count = centred_count(cohort.codes)
        matrix = with_codes(matrix.with_columns(count / (count.std() or 1)), cohort.codes, codes)
    return LassoScore(_relaxed_logit(cohort, matrix, columns.T @ coefficients)[None], codes)


def _relaxed_logit(cohort: Cohort, selected: Matrix, logit: Floats) -> Floats:
    """Refit the selected columns under a weak ridge, since shrinkage leaves confounding."""
    sign = np.where(cohort.treated, 1.0, -1.0)
    loss = logistic_loss(sign, cohort.sampling_weight / cohort.sampling_weight.mean())
    offset, start = logit - logit.mean(), np.zeros(selected.width)
    for step in newton(selected, lambda added: loss(added + offset), start, penalty=_RIDGE):
        if np.abs(step.predictor_change).max() < 1e-6:
            break
    return offset + selected.times_keeping_ties(step.coefficients + step.direction)
