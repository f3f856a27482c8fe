"""Sampling weights after matching.

A matched control was drawn from the sample, not from the population, so it must keep its own
sampling weight. But the controls must also stand for their treated units' weights. Inside one pair
the two conflict; over a band of neighbouring sets both hold.
"""

import numpy as np

from equipoise.core import Cohort, Estimand
from equipoise.numerics.arrays import Floats, Ints, stable_order, sum_by

_FEWEST = 50  # of the target's units in a band
_MOST_BANDS = 20


def in_population(
    cohort: Cohort, matched: Floats, sets: Ints, logit: Floats, estimand: Estimand
) -> Floats:
    """From `matched`, the weights that the sets give without sampling weights."""
    weight, slot = matched * cohort.sampling, sets + 1
    if not np.ptp(cohort.sampling):
        return weight
    target = estimand.target(cohort, weight)
    counts = np.bincount(slot, target > 0)
    order = stable_order(sum_by(slot, logit.clip(-30, 30)) / np.bincount(slot).clip(1))
    bands = int(np.clip(counts.sum() // _FEWEST, 1, _MOST_BANDS))
    band = np.empty(len(counts), dtype=np.int64)
    band[order] = ((np.cumsum(counts[order]) - counts[order] / 2) * bands // counts.sum()).clip(
        0, bands - 1
    )
    wanted = sum_by(band[slot], target, bands)
    for arm in cohort.arms:
        own = band[slot[arm]]
        held = sum_by(own, weight[arm], bands)
        # A reused partner sits in one of its sets' bands, which may leave another band without any.
        weight[arm] *= np.divide(wanted, held, out=np.ones(bands), where=wanted * held > 0)[own]
    return weight
