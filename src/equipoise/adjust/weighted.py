"""What the weighting methods share: trimming, capping, and the Design that weights make."""

import numpy as np

from equipoise.core import Attrition, Cause, Cohort, Design, Estimand, Fit, Score
from equipoise.errors import DesignError
from equipoise.numerics.arrays import Floats, Ints
from equipoise.spec.model import Spec


def base_weights(cohort: Cohort, score: Score, spec: Spec) -> Floats:
    """Return the sampling weights, with 0 for the units that `weight.trim` leaves out."""
    trim = spec.weight.trim
    if not trim:
        return cohort.sampling_weight
    # A score on a bound stays, although 1 - 0.9 rounds to less than 0.1.
    base = cohort.sampling_weight * (score.probabilities.min(axis=0) >= trim * (1 - 1e-12))
    if not all(base[group].any() for group in cohort.groups):
        raise DesignError(f"weight.trim ({trim:g}) leaves an arm empty. Lower it.")
    return base


def weighted_design(cohort: Cohort, base: Floats, weight: Floats, fit: Fit, spec: Spec) -> Design:
    """Check the weights, apply `weight.cap`, and record why any unit has no weight."""
    is_finite = (weight < 1e150).all()
    if not (is_finite and all(weight[group].max() > 1e-150 for group in cohort.groups)):
        raise DesignError(
            "The arms do not overlap: the weights are infinite, or zero in a whole arm."
        )
    if spec.weight.cap:
        # The capped weights no longer solve the equations of their fit.
        weight, fit = _capped(cohort, weight, spec.weight.cap), Fit()
    causes = {Cause.NO_OVERLAP: (weight == 0) & (base > 0), Cause.TRIMMED: base == 0}
    excluded = Attrition.of(len(cohort), causes)
    return Design(Estimand.of(spec.estimand, cohort), weight, excluded, fit)


def reweighted_arms(cohort: Cohort, estimand: Estimand) -> list[slice]:
    """List the arms but the one, if any, that is itself the target."""
    return [arm for position, arm in enumerate(cohort.arms) if position != estimand.arm]


def units_with_weight(weight: Floats, arm: slice) -> slice | Ints:
    """Select the arm's units that have weight: by a slice if all do, which copies nothing."""
    return arm if weight[arm].all() else arm.start + np.flatnonzero(weight[arm])


def _capped(cohort: Cohort, weight: Floats, quantile: float) -> Floats:
    """Winsorise the design's factor of each weight. The sampling weights stay as they are."""
    factor = weight / cohort.sampling_weight
    for arm in cohort.treatment.samples.values():
        factor[arm] = factor[arm].clip(max=np.quantile(factor[arm][factor[arm] > 0], quantile))
    return factor * cohort.sampling_weight
