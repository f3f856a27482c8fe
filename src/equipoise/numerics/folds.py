"""Folds for cross-fitting and cross-validation."""

import numpy as np

from equipoise.numerics.arrays import Ints

FOLDS = 5


def assign_folds(size: int, cluster: Ints | None) -> Ints:
    """Deal the units, or whole clusters, to the folds in turn.

    A cohort is sorted by arm and shuffled within each, so the folds are random and stratified.
    """
    if cluster is None:
        return np.arange(size) % FOLDS
    _, first_unit, cluster_number = np.unique(cluster, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first_unit))[cluster_number] % FOLDS
