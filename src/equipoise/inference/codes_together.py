"""What follows from the tests of the codes taken together. A study without codes has one too."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from equipoise.inference.statistic import Statistic
from equipoise.numerics.arrays import Floats


@dataclass(frozen=True)
class WeakCodes:
    """The adjustment for the codes taken together. Each array has a value for every unit."""

    predicted: Floats  # The codes' part of the outcome.
    residual: Floats  # What the codes and the covariates leave of it.
    shares: Floats  # For each arm, the design's weights, which sum to 1.
    added: Floats  # For each arm, what the regression adds to those weights, in both arms.
    inflation: float  # The errors' scale over the residuals', which the fit has shrunk.

    @property
    def error_inflation(self) -> float:
        """The contrast's standard error, over the one that takes `predicted` as known."""
        design, adjusted = np.subtract(*self.shares), np.subtract(*(self.shares + self.added))
        return max(1.0, self.inflation * float(np.linalg.norm(adjusted) / np.linalg.norm(design)))

    @cached_property
    def residual_factors(self) -> Floats:
        """Factors for the weights, under which a contrast of any residuals has the adjustment."""
        shares, added = np.subtract(*self.shares), np.subtract(*self.added)
        return 1 + np.divide(added, shares, out=np.zeros(len(shares)), where=shares != 0)

    def with_influence(self, mean: Statistic, arm: int) -> Statistic:
        """Complete the influence of an arm's mean, which took `predicted` as known."""
        weights = self.inflation * (self.shares[arm] + self.added[arm])
        through_fit = (weights - self.shares[arm]) * self.residual
        return replace(mean, influence=mean.influence + through_fit)


@dataclass(frozen=True)
class CodesTogether:
    adjustment: WeakCodes | None = None
    failure: str | None = None  # A check that has failed, and that only the outcome shows.
    bias_allowance: float = 1.0  # The standard error's factor, for codes that stay unadjusted.

    @property
    def error_inflation(self) -> float:
        return self.adjustment.error_inflation if self.adjustment else self.bias_allowance

    def with_allowance(self, mean: Statistic) -> Statistic:
        if self.bias_allowance == 1:
            return mean
        factor = self.bias_allowance
        return replace(mean, influence=factor * mean.influence, gradient=factor * mean.gradient)

    def variance_additions(self) -> Iterator[str]:
        if self.bias_allowance > 1:
            yield (
                "the expected square of the bias from the codes taken together, which the tests "
                "neither found nor ruled out (this multiplies the standard error by "
                f"{self.bias_allowance:.2f})"
            )
