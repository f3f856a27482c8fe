"""Maximum-likelihood logistic regression, which also handles quasi-complete separation.

Here `sign` is 1 for a treated unit and -1 for a control.
"""

from dataclasses import dataclass
from itertools import islice
from typing import ClassVar

import numpy as np

from equipoise.core import Cohort, Score, Terms
from equipoise.errors import DesignError
from equipoise.numerics.arrays import Floats, Mask, slices, softmax
from equipoise.numerics.matrix import Matrix
from equipoise.numerics.newton import Loss, newton
from equipoise.numerics.solve import WIDE, solve
from equipoise.propensity.multinomial import MultinomialMatrix, fit_multinomial, pilot_rows
from equipoise.spec.model import Spec


@dataclass(frozen=True)
class LogitScore(Score):
    """The score of a logistic regression on the terms, with or without a ridge penalty."""

    linear: ClassVar[bool] = True
    known: ClassVar[bool] = False
    penalty: float = 0.0

    def influence(self, gradient: Floats, cohort: Cohort, terms: Terms) -> Floats:
        return logit_influence(terms.basis, cohort, self.logits, gradient, self.penalty)


@dataclass(frozen=True)
class CalibratedScore(Score):
    """The score of a regression on the terms and on a learner's logit, which counts as known."""

    known: ClassVar[bool] = False
    learner_logit: Floats

    def influence(self, gradient: Floats, cohort: Cohort, terms: Terms) -> Floats:
        basis = terms.basis.with_columns(self.learner_logit).full_rank()
        return logit_influence(basis, cohort, self.logits, gradient)


def fit(cohort: Cohort, terms: Terms, spec: Spec) -> Score:
    if len(cohort.groups) > 2:
        return LogitScore(fit_multinomial(terms.basis, cohort))
    return LogitScore(fit_logit(terms.basis, cohort.treated, cohort.sampling_weight)[None])


def logit_influence(
    basis: Matrix, cohort: Cohort, logits: Floats, gradient: Floats, penalty: float = 0.0
) -> Floats:
    """Return each unit's influence, through the fit, on a statistic with this gradient by logit.

    A unit moves the coefficients by the inverse information times its term in the likelihood
    equations, and the statistic by the product of that move with X' gradient.
    """
    matrix = MultinomialMatrix(basis, cohort.sampling_weight, len(logits))
    probability = softmax(logits)[:-1]
    ridge = np.tile(np.r_[0, np.full(basis.width - 1, penalty)], len(logits))
    coefficient_gradient = matrix.transpose_times(np.where(np.isfinite(logits), gradient, 0))
    adjoint = solve(matrix.gram(probability) + np.diag(ridge), coefficient_gradient)
    in_arm = cohort.treatment.group_of_unit == np.arange(len(logits))[:, None]
    return cohort.sampling_weight * np.sum((in_arm - probability) * matrix.times(adjoint), axis=0)


def fit_logit(basis: Matrix, treated: Mask, weights: Floats) -> Floats:
    """Return each unit's fitted logit. `basis` must have full rank, and the intercept first.

    Under separation the likelihood has no maximum, but the logits have limits, which are returned.
    The separated units' are infinite, and the others' are those of the fit without them.
    """
    sign = np.where(treated, 1.0, -1.0)
    coefficients, separated = _maximise_likelihood(basis, sign, weights)
    if separated is None:
        return basis.times_keeping_ties(coefficients)
    logit = sign * np.inf
    remaining = np.flatnonzero(~separated)
    while len(np.unique(sign[remaining])) == 2:
        reduced = _without_redundant_terms(basis.rows(remaining))
        coefficients, separated = _maximise_likelihood(reduced, sign[remaining], weights[remaining])
        if separated is None:
            logit[remaining] = reduced.times_keeping_ties(coefficients)
            return logit
        remaining = remaining[~separated]
    raise DesignError(
        "The covariates together predict the treatment perfectly, so the arms do not overlap and "
        "there is no common support. Look for a covariate that defines the treatment, or use "
        "fewer terms."
    )


def _without_redundant_terms(basis: Matrix) -> Matrix:
    """Centre the terms on these rows, and drop those that are constant or collinear there."""
    means = basis.transpose_times(np.ones(basis.height)) / basis.height
    return basis.centred(np.r_[0, means[1:]]).full_rank()


def _maximise_likelihood(
    basis: Matrix, sign: Floats, weights: Floats
) -> tuple[Floats, Mask | None]:
    """Return the coefficients and, if the likelihood has no maximum, the separated units."""
    for step in newton(basis, logistic_loss(sign, weights), _starting_values(basis, sign, weights)):
        improvement = step.predictor_change * sign
        best, worst = improvement.max(), improvement.min()
        if max(best, -worst) < 1e-6:
            return step.coefficients + step.direction, None
        # A direction that fits some units better and none worse can be followed for ever.
        if best > 0.1 and worst > -1e-7:
            return step.coefficients, improvement > 1e-3 * best
    raise DesignError(
        "The score model did not converge, so it is not used. Look for extreme values or nearly "
        "identical covariates, or set propensity.model to ridge."
    )


def _starting_values(basis: Matrix, sign: Floats, weights: Floats) -> Floats:
    """Return the fit of the intercept alone, or of a cheap pilot if there is one and it converges.

    For a long table the pilot is fitted on a sample, and for a wide one with rough Hessians.
    """
    start = np.zeros(basis.width)
    start[0] = np.log(weights @ (sign > 0) / (weights @ (sign < 0)))
    rows = pilot_rows(len(sign))
    if rows is not None:
        pilot = newton(basis.rows(rows), logistic_loss(sign[rows], weights[rows]), start)
        tolerance, max_steps = 1e-3, 11
    elif basis.width > WIDE:
        pilot = newton(basis, logistic_loss(sign, weights), start, rough=True)
        tolerance, max_steps = 1e-7, 21
    else:
        return start
    for step in islice(pilot, max_steps):
        if np.abs(step.predictor_change).max() < tolerance:
            return step.coefficients
    return start


def logistic_loss(sign: Floats, weights: Floats) -> Loss:
    """Return the negative log likelihood (half the deviance), in a form that cannot overflow."""
    signed_weights = -sign * weights

    def loss(logit: Floats) -> tuple[float, Floats, Floats]:
        total, slope, curvature = 0.0, np.empty_like(logit), np.empty_like(logit)
        for block in slices(len(logit), 16_384):
            margin = logit[block] * sign[block]
            odds = np.exp(-np.abs(margin))  # of the less likely arm
            probability = 1 / (1 + odds)  # of the more likely arm
            total -= weights[block] @ (np.log(probability) + np.minimum(margin, 0))
            # The last two factors make the probability of the arm that the unit is not in.
            slope[block] = signed_weights[block] * probability * np.maximum(odds, margin < 0)
            curvature[block] = weights[block] * odds * probability * probability
        return total, slope, curvature

    return loss
