"""A cross-fitted model of one arm's outcome: ridge regressions and boosted trees, stacked."""

import numpy as np
from scipy.optimize import nnls

from equipoise.core import Cohort
from equipoise.encode.features import TERM, Features
from equipoise.errors import DesignError
from equipoise.learners import ridge
from equipoise.numerics.arrays import Floats, Ints
from equipoise.numerics.folds import FOLDS, assign_folds
from equipoise.numerics.solve import definite_solve

_PENALTIES = 10.0 ** np.arange(-1, 4.1, 0.5)
_WIDEST = 400  # columns; past it the penalties are sought less finely


def predict_outcome(
    cohort: Cohort, expanded: Features, outcome: Floats, units: Ints
) -> tuple[Floats, Floats, Floats]:
    """Every unit's outcome, from models of the training `units` that did not see its fold.

    Also returns the part of it that only the trees found, and each fold's coefficients.
    """
    folds = assign_folds(len(cohort), cohort.cluster)
    if len(np.unique(folds[units])) < FOLDS:
        raise DesignError(
            f"An arm is too small to cross-fit in {FOLDS} folds. Set estimate.outcome_model to "
            "none."
        )
    weight = ridge.as_counts(cohort.sampling[units])
    centre = np.average(outcome[units], weights=cohort.sampling[units])
    scale = outcome[units].std()
    if not scale:
        return (
            np.full(len(cohort), centre),
            np.zeros(len(cohort)),
            np.zeros((FOLDS, len(expanded.family))),
        )
    response, values = (outcome[units] - centre) / scale, expanded.matrix.rows(units)
    held = ridge.fold_moments(values.beside(response), weight, folds[units])
    _, penalty = ridge.learn_penalties(held.sum(0), expanded, ridge.first_penalties(expanded), 3)
    rounds = 4 if values.width < _WIDEST else 1
    rich = [
        ridge.learn_penalties(held.sum(axis=0) - own, expanded, penalty, rounds)[0] for own in held
    ]
    plain = _best_ridge(held, int(np.sum(expanded.family <= TERM)))
    both = np.array([plain, rich])
    candidates = [*expanded.matrix.times_by(both, folds)]

    def error(predicted: Floats) -> float:
        return float(weight @ (response - predicted[units]) ** 2)

    better = int(error(candidates[1]) < error(candidates[0]))
    learning = expanded.bins, folds, units, response, weight
    mended = candidates[better] + ridge.boosted(*learning, values.times(both[better]))
    if ridge.improves(response - candidates[better][units], response - mended[units], weight):
        # Where trees find what the regressions missed, they may do better still alone.
        candidates += [mended, ridge.boosted(*learning, np.zeros((FOLDS, len(units))))]
    root = np.sqrt(weight)
    stacked = np.array([root * candidate[units] for candidate in candidates]).T
    mix = nnls(stacked, root * response, maxiter=1_000)[0]
    mixed, linear = mix @ candidates, np.tensordot(mix[:3], [*both, both[better]][: len(mix)], 1)
    by_trees = scale * (mixed - candidates[better]) * (len(candidates) > 2)
    return centre + scale * mixed, by_trees, scale * linear


def _best_ridge(held: Floats, width: int) -> Floats:
    """Each fold's coefficients of the first `width` features, under the best shared penalty.

    `held` has each fold's cross-products of the features and, last, the outcome.
    """
    trained, best, least = held.sum(axis=0) - held, np.empty(0), np.inf
    wide = width >= _WIDEST
    square = trained[:, :width, :width].copy()
    diagonal = np.arange(1, width)
    for penalty in _PENALTIES[::-2] if wide else _PENALTIES:
        square[:, diagonal, diagonal] = trained[:, diagonal, diagonal] + penalty
        fits = np.zeros(held.shape[:2])
        fits[:, :width] = [
            definite_solve(*own)[0] for own in zip(square, trained[:, :width, -1], strict=True)
        ]
        fits[:, -1] = -1
        error = sum(fit @ own @ fit for fit, own in zip(fits, held, strict=True))
        if error < least:
            best, least = fits[:, :-1], error
        elif wide:
            break
    return best
