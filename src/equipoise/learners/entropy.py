"""Entropy balancing: weights that give columns chosen means, by Newton's method on the dual."""

from functools import partial

import numpy as np

from equipoise.errors import DesignError
from equipoise.numerics.arrays import Floats
from equipoise.numerics.matrix import Matrix
from equipoise.numerics.newton import Loss, newton

# Where exact balance is infeasible, this ridge on the standardised dual comes nearest to it.
FALLBACK_RIDGE = 1e-4
_COSTLY_HESSIAN = 2e9  # From this many multiplications, a rough Hessian is used.
_PILOT_ROWS = 50_000


def entropy_shares(
    matrix: Matrix, base: Floats, target_means: Floats, ridge: Floats | float = 0.0
) -> tuple[Floats, float]:
    """Find the shares nearest to `base`, in entropy, that give the columns the target means.

    A column with a ridge is balanced only as far as that allows. The second result is what had to
    be added to the ridge for a solution to exist.
    """
    share, start = base / base.sum(), np.zeros(matrix.width)
    if np.any(ridge) and len(base) > 3 * _PILOT_ROWS:  # A sample's fit saves half of the passes.
        rows = np.arange(0, len(base), len(base) // _PILOT_ROWS)
        loss = partial(_exponential_loss, share[rows] / share[rows].sum())
        start, _ = minimise_dual(
            matrix.rows(rows), loss, target_means, -np.inf, ridge + FALLBACK_RIDGE, start
        )
    # All weight on one row has the least entropy, so a lower objective proves infeasibility.
    lower_bound = -50 if np.any(ridge) else 1 + np.log(share.min())
    loss = partial(_exponential_loss, share)
    coefficients, added_ridge = minimise_dual(matrix, loss, target_means, lower_bound, ridge, start)
    # A weight must not underflow to 0, or its row would leave the target that was balanced.
    return share * np.exp(matrix.times_keeping_ties(coefficients).clip(-600)), added_ridge


def minimise_dual(
    matrix: Matrix,
    loss: Loss,
    target_means: Floats,
    lower_bound: float,
    ridge: Floats | float,
    start: Floats,
) -> tuple[Floats, float]:
    """Return the coefficients at the minimum, and the further ridge that it took to have one."""
    rough = matrix.height * matrix.width**2 > _COSTLY_HESSIAN
    for step in newton(matrix, loss, start, target_means, ridge, max_steps=60, rough=rough):
        if np.abs(step.gradient).max() < 1e-9:
            return step.coefficients, 0.0
        if np.abs(step.predictor_change).max() < 1e-12 or step.objective < lower_bound - 1e-6:
            break
    for step in newton(matrix, loss, start, target_means, ridge + FALLBACK_RIDGE, max_steps=1_000):
        if np.abs(step.gradient).max() < 1e-9:
            return step.coefficients, FALLBACK_RIDGE
    raise DesignError(
        "No weights come near to balancing the arms: they overlap too little for this estimand. "
        "Try estimand ATT, method overlap, or weight.trim."
    )


def _exponential_loss(share: Floats, predictor: Floats) -> tuple[float, Floats, Floats]:
    weight = share * np.exp(predictor)
    return float(weight.sum()), weight, weight
