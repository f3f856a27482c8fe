"""Damped Newton steps on a convex loss of a linear predictor."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from equipoise.numerics.arrays import Floats
from equipoise.numerics.solve import solver

# From the predictor to the total loss, and each unit's first and second derivative.
Loss = Callable[[Floats], tuple[float, Floats, Floats]]


class Operator(Protocol):
    def times(self, coefficients: Floats, /) -> Floats: ...
    def cross(self, values: Floats, /) -> Floats: ...
    def gram(self, weights: Floats, /, rough: bool = False) -> Floats: ...


@dataclass(frozen=True)
class Step:
    """A point, and the full Newton step from it."""

    coefficients: Floats
    value: float
    gradient: Floats
    direction: Floats
    move: Floats  # what the step adds to each unit's predictor


def newton(
    matrix: Operator,
    loss: Loss,
    start: Floats,
    pull: Floats | None = None,
    penalty: Floats | float = 0.0,
    most: int = 100,
    rough: bool = False,
) -> Iterator[Step]:
    """Minimise loss(Xb) - pull'b + penalty |b|^2 / 2; the intercept, first, has no penalty.

    The caller judges convergence. The steps end after `most`, or when none goes downhill.
    With `rough`, the curvature is worked out in single precision and less often and cannot show
    a direction in which the loss is flat.
    """
    ridge = penalty * (np.arange(len(start)) > 0)
    linear = np.zeros(len(start)) if pull is None else pull

    def evaluate(coefficients: Floats, predictor: Floats) -> tuple[float, Floats, Floats]:
        with np.errstate(over="ignore", invalid="ignore"):
            total, first, second = loss(predictor)
            return total + float(coefficients @ (ridge * coefficients / 2 - linear)), first, second

    coefficients, predictor = start, matrix.times(start)
    value, first, second = evaluate(coefficients, predictor)
    if not np.isfinite(value):  # a start from a sample can overflow on a unit outside it
        coefficients, predictor = 0 * start, 0 * predictor
        value, first, second = evaluate(coefficients, predictor)
    stride, slope = np.inf, 0.0
    for _ in range(most):
        gradient = matrix.cross(first) - linear + ridge * coefficients
        # After a step this short, the curvature is the same to a few parts in a thousand.
        slope, fallen = np.abs(gradient).max(), slope
        if stride > 3e-3 and not (rough and slope < fallen / 3):
            hessian = matrix.gram(second, rough=rough) + np.diag(ridge)
            hessian[np.diag_indices_from(hessian)] *= 1 + 1e-6 * rough
            solve = solver(hessian)
        direction = -solve(gradient)
        move = matrix.times(direction)
        stride = max(move.max(), -move.min())
        yield Step(coefficients, value, gradient, direction, move)
        for length in 0.5 ** np.arange(50):
            trial = (
                coefficients + length * direction,
                predictor + (move if length == 1 else length * move),
            )
            lower, first, second = evaluate(*trial)
            if lower <= value + 1e-12 * abs(value):
                break
        else:
            return
        (coefficients, predictor), value = trial, lower
