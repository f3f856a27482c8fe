"""Ridge regression that learns a penalty for each group of features, and cross-fitted trees."""

import numpy as np

from equipoise.encode.features import INTERCEPT, TERM, Features
from equipoise.numerics.arrays import Floats, Ints, Mask, effective_size, sum_by
from equipoise.numerics.folds import FOLDS
from equipoise.numerics.matrix import Matrix
from equipoise.numerics.solve import definite_solve
from equipoise.numerics.threads import in_parallel
from equipoise.numerics.trees import Bins, boost, predict

# A model learns from at most this many units of an arm. Its error is then far under what the
# weights remove, and the estimate's error is the product of the two.
MOST_TRAINED = 60_000
_FEWEST_FOR_TREES = 100
# How many coefficients' worth of evidence a group borrows from the rest of its family.
_BORROWED = 0.5


def training_units(kept: Mask, arm: slice, sharing: int = 1) -> Ints:
    """`sharing` is the number of arms that train one model."""
    return arm.start + np.flatnonzero(kept[arm])[: MOST_TRAINED // sharing]


def as_counts(weight: Floats) -> Floats:
    """Scaled to sum to the effective sample size, which is what a penalty is weighed against."""
    return weight * (effective_size(weight) / weight.sum())


def fold_moments(values: Matrix, weight: Floats, folds: Ints) -> Floats:
    """Each fold's weighted cross-products of the columns."""
    parts = (np.flatnonzero(folds == fold) for fold in range(FOLDS))
    return np.array([values.rows(part).gram(weight[part]) for part in parts])


def first_penalties(expanded: Features) -> Floats:
    return np.select([expanded.family == INTERCEPT, expanded.family == TERM], [1e-9, 3.0], 100.0)


def learn_penalties(
    moments: Floats, expanded: Features, penalty: Floats, rounds: int, known_noise: bool = False
) -> tuple[Floats, Floats]:
    """MacKay's evidence updates. Returns the coefficients, and the penalties for a next round.

    `moments` has the response last. One shared penalty would shrink the few curves and products
    that matter, and leave their confounding in the estimate.
    """
    square, right, size = moments[:-1, :-1], moments[:-1, -1], moments[0, 0]
    family, group = expanded.family, expanded.group
    for _ in range(rounds):
        fit, variances = definite_solve(square + np.diag(penalty), right, variances=True)
        used = (1 - penalty * variances).clip(1e-9)  # each one's degrees of freedom
        left = moments[-1, -1] - fit @ (2 * right - square @ fit)
        noise = 1 if known_noise else max(left, 0) / max(size - used.sum(), size / 10)
        # The typical group's variance: a mean would follow the few that are large.
        own = (sum_by(group, fit**2) + 1e-100) / sum_by(group, used)
        typical = np.exp(sum_by(family, np.log(own)[group]) / np.bincount(family).clip(1))[family]
        spread = (sum_by(group, fit**2)[group] + _BORROWED * typical) / (
            sum_by(group, used)[group] + _BORROWED
        )
        penalty = np.where(family == INTERCEPT, 1e-9, (noise / spread).clip(1e-7 * size, 30 * size))
    return fit, penalty


def boosted(
    bins: Bins,
    folds: Ints,
    units: Ints,
    response: Floats,
    weight: Floats,
    start: Floats,
    logistic: bool = False,
) -> Floats:
    """What trees add to each fold's `start`, for every unit from the model without its fold.

    `response`, `weight` and the rows of `start` are those of the training `units`.
    """
    added = np.zeros(len(bins))

    def fit(fold: int) -> None:
        held = folds[units] == fold
        order = np.argsort(held, kind="stable")
        given = response[order], as_counts(weight)[order], start[fold, order]
        trees = boost(bins[units[order]], *given, int(np.sum(~held)), logistic)
        added[folds == fold] = predict(bins[folds == fold], trees)

    if len(units) >= _FEWEST_FOR_TREES and bins.shape[1]:
        in_parallel(fit, range(FOLDS), 10 * bins.size)
    return added


def improves(before: Floats, after: Floats, weight: Floats) -> bool:
    """Whether held-out residuals are smaller by over two standard errors; else trees add noise."""
    gain = weight * (before**2 - after**2)
    return bool(gain.mean() > 2 * gain.std() / np.sqrt(len(gain)))
