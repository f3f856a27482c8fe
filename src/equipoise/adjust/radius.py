"""Radius matching: each unit is compared with the mean of the other arm inside its caliper.

The pairs can number n², so none is listed. Every weight is a sum over a window of the line.
"""

import numpy as np

from equipoise.adjust.line import Line, lay_out
from equipoise.adjust.matched import as_matching, exclusions, require_pairs
from equipoise.core import ESTIMANDS, Cohort, Design, Fit, Score, Terms
from equipoise.numerics.arrays import Floats, Ints, Mask
from equipoise.numerics.kernel import kernel
from equipoise.spec.model import Spec


def radius(cohort: Cohort, terms: Terms, score: Score, spec: Spec) -> Design:
    """Share each target unit's weight among its neighbours, in proportion to sampling weight."""
    line = lay_out(cohort, terms, score, spec)
    neighbours, sampling = _Neighbours(line), cohort.sampling_weight[line.unit]
    in_target, is_partner = line.focal, ~line.focal
    if spec.estimand == "ATE":
        in_target = is_partner = np.ones(len(line), dtype=bool)
    neighbour_weight = neighbours.sums(sampling * is_partner, in_target)
    matched = neighbour_weight > 0
    require_pairs(int(matched.sum()), spec)
    share = np.divide(sampling, neighbour_weight, out=np.zeros(len(line)), where=matched)
    weight = np.zeros(len(cohort))
    weight[line.unit] = sampling * (matched + neighbours.sums(share, ~line.focal | matched))
    excluded = exclusions(line, weight, both_arms=spec.estimand == "ATE")
    no_points = np.empty(0, dtype=np.int64)
    matching = as_matching(line, no_points, no_points, np.full(len(cohort), -1))
    return Design(ESTIMANDS[spec.estimand], weight, excluded, Fit(), matching)


class _Neighbours:
    """Each point's neighbours: the other arm, inside its stratum, caliper and match.within."""

    def __init__(self, line: Line) -> None:
        self._line, self._windows = line, line.windows()
        if line.within is not None:
            [column], [tolerance] = line.within.T, line.tolerance
            distinct, rank = np.unique(column, return_inverse=True)
            rank_start = np.searchsorted(distinct, distinct - tolerance)
            rank_stop = np.searchsorted(distinct, distinct + tolerance, "right")
            self._ranks = rank, rank_start[rank], rank_stop[rank]

    def sums(self, values: Floats, wanted: Mask) -> Floats:
        """Sum non-negative values over each wanted point's neighbours. Other points get 0."""
        focal, (start, stop) = self._line.focal, self._windows
        if self._line.within is None:
            focal_total = np.r_[0, np.cumsum(values * focal)]
            other_total = np.r_[0, np.cumsum(values * ~focal)]
            other_sums = other_total[stop] - other_total[start]
            sums = np.where(focal, other_sums, focal_total[stop] - focal_total[start])
        else:
            sums = _sums_within(values, wanted, focal.astype(np.int64), self._windows, self._ranks)
        # A sum that is less than half of the smallest value is an empty one, with rounding error.
        return sums * (wanted & (sums > values[values > 0].min(initial=np.inf) / 2))


@kernel(steps=30)
def _sums_within(
    values: Floats, wanted: Mask, arm: Ints, windows: tuple[Ints, Ints], ranks: tuple[Ints, ...]
) -> Floats:
    """Sum over the other arm's points in both a window of the line and a range of ranks.

    As the window slides, a Fenwick tree for each arm holds the values inside it by their rank in
    the column of match.within. Adding a value or summing a range of ranks then takes O(log n).
    """
    (window_start, window_stop), (rank, rank_start, rank_stop) = windows, ranks
    size = rank.max() + 2
    trees, sums = np.zeros((2, size)), np.zeros(len(values))

    def add(point: int, sign: float) -> None:
        node = rank[point] + 1
        while node < size and values[point]:
            trees[arm[point], node] += sign * values[point]
            node += node & -node

    def sum_below(tree: int, node: int) -> float:
        total = 0.0
        while node:
            total += trees[tree, node]
            node -= node & -node
        return total

    start = stop = 0
    for point in range(len(values)):
        for entering in range(stop, window_stop[point]):
            add(entering, 1.0)
        for leaving in range(start, window_start[point]):
            add(leaving, -1.0)
        start, stop = window_start[point], window_stop[point]
        if wanted[point]:
            tree = 1 - arm[point]
            sums[point] = sum_below(tree, rank_stop[point]) - sum_below(tree, rank_start[point])
    return sums
