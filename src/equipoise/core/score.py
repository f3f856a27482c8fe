"""What a score model hands on."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from equipoise.core.cohort import Cohort
from equipoise.core.terms import Terms
from equipoise.numerics.arrays import Floats


@dataclass(frozen=True)
class Score:
    """A score that counts as known. A model with estimating equations extends it."""

    linear: ClassVar[bool] = False  # whether the logit is a combination of the terms
    known: ClassVar[bool] = True
    logit: Floats  # infinite for a unit whose covariates occur in one arm only

    def influence(self, gradient: Floats, cohort: Cohort, terms: Terms) -> Floats:
        """From a statistic's derivative by each logit, each unit's influence through the fit."""
        return np.zeros(len(cohort))

    def metrics(self) -> dict[str, float]:
        return {}
