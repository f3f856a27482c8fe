"""A column on the scale of its ranks."""

from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist

import numpy as np

from equipoise.numerics.arrays import Floats, Ints, sum_by
from equipoise.numerics.stored import Column
from equipoise.numerics.trees import BINS, Bins

_SAMPLE = 50_000
_KNOTS = np.array([NormalDist().cdf(score) for score in np.linspace(-3.7, 3.7, 127)])
_HATS = np.linspace(0, 1, 6)


@dataclass(frozen=True)
class Ranks:
    """A column cut at quantiles. A value on a cut is a slot of its own, so ties stay together."""

    slot: Column  # each unit's
    share: Floats  # of each slot

    @classmethod
    def of(cls, values: Floats, sample: Ints | slice, weight: Floats) -> "Ranks":
        ordered = np.sort(values[sample])
        knots = np.unique(ordered[(_KNOTS * len(ordered)).astype(int)])
        below = np.searchsorted(knots, values)
        slot = (2 * below + (np.r_[knots, np.inf][below] == values)).astype(np.uint8)
        return cls(slot, sum_by(slot[sample], weight / weight.sum(), 2 * len(knots) + 1))

    @cached_property
    def midrank(self) -> Floats:
        return (np.cumsum(self.share) - self.share / 2).clip(1e-4, 1 - 1e-4)

    @cached_property
    def _quantile(self) -> Floats:
        return np.array(list(map(NormalDist().inv_cdf, self.midrank.tolist())))

    def standardised(self, table: Floats) -> Floats:
        centred = table - (table @ self.share)[..., None]
        return centred / np.sqrt(centred**2 @ self.share).clip(1e-6)[..., None]

    @cached_property
    def normal(self) -> Floats:
        """Each slot's normal score."""
        return self.standardised(self._quantile)

    def curves(self) -> Floats:
        """By slot: hats, the normal score, its square, and each value that a tenth share."""
        values = np.eye(len(self.share))
        if np.count_nonzero(self.share) <= len(_HATS):
            return self.standardised(values[self.share > 0.01])
        hats = (1 - np.abs(self.midrank - _HATS[:, None]) / _HATS[1]).clip(0)
        smooth = np.vstack([hats[hats @ self.share > 0.01], self.normal, self.normal**2])
        return self.standardised(np.vstack([smooth, values[self.share >= 0.1]]))

    def bins(self) -> Bins:
        """Even steps in rank, and finer ones in the tails."""
        steps = (0.7 * BINS * self.midrank + (self._quantile + 4) * BINS / 28).astype(int)
        return np.unique(steps, return_inverse=True)[1].astype(np.uint8)[self.slot[:]]


def normal_scores(values: Floats) -> Floats:
    sample = slice(None, None, 1 + len(values) // _SAMPLE)
    ranks = Ranks.of(values, sample, np.ones(len(values[sample])))
    return ranks.normal[ranks.slot[:]]
