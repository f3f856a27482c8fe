"""Weights fitted so that the terms' means balance: entropy balancing and CBPS."""

from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

import numpy as np

from equipoise.adjust.ipw import tilt
from equipoise.adjust.weighted import base_weights, weighted_design
from equipoise.core import ESTIMANDS, Cohort, Design, Estimand, Fit, Sample, Score, Terms
from equipoise.errors import listing
from equipoise.inference.tilting import minimise, tilted
from equipoise.numerics.arrays import Floats
from equipoise.numerics.matrix import Matrix, solve
from equipoise.spec.model import Spec


@dataclass(frozen=True)
class _Balanced(Fit):
    standard_error: ClassVar[str] = "is a sandwich that allows for the fitting of the weights"
    penalty: float  # the ridge that balancing needed; 0 when it is exact

    def adjoint(self, sample: Sample, units: slice, gradient: Floats, slope: Floats) -> Floats:
        """For coefficients that move the log weights of `units` by `slope` times the predictor."""
        matrix = _balanced_terms(sample.terms, sample.score)
        part, ridge = matrix.rows(units), self.penalty * sample.target.sum()
        curvature = part.gram(sample.design.weight[units] * np.abs(slope))
        curvature += np.diag(np.r_[0, np.full(matrix.width - 1, ridge)])
        return matrix.times(solve(curvature, part.cross(gradient[units] * slope)))


class WithTarget(_Balanced):
    """Each weighted arm's means equal the target's."""

    def influence(self, gradient: Floats, sample: Sample) -> Floats:
        total = np.zeros(len(gradient))
        for arm in weighted_arms(sample.cohort, sample.design.estimand):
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
    base, estimand = base_weights(cohort, score, spec), ESTIMANDS[spec.estimand]
    matrix, target = _balanced_terms(terms, score), estimand.target(cohort, base)
    goal = matrix.cross(target) / target.sum()
    weight, penalty = base.copy(), 0.0
    for arm in weighted_arms(cohort, estimand):
        units = arm if base[arm].all() else arm.start + np.flatnonzero(base[arm])
        share, used = tilted(matrix.rows(units), base[units], goal)
        weight[units] = share * target.sum()
        penalty = max(penalty, used)
    design = weighted_design(cohort, base, weight, WithTarget(penalty), spec)
    return replace(design, notes=shortfall(cohort, terms, weight) if penalty else [])


def cbps(cohort: Cohort, terms: Terms, score: Score, spec: Spec) -> Design:
    """The just-identified balancing score of Imai and Ratkovic (2014)."""
    base, estimand = base_weights(cohort, score, spec), ESTIMANDS[spec.estimand]
    if estimand.arm is not None:
        return entropy(cohort, terms, score, spec)  # the same equations (Zhao and Percival, 2017)
    units = np.flatnonzero(base)
    treated, matrix = cohort.treated[units], _balanced_terms(terms, score).rows(units)
    loss = partial(_inverse, base[units] / base.sum(), np.where(treated, -1.0, 1.0))
    zeros = np.zeros(matrix.width)
    coefficients, penalty = minimise(matrix, loss, zeros, -1e3, 0.0, zeros)
    logit = matrix.times_keeping_ties(coefficients)
    weight, slope = np.zeros((2, len(cohort)))
    weight[units], slope[units] = tilt(logit, treated, estimand)
    design = weighted_design(cohort, base, weight * base, WithEachOther(penalty, slope), spec)
    return replace(design, notes=shortfall(cohort, terms, design.weight) if penalty else [])


def weighted_arms(cohort: Cohort, estimand: Estimand) -> list[slice]:
    return [arm for position, arm in enumerate(cohort.arms) if position != estimand.arm]


def _balanced_terms(terms: Terms, score: Score) -> Matrix:
    """The terms, and the score's logit if it says more."""
    finite = score.logit[np.isfinite(score.logit)]
    if score.linear or not np.ptp(finite):
        return terms.basis
    logit = score.logit.clip(finite.min(), finite.max())
    return terms.basis.beside((logit - logit.mean()) / logit.std())


def _inverse(share: Floats, away: Floats, logit: Floats) -> tuple[float, Floats, Floats]:
    odds = np.exp(away * logit)
    return float(share @ (odds + away * logit)), share * away * (1 + odds), share * odds


def shortfall(cohort: Cohort, terms: Terms, weight: Floats) -> list[str]:
    treated, control = (
        terms.matrix.rows(arm).cross(weight[arm]) / weight[arm].sum() for arm in cohort.arms
    )
    gaps = sorted(
        ((abs(treated[term.column] - control[term.column]), term.name) for term in terms.terms),
        reverse=True,
    )
    short = [name for gap, name in gaps if gap > max(0.002, gaps[0][0] / 10)] or [gaps[0][1]]
    return [
        "Exact balance is infeasible, so the weights come as near as they can. Furthest off: "
        f"{listing(short)}."
    ]
