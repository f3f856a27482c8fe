"""Gradient-boosted trees on binned columns, stopped early on held-out rows.

An analysis fits dozens of these on a few thousand rows, where a library's cost for each tree
would be most of its time. A tree is complete: the children of node k are 2k and 2k + 1.
"""

import numpy as np
from numpy.typing import NDArray

from equipoise.numerics.arrays import Floats
from equipoise.numerics.kernel import kernel

Bins = NDArray[np.uint8]  # a row for each unit, with values under BINS
Trees = tuple[NDArray[np.int32], Bins, Floats]  # by tree and node: the column, the cut, the value

BINS = 128
_RATE, _MOST_TREES, _PATIENCE, _SMALLEST_LEAF, _RIDGE = 0.15, 300, 10, 5, 3.0


@kernel(steps=np.inf)
def boost(
    bins: Bins, response: Floats, weight: Floats, start: Floats, trained: int, logistic: bool
) -> Trees:
    """Improve on the predictor `start`, learning from the first `trained` rows.

    A leaf's size is its weight: five cases of a case-control sample are no evidence on their own.
    """
    size, width = bins.shape
    leaves = 8 if trained < 300 else 16
    column = np.zeros((_MOST_TREES, leaves), dtype=np.int32)
    cut = np.full((_MOST_TREES, leaves), BINS, dtype=np.uint8)
    value, predictor = np.zeros((_MOST_TREES, leaves)), start.copy()
    node, slope, curvature = np.empty(size, dtype=np.int64), np.empty(size), weight.copy()
    sums = np.empty((leaves // 2, width, BINS, 3))
    used = [int(bins[:, at].max()) + 1 for at in range(width)]
    best, least = 0, np.inf
    for tree in range(_MOST_TREES):
        loss = 0.0
        for unit in range(size):
            fitted = 1 / (1 + np.exp(-predictor[unit])) if logistic else predictor[unit]
            slope[unit] = weight[unit] * (response[unit] - fitted)
            if logistic:
                curvature[unit] = weight[unit] * fitted * (1 - fitted)
            loss += slope[unit] * (response[unit] - fitted) * (unit >= trained)
        if loss < least * (1 - 1e-4):
            best, least = tree, loss
        elif tree - best >= _PATIENCE:
            break
        node[:], first = 1, 1
        while first < leaves:
            for at in range(width):
                sums[:first, at, : used[at]] = 0
            for unit in range(trained):
                own = sums[node[unit] - first]
                for at in range(width):
                    own[at, bins[unit, at], 0] += slope[unit]
                    own[at, bins[unit, at], 1] += curvature[unit]
                    own[at, bins[unit, at], 2] += weight[unit]
            for place in range(first):
                own = sums[place]
                pull, mass, count = own[0, : used[0]].sum(axis=0)
                most = pull**2 / (mass + _RIDGE)
                for at in range(width):
                    left = left_mass = left_count = 0.0
                    for edge in range(used[at] - 1):
                        left += own[at, edge, 0]
                        left_mass += own[at, edge, 1]
                        left_count += own[at, edge, 2]
                        if (
                            own[at, edge, 2]
                            and min(left_count, count - left_count) >= _SMALLEST_LEAF
                        ):
                            gain = left**2 / (left_mass + _RIDGE)
                            gain += (pull - left) ** 2 / (mass - left_mass + _RIDGE)
                            if gain > most * (1 + 1e-9):  # so that rounding settles no tie
                                most = gain
                                column[tree, first + place], cut[tree, first + place] = at, edge
            for unit in range(size):
                here = node[unit]
                node[unit] = 2 * here + (bins[unit, column[tree, here]] > cut[tree, here])
            first *= 2
        totals = np.zeros((2, leaves))
        for unit in range(trained):
            totals[0, node[unit] - leaves] += slope[unit]
            totals[1, node[unit] - leaves] += curvature[unit]
        for leaf in range(leaves):
            value[tree, leaf] = _RATE * totals[0, leaf] / (totals[1, leaf] + _RIDGE)
        for unit in range(size):
            predictor[unit] += value[tree, node[unit] - leaves]
    return column[:best], cut[:best], value[:best]


@kernel(steps=np.inf)
def predict(bins: Bins, trees: Trees) -> Floats:
    column, cut, value = trees
    total, leaves = np.zeros(len(bins)), value.shape[1]
    for unit in range(len(bins)):
        for tree in range(len(value)):
            node = 1
            while node < leaves:
                node = 2 * node + (bins[unit, column[tree, node]] > cut[tree, node])
            total[unit] += value[tree, node - leaves]
    return total
