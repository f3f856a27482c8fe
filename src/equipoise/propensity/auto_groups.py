"""Covariate groups for `groups: auto`. They depend on the outcomes, so no DVC stage uses them."""

import numpy as np
from scipy.special import chdtrc

from equipoise.core import Cohort, Terms
from equipoise.numerics.arrays import Floats, expit
from equipoise.numerics.solve import solve
from equipoise.propensity.logit import fit_logit

NOT_BLIND_NOTE = (
    "propensity.groups is auto: the groups were chosen by looking at the outcomes, so this "
    "design is not blind."
)


def find_groups(cohort: Cohort, terms: Terms, outcome: Floats) -> dict[str, tuple[str, ...]]:
    """Group the covariates by whether they predict the treatment, and also the outcome."""
    of_treatment = _treatment_predictors(cohort, terms)
    of_outcome = _outcome_predictors(cohort, terms, outcome)
    groups = {
        "confounders": of_treatment & of_outcome,
        "treatment": of_treatment - of_outcome,
        "outcome": set(cohort.covariates) - of_treatment,
    }
    order = cohort.covariates.index
    return {name: tuple(sorted(members, key=order)) for name, members in groups.items() if members}


def _treatment_predictors(cohort: Cohort, terms: Terms) -> set[str]:
    logit = fit_logit(terms.basis, cohort.treated, cohort.sampling_weight)
    probability, finite_logit = expit(logit), np.where(np.isfinite(logit), logit, 0)
    curvature = (
        cohort.sampling_weight / cohort.sampling_weight.mean() * probability * (1 - probability)
    )
    information = terms.basis.gram(curvature)
    coefficients = solve(information, terms.basis.transpose_times(curvature * finite_logit))
    return _significant(cohort, terms, coefficients, solve(information, np.eye(len(information))))


def _outcome_predictors(cohort: Cohort, terms: Terms, outcome: Floats) -> set[str]:
    matrix = terms.basis.with_columns(cohort.treated.astype(np.float64))
    gram = matrix.gram()
    coefficients = solve(gram, matrix.transpose_times(outcome))
    # The floor keeps rounding from looking like signal where the outcome has no noise.
    variance = max(np.mean((outcome - matrix.times(coefficients)) ** 2), 1e-12 * outcome.var())
    return _significant(cohort, terms, coefficients, solve(gram, np.eye(len(gram))) * variance)


def _significant(
    cohort: Cohort, terms: Terms, coefficients: Floats, covariance: Floats
) -> set[str]:
    """Return the covariates whose terms are jointly significant in a Wald test at 5%."""
    significant = set()
    for name in cohort.covariates:
        if columns := terms.columns_of(name):
            tested = coefficients[columns]
            wald = tested @ solve(covariance[np.ix_(columns, columns)], tested)
            if chdtrc(len(columns), wald) < 0.05:
                significant.add(name)
    return significant
