"""Variances after matching, which ties together the errors of the units in a set."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from equipoise.core import Design, Fit, Links, Sample
from equipoise.errors import DesignError
from equipoise.numerics.arrays import Floats, Ints, Mask, sum_by


class _Matched(Fit, ABC):
    standard_error: ClassVar[str] = "is clustered by matched set"

    @abstractmethod
    def by_set(self, influence: Floats, slot: Ints, sample: Sample) -> float:
        """`slot` is each unit's set, counted from 1; 0 for a unit that is left out."""

    def tied(self, influence: Floats, slot: Ints, sample: Sample) -> tuple[Floats, Ints]:
        """The influences, and the groups within which `by_set` has counted their covariance."""
        return influence, slot

    def variance(self, influence: Floats, sample: Sample) -> float:
        """Two-way clustering: add the covariance of units that share a cluster but not a set."""
        assert sample.design.matching
        slot, cluster = sample.design.matching.sets + 1, sample.cohort.cluster
        by_set = self.by_set(influence, slot, sample)
        if cluster is None:
            return by_set
        influence, slot = self.tied(influence, slot, sample)
        cells = np.unique(slot * (cluster.max() + 1) + cluster, return_inverse=True)[1]
        both, by_cluster = sum_by(cells, influence), super().variance(influence, sample)
        # The difference is noisy and can be negative.
        return max(by_set + by_cluster - float(both @ both), min(by_set, by_cluster) / 2)


class DisjointSets(_Matched):
    def by_set(self, influence: Floats, slot: Ints, sample: Sample) -> float:
        return _clustered(_several(sum_by(slot, influence)[1:]))

    def pairs(self, design: Design) -> Links | None:
        assert design.matching
        links, kept = design.matching.links, design.weight[design.weight > 0]
        return links if len(kept) == 2 * len(links.treated) and not np.ptp(kept) else None


class UnevenSets(_Matched):
    """With the jackknife's correction, since a heavy set pulls the fit to itself."""

    def by_set(self, influence: Floats, slot: Ints, sample: Sample) -> float:
        sums, weights = (sum_by(slot, values)[1:] for values in (influence, sample.design.weight))
        return float(np.sum((_several(sums) / (1 - weights / weights.sum())) ** 2))


@dataclass(frozen=True)
class SharedPartners(_Matched):
    """Abadie and Imbens (2006): the sets' spread, plus the covariance of sets with one partner."""

    standard_error: ClassVar[str] = "is Abadie and Imbens's, which allows for reused units"
    choosers: Ints  # of each link
    partners: Ints
    # Each partner's nearest kept unit in its own arm, whose difference gives its variance.
    neighbour: Ints

    def by_set(self, influence: Floats, slot: Ints, sample: Sample) -> float:
        # A unit's influence is divided among the sets that it is in, its own among them.
        counts = np.bincount(self.choosers)
        choosers = np.flatnonzero(counts)
        sets, units = np.r_[choosers, self.choosers], np.r_[choosers, self.partners]
        share = np.r_[np.ones(len(choosers)), 1 / counts[self.choosers]]
        share /= sum_by(units, share)[units]
        sums = sum_by(sets, share * influence[units])[choosers]
        used = np.flatnonzero(self.neighbour >= 0)
        weight, near = sample.design.weight, self.neighbour[used]
        own = (influence[used] - influence[near] * weight[used] / weight[near]) ** 2 / 2
        return _clustered(_several(sums)) + float(own @ (1 - sum_by(units, share**2)[used]))


class Strata(_Matched):
    """HC3 inside each stratum and arm, plus the spread of the strata's effects.

    A stratum with a lone unit in an arm shows no spread there, and counts as one cluster.
    """

    standard_error: ClassVar[str] = "is robust (HC3) within strata"

    def by_set(self, influence: Floats, slot: Ints, sample: Sample) -> float:
        centred, share, ample = _centred(influence, slot, sample)
        if len(ample) == 2 and not ample[1]:
            raise DesignError(
                "The one stratum has a lone unit in an arm, too few for a standard error."
            )
        within = sum_by(slot, (centred / (1 - share).clip(1e-3)) ** 2)
        squares, targets = sum_by(slot, influence) ** 2, np.bincount(slot, sample.target > 0)
        return float(np.where(ample, within + squares / targets.clip(1), squares)[1:].sum())

    def tied(self, influence: Floats, slot: Ints, sample: Sample) -> tuple[Floats, Ints]:
        centred, _, ample = _centred(influence, slot, sample)
        alone = len(ample) + np.arange(len(slot))
        return np.where(ample[slot], centred, influence), np.where(ample[slot], alone, slot)


def _centred(influence: Floats, slot: Ints, sample: Sample) -> tuple[Floats, Floats, Mask]:
    """Influences centred by stratum and arm, shares of that weight, and strata with two an arm."""
    centred, share = influence.copy(), sample.design.weight.copy()
    ample = np.ones(slot.max() + 1, dtype=bool)
    for arm in sample.cohort.arms:
        share[arm] /= sum_by(slot[arm], share[arm]).clip(1e-300)[slot[arm]]
        centred[arm] -= share[arm] * sum_by(slot[arm], influence[arm])[slot[arm]]
        ample &= np.bincount(slot[arm], minlength=len(ample)) > 1
    return centred, share, ample


def _several(sums: Floats) -> Floats:
    if len(sums) < 2:
        raise DesignError("The design keeps one matched set, too few for a standard error.")
    return sums


def _clustered(sums: Floats) -> float:
    return float(sums @ sums * len(sums) / (len(sums) - 1))
