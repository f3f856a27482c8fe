"""Doubly robust scores of the difference, averaged in segments of the target or regressed on terms.

Their errors do not depend on the weights' fit to first order, so the weights count as known.
"""

from dataclasses import dataclass

import numpy as np

from equipoise.estimators.base import ArmEstimator
from equipoise.inference.interval import Measurement
from equipoise.inference.statistic import unseen_variance
from equipoise.numerics.arrays import Floats, Ints, sum_by
from equipoise.numerics.matrix import Matrix
from equipoise.numerics.solve import solve

MIN_PER_ARM = 10  # A figure needs this many units, or clusters, in each arm.
_MAX_LEVERAGE = 0.9


@dataclass(frozen=True)
class PartialEffect:
    """A slope, or the effect in a segment."""

    measured: Measurement
    smallest_arm: int
    units: int = 0
    modifier_mean: float | None = None


class DoublyRobustScores:
    """A kept unit's score is its predicted effect plus its weighted residual, signed by its arm."""

    def __init__(self, estimator: ArmEstimator) -> None:
        sample, (treated, control) = estimator.sample, estimator.scores()
        self.units = units = np.flatnonzero(sample.design.weight)
        self.arms = [
            slice(*np.searchsorted(units, [arm.start, arm.stop])) for arm in sample.cohort.arms
        ]
        self.target = sample.target[units] / sample.target.sum()
        self.predicted = (treated.predicted - control.predicted)[units]
        self.share = estimator.weight[units]  # It becomes each unit's share of its arm's weight.
        self.residual = np.empty(len(units))
        self.inflation = np.empty(len(units))  # It scales residuals up to errors out of sample.
        for sign, arm, scores in zip((1, -1), self.arms, (treated, control), strict=True):
            self.share[arm] /= self.share[arm].sum()
            self.residual[arm] = sign * scores.residual[units[arm]]
            count = int(np.count_nonzero(self.share[arm]))
            self.inflation[arm] = np.sqrt(count / max(count - scores.parameters, 1))
        self.error_inflation = treated.error_inflation
        self.arms_with_residuals = [arm for arm in self.arms if self.residual[arm].any()]
        cluster, events = sample.cohort.cluster, estimator.events
        self.events = None if events is None else events[units]
        self.cluster = (
            None if cluster is None else np.unique(cluster[units], return_inverse=True)[1]
        )

    def regress(self, regressors: Floats) -> tuple[Floats, Floats, list[float]]:
        """Return the coefficients, their HC3 covariance, and each one's degrees of freedom.

        `regressors` has a row for each, and is rescaled in place.
        """
        gram = Matrix(regressors).gram(self.target)
        scale = np.sqrt(np.diag(gram))
        regressors /= scale[:, None]
        projection = np.linalg.inv(gram / np.outer(scale, scale)) @ regressors
        slopes, influence = projection @ (self.target * self.predicted), np.zeros_like(regressors)
        unexplained = self.target * (self.predicted - slopes @ regressors)
        # Each arm's residuals are regressed under that arm's weights, since inside a level those
        # add up to the target's only by chance.
        for arm in self.arms_with_residuals:
            in_arm, share = regressors[:, arm], self.share[arm]
            arm_projection = solve(Matrix(in_arm).gram(share), np.eye(len(in_arm))) @ in_arm
            correction = arm_projection @ (share * self.residual[arm])
            errors = share * self.inflation[arm] * (self.residual[arm] - correction @ in_arm)
            leverage = self._leverage(in_arm, arm_projection, share, arm)
            influence[:, arm] = arm_projection * (errors / (1 - leverage))
            slopes = slopes + correction
        leverage = self._leverage(regressors, projection, self.target, slice(None))
        influence += projection * (unexplained / (1 - leverage))
        influence *= self.error_inflation
        if self.cluster is not None:
            influence = np.array([sum_by(self.cluster, row) for row in influence])
        degrees = [self._satterthwaite(row @ row, (row * row) @ (row * row)) for row in influence]
        return slopes / scale, influence @ influence.T / np.outer(scale, scale), degrees

    def by_segment(
        self, segment: Ints, sizes: Ints, modifier: Floats | None
    ) -> dict[int, PartialEffect]:
        """Estimate the effect in each segment that both arms have enough of.

        The last segment is that of a missing value, and gets no estimate.
        """
        count = len(sizes)
        target_share = sum_by(segment, self.target, count).clip(1e-300)
        effects = sum_by(segment, self.target * self.predicted, count) / target_share
        influence = self.target / target_share[segment] * (self.predicted - effects[segment])
        for arm in self.arms_with_residuals:
            in_arm = segment[arm]
            share = self.share[arm] / sum_by(in_arm, self.share[arm], count).clip(1e-300)[in_arm]
            correction, leverage = sum_by(in_arm, share * self.residual[arm], count), share
            if self.cluster is not None:
                cell = np.unique(self.cluster[arm] * count + in_arm, return_inverse=True)[1]
                leverage = sum_by(cell, share)[cell]
            errors = share * self.inflation[arm] * (self.residual[arm] - correction[in_arm])
            influence[arm] += errors / (1 - leverage.clip(max=_MAX_LEVERAGE))
            effects = effects + correction

        members = np.bincount(segment[self.target > 0], minlength=count)
        estimable = np.flatnonzero(sizes[:-1] >= MIN_PER_ARM)
        if not len(estimable):
            return {}
        # The segments without a figure follow from the others, so the smallest counts as theirs.
        smallest_arm, smallest = sizes.copy(), estimable[members[estimable].argmin()]
        for arm in self.arms:
            counts = self._counts(segment, count, arm)
            if without_figure := counts.sum() - counts[estimable].sum():
                smallest_arm[smallest] = min(smallest_arm[smallest], without_figure)
        means = None
        if modifier is not None:
            means = sum_by(segment, self.target * modifier, count) / target_share
        extra_variance = self._allowance_for_few_events(segment, count)
        if self.cluster is not None:
            cells, cell = np.unique(self.cluster * count + segment, return_inverse=True)
            segment, influence = cells % count, sum_by(cell, influence)
        squares = (self.error_inflation * influence) ** 2
        variance = sum_by(segment, squares, count)
        fourth_powers = sum_by(segment, squares * squares, count)
        return {
            number: PartialEffect(
                Measurement(
                    effects[number],
                    variance[number] + extra_variance[number],
                    self._satterthwaite(variance[number], fourth_powers[number]),
                ),
                int(smallest_arm[number]),
                int(members[number]),
                None if means is None else float(means[number]),
            )
            for number in estimable.tolist()
        }

    def sizes(self, segment: Ints, count: int) -> Ints:
        """Count each segment's observed units, or its clusters, in the arm that has fewest."""
        by_arm = [self._counts(segment, count, arm, self.cluster) for arm in self.arms]
        return np.min(by_arm, axis=0)

    def _counts(self, segment: Ints, count: int, arm: slice, cluster: Ints | None = None) -> Ints:
        observed = self.share[arm] > 0
        segment = segment[arm][observed]
        if cluster is not None:
            segment = np.unique(cluster[arm][observed] * count + segment) % count
        return np.bincount(segment, minlength=count)

    def _allowance_for_few_events(self, segment: Ints, count: int) -> Floats:
        variance = np.zeros(count)
        if self.events is None:
            return variance
        for arm in self.arms:
            in_arm, share = segment[arm], self.share[arm]
            events = np.bincount(in_arm[(share > 0) & self.events[arm]], minlength=count)
            sum_of_squares = sum_by(in_arm, share**2, count).clip(1e-200)
            effective_sizes = (sum_by(in_arm, share, count) ** 2 / sum_of_squares).clip(1)
            variance += unseen_variance(events, self._counts(segment, count, arm), effective_sizes)
        return variance

    def _leverage(
        self, regressors: Floats, projection: Floats, weight: Floats, units: slice
    ) -> Floats:
        """Return each unit's leverage, or that of its cluster if that is larger."""
        leverage = weight * np.einsum("ij,ij->j", projection, regressors)
        if self.cluster is not None:
            cluster = self.cluster[units]
            of_cluster = sum(
                sum_by(cluster, weight * regressor) * sum_by(cluster, weight * projected)
                for regressor, projected in zip(regressors, projection, strict=True)
            )
            of_cluster /= sum_by(cluster, weight).clip(1e-300)
            leverage = np.maximum(leverage, np.asarray(of_cluster)[cluster])
        return leverage.clip(max=_MAX_LEVERAGE)

    def _satterthwaite(self, sum_of_squares: float, sum_of_fourth_powers: float) -> float:
        """Return the degrees of freedom of a variance, from the moments of the influences."""
        upper_limit = len(self.units) if self.cluster is None else self.cluster.max()
        degrees = 3 * sum_of_squares**2 / max(sum_of_fourth_powers, 1e-300)
        return float(np.clip(degrees, 3, max(upper_limit, 3)))
