"""A propensity score that was fitted elsewhere, and comes in the column data.score."""

import numpy as np

from equipoise.core import Cohort, Score, Terms
from equipoise.spec.model import Spec


def from_column(cohort: Cohort, terms: Terms, spec: Spec) -> Score:
    assert cohort.score is not None
    with np.errstate(divide="ignore"):
        return Score((np.log(cohort.score) - np.log1p(-cohort.score))[None])
