"""`groups: auto`. It looks at the outcomes, so no DVC stage uses it."""

import numpy as np
from scipy.special import chdtrc

from equipoise.core import Cohort, Terms
from equipoise.numerics.arrays import Floats, expit
from equipoise.numerics.solve import solve
from equipoise.propensity.logit import fit_logit

NOTE = (
    "propensity.groups is auto: the groups were chosen by looking at the outcomes, so this "
    "design is not blind."
)


def find_groups(cohort: Cohort, terms: Terms, outcome: Floats) -> dict[str, tuple[str, ...]]:
    """Sort the covariates by Wald tests at 5%, on the treatment and on the outcome."""
    logit = fit_logit(terms.basis, cohort.treated, cohort.sampling)
    probability = expit(logit)
    curvature = cohort.sampling / cohort.sampling.mean() * probability * (1 - probability)
    information = terms.basis.gram(curvature)
    coefficients = solve(
        information, terms.basis.cross(curvature * np.where(np.isfinite(logit), logit, 0))
    )
    treats = _significant(cohort, terms, coefficients, information, 1.0)

    matrix = terms.basis.beside(cohort.treated.astype(np.float64))
    square = matrix.gram()
    slopes = solve(square, matrix.cross(outcome))
    # The floor keeps rounding from looking like signal where the outcome has no noise.
    noise = max(np.mean((outcome - matrix.times(slopes)) ** 2), 1e-12 * outcome.var())
    predicts = _significant(cohort, terms, slopes, square, float(noise))

    groups = {"confounders": treats & predicts, "treatment": treats - predicts}
    groups["outcome"] = set(cohort.covariates) - treats
    ordered = cohort.covariates
    return {name: tuple(sorted(own, key=ordered.index)) for name, own in groups.items() if own}


def _significant(
    cohort: Cohort, terms: Terms, coefficients: Floats, information: Floats, noise: float
) -> set[str]:
    covariance = solve(information, np.eye(len(information))) * noise
    found = set()
    for name in cohort.covariates:
        rows = terms.columns_of(name)
        own = coefficients[rows]
        if rows and chdtrc(len(rows), own @ solve(covariance[np.ix_(rows, rows)], own)) < 0.05:
            found.add(name)
    return found
