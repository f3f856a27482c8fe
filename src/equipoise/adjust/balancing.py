"""Weights fitted so that the terms' means balance: entropy balancing and CBPS."""

from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

import numpy as np

from equipoise.adjust.ipw import log_slopes, tilt
from equipoise.adjust.weighted import base_weights, weighted_design
from equipoise.core import Cohort, Design, Estimand, Fit, Sample, Score, Terms
from equipoise.learners.tilting import NEAREST, minimise, tilted
from equipoise.numerics.arrays import Floats
from equipoise.numerics.matrix import Matrix
from equipoise.numerics.solve import solve
from equipoise.spec.model import Spec

INFEASIBLE = "Exact balance is infeasible, so the weights come as near as they can."


@dataclass(frozen=True)
class _Balanced(Fit):
    standard_error: ClassVar[str] = "is a sandwich that allows for the fitting of the weights"
    penalty: float  # the ridge that balancing needed; 0 when it is exact

    def adjoint(self, sample: Sample, units: slice, gradient: Floats, slope: Floats) -> Floats:
        """For coefficients that move the log weights of `units` by `slope` times the predictor."""
        matrix = _balanced_terms(sample.terms, sample.score, self.penalty > 0)
        part, ridge = matrix.rows(units), self.penalty * sample.target.sum()
        curvature = part.gram(sample.design.weight[units] * np.abs(slope))
        curvature += np.diag(np.r_[0, np.full(matrix.width - 1, ridge)])
        return matrix.times(solve(curvature, part.cross(gradient[units] * slope)))


class WithTarget(_Balanced):
    """Each weighted arm's means equal the target's."""

    def influence(self, gradient: Floats, sample: Sample) -> Floats:
        total = np.zeros(len(gradient))
        for arm in weighted_arms(sample.cohort, sample.design.estimand):
            if not gradient[arm].any():
                continue
            residual = sample.target
            residual[arm] -= sample.design.weight[arm]
            total += residual * self.adjoint(sample, arm, gradient, np.ones(1))
        return total


@dataclass(frozen=True)
class WithEachOther(_Balanced):
    """The two arms' means are equal."""

    slope: Floats

    def influence(self, gradient: Floats, sample: Sample) -> Floats:
        residual = np.where(sample.cohort.treated, 1, -1) * sample.design.weight
        return residual * self.adjoint(sample, slice(None), gradient, self.slope)


def entropy(cohort: Cohort, terms: Terms, score: Score, spec: Spec) -> Design:
    """The weights nearest to the base weights under which each arm has the target's means."""
    base, estimand = base_weights(cohort, score, spec), Estimand.of(spec.estimand, cohort)
    target, weight = estimand.target(cohort, base), base.copy()
    for infeasible in (False, True):
        matrix, penalty = _balanced_terms(terms, score, infeasible), NEAREST * infeasible
        goal, ridge = matrix.cross(target) / target.sum(), penalty
        for arm in weighted_arms(cohort, estimand):
            units = arm if base[arm].all() else arm.start + np.flatnonzero(base[arm])
            share, added = tilted(matrix.rows(units), base[units], goal, ridge)
            weight[units], penalty = share * target.sum(), max(penalty, added)
        if not penalty:
            break
    design = weighted_design(cohort, base, weight, WithTarget(penalty), spec)
    return replace(design, notes=[INFEASIBLE] * bool(penalty))


def cbps(cohort: Cohort, terms: Terms, score: Score, spec: Spec) -> Design:
    """The just-identified balancing score of Imai and Ratkovic (2014)."""
    base, estimand = base_weights(cohort, score, spec), Estimand.of(spec.estimand, cohort)
    if estimand.arm is not None:
        return entropy(cohort, terms, score, spec)  # the same equations (Zhao and Percival, 2017)
    units = np.flatnonzero(base)
    treated = cohort.treated[units]
    loss = partial(_inverse, base[units] / base.sum(), np.where(treated, -1.0, 1.0))
    for infeasible in (False, True):
        matrix = _balanced_terms(terms, score, infeasible).rows(units)
        zeros, ridge = np.zeros(matrix.width), NEAREST * infeasible
        coefficients, added = minimise(matrix, loss, zeros, -1e3, ridge, zeros)
        if not (penalty := ridge or added):
            break
    logit = matrix.times_keeping_ties(coefficients)
    weight, slope = np.zeros((2, len(cohort)))
    given = logit[None], cohort.treatment.group_of_unit[units], estimand
    weight[units], slope[units] = tilt(*given), log_slopes(*given)[0]
    design = weighted_design(cohort, base, weight * base, WithEachOther(penalty, slope), spec)
    return replace(design, notes=[INFEASIBLE] * bool(penalty))


def weighted_arms(cohort: Cohort, estimand: Estimand) -> list[slice]:
    return [arm for position, arm in enumerate(cohort.arms) if position != estimand.arm]


def _balanced_terms(terms: Terms, score: Score, infeasible: bool) -> Matrix:
    """The terms, and the score's logit if it says more.

    Where balance is `infeasible` the reference levels join them, or each would be left with the
    whole shortfall of its category.
    """
    matrix = terms.matrix if infeasible else terms.basis
    if score.linear or not np.ptp(finite := score.logit[np.isfinite(score.logit)]):
        return matrix
    logit = score.logit.clip(finite.min(), finite.max())
    return matrix.beside((logit - logit.mean()) / logit.std())


def _inverse(share: Floats, away: Floats, logit: Floats) -> tuple[float, Floats, Floats]:
    odds = np.exp(away * logit)
    return float(share @ (odds + away * logit)), share * away * (1 + odds), share * odds
