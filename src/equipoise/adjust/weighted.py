"""What the weighting methods share: who is eligible, and the Design that weights make."""

from equipoise.core import ESTIMANDS, Attrition, Cohort, Design, Fit, Score
from equipoise.errors import DesignError
from equipoise.numerics.arrays import Floats, expit
from equipoise.spec.model import Spec


def base_weights(cohort: Cohort, score: Score, spec: Spec) -> Floats:
    """The sampling weights, with 0 for the units that trimming drops."""
    trim = spec.weight.trim
    if not trim:
        return cohort.sampling
    probability = expit(score.logit)
    base = cohort.sampling * ((probability >= trim) & (probability <= 1 - trim))
    if not all(base[arm].any() for arm in cohort.arms):
        raise DesignError(f"weight.trim ({trim:g}) leaves an arm empty. Lower it.")
    return base


def weighted_design(cohort: Cohort, base: Floats, weight: Floats, fit: Fit, spec: Spec) -> Design:
    if not (weight < 1e150).all() or not all(weight[arm].max() > 1e-150 for arm in cohort.arms):
        raise DesignError(
            "The arms do not overlap: the weights are infinite, or zero in a whole arm."
        )
    steps = {"no overlap": (weight == 0) & (base > 0), "trimmed": base == 0}
    return Design(ESTIMANDS[spec.estimand], weight, Attrition.of(len(cohort), steps), fit)
