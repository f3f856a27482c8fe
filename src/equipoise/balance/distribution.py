"""A standardised term in one weighted arm, and the KS distance between two."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from equipoise.numerics.arrays import Floats, Ints, Mask, run_starts, stable_order
from equipoise.numerics.kernel import kernel

_FEWEST_BINNED, _BINS = 100_000, 16_384  # units, and bins from -6 to 6


@dataclass(frozen=True)
class Arm:
    units: slice
    shares: Floats  # of its weight
    kept: Ints  # those of its units that have any
    concentration: float  # the sum of the squared shares
    equal: bool

    @classmethod
    def of(cls, weights: Floats, units: slice) -> "Arm":
        shares = weights[units] / weights[units].sum()
        kept = np.flatnonzero(shares)
        return cls(units, shares, kept, float(shares @ shares), not np.ptp(shares[kept]))


@dataclass(frozen=True)
class Distribution:
    values: Floats
    arm: Arm
    mean: float
    variance: float
    count: int | None = None  # with a binary term's higher value, if the weights are equal

    @classmethod
    def of(cls, term: Floats, arm: Arm) -> "Distribution":
        # From one unit's value, so that a constant has a variance of exactly 0.
        values = term[arm.units]
        apart = values - (origin := values[arm.shares.argmax()])
        mean = float(arm.shares @ apart)
        squares = max(float(arm.shares @ np.square(apart, out=apart)) - mean**2, 0)
        variance = squares / (1 - arm.concentration) if arm.concentration < 1 else 0.0
        return cls(values, arm, float(origin + mean), variance)

    @classmethod
    def of_binary(cls, term: Floats, arm: Arm, low: float, high: float) -> "Distribution":
        values = term[arm.units]
        share = float(arm.shares @ (values == high))
        share = share if arm.shares @ (values == low) else 1.0
        count = round(share * len(arm.kept)) if arm.equal else None
        variance = share * max(1 - share, 0) * (high - low) ** 2
        return cls(values, arm, low + share * (high - low), variance, count)

    def quartiles(self) -> list[float]:
        """Halfway between two values where the weight splits evenly, as R's type 2."""
        order = self.arm.kept[stable_order(self.values[self.arm.kept])]
        ends = np.array([[-1e-12], [1e-12]]) + np.array([0.25, 0.5, 0.75])
        places = np.searchsorted(np.cumsum(self.arm.shares[order]), ends)
        return self.values[order[places]].mean(axis=0).tolist()

    @cached_property
    def by_bin(self) -> tuple[Floats, np.ndarray]:
        return _binned(self.values, self.arm.shares, _BINS)


def ks_distance(one: Distribution, other: Distribution) -> float:
    """The largest gap between the two distribution functions.

    Of many units, only those are sorted whose bin could hold a gap larger than at any bin's edge.
    """
    both, largest, skipped = (one, other), 0.0, np.zeros(1)
    units, bins = [at.arm.kept for at in both], [np.zeros(len(at.arm.kept), int) for at in both]
    if len(one.values) + len(other.values) > _FEWEST_BINNED:
        up, down = (at.by_bin[0] for at in both)
        below = np.r_[0, np.cumsum(up - down)[:-1]]
        largest = np.abs(below).max()
        open_bins = np.maximum(below + up, down - below) > largest
        units = [_inside(at.by_bin[1], open_bins) for at in both]
        bins = [at.by_bin[1][own] for at, own in zip(both, units, strict=True)]
        skipped = np.cumsum((up - down) * ~open_bins)
    values = np.r_[one.values[units[0]], other.values[units[1]]]
    if not len(values):
        return float(largest)
    order = stable_order(values)
    steps = np.r_[one.arm.shares[units[0]], -other.arm.shares[units[1]]][order]
    gaps = np.cumsum(steps) + skipped[np.concatenate(bins)[order]]
    # Part-way through a run of equal values, neither function has its true height.
    return float(max(largest, np.abs(gaps[run_starts(values[order])[1:] - 1]).max()))


@kernel(steps=5)
def _binned(values: Floats, shares: Floats, count: int) -> tuple[Floats, np.ndarray]:
    """Each bin's share, and each unit's bin."""
    held, bins = np.zeros(count), np.empty(len(values), dtype=np.uint16)
    for unit in range(len(values)):
        bins[unit] = int(min(max((values[unit] + 6) * (count / 12), 0.0), count - 1.0))
    for unit in range(len(values)):
        held[bins[unit]] += shares[unit]
    return held, bins


@kernel(steps=2)
def _inside(bins: np.ndarray, wanted: Mask) -> Ints:
    units, count = np.empty(len(bins), dtype=np.int64), 0
    for unit in range(len(bins)):
        if wanted[bins[unit]]:
            units[count] = unit
            count += 1
    return units[:count]
