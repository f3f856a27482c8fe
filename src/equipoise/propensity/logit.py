"""Maximum-likelihood logistic regression that survives separation."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from equipoise.core import Cohort, Score, Terms
from equipoise.errors import DesignError
from equipoise.numerics.arrays import Floats, Mask, softmax
from equipoise.numerics.matrix import Matrix
from equipoise.numerics.newton import Loss, newton
from equipoise.numerics.solve import WIDE, solve
from equipoise.propensity.multinomial import Stacked, fit_multinomial
from equipoise.spec.model import Spec

_PILOT_ROWS = 40_000


@dataclass(frozen=True)
class LogitScore(Score):
    linear: ClassVar[bool] = True
    known: ClassVar[bool] = False
    penalty: float = 0.0

    def influence(self, gradient: Floats, cohort: Cohort, terms: Terms) -> Floats:
        return logit_influence(terms.basis, cohort, self.logits, gradient, self.penalty)


@dataclass(frozen=True)
class CalibratedScore(Score):
    """A logit on the terms and on a learner's logit, which counts as known."""

    known: ClassVar[bool] = False
    learned: Floats

    def influence(self, gradient: Floats, cohort: Cohort, terms: Terms) -> Floats:
        basis = terms.basis.beside(self.learned).full_rank()
        return logit_influence(basis, cohort, self.logits, gradient)


def fit(cohort: Cohort, terms: Terms, spec: Spec) -> Score:
    if len(cohort.arms) > 2:
        return LogitScore(fit_multinomial(terms.basis, cohort))
    return LogitScore(fit_logit(terms.basis, cohort.treated, cohort.sampling)[None])


def logit_influence(
    basis: Matrix, cohort: Cohort, logits: Floats, gradient: Floats, penalty: float = 0.0
) -> Floats:
    """`Score.influence` under the likelihood equations."""
    stacked, probability = Stacked(basis, cohort.sampling, len(logits)), softmax(logits)[:-1]
    ridge = np.tile(np.r_[0, np.full(basis.width - 1, penalty)], len(logits))
    pull = stacked.cross(np.where(np.isfinite(logits), gradient, 0))
    adjoint = solve(stacked.gram(probability) + np.diag(ridge), pull)
    taken = cohort.treatment.codes == np.arange(len(logits))[:, None]
    return cohort.sampling * np.sum((taken - probability) * stacked.times(adjoint), axis=0)


def fit_logit(basis: Matrix, treated: Mask, weights: Floats) -> Floats:
    """Each unit's fitted logit. `basis` has full rank, and the intercept first.

    Where the likelihood has no maximum, the separated units get the infinite logit that they
    tend to, and the others the fit without them, which is what theirs tend to.
    """
    sign = np.where(treated, 1.0, -1.0)
    coefficients, separated = _maximise(basis, sign, weights)
    if separated is None:
        return basis.times_keeping_ties(coefficients)
    logit = sign * np.inf
    rest = np.flatnonzero(~separated)
    while len(np.unique(sign[rest])) == 2:
        part = _rebased(basis.rows(rest))
        coefficients, separated = _maximise(part, sign[rest], weights[rest])
        if separated is None:
            logit[rest] = part.times_keeping_ties(coefficients)
            return logit
        rest = rest[~separated]
    raise DesignError(
        "The covariates together predict the treatment perfectly, so the arms do not overlap and "
        "no unit has a counterpart. Look for a covariate that defines the treatment, or use "
        "fewer terms."
    )


def _rebased(part: Matrix) -> Matrix:
    """A basis for fewer units, among whom some terms no longer vary."""
    centre = part.cross(np.ones(part.height)) / part.height
    return part.less(np.r_[0, centre[1:]]).full_rank()


def _maximise(basis: Matrix, sign: Floats, weights: Floats) -> tuple[Floats, Mask | None]:
    """The coefficients at the maximum, or the units that a direction without one separates."""
    for step in newton(basis, deviance(sign, weights), _start(basis, sign, weights)):
        gain = step.move * sign
        most, least = gain.max(), gain.min()
        if max(most, -least) < 1e-6:
            return step.coefficients + step.direction, None
        # A direction that helps some units and harms none can be followed for ever.
        if most > 0.1 and least > -1e-7:
            return step.coefficients, gain > 1e-3 * most
    raise DesignError(
        "The score model did not converge, so it is not used. Look for extreme values or nearly "
        "identical covariates, or set propensity.model to ridge."
    )


def _start(basis: Matrix, sign: Floats, weights: Floats) -> Floats:
    """A sample's fit saves passes over a long table, and a rough one Hessians of a wide one."""
    start = np.zeros(basis.width)
    start[0] = np.log(weights @ (sign > 0) / (weights @ (sign < 0)))
    stride = len(sign) // _PILOT_ROWS
    if stride >= 4:
        rows = np.arange(0, len(sign), stride)
        pilot = newton(basis.rows(rows), deviance(sign[rows], weights[rows]), start)
        near, most = 1e-3, 10
    elif basis.width > WIDE:
        pilot = newton(basis, deviance(sign, weights), start, rough=True)
        near, most = 1e-7, 20
    else:
        return start
    for count, step in enumerate(pilot):
        if np.abs(step.move).max() < near:
            return step.coefficients
        if count == most:
            break
    return start


def deviance(sign: Floats, weights: Floats) -> Loss:
    pull = -sign * weights

    def loss(logit: Floats) -> tuple[float, Floats, Floats]:
        total, first, second = 0.0, np.empty_like(logit), np.empty_like(logit)
        for start in range(0, len(logit), 16_384):
            block = slice(start, start + 16_384)
            margin = logit[block] * sign[block]
            tail = np.exp(-np.abs(margin))
            larger = 1 / (1 + tail)
            total -= weights[block] @ (np.log(larger) + np.minimum(margin, 0))
            first[block] = pull[block] * larger * np.maximum(tail, margin < 0)
            second[block] = weights[block] * tail * larger * larger
        return total, first, second

    return loss
