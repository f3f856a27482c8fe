"""Entropy weights that balance the covariates' distributions and products, not only their means.

The means are exact. Curves, products and small levels are balanced as far as a ridge on the dual
allows, which keeps the weights even; the outcome model takes what is left.
"""

from dataclasses import dataclass, replace

import numpy as np

from equipoise.adjust.balancing import INFEASIBLE, weighted_arms
from equipoise.adjust.penalised import Penalised, shares
from equipoise.adjust.weighted import base_weights, weighted_design
from equipoise.core import Attrition, Cause, Cohort, Design, Estimand, Sample, Score, Terms
from equipoise.encode.features import CURVE, PRODUCT, features
from equipoise.errors import DesignError, listing
from equipoise.inference.support import Region, unbalanceable, unsupported
from equipoise.learners import ridge
from equipoise.numerics.arrays import Floats, effective_size, expit
from equipoise.numerics.folds import FOLDS, assign_folds
from equipoise.numerics.matrix import Matrix
from equipoise.spec.model import Spec

# Prior precisions of the dual. The ridge is each over the effective sample size, so that balance is
# exact in the limit.
CURVES, _PRODUCTS, _SMALL_LEVELS = 35.0, 100.0, 10.0
_FEWEST_FOR_EXACT = 10


@dataclass(frozen=True)
class ToTarget(Penalised):
    learned: list[Floats]  # scores that were balanced beside the features

    def balanced(self, sample: Sample) -> tuple[Matrix, list[slice], Floats | float]:
        matrix = _balanced(sample.cohort, sample.terms, sample.score, self.learned)
        return matrix, weighted_arms(sample.cohort, sample.design.estimand), 1.0


def flexible(cohort: Cohort, terms: Terms, score: Score, spec: Spec) -> Design:
    estimand, eligible = Estimand.of(spec.estimand, cohort), base_weights(cohort, score, spec)
    learned = _learned(cohort, terms, score)
    base, regions = supported(cohort, eligible, estimand, score, learned)
    matrix, target = _balanced(cohort, terms, score, learned), estimand.target(cohort, base)
    goal, weight = matrix.cross(target) / target.sum(), base.copy()
    ridges, infeasible = [], False
    for arm in weighted_arms(cohort, estimand):
        units = arm if base[arm].all() else arm.start + np.flatnonzero(base[arm])
        size = min(effective_size(base[arm]), effective_size(target))
        penalty = precisions(cohort, terms, base, arm, matrix.width) / size
        share, added = shares(matrix.rows(units), base[units], goal, penalty)
        weight[units], infeasible = share * target.sum(), infeasible or added > 0
        ridges.append(np.r_[0, penalty[1:] + added])
    design = weighted_design(cohort, eligible, weight, ToTarget(ridges, learned), spec)
    return replace(without(design, eligible, base, regions), notes=[INFEASIBLE] * infeasible)


def _balanced(cohort: Cohort, terms: Terms, score: Score, learned: list[Floats]) -> Matrix:
    """The features, the learned scores, and the codes that the score chose."""
    matrix, chosen = features(cohort, terms).matrix.beside(*learned), score.codes()
    if not (cohort.codes and len(chosen)):
        return matrix
    from equipoise.numerics.sparse import Sparse

    stored = np.arange(matrix.width + len(chosen))
    return Sparse.of_flags(matrix, cohort.codes.matrix()[chosen], stored)


def supported(
    cohort: Cohort, eligible: Floats, estimand: Estimand, score: Score | None, learned: list[Floats]
) -> tuple[Floats, list[Region]]:
    """The base weights, with 0 for the units that have no counterpart; and where those are."""
    if cohort.supported:
        return eligible, []
    regions = unsupported(cohort, score, *learned) + unbalanceable(cohort, estimand.arm)
    outside = np.logical_or.reduce([np.zeros(len(cohort), bool), *(at.inside for at in regions)])
    base = eligible * ~outside
    if not all(base[arm].any() for arm in cohort.groups):
        named = listing(dict.fromkeys(region.description for region in regions))
        raise DesignError(f"No unit has a counterpart in every arm: not all arms have {named}.")
    return base, regions


def without(design: Design, eligible: Floats, base: Floats, regions: list[Region]) -> Design:
    """With the reasons for what `supported` left out."""
    ours = (at.description for at in regions if design.estimand.arm in (None, at.arm))
    steps = {Cause.TRIMMED: eligible == 0, Cause.OUTSIDE_COMMON_SUPPORT: base == 0}
    return replace(
        design, excluded=Attrition.of(len(base), steps), unsupported=list(dict.fromkeys(ours))
    )


def _learned(cohort: Cohort, terms: Terms, score: Score) -> list[Floats]:
    """The scores that say more than the terms: the analyst's, and that with boosted trees added."""
    expanded, folds = features(cohort, terms), assign_folds(len(cohort), cohort.cluster)
    units = np.arange(0, len(cohort), 1 + len(cohort) // ridge.MOST_TRAINED)
    weight, learned = cohort.sampling[units], []
    # Each arm against the rest; of two, the second says what the first does.
    for arm, own in enumerate(score.probabilities[: 1 if len(cohort.groups) == 2 else None]):
        logit = np.log(own.clip(1e-9) / (1 - own).clip(1e-9)).clip(-8, 8)
        learned += [] if score.linear or not np.ptp(logit) else [logit]
        taken = (cohort.treatment.group_of_unit[units] == arm).astype(np.float64)
        start = np.tile(logit[units], (FOLDS, 1))
        added = ridge.boosted(expanded.bins, folds, units, taken, weight, start, logistic=True)
        if ridge.improves(
            taken - expit(logit[units]), taken - expit((logit + added)[units]), weight
        ):
            learned.append(logit + added)
    return [(own - own.mean()) / own.std() for own in learned]


def precisions(cohort: Cohort, terms: Terms, base: Floats, arm: slice, width: int = 0) -> Floats:
    """Of the features, and of any further columns up to `width`."""
    family = features(cohort, terms).family
    penalty = np.r_[
        CURVES * (family == CURVE) + _PRODUCTS * (family == PRODUCT),
        [CURVES] * (width - len(family)),
    ]
    for term in terms.terms:
        if term.binary:
            high = terms.matrix.column(term.column)[arm][base[arm] > 0] > 0
            few = min(high.sum(), len(high) - high.sum()) < _FEWEST_FOR_EXACT
            penalty[term.column] = _SMALL_LEVELS * few
    return penalty
