"""Balance in the squares and interactions of the centred covariates."""

from itertools import combinations_with_replacement

import numpy as np

from equipoise.core import Cohort, Term, Terms
from equipoise.numerics.arrays import Floats
from equipoise.numerics.matrix import Matrix

_SD_ROWS = 50_000  # of each arm, which is in random order: ample for a denominator
_FEWEST_EFFECTIVE = 20
_MOST_TERMS = 100


def worst_products(cohort: Cohort, terms: Terms, weight: Floats) -> list[tuple[Term, Term, float]]:
    """SMDs after adjustment, over the pooled SD before it."""
    plain = [term for term in terms.terms if term.column < terms.rank and not term.extra]
    if len(plain) > _MOST_TERMS:  # those in which the arms differed most
        apart = np.ptp(
            [
                terms.matrix.rows(arm).cross(cohort.sampling[arm]) / cohort.sampling[arm].sum()
                for arm in cohort.arms
            ],
            axis=0,
        )
        plain = sorted(plain, key=lambda term: -round(apart[term.column], 9))[:_MOST_TERMS]
    basis, places = terms.basis, [term.column for term in plain]
    if len(plain) == _MOST_TERMS:
        basis, places = terms.matrix.columns(np.array(places)), list(range(len(plain)))
    means, variances, fourth = [], [], []
    for arm in cohort.arms:
        values = basis.rows(arm)
        means.append(values.gram(weight[arm]) / weight[arm].sum())
        sample = values.block(slice(_SD_ROWS))
        size = sample.shape[1]
        squares = sample**2
        variances.append(Matrix(squares).gram() / size - (Matrix(sample).gram() / size) ** 2)
        fourth.append(Matrix(squares**2).gram() / size)
    variance = np.mean(variances, axis=0)
    # The SMD of a product that varies in a handful of units, as of two rare levels, is all noise.
    steady = variance**2 * min(len(cohort), 2 * _SD_ROWS) > _FEWEST_EFFECTIVE * np.mean(
        fourth, axis=0
    )
    gaps = np.zeros_like(variance)
    for gap in (means[one] - means[other] for one, other in cohort.treatment.pairs):
        gaps = np.where(np.abs(gap) > np.abs(gaps), gap, gaps)
    smd = np.where(steady & (variance > 1e-12), gaps, 0) / np.sqrt(np.maximum(variance, 1e-12))
    found = []
    for (i, one), (j, other) in combinations_with_replacement(zip(places, plain, strict=True), 2):
        if one.sources != other.sources or (one is other and not one.binary):
            found.append((one, other, float(smd[i, j])))
    return sorted(found, key=lambda product: -abs(product[2]))
