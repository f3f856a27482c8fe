"""Cross-fitted proportional-hazards models on a grid of intervals, with learned ridge penalties."""

from dataclasses import replace

import numpy as np

from equipoise.encode.features import TERM, Features
from equipoise.learners import ridge
from equipoise.numerics.arrays import Floats, Ints, Mask, at_risk, sum_by
from equipoise.numerics.folds import FOLDS
from equipoise.numerics.matrix import Matrix

_FEWEST_EVENTS = 10
_WIDEST = 6.0  # of a log relative hazard, so that no one unit's extrapolation overflows


def fit_hazard(
    expanded: Features,
    values: Floats,
    exposed: Ints,
    ended: Mask,
    weight: Floats,
    folds: Ints,
    linear: bool,
) -> Floats:
    """Each fold's coefficients, from the units' features in `values` and the other folds.

    A unit was at risk in its first `exposed` intervals, and `ended` says whether the last ended
    in the event. Given Breslow's baseline, Cox's likelihood is a Poisson one.
    """
    fits = np.zeros((FOLDS, len(values)))
    if np.count_nonzero(ended) < _FEWEST_EVENTS or (
        ended[exposed > 0].all() and exposed.max() == 1
    ):
        return fits
    if linear:
        used = expanded.family <= TERM
        group = np.unique(expanded.group[used], return_inverse=True)[1]
        terms = replace(expanded, family=expanded.family[used], group=group)
        fits[:, used] = fit_hazard(terms, values[used], exposed, ended, weight, folds, False)
        return fits
    coefficients, predictor = fits[0].copy(), np.zeros(len(weight))
    penalty = ridge.first_penalties(expanded)
    for turn in range(12):
        relative = np.exp(predictor)
        steps = sum_by(exposed, weight * ended) / at_risk(exposed, weight * relative).clip(1e-300)
        expected = (relative * np.cumsum(steps)[exposed]).clip(1e-9)
        working = np.vstack([values, predictor + (ended - expected) / expected])
        held = ridge.fold_moments(Matrix(working), weight * expected, folds)
        fit, learned = ridge.learn_penalties(held.sum(axis=0), expanded, penalty, 1, True)
        penalty, move = learned, (fit - coefficients) @ values
        size = np.sqrt(np.average(move**2, weights=weight * expected))
        if turn >= 3 and size < 0.03:
            break
        coefficients += (fit - coefficients) * min(
            1, 3 / np.quantile(np.abs(move), 0.999).clip(1e-9)
        )
        predictor = bounded(coefficients @ values)
    # One Newton step from the fit to all units is close to the fit without a fold.
    others = held.sum(axis=0) - held
    return np.array([ridge.learn_penalties(own, expanded, penalty, 2, True)[0] for own in others])


def bounded(predictor: Floats) -> Floats:
    middle = np.median(predictor[:: 1 + len(predictor) // 10_000])
    return predictor.clip(middle - _WIDEST, middle + _WIDEST)
