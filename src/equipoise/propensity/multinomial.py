"""The logit of several arms, by maximum likelihood."""

from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np

from equipoise.core import Cohort
from equipoise.errors import DesignError
from equipoise.numerics.arrays import Floats, softmax
from equipoise.numerics.matrix import Matrix
from equipoise.numerics.newton import newton

_PILOT_ROWS = 40_000


@dataclass(frozen=True)
class Stacked:
    """The basis once for each logit, with all their coefficients in one vector."""

    basis: Matrix
    weights: Floats
    count: int

    def times(self, coefficients: Floats) -> Floats:
        return self.basis.times(coefficients.reshape(self.count, -1))

    def cross(self, values: Floats) -> Floats:
        return self.basis.cross(values.T).T.ravel()

    def gram(self, probability: Floats, rough: bool = False) -> Floats:
        """The information at these probabilities."""
        blocks = np.empty((self.count, self.basis.width) * 2)
        for one, other in combinations_with_replacement(range(self.count), 2):
            curvature = self.weights * probability[one] * ((one == other) - probability[other])
            blocks[one, :, other] = blocks[other, :, one] = self.basis.gram(curvature)
        return blocks.reshape(self.count * self.basis.width, -1)


def fit_multinomial(basis: Matrix, cohort: Cohort) -> Floats:
    """Where an arm lacks a level, its probability there is left as near to 0 as makes no odds."""
    count, arm, weights = len(cohort.arms) - 1, cohort.treatment.codes, cohort.sampling
    start = np.zeros(count * basis.width)
    if (stride := len(cohort) // _PILOT_ROWS) >= 4:  # a sample's fit saves half of the passes
        some = np.arange(0, len(cohort), stride)
        start = _maximise(Stacked(basis.rows(some), weights[some], count), arm[some], start, 1e-6)
    found = _maximise(Stacked(basis, weights, count), arm, start, 1e-11)
    return np.array([basis.times_keeping_ties(own) for own in found.reshape(count, -1)])


def _maximise(stacked: Stacked, arm: np.ndarray, start: Floats, tolerance: float) -> Floats:
    taken, weights = arm == np.arange(stacked.count + 1)[:, None], stacked.weights

    def loss(logits: Floats) -> tuple[float, Floats, Floats]:
        probability = softmax(logits)
        total = -weights @ np.log(np.sum(probability * taken, axis=0).clip(1e-300))
        return float(total), weights * (probability - taken)[:-1], probability[:-1]

    for step in newton(stacked, loss, start):
        if -step.gradient @ step.direction < tolerance * weights.sum():
            return step.coefficients + step.direction
    raise DesignError(
        "The score model did not converge, so it is not used. Look for extreme values or nearly "
        "identical covariates."
    )
