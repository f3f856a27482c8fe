"""Weights fitted so that the terms' means balance: entropy balancing and CBPS."""

from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

import numpy as np

from equipoise.adjust.ipw import log_weight_slopes, score_weights
from equipoise.adjust.weighted import (
    base_weights,
    reweighted_arms,
    units_with_weight,
    weighted_design,
)
from equipoise.core import Cohort, Design, Estimand, Fit, Sample, Score, Terms
from equipoise.learners.entropy import FALLBACK_RIDGE, entropy_shares, minimise_dual
from equipoise.numerics.arrays import Floats
from equipoise.numerics.matrix import Matrix
from equipoise.numerics.solve import solve
from equipoise.spec.model import Spec

_INFEASIBLE = "Exact balance is infeasible, so the weights come as near as they can."


@dataclass(frozen=True)
class _BalancingFit(Fit):
    standard_error: ClassVar[str] = "is a sandwich that allows for the fitting of the weights"
    ridge: float  # This is 0 when the balance is exact.

    def projection(self, sample: Sample, units: slice, gradient: Floats, slope: Floats) -> Floats:
        """Regress a statistic's gradient on the balanced terms, and predict it for every unit.

        `slope` is the derivative of the log weights of `units` by their linear predictor.
        """
        matrix = _balanced_terms(sample.terms, sample.score, self.ridge)
        rows = matrix.rows(units)
        hessian = rows.gram(sample.design.weight[units] * np.abs(slope))
        hessian += np.diag(np.r_[0, np.full(matrix.width - 1, self.ridge * sample.target.sum())])
        return matrix.times(solve(hessian, rows.transpose_times(gradient[units] * slope)))


class EntropyFit(_BalancingFit):
    """The fit of weights under which each reweighted arm's means equal the target's."""

    def influence(self, gradient: Floats, sample: Sample) -> Floats:
        influence = np.zeros(len(gradient))
        for arm in reweighted_arms(sample.cohort, sample.design.estimand):
            if gradient[arm].any():
                signed_weight = sample.target
                signed_weight[arm] -= sample.design.weight[arm]
                influence += signed_weight * self.projection(sample, arm, gradient, np.ones(1))
        return influence


@dataclass(frozen=True)
class CbpsFit(_BalancingFit):
    """The fit of a score under whose weights the two arms' means are equal."""

    slope: Floats

    def influence(self, gradient: Floats, sample: Sample) -> Floats:
        signed_weight = np.where(sample.cohort.treated, 1, -1) * sample.design.weight
        return signed_weight * self.projection(sample, slice(None), gradient, self.slope)


def entropy(cohort: Cohort, terms: Terms, score: Score, spec: Spec) -> Design:
    """Find the weights nearest to the base weights that give each arm the target's means."""
    base, estimand = base_weights(cohort, score, spec), Estimand.of(spec.estimand, cohort)
    target, weight = estimand.target(cohort, base), base.copy()
    for ridge in (0.0, FALLBACK_RIDGE):
        matrix, ridge_needed = _balanced_terms(terms, score, ridge), ridge
        target_means = matrix.transpose_times(target) / target.sum()
        for arm in reweighted_arms(cohort, estimand):
            units = units_with_weight(base, arm)
            share, added = entropy_shares(matrix.rows(units), base[units], target_means, ridge)
            weight[units], ridge_needed = share * target.sum(), max(ridge_needed, added)
        if not ridge_needed:
            break
    design = weighted_design(cohort, base, weight, EntropyFit(ridge), spec)
    return noting_infeasibility(design, ridge)


def cbps(cohort: Cohort, terms: Terms, score: Score, spec: Spec) -> Design:
    """Fit the just-identified covariate balancing propensity score of Imai and Ratkovic (2014)."""
    base, estimand = base_weights(cohort, score, spec), Estimand.of(spec.estimand, cohort)
    if estimand.arm is not None:  # The equations are then the same (Zhao and Percival, 2017).
        return entropy(cohort, terms, score, spec)
    units = np.flatnonzero(base)
    loss = partial(_cbps_loss, base[units] / base.sum(), np.where(cohort.treated[units], -1.0, 1.0))
    for ridge in (0.0, FALLBACK_RIDGE):
        matrix = _balanced_terms(terms, score, ridge).rows(units)
        zeros = np.zeros(matrix.width)
        coefficients, added = minimise_dual(matrix, loss, zeros, -1e3, ridge, start=zeros)
        if not added:
            break
    logits, arm = matrix.times_keeping_ties(coefficients)[None], cohort.treatment.group_of_unit
    weight, slope = np.zeros((2, len(cohort)))
    weight[units] = score_weights(logits, arm[units], estimand)
    slope[units] = log_weight_slopes(logits, arm[units], estimand)[0]
    design = weighted_design(cohort, base, weight * base, CbpsFit(ridge, slope), spec)
    return noting_infeasibility(design, ridge)


def noting_infeasibility(design: Design, fallback_ridge: float) -> Design:
    """Add the note that exact balance is infeasible, if the fallback ridge was needed."""
    return replace(design, notes=[_INFEASIBLE]) if fallback_ridge else design


def _balanced_terms(terms: Terms, score: Score, ridge: float) -> Matrix:
    """Return the terms, with the score's logit unless that is a combination of them.

    Under a ridge the reference levels join them, or each would be left with the whole imbalance
    of its category.
    """
    matrix = terms.matrix if ridge else terms.basis
    if score.linear:
        return matrix
    finite = score.logit[np.isfinite(score.logit)]
    if not np.ptp(finite):
        return matrix
    logit = score.logit.clip(finite.min(), finite.max())
    return matrix.with_columns((logit - logit.mean()) / logit.std())


def _cbps_loss(share: Floats, sign: Floats, logit: Floats) -> tuple[float, Floats, Floats]:
    """Return the loss whose gradient is the imbalance under inverse-probability weights.

    `sign` is -1 for the treated and 1 for the controls.
    """
    odds = np.exp(sign * logit)
    return float(share @ (odds + sign * logit)), share * sign * (1 + odds), share * odds
