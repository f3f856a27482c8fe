"""What the weighting methods share: who is eligible, and the Design that weights make."""

import numpy as np

from equipoise.core import Attrition, Cause, Cohort, Design, Estimand, Fit, Score
from equipoise.errors import DesignError
from equipoise.numerics.arrays import Floats
from equipoise.spec.model import Spec


def base_weights(cohort: Cohort, score: Score, spec: Spec) -> Floats:
    """The sampling weights, with 0 for the units that trimming drops."""
    trim = spec.weight.trim
    if not trim:
        return cohort.sampling
    base = cohort.sampling * (score.probabilities.min(axis=0) >= trim)
    if not all(base[arm].any() for arm in cohort.groups):
        raise DesignError(f"weight.trim ({trim:g}) leaves an arm empty. Lower it.")
    return base


def weighted_design(cohort: Cohort, base: Floats, weight: Floats, fit: Fit, spec: Spec) -> Design:
    if not (weight < 1e150).all() or not all(weight[arm].max() > 1e-150 for arm in cohort.groups):
        raise DesignError(
            "The arms do not overlap: the weights are infinite, or zero in a whole arm."
        )
    if spec.weight.cap:
        # The capped weights no longer solve the equations of their fit.
        weight, fit = _capped(cohort, weight, spec.weight.cap), Fit()
    steps = {Cause.NO_OVERLAP: (weight == 0) & (base > 0), Cause.TRIMMED: base == 0}
    return Design(Estimand.of(spec.estimand, cohort), weight, Attrition.of(len(cohort), steps), fit)


def _capped(cohort: Cohort, weight: Floats, quantile: float) -> Floats:
    """Sampling weights are not the design's to change, so the cap is on its own factor."""
    factor = weight / cohort.sampling
    for arm in cohort.treatment.samples.values():
        factor[arm] = factor[arm].clip(max=np.quantile(factor[arm][factor[arm] > 0], quantile))
    return factor * cohort.sampling
