"""What a score model hands on."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from equipoise.core.cohort import Cohort
from equipoise.core.terms import Terms
from equipoise.numerics.arrays import Floats, Ints, softmax


@dataclass(frozen=True)
class Score:
    """A score that counts as known. A model with estimating equations extends it."""

    linear: ClassVar[bool] = False  # whether the logit is a combination of the terms
    known: ClassVar[bool] = True
    # The log odds of each arm but the last against the last. Of two arms, it is infinite for a unit
    # whose covariates occur in one only.
    logits: Floats

    @property
    def logit(self) -> Floats:
        """Of the treated, where there are two arms."""
        [only] = self.logits
        return only

    def between(self, one: int, other: int) -> Floats:
        """The log odds of one arm against another."""
        if other == len(self.logits):
            return self.logits[one]
        return (
            -self.logits[other]
            if one == len(self.logits)
            else self.logits[one] - self.logits[other]
        )

    @property
    def probabilities(self) -> Floats:
        """A row for each arm."""
        return softmax(self.logits)

    def influence(self, gradient: Floats, cohort: Cohort, terms: Terms) -> Floats:
        """From a statistic's derivative by `logits`, each unit's influence through the fit."""
        return np.zeros(len(cohort))

    def codes(self) -> Ints:
        """Those that it found to predict the treatment, the strongest first."""
        return np.empty(0, dtype=np.int64)

    def metrics(self) -> dict[str, float]:
        return {}
