"""Weights that reach given means, by Newton's method on the dual of their entropy."""

from functools import partial

import numpy as np

from equipoise.errors import DesignError
from equipoise.numerics.arrays import Floats
from equipoise.numerics.matrix import Matrix
from equipoise.numerics.newton import Loss, newton

# Where exact balance is infeasible, this ridge on the standardised dual gives the nearest to it.
NEAREST = 1e-4
_COSTLY = 2e9  # multiplications in one Hessian
_PILOT_ROWS = 50_000


def tilted(
    matrix: Matrix, base: Floats, goal: Floats, ridge: Floats | float = 0.0
) -> tuple[Floats, float]:
    """The shares nearest to `base` under which the columns have the means `goal`.

    A column with a ridge is balanced only as far as that allows. Also returns what had to be
    added to the ridge.
    """
    share, start = base / base.sum(), np.zeros(matrix.width)
    if np.any(ridge) and len(base) > 3 * _PILOT_ROWS:  # a sample's fit saves half of the passes
        some = slice(None, None, len(base) // _PILOT_ROWS)
        pilot = (
            matrix.rows(np.arange(len(base))[some]),
            partial(_exponential, share[some] / share[some].sum()),
        )
        start = minimise(*pilot, goal, -np.inf, ridge + NEAREST, start)[0]
    # All weight on one unit has the least entropy, so a lower value proves infeasibility.
    floor = -50 if np.any(ridge) else 1 + np.log(share.min())
    coefficients, added = minimise(matrix, partial(_exponential, share), goal, floor, ridge, start)
    # A weight must not underflow to 0: its unit would leave the target that was balanced.
    return share * np.exp(matrix.times_keeping_ties(coefficients).clip(-600)), added


def minimise(
    matrix: Matrix, loss: Loss, goal: Floats, floor: float, ridge: Floats | float, start: Floats
) -> tuple[Floats, float]:
    """The coefficients at the minimum, and the further ridge that it took to have one."""
    for added in (0.0, NEAREST):
        most = 1_000 if added else 60
        rough = matrix.height * matrix.width**2 > _COSTLY and not added
        for step in newton(matrix, loss, start, goal, ridge + added, most, rough):
            if np.abs(step.gradient).max() < 1e-9:
                return step.coefficients, added
            if not added and (np.abs(step.move).max() < 1e-12 or step.value < floor - 1e-6):
                break
    raise DesignError(
        "No weights come near to balancing the arms: they overlap too little for this estimand. "
        "Try estimand ATT, method overlap, or weight.trim."
    )


def _exponential(share: Floats, predictor: Floats) -> tuple[float, Floats, Floats]:
    weight = share * np.exp(predictor)
    return float(weight.sum()), weight, weight
