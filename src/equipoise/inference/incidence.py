"""Weighted Aalen-Johansen curves, which without competing events are Kaplan and Meier's."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from equipoise.core.estimate import Curves
from equipoise.inference.statistic import Statistic
from equipoise.numerics.arrays import Floats, Ints, at_risk, sum_by

_POINTS = 60


@dataclass(frozen=True)
class AalenJohansen:
    size: int  # of the cohort
    units: Ints
    weight: Floats
    status: Floats
    slot: Ints  # each unit's place in `times`
    times: Floats
    at_risk: Floats
    ending: Floats  # at each time, the share of those at risk who have any event
    steps: Floats  # of the cumulative incidence
    before: Floats  # the share free of any event just before

    @classmethod
    def fit(cls, time: Floats, status: Floats, weight: Floats, arm: slice) -> "AalenJohansen":
        units = arm.start + np.flatnonzero(weight[arm])
        times, slot = np.unique(time[units], return_inverse=True)
        own, how = weight[units], status[units]
        exposed = at_risk(slot, own)
        ending, event = (sum_by(slot, own * ended) / exposed for ended in (how > 0, how == 1))
        before = np.r_[1, np.cumprod((1 - ending[:-1]).clip(0))]
        return cls(len(time), units, own, how, slot, times, exposed, ending, before * event, before)

    def free(self, times: Floats) -> Floats:
        """One minus the cumulative incidence."""
        return 1 - np.r_[0, np.cumsum(self.steps)][np.searchsorted(self.times, times, "right")]

    def risk(self, horizon: float) -> Statistic:
        return self._sum((self.times <= horizon).astype(np.float64))

    def restricted_mean(self, horizon: float) -> Statistic:
        lost = self._sum((horizon - self.times).clip(0))
        return lost.mapped(horizon - lost.value, -1)

    def _sum(self, factor: Floats) -> Statistic:
        """Of the incidence's steps, each times `factor`, with each unit's influence."""
        parts = factor * self.steps
        later, survivors = parts[::-1].cumsum()[::-1] - parts, self.at_risk * (1 - self.ending)
        by_event = factor * self.before / self.at_risk
        by_ending = np.divide(later, survivors, out=np.zeros(len(later)), where=survivors > 0)
        expected = np.cumsum(parts / self.at_risk - by_ending * self.ending)
        own = (self.status == 1) * by_event[self.slot] - (self.status > 0) * by_ending[self.slot]
        influence = np.zeros(self.size)
        influence[self.units] = self.weight * (own - expected[self.slot])
        return Statistic(float(parts.sum()), influence, influence)


def curves(
    free: dict[str, Callable[[Floats], Floats]],
    times: dict[str, Floats],
    events: dict[str, Floats],
    horizon: float | None,
    min_cell: int,
) -> Curves:
    """On a round grid, and in steps of `min_cell` events, so that no person's time shows."""
    followed = {name: np.sort(own) for name, own in times.items()}
    end = max(horizon or 0, min(float(np.quantile(own, 0.95)) for own in followed.values())) or 1
    sizes = 10 ** np.floor(np.log10(end / 6)) * np.array([1, 2, 2.5, 5, 10])
    step = sizes[sizes >= end / 6][0]
    grid, ticks = (
        np.arange(end // spacing + 1) * spacing for spacing in (step * 6 / _POINTS, step)
    )
    return Curves(
        times=grid.tolist(),
        survival={
            name: curve(_stepped(grid, events[name], min_cell)).tolist()
            for name, curve in free.items()
        },
        ticks=ticks.tolist(),
        at_risk={name: _at_risk(own, ticks, min_cell) for name, own in followed.items()},
    )


def _stepped(grid: Floats, events: Floats, min_cell: int) -> Floats:
    """For each time, the last at which enough further events had passed."""
    shown, last, before = [], -1.0, 0
    for time, passed in zip(grid, np.searchsorted(np.sort(events), grid, "right"), strict=True):
        if passed - before >= min_cell:
            last, before = time, passed
        shown.append(last)
    return np.array(shown)


def _at_risk(times: Floats, ticks: Floats, min_cell: int) -> list[int]:
    counts = len(times) - np.searchsorted(times, ticks)
    if any(0 < left < min_cell for left in -np.diff(np.r_[len(times), counts, 0])):
        counts[1:] = np.minimum(np.round(counts[1:] / min_cell) * min_cell, counts[0])
    return counts.tolist()
