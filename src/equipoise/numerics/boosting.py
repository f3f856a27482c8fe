"""Gradient-boosted trees on binned columns, stopped early on validation rows.

An analysis fits dozens of these on a few thousand rows, where a library's overhead for each tree
would be most of its time. Every tree is complete: node 1 is the root, and the children of node k
are 2k and 2k + 1. A node without a useful split sends all its rows to the left.
"""

import numpy as np
from numpy.typing import NDArray

from equipoise.numerics.arrays import Floats
from equipoise.numerics.kernel import kernel

Bins = NDArray[np.uint8]  # a row for each unit, with values under BINS
Trees = tuple[NDArray[np.int32], Bins, Floats]  # by tree: split columns, thresholds, leaf values

BINS = 128
_LEARNING_RATE = 0.15
_MAX_TREES = 300
_PATIENCE = 10  # Boosting stops after this many trees without a lower validation error.
_MIN_LEAF_WEIGHT = 5  # Rows would not do: five cases of a case-control sample are no evidence.
_RIDGE = 3.0


@kernel(steps=np.inf)
def boost(
    bins: Bins, response: Floats, weight: Floats, offset: Floats, n_train: int, logistic: bool
) -> Trees:
    """Fit trees that improve on the predictor `offset`, under squared-error or logistic loss.

    The first `n_train` rows train, and the others validate by their squared error. Each tree is
    a shrunken Newton step. If a leaf's rows have a total negative gradient G and Hessian H, its
    step is G / (H + ridge), which lowers the loss in proportion to G^2 / (H + ridge). Trees grow
    level by level, and each node takes the split that makes this gain largest.
    """
    n_rows, n_columns = bins.shape
    n_leaves = 8 if n_train < 300 else 16
    n_bins = [int(bins[:, column].max()) + 1 for column in range(n_columns)]
    split_column = np.zeros((_MAX_TREES, n_leaves), dtype=np.int32)
    threshold = np.full((_MAX_TREES, n_leaves), BINS, dtype=np.uint8)
    leaf_value = np.zeros((_MAX_TREES, n_leaves))
    predictor, node_of = offset.copy(), np.empty(n_rows, dtype=np.int64)
    gradient, hessian = np.empty(n_rows), weight.copy()
    # For each node of one level, column and bin, this sums the gradient, Hessian and weight.
    histograms = np.empty((n_leaves // 2, n_columns, BINS, 3))

    def update_derivatives() -> float:
        """Set each row's negative gradient and Hessian, and return the validation error."""
        error = 0.0
        for row in range(n_rows):
            fitted = predictor[row]
            if logistic:
                fitted = 1 / (1 + np.exp(-fitted))
                hessian[row] = weight[row] * fitted * (1 - fitted)
            gradient[row] = weight[row] * (response[row] - fitted)
            if row >= n_train:
                error += gradient[row] * (response[row] - fitted)
        return error

    def fill_histograms(level_size: int) -> None:
        for column in range(n_columns):
            histograms[:level_size, column, : n_bins[column]] = 0
        for row in range(n_train):
            histogram = histograms[node_of[row] - level_size]
            for column in range(n_columns):
                histogram[column, bins[row, column], 0] += gradient[row]
                histogram[column, bins[row, column], 1] += hessian[row]
                histogram[column, bins[row, column], 2] += weight[row]

    def choose_split(tree: int, node: int, histogram: Floats) -> None:
        node_gradient, node_hessian, node_weight = histogram[0, : n_bins[0]].sum(axis=0)
        best_gain = node_gradient**2 / (node_hessian + _RIDGE)
        for column in range(n_columns):
            left_gradient = left_hessian = left_weight = 0.0
            for cut in range(n_bins[column] - 1):
                left_gradient += histogram[column, cut, 0]
                left_hessian += histogram[column, cut, 1]
                left_weight += histogram[column, cut, 2]
                lighter_side = min(left_weight, node_weight - left_weight)
                if histogram[column, cut, 2] and lighter_side >= _MIN_LEAF_WEIGHT:
                    right_hessian = node_hessian - left_hessian
                    gain = left_gradient**2 / (left_hessian + _RIDGE)
                    gain += (node_gradient - left_gradient) ** 2 / (right_hessian + _RIDGE)
                    if gain > best_gain * (1 + 1e-9):  # Rounding must not settle a tie.
                        best_gain = gain
                        split_column[tree, node], threshold[tree, node] = column, cut

    best_n_trees, best_error = 0, np.inf
    for tree in range(_MAX_TREES):
        error = update_derivatives()
        if error < best_error * (1 - 1e-4):
            best_n_trees, best_error = tree, error
        elif tree - best_n_trees >= _PATIENCE:
            break
        node_of[:] = 1
        level_size = 1  # This is also the number of the level's first node.
        while level_size < n_leaves:
            fill_histograms(level_size)
            for position in range(level_size):
                choose_split(tree, level_size + position, histograms[position])
            for row in range(n_rows):
                node = node_of[row]
                goes_right = bins[row, split_column[tree, node]] > threshold[tree, node]
                node_of[row] = 2 * node + goes_right
            level_size *= 2
        leaf_gradient, leaf_hessian = np.zeros(n_leaves), np.zeros(n_leaves)
        for row in range(n_train):
            leaf_gradient[node_of[row] - n_leaves] += gradient[row]
            leaf_hessian[node_of[row] - n_leaves] += hessian[row]
        leaf_value[tree] = _LEARNING_RATE * leaf_gradient / (leaf_hessian + _RIDGE)
        for row in range(n_rows):
            predictor[row] += leaf_value[tree, node_of[row] - n_leaves]
    return split_column[:best_n_trees], threshold[:best_n_trees], leaf_value[:best_n_trees]


@kernel(steps=np.inf)
def predict(bins: Bins, trees: Trees) -> Floats:
    """Return what the trees add to each row's predictor."""
    split_column, threshold, leaf_value = trees
    total, n_leaves = np.zeros(len(bins)), leaf_value.shape[1]
    for row in range(len(bins)):
        for tree in range(len(leaf_value)):
            node = 1
            while node < n_leaves:
                node = 2 * node + (bins[row, split_column[tree, node]] > threshold[tree, node])
            total[row] += leaf_value[tree, node - n_leaves]
    return total
