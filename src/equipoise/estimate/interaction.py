"""Joint tests: that no arm differs, and that the effect is the same in every subgroup."""

import numpy as np

from equipoise.core import Cohort, Sample
from equipoise.core.treatment import Pair
from equipoise.inference.interval import Measurement, influence, wald_p
from equipoise.inference.statistic import Statistic
from equipoise.numerics.arrays import Floats, sum_by


def any_difference_p(contrasts: dict[Pair, Measurement]) -> float:
    """Of the contrasts with the first arm. Their covariances follow from all pairs' variances."""
    count = max(one for one, _ in contrasts)
    variance = np.zeros((count + 1, count + 1))
    for pair, own in contrasts.items():
        variance[pair] = variance[pair[::-1]] = own.variance
    covariance = (variance[1:, :1] + variance[:1, 1:] - variance[1:, 1:]) / 2
    first = [contrasts[arm, 0] for arm in range(1, count + 1)]
    freedom = float(np.median([own.freedom for own in contrasts.values()]))
    return wald_p(np.array([own.value for own in first]), covariance, freedom)


def cluster_sums(statistic: Statistic, sample: Sample, whole: Cohort) -> Floats | None:
    """Of a subgroup's influences, for each cluster of the whole cohort."""
    if sample.cohort.cluster is None or whole.cluster is None:
        return None
    return sum_by(sample.cohort.cluster, influence(statistic, sample), whole.cluster.max() + 1)


def interaction_p(levels: list[tuple[Measurement, Floats | None]]) -> float:
    """Subgroups are independent, except through clusters that they share."""
    parts, count = [part for part, _ in levels], len(levels) - 1
    errors, correlation = np.sqrt([part.variance for part in parts]), np.eye(len(parts))
    freedom = sum(part.freedom for part in parts)
    if levels[0][1] is not None:
        sums = np.array([own for _, own in levels])
        # Levels that share clusters also share their degrees of freedom.
        freedom *= float(sums.any(axis=0).sum() / np.sum(sums != 0).clip(1))
        sums /= np.linalg.norm(sums, axis=1, keepdims=True).clip(1e-300)
        correlation = sums @ sums.T
    against_first = np.c_[-np.ones(count), np.eye(count)]
    differences = against_first @ [part.value for part in parts]
    covariance = against_first @ (correlation * np.outer(errors, errors)) @ against_first.T
    return wald_p(differences, covariance, freedom)
