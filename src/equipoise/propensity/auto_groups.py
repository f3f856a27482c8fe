"""Covariate groups for `groups: auto`. They depend on the outcomes, so no DVC stage uses them."""

import numpy as np

from equipoise.core import Cohort, Terms
from equipoise.inference.interval import wald_p
from equipoise.numerics.arrays import Floats, expit
from equipoise.numerics.solve import invert, solve
from equipoise.propensity.logit import fit_logit

NOT_BLIND_NOTE = (
    "propensity.groups is auto: the groups were chosen by looking at the outcomes, so this "
    "design is not blind."
)


def find_groups(cohort: Cohort, terms: Terms, outcome: Floats) -> dict[str, tuple[str, ...]]:
    """Group the covariates by whether they predict the treatment, and also the outcome."""
    predict_treatment = _treatment_predictors(cohort, terms)
    predict_outcome = _outcome_predictors(cohort, terms, outcome)
    groups = {
        "confounders": predict_treatment & predict_outcome,
        "treatment": predict_treatment - predict_outcome,
        "outcome": set(cohort.covariates) - predict_treatment,
    }
    order = cohort.covariates.index
    return {name: tuple(sorted(members, key=order)) for name, members in groups.items() if members}


def _treatment_predictors(cohort: Cohort, terms: Terms) -> set[str]:
    logit = fit_logit(terms.basis, cohort.treated, cohort.sampling_weight)
    probability, finite_logit = expit(logit), np.where(np.isfinite(logit), logit, 0)
    weight = cohort.sampling_weight / cohort.sampling_weight.mean()
    curvature = weight * probability * (1 - probability)
    information = terms.basis.gram(curvature)
    coefficients = solve(information, terms.basis.transpose_times(curvature * finite_logit))
    return _significant(cohort, terms, coefficients, invert(information))


def _outcome_predictors(cohort: Cohort, terms: Terms, outcome: Floats) -> set[str]:
    matrix = terms.basis.with_columns(cohort.treated.astype(np.float64))
    gram = matrix.gram()
    coefficients = solve(gram, matrix.transpose_times(outcome))
    # The floor keeps rounding from looking like signal where the outcome has no noise.
    variance = max(np.mean((outcome - matrix.times(coefficients)) ** 2), 1e-12 * outcome.var())
    return _significant(cohort, terms, coefficients, invert(gram) * variance)


def _significant(
    cohort: Cohort, terms: Terms, coefficients: Floats, covariance: Floats
) -> set[str]:
    """Return the covariates whose terms are jointly significant in a Wald test at 5%."""
    significant = set()
    for name in cohort.covariates:
        columns = terms.columns_of(name)
        block = np.ix_(columns, columns)
        if columns and wald_p(coefficients[columns], covariance[block], np.inf) < 0.05:
            significant.add(name)
    return significant
