"""Folds for cross-fitting and cross-validation."""

from collections.abc import Callable

import numpy as np
from threadpoolctl import ThreadpoolController

from equipoise.numerics.arrays import Ints
from equipoise.numerics.threads import parallel_map

FOLDS = 5


def assign_folds(size: int, cluster: Ints | None) -> Ints:
    """Deal the units, or whole clusters, to the folds in turn.

    A cohort is sorted by arm and shuffled within each, so the folds are random and stratified.
    """
    if cluster is None:
        return np.arange(size) % FOLDS
    _, first_unit, cluster_number = np.unique(cluster, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first_unit))[cluster_number] % FOLDS


def each_fold(fit: Callable[[int], None], size: int) -> None:
    """Call `fit` for each fold in parallel, on one thread each so that its sums never vary."""
    pools = ThreadpoolController()

    def fit_on_one_thread(fold: int) -> None:
        with pools.select(user_api="openmp").limit(limits=1):
            fit(fold)

    with pools.limit(limits=1):
        parallel_map(fit_on_one_thread, range(FOLDS), 10 * size)
