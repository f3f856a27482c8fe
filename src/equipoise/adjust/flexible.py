"""Entropy weights that balance the covariates' distributions and products, not only their means.

The means are exact. Curves, products and small levels are balanced as far as a ridge on the dual
allows, which keeps the weights even; the outcome model takes what is left.
"""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from equipoise.adjust.balancing import INFEASIBLE, weighted_arms
from equipoise.adjust.weighted import base_weights, weighted_design
from equipoise.core import ESTIMANDS, Attrition, Cohort, Design, Fit, Sample, Score, Terms
from equipoise.errors import DesignError, listing
from equipoise.inference import ridge
from equipoise.inference.features import CURVE, PRODUCT, features
from equipoise.inference.support import unbalanceable, unsupported
from equipoise.inference.tilting import tilted
from equipoise.numerics.arrays import Floats, effective_size, expit, sum_by
from equipoise.numerics.folds import FOLDS, assign_folds
from equipoise.numerics.matrix import Matrix, solve
from equipoise.spec.model import Spec

# Prior precisions of the dual. The ridge is each over the effective sample size, so that balance is
# exact in the limit.
_CURVES, _PRODUCTS, _SMALL_LEVELS = 35.0, 100.0, 10.0
_FEWEST_FOR_EXACT = 10
# Of one minus the leverage: HC2's 0.5 is too little under heavy weights, HC3's 1 too much.
_POWER = 0.75
_MOST_LEVERAGE = 0.9


@dataclass(frozen=True)
class Penalised(Fit):
    standard_error: ClassVar[str] = "is a sandwich that allows for the fitting of the weights"
    small_sample: ClassVar[bool] = True
    learned: list[Floats]  # scores that were balanced beside the features
    ridges: list[Floats]  # of each weighted arm

    def influence(self, gradient: Floats, sample: Sample) -> Floats:
        weight, target, total = sample.design.weight, sample.target, np.zeros(len(gradient))
        if "_solved" not in vars(self):  # the same for every statistic
            vars(self)["_solved"] = self._solve(sample)
        matrix, arms = vars(self)["_solved"]
        for arm, part, inverse, leverage in arms:
            fitted = matrix.times(inverse @ part.cross(gradient[arm]))
            total += target * fitted
            # A heavy unit pulls the fit to itself, and so hides part of its own error.
            residual = gradient[arm] - weight[arm] * fitted[arm]
            total[arm] += residual / (1 - leverage) ** _POWER - gradient[arm]
        return total

    def _solve(self, sample: Sample) -> tuple[Matrix, list[tuple[slice, Matrix, Floats, Floats]]]:
        cohort, solved = sample.cohort, []
        matrix = features(cohort, sample.terms).matrix.beside(*self.learned)
        arms = weighted_arms(cohort, sample.design.estimand)
        for arm, penalty in zip(arms, self.ridges, strict=True):
            part, own = matrix.rows(arm), sample.design.weight[arm]
            inverse = _inverse(part, own, penalty)
            cluster = None if cohort.cluster is None else cohort.cluster[arm]
            solved.append((arm, part, inverse, _leverage(part, own, inverse, cluster)))
        return matrix, solved


def flexible(cohort: Cohort, terms: Terms, score: Score, spec: Spec) -> Design:
    estimand, eligible = ESTIMANDS[spec.estimand], base_weights(cohort, score, spec)
    learned = _learned(cohort, terms, score)
    regions = [] if cohort.supported else unsupported(cohort, score.logit, *learned)
    regions += [] if cohort.supported else unbalanceable(cohort, estimand.arm)
    outside = np.logical_or.reduce([np.zeros(len(cohort), bool), *(at.inside for at in regions)])
    base = eligible * ~outside
    if not all(base[arm].any() for arm in cohort.arms):
        named = listing(dict.fromkeys(region.description for region in regions))
        raise DesignError(f"No unit has a counterpart in the other arm: one arm alone has {named}.")
    matrix, target = features(cohort, terms).matrix.beside(*learned), estimand.target(cohort, base)
    goal, weight = matrix.cross(target) / target.sum(), base.copy()
    ridges, infeasible = [], False
    for arm in weighted_arms(cohort, estimand):
        units = arm if base[arm].all() else arm.start + np.flatnonzero(base[arm])
        size = min(effective_size(base[arm]), effective_size(target))
        penalty = _precisions(cohort, terms, base, arm, len(learned)) / size
        share, added = _shares(matrix.rows(units), base[units], goal, penalty)
        weight[units], infeasible = share * target.sum(), infeasible or added > 0
        ridges.append(np.r_[0, penalty[1:] + added])
    design = weighted_design(cohort, eligible, weight, Penalised(learned, ridges), spec)
    ours = [at.description for at in regions if estimand.arm in (None, at.arm)]
    return replace(
        design,
        excluded=Attrition.of(len(cohort), {"trimmed": eligible == 0, "no counterpart": outside}),
        unsupported=list(dict.fromkeys(ours)),
        notes=[INFEASIBLE] * infeasible,
    )


def _shares(part: Matrix, base: Floats, goal: Floats, penalty: Floats) -> tuple[Floats, float]:
    """A fit lowers each unit's weight by its leverage, which grows with its sampling weight.

    Where the sampling depends on the outcome, as in a case-control study, that would favour the
    lightly weighted outcome. So each unit gets back what it lost beyond a typical one.
    """
    share, added = tilted(part, base, goal, penalty)
    if not np.ptp(base) or len(base) > 2 * ridge.MOST_TRAINED:
        return share, added
    own = _leverage(part, share, _inverse(part, share, np.r_[0, penalty[1:] + added]), None)
    typical = (own * (share @ base) / base).clip(0, _MOST_LEVERAGE)
    return tilted(part, base * np.exp(own - typical), goal, penalty)


def _inverse(part: Matrix, weight: Floats, penalty: Floats) -> Floats:
    return solve(part.gram(weight) + np.diag(penalty * weight.sum()), np.eye(part.width))


def _learned(cohort: Cohort, terms: Terms, score: Score) -> list[Floats]:
    """The scores that say more than the terms: the analyst's, and that with boosted trees added."""
    logit, expanded = score.logit.clip(-8, 8), features(cohort, terms)
    learned = [] if score.linear or not np.ptp(logit) else [logit]
    units = np.arange(0, len(cohort), 1 + len(cohort) // ridge.MOST_TRAINED)
    treated, weight = cohort.treated[units].astype(np.float64), cohort.sampling[units]
    start, folds = np.tile(logit[units], (FOLDS, 1)), assign_folds(len(cohort), cohort.cluster)
    added = ridge.boosted(expanded.bins, folds, units, treated, weight, start, logistic=True)
    if ridge.improves(
        treated - expit(logit[units]), treated - expit((logit + added)[units]), weight
    ):
        learned.append(logit + added)
    return [(own - own.mean()) / own.std() for own in learned]


def _precisions(cohort: Cohort, terms: Terms, base: Floats, arm: slice, learned: int) -> Floats:
    family = features(cohort, terms).family
    penalty = np.r_[
        _CURVES * (family == CURVE) + _PRODUCTS * (family == PRODUCT), [_CURVES] * learned
    ]
    for term in terms.terms:
        if term.binary:
            high = terms.matrix.column(term.column)[arm][base[arm] > 0] > 0
            few = min(high.sum(), len(high) - high.sum()) < _FEWEST_FOR_EXACT
            penalty[term.column] = _SMALL_LEVELS * few
    return penalty


def _leverage(part: Matrix, weight: Floats, inverse: Floats, cluster: np.ndarray | None) -> Floats:
    """Each unit's, and with clusters that of its cluster's mean if it is larger."""
    if len(weight) > 2 * ridge.MOST_TRAINED and cluster is None:
        heavy = np.flatnonzero(weight > 1e-4 * weight.sum())  # that of the others is negligible
    else:
        heavy = np.arange(len(weight))
    leverage = np.zeros(len(weight))
    sums = np.zeros((part.width, 0 if cluster is None else cluster.max() + 1))
    for units in np.array_split(heavy, 1 + len(heavy) // 10_000):
        values = part.block(units)
        leverage[units] = weight[units] * np.sum(values * (inverse @ values), axis=0)
        if cluster is not None:
            sums += [sum_by(cluster[units], row, sums.shape[1]) for row in values * weight[units]]
    if cluster is not None:
        block = np.sum(sums * (inverse @ sums), axis=0) / sum_by(cluster, weight).clip(1e-300)
        leverage = np.maximum(leverage, block[cluster])
    return leverage.clip(0, _MOST_LEVERAGE)
