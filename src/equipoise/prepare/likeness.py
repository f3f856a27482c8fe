"""Measuring whether the rows that share a key are more alike than chance would make them."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from equipoise.core import Outcome
from equipoise.numerics.arrays import Floats, Ints, sum_by

# More rows than this with one key are a site or a kind of person, and not a few people.
MOST_ROWS_COMPARED = 100
MOST_COVARIATES = 40  # A wider table's rows are compared on its first covariates.
_BANDS = 10
_SWEEPS = 4


@dataclass(frozen=True)
class Likeness:
    pairs: float  # The number of pairs of rows that share a key.
    correlation: float  # The intraclass correlation.
    z: float  # Its distance from 0, in standard errors.


def likeness(key: Ints, residuals: Floats, variances: Floats | None = None) -> Likeness:
    """Compare the rows of each key. Without a model's `variances`, the squares stand for them."""
    sizes = np.bincount(key)[key]
    rows = np.flatnonzero((sizes > 1) & (sizes <= MOST_ROWS_COMPARED))
    if not len(rows):
        return Likeness(0, 0, 0)
    key, residuals, mates = key[rows], residuals[rows], sizes[rows] - 1

    def over_pairs(values: Floats) -> float:
        return float((sum_by(key, values) ** 2).sum() - values @ values) / 2

    pairs, products = float(mates.sum()) / 2, over_pairs(residuals)
    scale = float(mates @ (residuals**2 if variances is None else variances[rows])) / 2
    variance = over_pairs(residuals**2)
    if min(scale, variance) < 1e-9:
        return Likeness(pairs, 0, 0)
    return Likeness(pairs, products / scale, products / np.sqrt(variance))


def key_of(values: ArrayLike) -> Ints:
    """Number the distinct values from 0. Missing is a value."""
    return pd.factorize(np.asarray(values), use_na_sentinel=False)[0]


def joint_key(first: Ints, second: Ints) -> Ints:
    return key_of(first * (second.max() + 1) + second)


def ranks(values: Floats) -> Floats:
    """Return ranks between 0 and 1. Ties share theirs, and a missing value is in the middle."""
    _, position, counts = np.unique(values, return_inverse=True, return_counts=True)
    shares = (np.cumsum(counts) - counts / 2)[position] / len(values)
    return np.where(np.isnan(values), 0.5, shares)


def bands(values: Floats, count: int = _BANDS) -> Ints:
    return key_of(np.where(np.isnan(values), -1, np.floor(ranks(values) * count)))


def as_factor(values: Floats, is_category: bool) -> Ints:
    """Number a column's levels, or its bands if it is a number with many values."""
    if is_category or len(np.unique(values)) <= _BANDS:
        return key_of(values)
    return bands(values)


def outcome_scores(outcome: Outcome) -> Floats:
    """Return the outcome's ranks, or for a time something close to a martingale residual."""
    if outcome.time is None:
        return ranks(np.where(outcome.observed, outcome.values, np.nan))
    return (outcome.values == 1) + np.log1p(-ranks(outcome.time)) * outcome.values.mean()


def additive_residuals(values: Floats, factors: Iterable[Ints]) -> Floats:
    """Remove a mean for each level of each factor, by backfitting."""
    residuals = values - values.mean()
    with_sizes = [(factor, np.bincount(factor).clip(1)) for factor in factors]
    for factor, sizes in with_sizes * _SWEEPS:
        residuals -= (sum_by(factor, residuals) / sizes).take(factor)
    return residuals


def level_means(factor: Ints, values: Floats) -> Floats:
    """Give each row the mean of its level."""
    return (sum_by(factor, values) / np.bincount(factor).clip(1))[factor]
