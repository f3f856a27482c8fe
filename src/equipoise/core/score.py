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

    linear: ClassVar[bool] = False  # Whether the logit is a linear combination of the terms.
    known: ClassVar[bool] = True  # Whether standard errors ignore that it was fitted.
    # A row for each group but the last, with its log odds against the last. Between two arms they
    # are infinite for a unit whose covariates occur in one arm only.
    logits: Floats

    @property
    def logit(self) -> Floats:
        """The log odds of being treated, where there are two arms."""
        [only] = self.logits
        return only

    def between(self, group: int, reference: int) -> Floats:
        """Return the log odds of one treatment group against another."""
        last = len(self.logits)
        if reference == last:
            return self.logits[group]
        if group == last:
            return -self.logits[reference]
        return self.logits[group] - self.logits[reference]

    @property
    def probabilities(self) -> Floats:
        """Each unit's probability of each treatment group, with a row for each group."""
        return softmax(self.logits)

    def influence(self, gradient: Floats, cohort: Cohort, terms: Terms) -> Floats:
        """Turn a statistic's derivative by `logits` into each unit's influence through the fit."""
        return np.zeros(len(cohort))

    def codes(self) -> Ints:
        """List the codes that predict the treatment in this model, the strongest first."""
        return np.empty(0, dtype=np.int64)

    def metrics(self) -> dict[str, float]:
        return {}
