"""A cross-fitted model of one arm's outcome: ridge regressions and boosted trees, stacked."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import nnls
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.preprocessing import SplineTransformer

from equipoise.core import Cohort, Terms
from equipoise.errors import DesignError
from equipoise.numerics.arrays import Floats, Ints, sum_by
from equipoise.numerics.folds import FOLDS, assign_folds, each_fold
from equipoise.numerics.threads import in_parallel

_PENALTIES = 10.0 ** np.arange(-1, 4.1, 0.5)
_MOST_SPLINED = 60
_MOST_CROSSED = 25
_FEWEST_FOR_TREES = 100
_MOST_FOR_TREES = 150_000
_BLOCK = 20_000


def predict_outcome(cohort: Cohort, terms: Terms, outcome: Floats, arm: slice, seed: int) -> Floats:
    """Every unit's outcome under the arm's treatment, from models that did not see the unit."""
    folds = assign_folds(len(cohort), cohort.cluster)
    if len(np.unique(folds[arm])) < FOLDS:
        raise DesignError(
            f"An arm is too small to cross-fit in {FOLDS} folds. Set estimate.outcome_model to "
            "none."
        )
    centre, scale = outcome[arm].mean(), outcome[arm].std()
    if not scale:
        return np.full(len(cohort), centre)
    standard = (outcome - centre) / scale
    ridges = _ridges(terms, standard, arm, folds)
    # A unit of the arm has the one model that left it out. Any other has them all.
    own = folds[arm], np.arange(arm.start, arm.stop)
    candidates = list(ridges)
    if len(own[0]) >= _FEWEST_FOR_TREES and terms.rank > 1:
        smooth = min(ridges, key=lambda ridge: np.mean((standard[arm] - ridge[own]) ** 2))
        candidates += [
            _boosted(terms, standard, start, arm, folds, seed)
            for start in (np.zeros_like(smooth), smooth)
        ]
    shares = nnls(
        np.array([candidate[own] for candidate in candidates]).T, standard[arm], maxiter=1_000
    )[0]
    mixed = sum(
        (share * candidate for share, candidate in zip(shares, candidates, strict=True)),
        np.zeros(ridges[0].shape),
    )
    # The other arm shares clusters with this one, and then needs its own fold's model too.
    predicted = (
        mixed.mean(axis=0) if cohort.cluster is None else mixed[folds, np.arange(len(folds))]
    )
    predicted[arm] = mixed[own]
    return centre + scale * predicted


def _features(terms: Terms) -> tuple[Callable[[Ints], Floats], list[int], Ints]:
    """What makes terms, splines and products; where each family ends; each feature's group."""
    basis, rows = terms.basis, terms.plain_columns()
    sample = basis.block(slice(None, None, max(1, len(basis.column(0)) // _BLOCK)))
    curved = [row for row in rows if len(np.unique(sample[row])) > 4][:_MOST_SPLINED]
    splines = []
    for row in curved:
        knots = np.unique(np.quantile(sample[row], np.linspace(0, 1, 6)))
        splines.append(SplineTransformer(knots=knots[:, None]).fit(sample[row][:, None]))
    left, right = (
        rows[side] for side in np.triu_indices(len(rows) if len(rows) <= _MOST_CROSSED else 0)
    )

    def features(units: Ints) -> Floats:
        plain = basis.block(units)
        curves = [
            spline.transform(plain[row][:, None]).T
            for row, spline in zip(curved, splines, strict=True)
        ]
        # Splines lie between 0 and 1. Times three, they are penalised like the products.
        products = plain[left].clip(-4, 4) * plain[right].clip(-4, 4)
        return np.vstack([plain, *(3 * curve for curve in curves), products])

    splined = basis.width + sum(spline.n_features_out_ for spline in splines)
    sizes = [*[1] * basis.width, *(spline.n_features_out_ for spline in splines), *[1] * len(left)]
    ends = sorted({basis.width, splined, splined + len(left)})
    return features, ends, np.repeat(np.arange(len(sizes)), sizes)


def _ridges(terms: Terms, outcome: Floats, arm: slice, folds: Ints) -> list[Floats]:
    """For each family of features, every unit's prediction by every fold's model."""
    features, ends, groups = _features(terms)

    def by_block(units: Ints) -> list[Ints]:
        return np.array_split(units, 1 + len(units) // _BLOCK) if len(units) else []

    def moments(fold: int) -> Floats:
        total = np.zeros((ends[-1] + 1, ends[-1] + 1))
        for units in by_block(arm.start + np.flatnonzero(folds[arm] == fold)):
            joined = np.vstack([features(units), outcome[units]])
            total += joined @ joined.T
        return total

    held = np.array(in_parallel(moments, range(FOLDS), len(folds)))
    ridges = [_best_ridge(held, terms.rank, end) for end in ends]
    coefficients = np.array(
        [*ridges, [_adaptive_ridge(held.sum(axis=0) - fold, groups) for fold in held]]
    )
    predicted = np.empty((len(coefficients), FOLDS, len(folds)))

    def predict(units: Ints) -> None:
        predicted[:, :, units] = coefficients @ features(units)

    in_parallel(predict, by_block(np.arange(len(folds))), len(folds))
    return list(predicted)


def _best_ridge(held: Floats, linear: int, end: int) -> Floats:
    """Each fold's coefficients, under the penalty that predicts the held-out folds best.

    `held` has each fold's cross-products of the features and, last, the outcome.
    """
    trained, best, least = held.sum(axis=0) - held, np.empty(0), np.inf
    for penalty in _PENALTIES:
        # Beside curves and products, the straight lines are barely shrunk.
        straight = penalty if end == linear else min(penalty, 1)
        ridge = np.r_[0, np.full(linear - 1, straight), np.full(end - linear, penalty)]
        fits = np.zeros(held.shape[:2])
        fits[:, :end] = np.linalg.solve(
            trained[:, :end, :end] + np.diag(ridge), trained[:, :end, -1:]
        )[..., 0]
        fits[:, -1] = -1
        error = np.einsum("fi,fij,fj->", fits, held, fits)
        if error < least:
            best, least = fits[:, :-1], error
    return best


def _adaptive_ridge(moments: Floats, groups: Ints) -> Floats:
    """A penalty for each group of features, by MacKay's evidence updates.

    One shared penalty shrinks the few curves and products that matter, which leaves their
    confounding in the estimate.
    """
    square, right, size = moments[:-1, :-1], moments[:-1, -1], moments[0, 0]
    penalty = np.where(groups == 0, 0, 30.0)
    for _ in range(12):
        inverse = np.linalg.inv(square + np.diag(penalty))
        fit = inverse @ right
        used = 1 - penalty * np.diag(inverse)
        noise = (moments[-1, -1] - fit @ (2 * right - square @ fit)) / max(size - used.sum(), 1)
        wanted = noise * sum_by(groups, used) / (sum_by(groups, fit**2) + 1e-100)
        penalty = np.where(groups == 0, 0, wanted.clip(1e-7 * size, 1e4 * size)[groups])
    return fit


def _boosted(
    terms: Terms, outcome: Floats, start: Floats, arm: slice, folds: Ints, seed: int
) -> Floats:
    """Each fold's `start`, plus trees on what it leaves unexplained."""
    features, predicted = terms.basis.block()[1:].T, start.copy()

    def fit(fold: int) -> None:
        residual, inside = outcome - start[fold], folds[arm] == fold
        train = arm.start + np.flatnonzero(~inside)[:_MOST_FOR_TREES]
        check = arm.start + np.flatnonzero(inside)[: _MOST_FOR_TREES // 4]
        model = HistGradientBoostingRegressor(
            learning_rate=0.15,
            max_iter=300,
            max_leaf_nodes=8 if len(train) < 2_000 else 16,
            min_samples_leaf=10,
            early_stopping=True,
            n_iter_no_change=8,
            tol=1e-4 * residual[train].var(),
            random_state=seed,
        )
        model.fit(features[train], residual[train], X_val=features[check], y_val=residual[check])
        wanted = np.ones(len(folds), dtype=bool)
        wanted[arm] = inside
        predicted[fold, wanted] += model.predict(features[wanted])

    each_fold(fit, len(folds))
    return predicted
