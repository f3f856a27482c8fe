"""Imbalance that one extreme value hides, such as 9999 for an unknown age.

It can supply an arm's whole mean, or so inflate the SD that any difference looks small.
"""

import numpy as np

from equipoise.core import Cohort, Terms
from equipoise.numerics.arrays import Floats


def hidden_by_extremes(cohort: Cohort, terms: Terms, weight: Floats) -> dict[str, float]:
    """The SMD of the other rows, wherever one value holds most of a covariate's variance."""
    found = {}
    for term in terms.terms:
        values = terms.matrix.column(term.column)
        if term.binary or term.extra or not term.sd:
            continue
        extreme = max(values.min(), values.max(), key=abs)
        if abs(extreme) < 3 or np.count_nonzero(values == extreme) * extreme**2 < len(values) / 2:
            continue
        rest = values != extreme
        if all((weight[arm] @ rest[arm]) > 0 for arm in cohort.arms):
            treated, control = (
                np.average(values[arm], weights=weight[arm] * rest[arm]) for arm in cohort.arms
            )
            found[term.name] = float((treated - control) / values[rest].std())
    return found
