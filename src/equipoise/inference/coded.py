"""What thousands of codes say about an outcome, as one column."""

from dataclasses import replace

import numpy as np

from equipoise.core import Sample
from equipoise.encode.features import TERM, Features
from equipoise.learners.lasso import columns, cross_validated
from equipoise.learners.ridge import training_units
from equipoise.numerics.arrays import Floats, Ints, Mask, at_risk, sum_by
from equipoise.numerics.folds import FOLDS, assign_folds


def of_codes(outcome: Floats, known: Mask, sample: Sample, arm: slice) -> Floats:
    """The codes' part of a cross-fitted lasso of the arm's outcome on them and on the terms.

    It learns from unmatched units too: among thousands of codes, it needs all that it can get.
    """
    cohort, units = sample.cohort, training_units(known, arm)
    matrix, folds = columns(cohort, sample.terms), assign_folds(len(cohort), cohort.cluster)
    if len(np.unique(folds[units])) < FOLDS:
        return np.zeros(len(cohort))
    given = outcome[units], cohort.sampling[units], folds[units]
    fits = cross_validated(matrix[:, units], *given, logistic=False)

    def out_of_fold(coefficients: Floats) -> Floats:
        every = matrix.T @ coefficients[:FOLDS].T
        return (every - every[units].mean(axis=0))[np.arange(len(cohort)), folds]

    whole = out_of_fold(fits)
    fits[:, : sample.terms.rank - 1] = 0
    coded = out_of_fold(fits)
    # Out of fold the outcome shows how far the lasso shrank, and that much is given back.
    moments = np.cov(
        [coded[units], (outcome - whole + coded)[units]], aweights=cohort.sampling[units]
    )
    return coded * np.clip(moments[0, 1] / (moments[0, 0] or 1), 1, 2)


def with_hazard_of_codes(
    expanded: Features, exposed: Ints, ended: Mask, known: Mask, sample: Sample, arm: slice
) -> Features:
    """With a further term: the codes' part of the martingale residual, as in `fit_hazard`."""
    counted = np.zeros(len(known))
    counted[arm] = known[arm]
    steps = sum_by(exposed, counted * ended) / at_risk(exposed, counted).clip(1)
    coded = of_codes(ended - np.cumsum(steps)[exposed], known, sample, arm)
    return replace(
        expanded,
        matrix=expanded.matrix.beside(coded / (coded.std() or 1)),
        family=np.r_[expanded.family, TERM],
        group=np.r_[expanded.group, expanded.group.max() + 1],
    )
