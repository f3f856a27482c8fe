"""Entropy weights under which a dose is independent of the covariates."""

from dataclasses import dataclass, replace

import numpy as np

from equipoise.adjust.balancing import INFEASIBLE
from equipoise.adjust.flexible import CURVES, precisions, supported, without
from equipoise.adjust.penalised import Penalised, shares
from equipoise.adjust.weighted import weighted_design
from equipoise.core import ESTIMANDS, Cohort, Design, Sample, Score, Terms
from equipoise.inference.dose import crossed
from equipoise.learners.tilting import tilted
from equipoise.numerics.arrays import Floats, effective_size
from equipoise.numerics.matrix import Matrix
from equipoise.spec.model import Spec

# Than for arms: there are twice the columns, and a dose is seldom free to take any value.
_STIFFER = 2.0


@dataclass(frozen=True)
class Independent(Penalised):
    flexible: bool

    def balanced(self, sample: Sample) -> tuple[Matrix, list[slice], Floats | float]:
        found = crossed(sample.cohort, sample.terms, sample.target, self.flexible)
        # A product's goal is 0 whatever the sample.
        alone = (found.of_dose == 0) | (found.of_covariates == 0)
        return found.expanded.matrix, [slice(None)], 1.0 * alone


def entropy(cohort: Cohort, terms: Terms, score: Score, spec: Spec) -> Design:
    """They keep the means of the dose and of each term, and set each product of the two to 0."""
    base = cohort.sampling
    matrix = crossed(cohort, terms, base, flexible=False).expanded.matrix
    share, added = tilted(matrix, base, np.eye(1, matrix.width)[0])
    fit = Independent([np.r_[0, np.full(matrix.width - 1, added)]], flexible=False)
    design = weighted_design(cohort, base, share * base.sum(), fit, spec)
    return replace(design, notes=[INFEASIBLE] * bool(added))


def flexible(cohort: Cohort, terms: Terms, score: Score, spec: Spec) -> Design:
    base, regions = supported(cohort, cohort.sampling, ESTIMANDS[spec.estimand], None, [])
    found, weight = crossed(cohort, terms, base, flexible=True), np.zeros(len(cohort))
    own = precisions(cohort, terms, base, slice(None))[found.of_covariates]
    penalty = np.where(found.of_dose > 1, CURVES, own) * _STIFFER / effective_size(base)
    units, matrix = np.flatnonzero(base), found.expanded.matrix
    share, added = shares(matrix.rows(units), base[units], np.eye(1, matrix.width)[0], penalty)
    weight[units] = share * base.sum()
    fit = Independent([np.r_[0, penalty[1:] + added]], flexible=True)
    design = weighted_design(cohort, cohort.sampling, weight, fit, spec)
    return replace(
        without(design, cohort.sampling, base, regions), notes=[INFEASIBLE] * bool(added)
    )
