"""Finds the figures that would describe a small cell if a reader combined them with others.

A mean is a weighted sum over people, and a reader can form any linear combination of the sums
that are published. A person's leverage is the largest share that they hold of any combination's
sum of squares. In a combination of under `min_cell` people, someone holds 1 / (`min_cell` - 1).
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from equipoise.core import Cohort
from equipoise.numerics.arrays import Floats, Ints, Mask

# Under this share of a combination, the others add noise of over twice the few's own SD.
_NOTICEABLE_SHARE = 0.2
_ROUNDING = 1e-12


class Sum(NamedTuple):
    """A weighted sum over rows of the input."""

    rows: Ints
    weights: Floats

    def less(self, other: "Sum") -> "Sum":
        return Sum(np.r_[self.rows, other.rows], np.r_[self.weights, -other.weights])

    def unweighted(self) -> "Sum":
        return Sum(self.rows, np.broadcast_to(1.0, len(self.rows)))


def arm_means(cohort: Cohort, weight: Floats) -> list[Sum]:
    """Return the weighted mean of each arm. Under a dose, the whole cohort is the only one."""
    means = []
    for arm in cohort.treatment.samples.values():
        # Rows in the order of the input are read much faster than those in the cohort's order.
        by_row = np.bincount(cohort.row[arm], weight[arm])
        rows = np.flatnonzero(by_row)
        means.append(Sum(rows, by_row[rows] / by_row.sum()))
    return means


def arm_totals(cohort: Cohort, members: Mask) -> list[Sum]:
    """Return the plain sum over these units of each arm."""
    return [mean.unweighted() for mean in arm_means(cohort, members * 1.0)]


@dataclass(frozen=True)
class _Span:
    """Every linear combination of some sums."""

    basis: list[Sum]
    gram: Floats
    leverage: Floats  # Each row of the input has one.

    def extended(self, sums: list[Sum]) -> "_Span":
        span = self
        for addition in sums:
            span = span._with(addition)
        return span

    def _with(self, addition: Sum) -> "_Span":
        """Take one step of the Gram-Schmidt process."""
        residual = np.zeros(len(self.leverage))
        residual[addition.rows] = addition.weights
        length = np.linalg.norm(residual)
        if not length:
            return self
        residual /= length
        products = np.array([known.weights @ residual[known.rows] for known in self.basis])
        coefficients = np.linalg.solve(self.gram, products)
        for coefficient, known in zip(coefficients, self.basis, strict=True):
            residual[known.rows] -= coefficient * known.weights
        unexplained = residual @ residual
        if unexplained < _ROUNDING:
            return self
        return _Span(
            [*self.basis, Sum(addition.rows, addition.weights / length)],
            np.block([[self.gram, products[:, None]], [products, 1.0]]),
            self.leverage + residual**2 / unexplained,
        )


class Ledger:
    """The figures that are published of one variable, from the most important to the least."""

    def __init__(self, n_rows: int, min_cell: int) -> None:
        self._min_cell = min_cell
        self._sets = self._figures = _Span([], np.empty((0, 0)), np.zeros(n_rows))

    def enter(self, arms: list[Sum]) -> None:
        """Note that the figure of each of these arms is published."""
        self._sets = self._sets.extended([arm.unweighted() for arm in arms])
        self._figures = self._figures.extended(arms)

    def admit(self, arms: list[Sum], by_arm: bool = False) -> bool:
        """Enter the contrasts of these arms, or each arm's own figure, if no small cell shows.

        One shows if the arms' sets of people single it out, and if the weights of all the other
        people cancel nearly enough. Those of two different designs seldom do.
        """
        sets = self._sets.extended([arm.unweighted() for arm in arms])
        singled_out = sets.leverage > 1 / (self._min_cell - 1) - 1e-6
        contrasts = [arm.less(arms[0]) for arm in arms[1:]]
        figures = self._figures.extended(arms if by_arm or not contrasts else contrasts)
        share = np.sum(figures.leverage[singled_out] - self._figures.leverage[singled_out])
        if share >= _NOTICEABLE_SHARE:
            return False
        self._sets, self._figures = sets, figures
        return True
