"""Entropy weights under a ridge penalty, and what their fit does to a standard error."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from equipoise.core import Fit, Sample
from equipoise.learners import ridge
from equipoise.learners.tilting import tilted
from equipoise.numerics.arrays import Floats, sum_by
from equipoise.numerics.matrix import Matrix
from equipoise.numerics.solve import solve

# Of one minus the leverage: HC2's 0.5 is too little under heavy weights, HC3's 1 too much.
_POWER = 0.75
_MOST_LEVERAGE = 0.9


@dataclass(frozen=True)
class Penalised(Fit, ABC):
    standard_error: ClassVar[str] = "is a sandwich that allows for the fitting of the weights"
    small_sample: ClassVar[bool] = True
    ridges: list[Floats]  # of each group that was weighted

    @abstractmethod
    def balanced(self, sample: Sample) -> tuple[Matrix, list[slice], Floats | float]:
        """The columns, the groups, and 1 for each column whose goal is a mean of the target's."""

    def influence(self, gradient: Floats, sample: Sample) -> Floats:
        weight, target, total = sample.design.weight, sample.target, np.zeros(len(gradient))
        if "_solved" not in vars(self):  # the same for every statistic
            vars(self)["_solved"] = self._solve(sample)
        matrix, groups, of_target = vars(self)["_solved"]
        for units, part, inverse, leverage in (at for at in groups if gradient[at[0]].any()):
            adjoint = inverse @ part.cross(gradient[units])
            fitted, through_goal = matrix.times(np.array([adjoint, adjoint * of_target]))
            total += target * through_goal
            # A heavy unit pulls the fit to itself, and so hides part of its own error.
            residual = gradient[units] - weight[units] * fitted[units]
            total[units] += residual / (1 - leverage) ** _POWER - gradient[units]
        return total

    def _solve(self, sample: Sample) -> tuple[Matrix, list[tuple], Floats | float]:
        matrix, groups, of_target = self.balanced(sample)
        cluster, solved = sample.cohort.cluster, []
        for units, penalty in zip(groups, self.ridges, strict=True):
            part, own = matrix.rows(units), sample.design.weight[units]
            inverse = _inverse(part, own, penalty)
            leverage = _leverage(part, own, inverse, None if cluster is None else cluster[units])
            solved.append((units, part, inverse, leverage))
        return matrix, solved, of_target


def shares(part: Matrix, base: Floats, goal: Floats, penalty: Floats) -> tuple[Floats, float]:
    """A fit lowers each unit's weight by its leverage, which grows with its sampling weight.

    Where the sampling depends on the outcome, as in a case-control study, that would favour the
    lightly weighted outcome. So each unit gets back what it lost beyond a typical one.
    """
    share, added = tilted(part, base, goal, penalty)
    if not np.ptp(base) or len(base) > 2 * ridge.MOST_TRAINED:
        return share, added
    own = _leverage(part, share, _inverse(part, share, np.r_[0, penalty[1:] + added]), None)
    typical = (own * (share @ base) / base).clip(0, _MOST_LEVERAGE)
    return tilted(part, base * np.exp(own - typical), goal, penalty)


def _inverse(part: Matrix, weight: Floats, penalty: Floats) -> Floats:
    return solve(part.gram(weight) + np.diag(penalty * weight.sum()), np.eye(part.width))


def _leverage(part: Matrix, weight: Floats, inverse: Floats, cluster: np.ndarray | None) -> Floats:
    """Each unit's, and with clusters that of its cluster's mean if it is larger."""
    if len(weight) > 2 * ridge.MOST_TRAINED and cluster is None:
        heavy = np.flatnonzero(weight > 1e-4 * weight.sum())  # that of the others is negligible
    else:
        heavy = np.arange(len(weight))
    leverage = np.zeros(len(weight))
    leverage[heavy] = weight[heavy] * (
        part if len(heavy) == len(weight) else part.rows(heavy)
    ).quadratic(inverse)
    if cluster is not None:
        sums = np.zeros((part.width, cluster.max() + 1))
        for units in np.array_split(heavy, 1 + len(heavy) // 10_000):
            values = part.block(units) * weight[units]
            sums += [sum_by(cluster[units], row, sums.shape[1]) for row in values]
        block = np.sum(sums * (inverse @ sums), axis=0) / sum_by(cluster, weight).clip(1e-300)
        leverage = np.maximum(leverage, block[cluster])
    return leverage.clip(0, _MOST_LEVERAGE)
