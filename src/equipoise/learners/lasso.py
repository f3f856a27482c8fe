"""The lasso on sparse columns, by coordinate descent, with its penalty cross-validated.

As in glmnet, each column is penalised as if it were standardised.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, vstack

from equipoise.core import Cohort, Terms
from equipoise.numerics.arrays import Floats, Ints, expit
from equipoise.numerics.folds import FOLDS
from equipoise.numerics.kernel import kernel
from equipoise.numerics.threads import in_parallel

_STEP, _MOST_STEPS = 0.65, 20  # from each penalty to the next
_TOLERANCE = 1e-6  # of a coefficient's move, as the share of the response's variance that it makes


def columns(cohort: Cohort, terms: Terms) -> csr_array:
    """A row for each term of the basis but the intercept, for each code, and for their number.

    Many codes each say a little of how sick a person is, and the lasso would drop them all.
    """
    plain = csr_array(terms.basis.columns(slice(1, None)).block())
    if cohort.codes is None:
        return plain
    counts = np.bincount(cohort.codes.holders, minlength=len(cohort))[None]
    return vstack([plain, cohort.codes.matrix(), csr_array(counts - counts.mean())], format="csr")


@dataclass
class _Fit:
    """One model as it follows the path. Units outside it have the weight 0."""

    matrix: csr_array
    response: Floats
    weight: Floats
    logistic: bool
    coefficients: Floats
    predictor: Floats

    @classmethod
    def empty(cls, matrix: csr_array, response: Floats, weight: Floats, logistic: bool) -> "_Fit":
        mean = np.clip(
            np.average(response, weights=weight),
            *((1e-9, 1 - 1e-9) if logistic else (None, np.inf)),
        )
        start = np.full(len(weight), np.log(mean / (1 - mean)) if logistic else mean)
        return cls(
            matrix, response, weight / weight.sum(), logistic, np.zeros(matrix.shape[0]), start
        )

    def fitted(self) -> Floats:
        return expit(self.predictor) if self.logistic else self.predictor

    def follow(self, limits: Floats, tolerance: float) -> None:
        """To where no coefficient's gradient is over its limit."""
        matrix = self.matrix
        for _ in range(25):
            fitted = self.fitted()
            curvature = (fitted * (1 - fitted)).clip(1e-4) if self.logistic else 1.0
            pull = np.abs(matrix @ (self.weight * (self.response - fitted)))
            working = np.flatnonzero((self.coefficients != 0) | (pull > limits))
            residual = (self.response - fitted) / curvature
            self.predictor = self.predictor + residual
            given = self.weight * curvature, residual, self.coefficients, limits, tolerance
            moved = _descend(matrix.indices, matrix.indptr, matrix.data, working, *given)
            self.predictor -= residual
            if moved < 100 * tolerance:
                return

    def losses(self) -> Floats:
        if self.logistic:
            return np.logaddexp(0, self.predictor) - self.response * self.predictor
        return (self.response - self.predictor) ** 2


def cross_validated(
    matrix: csr_array, response: Floats, weight: Floats, folds: Ints, logistic: bool
) -> Floats:
    """The coefficients without each fold, and last those of all units, under the best penalty."""
    share = weight / weight.sum()
    centred = response - share @ response
    scale = np.sqrt((matrix.power(2) @ share - (matrix @ share) ** 2).clip(0))
    scale = np.where(scale > 1e-9, scale, np.inf)  # a constant column stays at 0
    penalty = float(np.max(np.abs(matrix @ (share * centred)) / scale, initial=0))
    fits = [
        _Fit.empty(matrix, response, weight * (folds != fold), logistic)
        for fold in range(FOLDS + 1)
    ]
    best, least, worse = np.zeros((FOLDS + 1, len(scale))), np.inf, 0
    tolerance = _TOLERANCE * float(share @ centred**2)
    for step in range(_MOST_STEPS if penalty else 0):
        if step:
            limits = penalty * _STEP**step * scale
            in_parallel(lambda fit: fit.follow(limits, tolerance), fits, matrix.nnz)  # noqa: B023
        loss = sum(share * (folds == fold) @ fits[fold].losses() for fold in range(FOLDS))
        if loss < least:
            best, least, worse = np.array([fit.coefficients for fit in fits]), loss, 0
        # Past the best, each further step costs most. The first few may all be noise.
        elif (worse := worse + 1) > (step < 3):
            break
    return best


@kernel(steps=20)
def _descend(
    units: Ints,
    starts: Ints,
    values: Floats,
    working: Ints,
    weight: Floats,
    residual: Floats,
    coefficients: Floats,
    limits: Floats,
    tolerance: float,
) -> float:
    """Weighted least squares, in place. Returns the largest move, as a variance.

    The intercept follows every move through `shift`, so that centring fills no column.
    """
    total, first = weight.sum(), coefficients[working]
    shift = (weight * residual).sum() / total
    sums, spreads = np.zeros((2, len(working)))
    for at, column in enumerate(working):
        for entry in range(starts[column], starts[column + 1]):
            sums[at] += weight[units[entry]] * values[entry]
            spreads[at] += weight[units[entry]] * values[entry] ** 2
        spreads[at] -= sums[at] ** 2 / total
    for sweep in range(200):
        largest = 0.0
        for at, column in enumerate(working):
            if spreads[at] < 1e-14 or (sweep > 1 and not coefficients[column]):
                continue
            pull = spreads[at] * coefficients[column] - shift * sums[at]
            for entry in range(starts[column], starts[column + 1]):
                pull += weight[units[entry]] * residual[units[entry]] * values[entry]
            move = (
                np.sign(pull) * max(abs(pull) - limits[column], 0.0) / spreads[at]
                - coefficients[column]
            )
            if move:
                coefficients[column] += move
                shift -= move * sums[at] / total
                largest = max(largest, spreads[at] * move * move)
                for entry in range(starts[column], starts[column + 1]):
                    residual[units[entry]] -= move * values[entry]
        if largest < tolerance:
            break
    residual -= shift
    return (spreads * (coefficients[working] - first) ** 2).max() if len(working) else 0.0
