"""Units that lack the outcome stay in the target: in each arm, those observed stand for them."""

from dataclasses import replace

import numpy as np

from equipoise.core import Outcome, Sample
from equipoise.encode.features import TERM, features
from equipoise.errors import DesignError, listing, quoted
from equipoise.inference.support import unobserved
from equipoise.learners.tilting import tilted
from equipoise.numerics.arrays import Floats, effective_size
from equipoise.spec.model import Balance

_TERMS, _OTHERS = 1.0, 60.0  # ridges, each over the effective sample size
_MOST_EXTRAPOLATED = 0.05  # of an arm's weight


def response_weights(sample: Sample, outcome: Outcome, rules: Balance) -> Floats:
    """Tilted so that each arm's observed units have the distribution of the whole weighted arm."""
    cohort, design = sample.cohort, sample.design.weight
    expanded, weight = features(cohort, sample.terms), design * outcome.observed
    doses = [(dose - dose.mean()) / dose.std() for dose in cohort.treatment.within_groups.values()]
    matrix = expanded.matrix.beside(*doses)
    exact = np.r_[expanded.family <= TERM, [True] * len(doses)]
    for arm, name in zip(cohort.groups, cohort.treatment.plurals, strict=True):
        units, size = arm.start + np.flatnonzero(weight[arm]), 0.0
        if len(units) and len(units) < np.count_nonzero(design[arm]):
            if not rules.override:
                _require_support(sample, outcome, arm, name)
            goal = matrix.rows(arm).cross(design[arm]) / design[arm].sum()
            ridge = np.where(exact, _TERMS, _OTHERS) / effective_size(weight[units])
            share = tilted(matrix.rows(units), weight[units], goal, ridge)[0]
            weight[units], size = share * design[arm].sum(), effective_size(share)
        elif len(units):
            continue
        if size < (2 if rules.override else max(rules.min_ess, 2)):
            raise DesignError(
                f"{quoted(outcome.name)} is known for too few of the {name} to stand for the rest: "
                f"their effective sample is {size:.1f}, under balance.min_ess ({rules.min_ess:g})."
            )
    return weight


def _require_support(sample: Sample, outcome: Outcome, arm: slice, name: str) -> None:
    weight, cohort = sample.design.weight, sample.cohort
    doses = cohort.treatment.within_groups
    cohort = replace(
        cohort, columns=cohort.columns | doses, covariates=[*cohort.covariates, *doses]
    )
    regions = unobserved(cohort, arm.start + np.flatnonzero(weight[arm]), outcome.observed)
    most = _MOST_EXTRAPOLATED * weight[arm].sum()
    if lone := [at.description for at in regions if weight @ at.inside > most]:
        raise DesignError(
            f"{quoted(outcome.name)} is missing for all the {name} with {listing(lone, 3)}, so "
            "nobody can stand for them. Leave such rows out of the table, in every arm."
        )
