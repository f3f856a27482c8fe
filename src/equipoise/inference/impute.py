"""Missing covariates, by chained equations within each arm and predictive mean matching.

The design is settled on an imputation that has not seen the outcomes. The estimate needs them as
predictors: without, the imputed values would not carry their share of the confounding.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from equipoise.core import Cohort, Outcome
from equipoise.errors import InputError, quoted
from equipoise.learners.ranks import normal_scores
from equipoise.numerics.arrays import Floats, Ints, Mask, at_risk, sum_by
from equipoise.numerics.matrix import Matrix

_DONORS = 5
_ROUNDS = 6  # with one incomplete column, one is enough
_RIDGE = 1.0
_MOST_LEVELS = 30  # of a category, as predictors; the rest are its rarest


def impute(cohort: Cohort, outcomes: Iterable[Outcome], seed: list[int]) -> Cohort:
    """The cohort with new values in the places that `cohort.imputed` lists."""
    columns = {name: cohort.columns[name].copy() for name in cohort.imputed}
    for name, units in cohort.imputed.items():
        columns[name][units] = np.nan
    given = {name: cohort.columns[name] for name in (*cohort.covariates, *cohort.subgroup_columns)}
    rng, outcomes = np.random.default_rng(seed), list(outcomes)
    for arm, label in zip(cohort.groups, cohort.treatment.plurals, strict=True):
        variables = {
            name: (own[arm], name in cohort.levels) for name, own in (given | columns).items()
        }
        for name in columns:
            known = np.count_nonzero(~np.isnan(variables[name][0]))
            if known < min(2 * _DONORS, len(variables[name][0])):
                raise InputError(
                    f"Only {known} of the {label} have a value of {quoted(name)}, too few to "
                    "impute the others from. Remove it from data.covariates."
                )
        predictors = [(values, False) for outcome in outcomes for values in _signs(outcome, arm)]
        predictors.append((cohort.sampling[arm], False))
        predictors += [(values[arm], False) for values in cohort.treatment.within_groups.values()]
        cluster = None if cohort.cluster is None else cohort.cluster[arm]
        filled = _chained([*variables.values(), *predictors], cluster, rng)
        for name, values in zip(variables, filled, strict=False):
            if name in columns:
                columns[name][arm] = values
    for name, units in cohort.imputed.items():
        _share_in_clusters(cohort, columns[name], units)
    return replace(cohort, columns=cohort.columns | columns)


def _share_in_clusters(cohort: Cohort, values: Floats, imputed: Ints) -> None:
    """A cluster's own covariate keeps one value in each: the known one, or else one imputed."""
    given = values.copy()
    given[imputed] = np.nan
    if cohort.cluster is None or not cohort.by_cluster(given):
        return
    known = np.flatnonzero(~np.isnan(given))
    if len(known) >= 2 * len(np.unique(cohort.cluster[known])):  # else it is constant by default
        one = np.empty(cohort.cluster.max() + 1)
        for units in (imputed, known):
            one[cohort.cluster[units]] = values[units]
        values[:] = one[cohort.cluster]


def _signs(outcome: Outcome, arm: slice) -> list[Floats]:
    """What an outcome tells. For a time, its events and the Nelson-Aalen hazard reached."""
    values, known = outcome.values[arm], outcome.observed[arm]
    signs = [values]
    if outcome.time is not None:
        slot = np.unique(outcome.time[arm], return_inverse=True)[1]
        steps = sum_by(slot, known * (values == 1)) / at_risk(slot, known.astype(float)).clip(1)
        signs = [(values == 1) * 1.0, (values == 2) * 1.0, np.cumsum(steps)[slot]]
    return [np.where(known, sign, np.nan) for sign in signs] if known.any() else []


def _chained(
    variables: list[tuple[Floats, bool]], cluster: Ints | None, rng: np.random.Generator
) -> list[Floats]:
    """Each is its values, and whether they are categories."""
    filled, missing = [own.copy() for own, _ in variables], [np.isnan(own) for own, _ in variables]
    incomplete = [at for at, own in enumerate(missing) if own.any() and not own.all()]
    for at in incomplete:
        filled[at][missing[at]] = rng.choice(filled[at][~missing[at]], missing[at].sum())
    coded = [_coded(own, category) for own, (_, category) in zip(filled, variables, strict=True)]
    for at in incomplete * (_ROUNDS if len(incomplete) > 1 else 1):
        known, category = np.flatnonzero(~missing[at]), variables[at][1]
        response = _dummies(filled[at], known) if category else coded[at][:1]
        if not len(response):
            continue
        others = [np.ones(len(filled[at])), *coded[:at], *coded[at + 1 :]]
        if cluster is not None:
            others += [_others_in_cluster(row, ~missing[at], cluster) for row in response[:_DONORS]]
        donors = _donors(Matrix(np.vstack(others)), response, known, missing[at], category, rng)
        filled[at][missing[at]] = filled[at][known[donors]]
        coded[at] = _coded(filled[at], category)
    return filled


def _donors(
    matrix: Matrix,
    response: Floats,
    known: Ints,
    missing: Mask,
    category: bool,
    rng: np.random.Generator,
) -> Ints:
    """For each missing value, a position in `known`. A Bayesian bootstrap draws the fit."""
    rows, count = matrix.rows(known), int(missing.sum())
    ridge = np.diag(np.r_[0, np.full(matrix.width - 1, _RIDGE)])
    best, drawn = (
        np.linalg.solve(rows.gram(weight) + ridge, rows.cross((response[:, known] * weight).T)).T
        for weight in (np.ones(len(known)), rng.exponential(size=len(known)))
    )
    wanted = matrix.rows(missing).times(drawn)
    if category:  # draw a level by its predicted probability, and take a unit that has it
        passed = np.cumsum(wanted.clip(1e-6), axis=0)
        levels = (passed < rng.random(count) * passed[-1]).sum(axis=0)
        return response[:, known].argmax(axis=1)[levels]
    predicted = rows.times(best)[0]
    order = np.lexsort((rng.random(len(known)), predicted.round(9)))
    # Among equal predictions any place is as near as another.
    low, high = (np.searchsorted(predicted[order], wanted[0] + step) for step in (-1e-3, 1e-3))
    first = (rng.integers(low, high + 1) - _DONORS).clip(0, len(known) - 2 * _DONORS)
    return order[first + rng.integers(2 * _DONORS, size=count)]


def _dummies(values: Floats, known: Ints | slice = slice(None)) -> Floats:
    """The commonest level first, and never in an order that depends on the labels."""
    levels, first, counts = np.unique(values[known], return_index=True, return_counts=True)
    return (values == levels[np.lexsort((first, -counts))][:, None]).astype(np.float64)


def _coded(values: Floats, category: bool) -> Floats:
    """As predictors. The first row is also the response."""
    if np.isnan(values).all() or not np.ptp(values):
        return np.empty((0, len(values)))
    if category:
        return _dummies(values)[1:_MOST_LEVELS]
    scores = normal_scores(values)
    return np.array([scores, scores**2 / 2] if len(np.unique(values[:1_000])) > 2 else [scores])


def _others_in_cluster(values: Floats, known: Mask, cluster: Ints) -> Floats:
    """The mean of the other known values there, shrunk to the arm's."""
    centred = (values - values[known].mean()) * known
    return (sum_by(cluster, centred)[cluster] - centred) / (
        sum_by(cluster, known.astype(float))[cluster] - known + 1
    )
