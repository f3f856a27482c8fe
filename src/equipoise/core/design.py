"""What every method returns. Later steps read a Design and never ask which method made it."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from equipoise.core.attrition import Attrition
from equipoise.core.cohort import Cohort
from equipoise.core.estimand import Estimand
from equipoise.core.score import Score
from equipoise.core.terms import Terms
from equipoise.errors import DesignError
from equipoise.numerics.arrays import Floats, Ints, effective_size, sum_by
from equipoise.treatments.base import group_metric

if TYPE_CHECKING:
    from equipoise.learners.search.patterns import Pattern


@dataclass(frozen=True)
class Links:
    """Matched pairs, as positions in the cohort."""

    treated: Ints = field(default_factory=lambda: np.empty(0, dtype=np.int64))
    control: Ints = field(default_factory=lambda: np.empty(0, dtype=np.int64))
    distance: Floats = field(default_factory=lambda: np.empty(0))


@dataclass(frozen=True)
class Matching:
    sets: Ints  # Each unit's matched set or stratum, or -1 if it has none.
    links: Links = field(default_factory=Links)
    caliper: float | None = None  # Its width on the logit scale.


@dataclass(frozen=True)
class Fit:
    """How a design's weights came about, as far as a standard error must know.

    Here they count as known. A method extends this with its own estimating equations, or with
    the ways in which its matched sets tie the units' errors together.
    """

    standard_error: ClassVar[str] = "is a sandwich that treats the weights as known"
    clustering: ClassVar[str] = "with the factor G / (G - 1) for G clusters"
    small_sample: ClassVar[bool] = False  # Whether intervals allow for few effective units.

    def influence(self, gradient: Floats, sample: "Sample") -> Floats:
        """Return each unit's influence on a statistic through the fitting of the weights.

        `gradient` is the statistic's derivative by each log weight. This is the stacked sandwich
        worked backwards, so any statistic composes with any method and no Jacobian is built.
        """
        return np.zeros(len(gradient))

    def variance(self, influence: Floats, sample: "Sample") -> float:
        """Return the variance of these influences' sum, over independent clusters or units."""
        cluster = sample.cohort.cluster
        if cluster is not None:
            influence = sum_by(cluster, influence)[np.bincount(cluster) > 0]
        if len(influence) < 2:
            raise DesignError("data.cluster has one value, and a standard error needs many.")
        return float(influence.var(ddof=1) * len(influence))

    def pairs(self, design: "Design") -> Links | None:
        """Return the links, if they are independent pairs of equal weight."""
        return None


@dataclass(frozen=True)
class Design:
    estimand: Estimand
    weight: Floats  # It includes the sampling weight, and is 0 for a unit that is left out.
    excluded: Attrition
    fit: Fit
    matching: Matching | None = None
    normalised: bool = True  # False divides by the target's size, as Horvitz and Thompson do.
    unsupported: list[str] = field(default_factory=list)  # What lay outside common support.
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Sample:
    """A cohort with all that the blind steps made of it."""

    cohort: Cohort
    terms: Terms
    score: Score
    design: Design
    outcome_patterns: list["Pattern"] = field(default_factory=list)  # Only an estimator adds them.

    @property
    def target(self) -> Floats:
        """Each unit's weight in the population that the effect is about."""
        return self.design.estimand.target(self.cohort, self.design.weight)

    def metrics(self) -> dict[str, float]:
        metrics: dict[str, float] = {}
        treatment, matching = self.cohort.treatment, self.design.matching
        for name, units in (treatment.named_groups | treatment.samples).items():
            weight = self.design.weight[units]
            metrics[group_metric("n", name)] = len(weight)
            metrics[group_metric("n_kept", name)] = int(np.count_nonzero(weight))
            metrics[group_metric("ess", name)] = effective_size(weight)
        if matching and matching.caliper is not None:
            metrics["caliper"] = matching.caliper
        if matching and len(matching.links.distance):
            metrics["total_distance"] = float(matching.links.distance.sum())
        return metrics | self.score.metrics()
