"""Measuring whether the rows that share a key are more alike than chance would make them."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from equipoise.numerics.arrays import Floats, Ints, sum_by

# More rows than this with one key are a site or a kind of person, and not a few people.
MOST_ROWS_COMPARED = 100
_BANDS = 10
_SWEEPS = 4


@dataclass(frozen=True)
class Likeness:
    pairs: float  # The number of pairs of rows that share a key.
    correlation: float  # The intraclass correlation.
    z: float  # Its distance from 0, in standard errors.


def likeness(key: Ints, residuals: Floats, variances: Floats | None = None) -> Likeness:
    """Compare the rows of each key. Without a model's `variances`, the squares stand for them."""
    is_small = np.bincount(key)[key] <= MOST_ROWS_COMPARED

    def over_pairs(values: Floats) -> float:
        values = values * is_small
        return float((sum_by(key, values) ** 2).sum() - values @ values) / 2

    pairs, products = over_pairs(np.ones(len(key))), over_pairs(residuals)
    mates = (np.bincount(key)[key] - 1) * is_small
    scale = float(mates @ (residuals**2 if variances is None else variances)) / 2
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


def additive_residuals(values: Floats, factors: Iterable[Ints]) -> Floats:
    """Remove a mean for each level of each factor, by backfitting."""
    residuals = values - values.mean()
    for factor in list(factors) * _SWEEPS:
        residuals = residuals - level_means(factor, residuals)
    return residuals


def level_means(factor: Ints, values: Floats) -> Floats:
    """Give each row the mean of its level."""
    return (sum_by(factor, values) / np.bincount(factor).clip(1))[factor]
