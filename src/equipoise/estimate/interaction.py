"""The test that the effect is the same in every level of a subgroup column."""

from dataclasses import dataclass

import numpy as np

from equipoise.core import Cohort
from equipoise.inference.interval import influence
from equipoise.numerics.arrays import Floats, sum_by
from equipoise.numerics.matrix import solve
from equipoise.outcomes import Kind


@dataclass(frozen=True)
class Contribution:
    """One level's effect, on the scale of its standard error."""

    value: float
    se: float
    by_cluster: Floats | None  # the sum of the influences in each cluster of the whole cohort

    @classmethod
    def of(cls, kind: Kind, scale: str, whole: Cohort) -> "Contribution":
        statistic, cluster, sums = kind.contrast(scale), kind.sample.cohort.cluster, None
        if cluster is not None and whole.cluster is not None:
            sums = sum_by(cluster, influence(statistic, kind.sample), whole.cluster.max() + 1)
        return cls(statistic.value, kind.effect(scale).se, sums)


def interaction_p(parts: list[Contribution]) -> float:
    """A Wald test. Subgroups are independent, except through clusters that they share."""
    from scipy.special import chdtrc

    errors, correlation = np.array([part.se for part in parts]), np.eye(len(parts))
    if parts[0].by_cluster is not None:
        sums = np.array([part.by_cluster for part in parts])
        sums /= np.linalg.norm(sums, axis=1, keepdims=True).clip(1e-300)
        correlation = sums @ sums.T
    against_first = np.c_[-np.ones(len(parts) - 1), np.eye(len(parts) - 1)]
    gaps = against_first @ [part.value for part in parts]
    covariance = against_first @ (correlation * np.outer(errors, errors)) @ against_first.T
    return float(chdtrc(len(gaps), gaps @ solve(covariance, gaps)))
