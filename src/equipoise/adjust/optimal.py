"""Optimal pair matching: the most pairs, and among those the least total distance."""

import heapq

import numpy as np

from equipoise.adjust.line import Line, Pairs, concatenate_pairs, lay_out, match_in_rounds
from equipoise.adjust.matched import matched_design
from equipoise.adjust.nearest import nearest
from equipoise.core import Cohort, Design, Score, Terms
from equipoise.numerics.arrays import Floats, Ints, Mask
from equipoise.numerics.kernel import kernel
from equipoise.spec.model import Spec


def optimal(cohort: Cohort, terms: Terms, score: Score, spec: Spec) -> Design:
    if spec.match.replace:  # Nobody competes for a partner, so the nearest one is optimal.
        return nearest(cohort, terms, score, spec)
    line = lay_out(cohort, terms, score, spec)
    return matched_design(cohort, line, optimal_pairs(line, spec.match.ratio), spec)


def optimal_pairs(line: Line, ratio: int) -> Pairs:
    """Match k:1, as one optimum in strata where all can have k partners and elsewhere in rounds."""
    if ratio == 1:
        return _one_to_one(line)
    n_strata = line.stratum.max() + 1
    n_focal = np.bincount(line.stratum[line.focal], minlength=n_strata)
    n_partners = np.bincount(line.stratum[~line.focal], minlength=n_strata)
    has_enough = np.isinf(line.caliper) & (n_partners >= ratio * n_focal)[line.stratum]
    pairs = match_in_rounds(line, np.flatnonzero(~has_enough), ratio, _one_to_one)
    if not has_enough.any():
        return pairs
    # Each of a focal point's k copies takes one partner.
    copies = np.repeat(np.arange(len(line)), has_enough * np.where(line.focal, ratio, 1))
    focal, partner = _one_to_one(line.take(copies))
    return concatenate_pairs([(copies[focal], copies[partner]), pairs])


def _one_to_one(line: Line) -> Pairs:
    if line.is_one_dimensional:
        window_start, window_stop = line.windows()
        return _optimal_on_line(line.logit, line.focal, window_start, window_stop)
    from equipoise.adjust.assignment import optimal_assignment

    return optimal_assignment(line)


@kernel(steps=30)
def _optimal_on_line(logit: Floats, focal: Mask, window_start: Ints, window_stop: Ints) -> Pairs:
    """Find the optimal 1:1 matching in O(n log n), with each partner inside its point's window.

    Uncrossing two pairs never lengthens them, so it is enough to choose which points are matched:
    they then pair off in sorted order. The method is successive shortest paths. Each step adds the
    cheapest pair of adjacent unmatched points of opposite arms, and re-pairs the run between them.

    Call the number of focal points minus partners before a position its level. A run that starts
    at level L ends there too, and pairs the i-th focal point with the (i - L)-th partner. So its
    cost is a difference of running totals kept for each level, and the windows allow it only an
    interval of levels. Both take constant time to look up.
    """
    size = len(logit)
    # Sums of integers are exact. A tick is under 1e-10 of the range, even at 50 million points.
    span = max(logit.max() - logit.min(), 1e-200)
    ticks = ((logit - logit.min()) / span * (2.0**61 / size)).astype(np.int64)
    # Entry k of these four arrays covers the points before point k.
    level, n_partners = np.zeros(size + 1, dtype=np.int64), np.zeros(size + 1, dtype=np.int64)
    signed_sum, cost = np.zeros(size + 1, dtype=np.int64), np.zeros(size + 1, dtype=np.int64)
    last_visit = np.full(2 * size + 1, -1, dtype=np.int32)  # to each level, offset by `size`
    last_visit[size] = 0
    for point in range(size):
        sign, end = (1 if focal[point] else -1), point + 1
        level[end] = level[point] + sign
        n_partners[end] = n_partners[point] + (sign < 0)
        signed_sum[end] = signed_sum[point] + sign * ticks[point]
        # Between two visits to a level, the same arm is on the left in every pair, so the
        # distances add up to the signed sum.
        start = last_visit[size + level[end]]
        if start >= 0:
            cost[end] = cost[start] + abs(signed_sum[end] - signed_sum[start])
        last_visit[size + level[end]] = end

    # These are the levels allowed by each point's window, and by the matched run that follows it.
    min_level, max_level = np.full(size, -size), np.full(size, size)
    run_min, run_max = min_level.copy(), max_level.copy()
    for point in range(size):
        if focal[point]:
            rank = point - n_partners[point]
            min_level[point] = rank - n_partners[window_stop[point]] + 1
            max_level[point] = rank - n_partners[window_start[point]]
    previous, following = np.arange(-1, size - 1), np.arange(1, size + 1)  # unmatched neighbours
    matched = np.zeros(size, dtype=np.bool_)
    heap = [(0, 0, 0) for _ in range(0)]  # This tells numba the type of the empty list.

    def push_if_allowed(low: int, high: int) -> None:
        if low >= 0 and high < size and focal[low] != focal[high]:
            lowest = max(min_level[low], run_min[low], min_level[high])
            highest = min(max_level[low], run_max[low], max_level[high])
            if lowest <= level[low] <= highest:
                added_cost = (cost[high + 1] - cost[low]) - (cost[high] - cost[low + 1])
                heapq.heappush(heap, (added_cost, low, high))

    for point in range(size - 1):
        push_if_allowed(point, point + 1)
    while heap:
        _, low, high = heapq.heappop(heap)
        if matched[low] or matched[high]:
            continue
        matched[low] = matched[high] = True
        left, right = previous[low], following[high]
        if right < size:
            previous[right] = left
        if left >= 0:
            following[left] = right
            for point in (low, high):
                run_min[left] = max(run_min[left], min_level[point], run_min[point])
                run_max[left] = min(run_max[left], max_level[point], run_max[point])
        push_if_allowed(left, right)
    return np.flatnonzero(matched & focal), np.flatnonzero(matched & ~focal)
