"""Doubly robust scores of the difference, summarised over parts of the target or along terms.

Their errors do not depend on the weights' fit to first order, so the weights count as known.
"""

from dataclasses import dataclass

import numpy as np

from equipoise.inference.interval import Measurement
from equipoise.inference.statistic import unseen_variance
from equipoise.numerics.arrays import Floats, Ints, sum_by
from equipoise.numerics.matrix import Matrix
from equipoise.numerics.solve import solve
from equipoise.outcomes import Kind

FEWEST = 10  # units of each arm, or clusters, behind a figure


@dataclass(frozen=True)
class Part:
    measured: Measurement
    fewest: int
    units: int = 0
    at: float | None = None


class Scored:
    """The kept units' scores, with each arm's residuals signed as they enter the difference."""

    def __init__(self, kind: Kind) -> None:
        sample, (treated, control) = kind.sample, kind.scores()
        self.units = units = np.flatnonzero(sample.design.weight)
        self.arms = [
            slice(*np.searchsorted(units, [at.start, at.stop])) for at in sample.cohort.arms
        ]
        self.target = sample.target[units] / sample.target.sum()
        self.predicted = (treated.predicted - control.predicted)[units]
        self.share, self.residual = kind.weight[units], np.empty(len(units))
        self.scaled = np.empty(len(units))  # the residuals, as large as errors out of sample
        for sign, arm, own in zip((1, -1), self.arms, (treated, control), strict=True):
            self.share[arm] /= self.share[arm].sum()
            self.residual[arm] = sign * own.residual[units[arm]]
            count = int(np.count_nonzero(self.share[arm]))
            self.scaled[arm] = np.sqrt(count / max(count - own.parameters, 1))
        cluster, events = sample.cohort.cluster, kind.events()
        self.events = None if events is None else events[units]
        self.cluster = (
            None if cluster is None else np.unique(cluster[units], return_inverse=True)[1]
        )

    def regress(self, rows: Floats) -> tuple[Floats, Floats, list[float], float]:
        """Coefficients, their covariance (HC3), and each one's and all's degrees of freedom."""
        scale = np.sqrt(np.diag(square := Matrix(rows).gram(self.target)))
        rows /= scale[:, None]
        reach = np.linalg.inv(square / np.outer(scale, scale)) @ rows
        # Each arm's residuals are regressed under its own weights, which sum to 1 only by chance
        # inside a level.
        slopes, errors = reach @ (self.target * self.predicted), np.zeros_like(rows)
        left = self.target * (self.predicted - slopes @ rows)
        for arm in self.arms:
            if self.residual[arm].any():
                own, share = rows[:, arm], self.share[arm]
                pull = solve(Matrix(own).gram(share), np.eye(len(own))) @ own
                fit = pull @ (share * self.residual[arm])
                shown = self._shown(own, pull, share, arm)
                errors[:, arm] = pull * (
                    share * self.scaled[arm] * (self.residual[arm] - fit @ own) / shown
                )
                slopes = slopes + fit
        errors += reach * (left / self._shown(rows, reach, self.target, slice(None)))
        if self.cluster is not None:
            errors = np.array([sum_by(self.cluster, own) for own in errors])
        freedoms = [self._freedom(own @ own, (own * own) @ (own * own)) for own in errors]
        covariance = errors @ errors.T / np.outer(scale, scale)
        return slopes / scale, covariance, freedoms, float(np.median(freedoms))

    def by_segment(self, codes: Ints, sizes: Ints, values: Floats | None) -> dict[int, Part]:
        """The effect in each segment that both arms have enough of."""
        count = len(sizes)
        held = sum_by(codes, self.target, count).clip(1e-300)
        effects = sum_by(codes, self.target * self.predicted, count) / held
        errors = self.target / held[codes] * (self.predicted - effects[codes])
        for arm in self.arms:
            if self.residual[arm].any():
                own = codes[arm]
                share = self.share[arm] / sum_by(own, self.share[arm], count).clip(1e-300)[own]
                mean, pull = sum_by(own, share * self.residual[arm], count), share
                if self.cluster is not None:
                    cell = np.unique(self.cluster[arm] * count + own, return_inverse=True)[1]
                    pull = sum_by(cell, share)[cell]
                errors[arm] += (
                    share
                    * self.scaled[arm]
                    * (self.residual[arm] - mean[own])
                    / (1 - pull).clip(0.1)
                )
                effects = effects + mean
        members = np.bincount(codes[self.target > 0], minlength=count)
        added, fewest = self._few_events(codes, count), sizes.copy()
        shown = np.flatnonzero(sizes[:-1] >= FEWEST)
        # The segments without a figure follow from the rest, and so are as private as one of those.
        for held_by_arm in (self._held(codes, count, arm) for arm in self.arms if len(shown)):
            if rest := held_by_arm.sum() - held_by_arm[shown].sum():
                smallest = shown[members[shown].argmin()]
                fewest[smallest] = min(fewest[smallest], rest)
        means = None if values is None else sum_by(codes, self.target * values, count) / held
        if self.cluster is not None:
            cells, cell = np.unique(self.cluster * count + codes, return_inverse=True)
            codes, errors = cells % count, sum_by(cell, errors)
        errors *= errors
        squares, fourth = sum_by(codes, errors, count), sum_by(codes, errors * errors, count)
        return {
            code: Part(
                Measurement(
                    effects[code],
                    squares[code] + added[code],
                    self._freedom(squares[code], fourth[code]),
                ),
                int(fewest[code]),
                int(members[code]),
                None if means is None else float(means[code]),
            )
            for code in shown.tolist()
        }

    def sizes(self, codes: Ints, count: int) -> Ints:
        """Each segment's units with an outcome, or clusters, in the arm that has fewest."""
        return np.min([self._held(codes, count, arm, self.cluster) for arm in self.arms], axis=0)

    def _held(self, codes: Ints, count: int, arm: slice, cluster: Ints | None = None) -> Ints:
        known = self.share[arm] > 0
        own = codes[arm][known]
        if cluster is not None:
            own = np.unique(cluster[arm][known] * count + own) % count
        return np.bincount(own, minlength=count)

    def _few_events(self, codes: Ints, count: int) -> Floats:
        added = np.zeros(count)
        if self.events is None:
            return added
        for arm in self.arms:
            own, share = codes[arm], self.share[arm]
            events = np.bincount(own[(share > 0) & self.events[arm]], minlength=count)
            effective = sum_by(own, share, count) ** 2 / sum_by(own, share**2, count).clip(1e-200)
            added += unseen_variance(events, self._held(codes, count, arm), effective.clip(1))
        return added

    def _shown(self, rows: Floats, pull: Floats, weight: Floats, units: slice) -> Floats:
        """The share of a unit's error that its residual shows, by its own or its cluster's pull."""
        leverage = weight * np.einsum("ij,ij->j", pull, rows)
        if self.cluster is not None:
            own = self.cluster[units]
            block = sum(
                sum_by(own, weight * a) * sum_by(own, weight * b)
                for a, b in zip(rows, pull, strict=True)
            )
            leverage = np.maximum(leverage, (block / sum_by(own, weight).clip(1e-300))[own])
        return (1 - leverage).clip(0.1)

    def _freedom(self, squares: float, fourth: float) -> float:
        """Satterthwaite's, from the sums of the errors' squares and fourth powers."""
        most = len(self.units) if self.cluster is None else self.cluster.max()
        return float(np.clip(3 * squares**2 / max(fourth, 1e-300), 3, max(most, 3)))
