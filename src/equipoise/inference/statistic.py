"""A statistic with its first-order dependence on each unit, from which every SE follows."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from equipoise.numerics.arrays import Floats, effective_size

FEW_EVENTS = 10


@dataclass(frozen=True)
class Statistic:
    value: float
    influence: Floats  # each unit's part of the error, with the weights held fixed
    gradient: Floats  # the derivative by the logarithm of each unit's weight
    parameters: int = 1  # how many were fitted, for the small-sample factor
    extra_variance: float = 0.0  # what a sample with few events cannot show
    bias_allowance: float = 0.0  # the square of the bias that an outcome model may have left

    def __sub__(self, other: "Statistic") -> "Statistic":
        return Statistic(
            self.value - other.value,
            self.influence - other.influence,
            self.gradient - other.gradient,
            self.parameters + other.parameters,
            self.extra_variance + other.extra_variance,
            self.bias_allowance + other.bias_allowance,
        )

    def mapped(self, value: float, slope: float) -> "Statistic":
        """The delta method. On a logarithm, few events widen the interval by themselves."""
        parts = self.influence * slope, self.gradient * slope
        return Statistic(
            value, *parts, self.parameters, bias_allowance=self.bias_allowance * slope**2
        )


def unseen_variance(events: ArrayLike, units: ArrayLike, effective: ArrayLike) -> Floats:
    """A group with no events shows no variance, which would make any difference significant.

    Under ten events or non-events, the variance of three more is added.
    """
    few = np.minimum(events, np.subtract(units, events)) < FEW_EVENTS
    return few * 3 / np.square(effective)


def allow_for_few_events(
    means: list[Statistic], events: np.ndarray, weight: Floats, arms: list[slice], size: float = 1.0
) -> list[Statistic]:
    """`size` is how much one event adds to a unit's outcome."""

    def allowed(mean: Statistic, arm: slice) -> Statistic:
        kept = weight[arm] > 0
        counts = np.count_nonzero(events[arm][kept]), np.count_nonzero(kept)
        added = size**2 * unseen_variance(*counts, effective_size(weight[arm]))
        return replace(mean, extra_variance=float(added))

    return list(map(allowed, means, arms))
