"""Maximum-likelihood multinomial logistic regression, with the last arm as the reference."""

from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np

from equipoise.core import Cohort
from equipoise.errors import DesignError
from equipoise.numerics.arrays import Floats, Ints, softmax
from equipoise.numerics.matrix import Matrix
from equipoise.numerics.newton import newton

_PILOT_ROWS = 40_000


@dataclass(frozen=True)
class MultinomialMatrix:
    """The operator for Newton's method on several logits, whose coefficients form one vector."""

    basis: Matrix
    weights: Floats
    n_logits: int

    def times(self, coefficients: Floats) -> Floats:
        return self.basis.times(coefficients.reshape(self.n_logits, -1))

    def transpose_times(self, values: Floats) -> Floats:
        return self.basis.transpose_times(values.T).T.ravel()

    def gram(self, probability: Floats, rough: bool = False) -> Floats:
        """Return the information matrix, from the probabilities of all arms but the last."""
        blocks = np.empty((self.n_logits, self.basis.width, self.n_logits, self.basis.width))
        for j, k in combinations_with_replacement(range(self.n_logits), 2):
            curvature = self.weights * probability[j] * ((j == k) - probability[k])
            blocks[j, :, k] = blocks[k, :, j] = self.basis.gram(curvature)
        return blocks.reshape(self.n_logits * self.basis.width, -1)


def pilot_rows(n_rows: int) -> Ints | None:
    """Return a systematic sample of a long table. Starting from its fit saves half the passes."""
    stride = n_rows // _PILOT_ROWS
    return np.arange(0, n_rows, stride) if stride >= 4 else None


def fit_multinomial(basis: Matrix, cohort: Cohort) -> Floats:
    """Return the fitted logits. Under separation they are finite, with probabilities near 0."""
    arm, weights = cohort.treatment.group_of_unit, cohort.sampling_weight
    n_logits = len(cohort.groups) - 1
    start = np.zeros(n_logits * basis.width)
    rows = pilot_rows(len(cohort))
    if rows is not None:
        pilot = MultinomialMatrix(basis.rows(rows), weights[rows], n_logits)
        start = _maximise_likelihood(pilot, arm[rows], start, tolerance=1e-6)
    matrix = MultinomialMatrix(basis, weights, n_logits)
    coefficients = _maximise_likelihood(matrix, arm, start, tolerance=1e-11)
    return np.array([basis.times_keeping_ties(row) for row in coefficients.reshape(n_logits, -1)])


def _maximise_likelihood(
    matrix: MultinomialMatrix, arm: np.ndarray, start: Floats, tolerance: float
) -> Floats:
    """Return the coefficients once the squared Newton decrement, per unit, is under `tolerance`."""
    in_arm, weights = arm == np.arange(matrix.n_logits + 1)[:, None], matrix.weights

    def loss(logits: Floats) -> tuple[float, Floats, Floats]:
        probability = softmax(logits)
        total = -weights @ np.log(np.sum(probability * in_arm, axis=0).clip(1e-300))
        return float(total), weights * (probability - in_arm)[:-1], probability[:-1]

    for step in newton(matrix, loss, start):
        if -step.gradient @ step.direction < tolerance * weights.sum():
            return step.coefficients + step.direction
    raise DesignError(
        "The score model did not converge, so it is not used. Look for extreme values or nearly "
        "identical covariates."
    )
