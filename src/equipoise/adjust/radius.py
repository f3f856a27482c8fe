"""Radius matching: each unit against the mean of all the other arm's inside its caliper.

The pairs can number n², so none is listed. Every weight is a sum over a window of the line.
"""

import numpy as np

from equipoise.adjust.line import Line, lay_out, windows
from equipoise.adjust.matched import exclusions, matching, require_pairs
from equipoise.core import ESTIMANDS, Cohort, Design, Fit, Score, Terms
from equipoise.numerics.arrays import Floats, Ints, Mask
from equipoise.numerics.kernel import kernel
from equipoise.spec.model import Spec


def radius(cohort: Cohort, terms: Terms, score: Score, spec: Spec) -> Design:
    line = lay_out(cohort, terms, score, spec)
    near, sampling = _Windows(line), cohort.sampling[line.unit]
    seekers = line.focal | (spec.estimand == "ATE")
    around = near.sums(sampling * (~line.focal | (spec.estimand == "ATE")), seekers)
    seeking = around > 0
    require_pairs((np.flatnonzero(seeking),) * 2, spec)
    owed = np.divide(sampling, around, out=np.zeros(len(sampling)), where=seeking)
    weight = np.zeros(len(cohort))
    weight[line.unit] = sampling * (seeking + near.sums(owed, ~line.focal | seeking))
    excluded = exclusions(line, weight, "no match" if spec.estimand == "ATE" else "not needed")
    unlisted = matching(line, (line.unit[:0],) * 2, np.full(len(cohort), -1))
    return Design(ESTIMANDS[spec.estimand], weight, excluded, Fit(), unlisted)


class _Windows:
    def __init__(self, line: Line) -> None:
        self._line, self._ends = line, windows(line.value, line.stratum, line.width)
        if line.box is not None:
            [values], [reach] = line.box.T, line.reach
            held, rank = np.unique(values, return_inverse=True)
            below = np.searchsorted(held, held - reach)
            above = np.searchsorted(held, held + reach, "right")
            self._ranks = rank, below[rank], above[rank]

    def sums(self, values: Floats, asked: Mask) -> Floats:
        """For each point `asked`, over the points of the other arm that it may be compared with."""
        focal, (first, last) = self._line.focal, self._ends
        if self._line.box is None:
            own, rest = (np.r_[0, np.cumsum(values * side)] for side in (focal, ~focal))
            sums = np.where(focal, rest[last] - rest[first], own[last] - own[first])
        else:
            sums = _boxed_sums(values, asked, focal.astype(np.int64), self._ends, self._ranks)
        # A sum that has lost its last member is 0 only nearly.
        return sums * (asked & (sums > values[values > 0].min(initial=np.inf) / 2))


@kernel(steps=30)
def _boxed_sums(
    values: Floats, asked: Mask, side: Ints, ends: tuple[Ints, Ints], ranks: tuple[Ints, Ints, Ints]
) -> Floats:
    """As the window slides, a Fenwick tree for each arm holds its values by rank in the box."""
    (first, last), (rank, below, above) = ends, ranks
    size = rank.max() + 2
    trees, sums = np.zeros((2, size)), np.zeros(len(values))

    def add(point: int, sign: float) -> None:
        at = rank[point] + 1
        while at < size and values[point]:
            trees[side[point], at] += sign * values[point]
            at += at & -at

    def under(arm: int, at: int) -> float:
        total = 0.0
        while at:
            total += trees[arm, at]
            at -= at & -at
        return total

    left = entered = 0
    for point in range(len(values)):
        for other in range(entered, last[point]):
            add(other, 1.0)
        for other in range(left, first[point]):
            add(other, -1.0)
        left, entered = first[point], last[point]
        if asked[point]:
            sums[point] = under(1 - side[point], above[point]) - under(
                1 - side[point], below[point]
            )
    return sums
