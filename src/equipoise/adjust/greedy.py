"""Kernels for greedy nearest-neighbour matching on a sorted logit. None lists all distances."""

import heapq

import numpy as np

from equipoise.adjust.line import Pairs
from equipoise.numerics.arrays import Floats, Ints, Mask
from equipoise.numerics.kernel import kernel


@kernel(steps=20)
def match_in_order(
    logit: Floats, stratum: Ints, focal: Mask, unit: Ints, queue: Ints, ratio: int, caliper: float
) -> Pairs:
    """In each of `ratio` rounds, let each point of the queue take its nearest free partner.

    Partners with the same logit form a group, which hands them out in order. The nearest free
    partner is in the first group to the left or to the right that has any left, and a union-find
    forest for each direction skips the spent groups. A tie goes to the lower `unit`.
    """
    partners = np.flatnonzero(~focal)
    # The first and last groups are sentinels. They are in no stratum, so they are never spent.
    group_logit = np.zeros(len(partners) + 2)
    group_stratum = np.full(len(partners) + 2, -1, dtype=np.int32)
    group_start = np.zeros(len(partners) + 2, dtype=np.int32)  # a position in `partners`
    group_on_left = np.empty(len(logit), dtype=np.int32)
    n_groups = n_partners = 0
    for point in range(len(logit)):
        if not focal[point]:
            if logit[point] != group_logit[n_groups] or stratum[point] != group_stratum[n_groups]:
                n_groups += 1
                group_logit[n_groups], group_stratum[n_groups] = logit[point], stratum[point]
                group_start[n_groups] = n_partners
            n_partners += 1
        group_on_left[point] = n_groups
    group_start[n_groups + 1] = n_partners
    next_free = group_start.copy()
    skip_left = np.arange(n_groups + 2).astype(np.int32)
    skip_right = skip_left.copy()

    def first_unspent(skip: np.ndarray, group: int) -> int:
        while skip[group] != group:
            skip[group] = skip[skip[group]]
            group = skip[group]
        return group

    link_focal = np.empty(min(len(queue) * ratio, n_partners), dtype=np.int64)
    link_partner = np.empty_like(link_focal)
    n_links = 0
    for _ in range(ratio):
        round_start = n_links
        # Gathered in one go, these reads overlap instead of each waiting for memory.
        logits, strata, groups = logit[queue], stratum[queue], group_on_left[queue]
        for turn in range(len(queue)):
            left = first_unspent(skip_left, groups[turn])
            right = first_unspent(skip_right, groups[turn] + 1)
            left_gap = right_gap = np.inf
            if group_stratum[left] == strata[turn]:
                left_gap = logits[turn] - group_logit[left]
            if group_stratum[right] == strata[turn]:
                right_gap = group_logit[right] - logits[turn]
            distance = min(left_gap, right_gap)
            if distance > caliper or distance == np.inf:
                continue
            goes_left = left_gap < right_gap
            if left_gap == right_gap:
                goes_left = unit[partners[next_free[left]]] < unit[partners[next_free[right]]]
            group = left if goes_left else right
            link_focal[n_links], link_partner[n_links] = queue[turn], next_free[group]
            n_links += 1
            next_free[group] += 1
            if next_free[group] == group_start[group + 1]:
                skip_left[group], skip_right[group] = group - 1, group + 1
        queue = link_focal[round_start:n_links]
    return link_focal[:n_links], partners[link_partner[:n_links]]


@kernel(steps=10)
def match_with_replacement(
    logit: Floats, stratum: Ints, focal: Mask, unit: Ints, ratio: int, caliper: float
) -> Pairs:
    """Give each focal point its `ratio` nearest partners, as positions among the partners."""
    partners = np.flatnonzero(~focal)
    link_focal = np.empty(focal.sum() * ratio, dtype=np.int64)
    link_partner = np.empty_like(link_focal)
    n_links = partners_passed = 0

    def gap(point: int, index: int) -> float:
        if index < 0 or index >= len(partners) or stratum[partners[index]] != stratum[point]:
            return np.inf
        return abs(logit[partners[index]] - logit[point])

    for point in range(len(logit)):
        if not focal[point]:
            partners_passed += 1
            continue
        left, right = partners_passed - 1, partners_passed
        for _ in range(ratio):
            left_gap, right_gap = gap(point, left), gap(point, right)
            distance = min(left_gap, right_gap)
            if distance > caliper or distance == np.inf:
                break
            # The units are in a seeded random order, so their parity favours neither side of a tie.
            if left_gap < right_gap or (left_gap == right_gap and unit[point] % 2 == 0):
                link_partner[n_links] = left
                left -= 1
            else:
                link_partner[n_links] = right
                right += 1
            link_focal[n_links] = point
            n_links += 1
    return link_focal[:n_links], link_partner[:n_links]


@kernel(steps=20)
def match_closest_first(logit: Floats, stratum: Ints, focal: Mask, caliper: float) -> Pairs:
    """Repeatedly match the closest pair that remains.

    That pair is adjacent among the unmatched points, since a point between them would be closer to
    one of them. So a heap holds the adjacent pairs, and a linked list the unmatched points.
    """
    size = len(logit)
    previous, following = np.arange(-1, size - 1), np.arange(1, size + 1)
    matched = np.zeros(size, dtype=np.bool_)
    heap = [(0.0, 0, 0) for _ in range(0)]  # This tells numba the type of the empty list.

    def push_if_allowed(low: int, high: int) -> None:
        if low >= 0 and high < size and focal[low] != focal[high] and stratum[low] == stratum[high]:
            distance = logit[high] - logit[low]
            if distance <= caliper:
                heapq.heappush(heap, (distance, low, high))

    for point in range(size - 1):
        push_if_allowed(point, point + 1)
    link_focal, link_partner = np.empty((2, size // 2), dtype=np.int64)
    n_links = 0
    while heap:
        _, low, high = heapq.heappop(heap)
        if matched[low] or matched[high]:
            continue
        matched[low] = matched[high] = True
        link_focal[n_links], link_partner[n_links] = (low, high) if focal[low] else (high, low)
        n_links += 1
        left, right = previous[low], following[high]
        if left >= 0:
            following[left] = right
        if right < size:
            previous[right] = left
        push_if_allowed(left, right)
    return link_focal[:n_links], link_partner[:n_links]
