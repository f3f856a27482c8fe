"""Cross-fitting."""

from collections.abc import Callable

import numpy as np
from threadpoolctl import ThreadpoolController

from equipoise.numerics.arrays import Ints
from equipoise.numerics.threads import in_parallel

FOLDS = 5


def assign_folds(size: int, cluster: Ints | None) -> Ints:
    """Random and even in each arm, because a cohort's order is. A cluster stays together."""
    if cluster is None:
        return np.arange(size) % FOLDS
    _, first, codes = np.unique(cluster, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[codes] % FOLDS


def each_fold(fit: Callable[[int], None], size: int) -> None:
    """The folds share the cores; a learner's own threads would make its sums vary."""
    pools = ThreadpoolController()

    def serially(fold: int) -> None:
        with pools.select(user_api="openmp").limit(limits=1):
            fit(fold)

    with pools.limit(limits=1):
        in_parallel(serially, range(FOLDS), 10 * size)
